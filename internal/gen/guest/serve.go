//go:build go1.26

package guest

import (
	"bufio"
	"encoding/gob"
	"fmt"
	"go/token"
	"net"
	"os"
	"path"
	"reflect"
	"runtime"
	"runtime/debug"
	"slices"
	"strings"
	"time"
)

// SocketVariable names the environment variable that says where winnow listens.
const SocketVariable = "WINNOW_GEN_SOCKET"

// BeatSuffix makes of that the name of a file, in which the guest keeps the number of its run and the mutant that is on.
// It is all that is left to say which mutant killed it.
const BeatSuffix = ".beat"

// A Harness is what winnow wrote for one package.
type Harness struct {
	Ops           []any // functions
	Types         []any // a nil pointer to each
	Errors        []error
	State, Lazy   []any // pointers to the package's variables; the lazy ones are set at their first use
	Blocks, Sites int

	Mutant *int
	Seen   []bool // by twos: a mutant was reached, and it could have made a difference

	types         []reflect.Type
	numbers       map[reflect.Type]int
	smallest      []int // by feature
	folder        string
	state, lazy   uint64
	beat          *os.File
	runs, beating int
	costly        bool // the variables take long to hash
}

// Hash is set by the harness, which has the probes' code for it.
var Hash func(pointer any, limit int) (sum uint64, steps int, opaque bool)

// Serve answers batches of requests until the connection closes. After the outcomes of a batch comes one that is Done or Dirty.
func (h *Harness) Serve() error {
	conn, err := net.Dial("unix", os.Getenv(SocketVariable))
	if err != nil {
		return err
	}
	if h.beat, err = os.Create(os.Getenv(SocketVariable) + BeatSuffix); err != nil {
		return err
	}
	h.prepare()
	_, file, _, _ := runtime.Caller(1)
	h.folder = path.Dir(file)
	if null, err := os.OpenFile(os.DevNull, os.O_WRONLY, 0); err == nil {
		os.Stdout, os.Stderr = null, null
	}
	confine()
	in, out := gob.NewDecoder(bufio.NewReader(conn)), gob.NewEncoder(conn)
	for h.isDirty(false); ; {
		var batch []Request
		if err := in.Decode(&batch); err != nil {
			return err
		}
		for _, r := range batch {
			if err := out.Encode(h.answer(r)); err != nil {
				return err
			}
		}
		var last Outcome
		if (len(batch) > 1 || !h.costly) && h.isDirty(false) {
			last.End = Dirty
		}
		if err := out.Encode(last); err != nil {
			return err
		}
	}
}

func (h *Harness) prepare() {
	debug.SetMaxStack(32 << 20)
	debug.SetGCPercent(800)
	debug.SetMemoryLimit(256 << 20)
	counts, signs = make([]uint8, h.Blocks), make([]bool, h.Sites*Signs)
	h.numbers, h.smallest = map[reflect.Type]int{}, make([]int, h.Blocks*Buckets+len(signs))
	h.types = make([]reflect.Type, len(h.Types))
	for i, pointer := range h.Types {
		if pointer == nil {
			continue
		}
		h.types[i] = reflect.TypeOf(pointer).Elem()
		named := h.types[i]
		if named.Kind() == reflect.Pointer {
			named = named.Elem()
		}
		if named.PkgPath() == "" || token.IsExported(named.Name()) {
			h.numbers[h.types[i]] = i
		}
	}
}

// isDirty reports whether the variables have changed since it was last asked. One step may be excused for setting them up.
func (h *Harness) isDirty(oneStep bool) bool {
	began := time.Now()
	hash := func(pointers []any) (all uint64) {
		for _, pointer := range pointers {
			sum, _, _ := Hash(pointer, 1<<20)
			all = all*31 + sum
		}
		return all
	}
	state, lazy := hash(h.State), hash(h.Lazy)
	dirty := state != h.state && (lazy == h.lazy || !oneStep)
	h.state, h.lazy, h.costly = state, lazy, time.Since(began) > 100*time.Microsecond
	return dirty
}

const (
	noMutant = -1
	survey   = -2
)

var zones = []*time.Location{time.FixedZone("A", 14*3600), time.FixedZone("B", -23*1800), time.UTC}

// slow is too long for a sequence, which will be run thousands of times.
const slow = 3 * time.Millisecond

// survey is the run that counts. It is made again if it is slow, which may have been the machine's doing.
func (h *Harness) survey(r Request) (o *Outcome) {
	for try := range 3 {
		clear(counts)
		clear(signs)
		clear(h.Seen)
		tracing, forced, made = r.Trace, r.Force, 0
		began := time.Now()
		o = h.run(r, survey)
		if o.Comparisons, tracing = compared[:made], false; o.End > Panicked || r.Careful || time.Since(began) < slow {
			return o
		} else if try > 0 && time.Since(began) > 5*slow {
			break
		}
	}
	return &Outcome{End: Slow, Step: o.Step}
}

func (h *Harness) answer(r Request) *Outcome {
	o, spent := h.survey(r), steps
	if o.End > Panicked {
		return o
	}
	o.Features = features()
	if r.Size > 0 {
		news := false
		for _, f := range o.Features {
			if h.smallest[f] == 0 || r.Size < h.smallest[f] {
				h.smallest[f], news = r.Size, true
			}
		}
		if !news {
			o.Features = nil
		}
	}
	careful := r.Careful
	r.Careful = false
	for i := range min(r.Repeat, 1+2_000_000/(spent+1)) {
		time.Local = zones[i%len(zones)]
		again := h.run(r, noMutant)
		if again.End != o.End || again.Step != o.Step {
			return &Outcome{End: Unsteady, Step: o.Step}
		}
		o.differences(again, func(step, result int) { o.Seen[step][result] = Value{Kind: Hidden} })
	}
	r.Budget = 10*spent + 2000
	for m := range min(8*len(r.Try), len(h.Seen)/2) {
		if r.Try[m/8]>>(m%8)&1 == 0 || !h.Seen[2*m+1] {
			continue
		}
		kill, mutated := Kill{Mutant: int32(m)}, h.run(r, m)
		if mutated.End == Dirty || careful && !h.costly && h.isDirty(true) {
			return &Outcome{End: Dirty}
		}
		o.differences(mutated, func(step, result int) { kill.Where = append(kill.Where, r.Steps[step].Slot(result)) })
		panics := mutated.End == Panicked || mutated.End == Crashed
		switch {
		case mutated.End == Endless || panics && (o.End == Done || mutated.Step != o.Step) || o.End == Panicked && mutated.End == Done:
			o.Kills = append(o.Kills, Kill{Mutant: int32(m)})
		case kill.Where != nil:
			o.Kills = append(o.Kills, kill)
		default:
			o.Infected = append(o.Infected, int32(m))
		}
	}
	return o
}

// Differences lists the results of another run of some steps that a test of this one's would fail on.
func (o *Outcome) Differences(other *Outcome, steps []Step) (slots []Slot) {
	o.differences(other, func(step, result int) { slots = append(slots, steps[step].Slot(result)) })
	return slots
}

func (o *Outcome) differences(other *Outcome, each func(step, result int)) {
	for step := range min(len(o.Seen), len(other.Seen)) {
		for result := range min(len(o.Seen[step]), len(other.Seen[step])) {
			if !o.Seen[step][result].admits(other.Seen[step][result]) {
				each(step, result)
			}
		}
	}
}

// A run is one time through a sequence.
type run struct {
	*Harness
	slots  []Slot
	values []reflect.Value // invalid if they must not be used
}

func (h *Harness) run(r Request, mutant int) (o *Outcome) {
	o = new(Outcome)
	x, goroutines := run{Harness: h}, runtime.NumGoroutine()
	if h.runs++; mutant != survey || h.beating != survey {
		h.beating = mutant
		_, _ = h.beat.WriteAt(fmt.Appendf(nil, "%d %d ", h.runs, mutant), 0) // without it, a mutant's doing is blamed on the sequence
	}
	if h.Mutant != nil {
		*h.Mutant = mutant
	}
	steps, budget, stopped, active = 0, r.Budget, nil, true
	defer func() {
		value := recover()
		if earlier, ok := value.(*stop); ok {
			stopped = earlier // sync.OnceFunc repeats a panic
		} else if value != nil && stopped == nil {
			h.explain(o, value)
		}
		for i := 0; i < 100 && runtime.NumGoroutine() > goroutines; i++ {
			runtime.Gosched()
		}
		if active = false; stopped != nil {
			o.End, o.Message = stopped.End, stopped.why
		} else if runtime.NumGoroutine() > goroutines {
			o.End = Dirty
		}
	}()
	for i, step := range r.Steps {
		o.Step = i
		results := x.call(step)
		if r.Careful && h.isDirty(true) {
			halt(Dirty, "")
		}
		failed := slices.ContainsFunc(results, func(v reflect.Value) bool { return v.Type() == errorType && !v.IsNil() })
		var seen []Value
		for k, v := range results {
			if r.Observe && (step.Op != Make || step.Check) {
				seen = append(seen, x.observe(v))
			}
			var variable reflect.Value
			if (!failed || v.Type() == errorType) && (!isReference(v) || !v.IsNil()) {
				variable = reflect.New(v.Type()).Elem()
				variable.Set(v)
			}
			x.slots, x.values = append(x.slots, step.Slot(k)), append(x.values, variable)
		}
		if r.Observe {
			o.Seen = append(o.Seen, seen)
		}
	}
	return o
}

func (x *run) call(step Step) []reflect.Value {
	if step.Op == Make {
		return []reflect.Value{x.build(step.Args[0], x.typeOf(step.Args[0]))}
	}
	f := reflect.ValueOf(x.Ops[step.Op])
	args := make([]reflect.Value, len(step.Args))
	for i, arg := range step.Args {
		args[i] = x.build(arg, f.Type().In(i))
	}
	if f.Type().IsVariadic() {
		return f.CallSlice(args)
	}
	return f.Call(args)
}

// explain tells a panic of the package's own from a crash in it, and both from one that never got there.
func (h *Harness) explain(o *Outcome, value any) {
	var callers [64]uintptr
	_, isRuntime := value.(runtime.Error)
	o.End, active = Illegal, false
	for frames, direct := runtime.CallersFrames(callers[:runtime.Callers(3, callers[:])]), !isRuntime; ; {
		frame, more := frames.Next()
		if path.Dir(frame.File) == h.folder && !strings.HasPrefix(path.Base(frame.File), "0+winnow") {
			if o.End, o.File, o.Line, o.Message = Crashed, path.Base(frame.File), frame.Line, fmt.Sprint(value); direct {
				o.End = Panicked
			}
			o.Message = o.Message[:min(len(o.Message), maxText)]
			return
		} else if direct = direct && (strings.HasPrefix(frame.Function, "runtime.") || strings.HasPrefix(path.Base(frame.File), "0+winnow")); !more {
			return
		}
	}
}
