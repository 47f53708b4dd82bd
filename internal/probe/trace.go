package probe

import (
	"encoding/binary"
	"errors"
	"os"
	"time"
)

// A Trace is what one run of a test binary did, with the children that were copies of it.
type Trace struct {
	Runs    []*Run    // in the order that they began
	Windows []*Window // the first is the binary's start
	Exited  bool      // the last window is then what came after the tests
	Overran bool      // a trial's budget of steps ran out
}

// A Run is one top-level test.
type Run struct {
	Name         string
	Parallel     bool
	Ended        bool
	First, Last  int  // its windows
	LeftRoutines bool // there were more goroutines after it than before

	Subtests  []Subtest
	Entangled bool // they may affect one another, or were not worth following

	goroutines int
}

// A Subtest is a stretch of the hits in its test's first window.
type Subtest struct {
	Name             string
	FirstHit, EndHit int
}

// A Window is the time between two boundaries: a test beginning or ending, or the process exiting.
type Window struct {
	// Run is the one test that ran in it, if any. Otherwise, if Shared is set, it belongs
	// to every parallel test that had not ended.
	Run    *Run
	Shared bool

	Hits      []Site
	Variables []Change
	Process   []Change // Name is an environment variable, WorkingFolder or Processors
	Inputs    []Input

	ChildrenExited int

	// In a trial.
	Steps int64
	Took  time.Duration
}

// A Change is a difference in shared state at the end of a window.
type Change struct {
	Site Site
	Name string
	How  How
}

// The settings of the process, among its environment variables.
const (
	WorkingFolder = "=folder"
	Processors    = "=processors"
)

// How says what kind of change it was.
type How int

// The kinds of change.
const (
	Changed  How = iota
	Restored     // back to what the first test found
	Hidden       // it was used, and its value cannot be compared
)

// An Input is one use of something outside the process.
type Input struct {
	Kind InputKind
	Run  *Run // whose goroutine it was, if known
	Once bool // under a sync.Once
	Name string

	Exists   bool // for a file, as it was just before
	Size     int64
	Modified time.Time
	Self     bool // for a process: it is this binary
}

// An InputKind is the letter of an input's event.
type InputKind byte

// The kinds of input.
const (
	Getenv InputKind = 'G'
	Open   InputKind = 'O'
	Create InputKind = 'C' // an open that discards what the file held
	Stat   InputKind = 'S'
	Start  InputKind = 'P'
	Socket InputKind = 'K' // named "stream" if it can reach nothing without a Dial
	Dial   InputKind = 'D'
	Listen InputKind = 'L'
)

// selfCheck is the variable that the guest reads to show that its hook fires.
const selfCheck = "WINNOW_PROBE"

// Read reads the log of binary's last run.
func Read(binary string) (*Trace, error) { return read(binary, nil) }

// ReadTurns reads the log of a run that had [Plan.Turns], and keeps none of it: with many subtests it has millions of hits.
// It tells hit of each file's probes, in order, and whose turn it was. That is nobody's before the first test.
func ReadTurns(binary string, hit func(turn string, file uint64, probes []int)) error {
	_, err := read(binary, hit)
	return err
}

func read(binary string, hit func(string, uint64, []int)) (*Trace, error) {
	data, err := os.ReadFile(binary + ".log")
	if err != nil {
		return nil, err
	}
	r := reader{Trace: &Trace{Windows: []*Window{{}}}, hit: hit}
	for log := (fields{data}); len(log.data) > 0; {
		if event := log.event(); len(event.data) > 0 {
			r.read(event.take(1)[0], &event)
		}
	}
	if !r.hooked {
		return nil, errors.New("the probes did not report")
	}
	r.assign()
	return r.Trace, nil
}

type reader struct {
	*Trace
	root   uint64
	hooked bool

	hit    func(turn string, file uint64, probes []int) // if set, takes the hits in place of the windows
	turn   string
	probes []int
}

func (r *reader) read(kind byte, f *fields) {
	pid := f.number()
	if r.root == 0 {
		r.root = pid
	}
	w := r.Windows[len(r.Windows)-1]
	switch kind {
	case 'A':
	case 'B':
		r.Runs = append(r.Runs, &Run{goroutines: f.int(), Name: f.text(), First: len(r.Windows)})
		r.Windows, r.turn = append(r.Windows, new(Window)), r.Runs[len(r.Runs)-1].Name
	case 't':
		if r.turn = f.text(); r.hit != nil {
			r.hit(r.turn, 0, nil) // a turn may have no hits
		}
	case 'E':
		if number := f.int(); number < len(r.Runs) {
			run := r.Runs[number]
			run.Ended, run.Last, run.Parallel, run.LeftRoutines = true, len(r.Windows)-1, f.int() == 1, f.int() > run.goroutines
		}
		r.Windows = append(r.Windows, new(Window))
	case 'b', 'e', 'g':
		r.Runs[len(r.Runs)-1].noteSubtest(kind, f.text(), len(w.Hits))
	case 'X':
		if pid == r.root {
			r.Exited = true
		} else {
			w.ChildrenExited++
		}
	case 'T':
		if steps, took := int64(f.number()), time.Duration(f.number()); pid == r.root {
			w.Steps, w.Took = w.Steps+steps, w.Took+took
		} else {
			w.Steps += steps
		}
	case 'Z':
		r.Overran = r.Overran || pid == r.root
	case 'H':
		file := f.number()
		for r.probes = r.probes[:0]; len(f.data) > 0; {
			r.probes = append(r.probes, f.int())
		}
		if r.hit != nil {
			r.hit(r.turn, file, r.probes)
			break
		}
		for _, index := range r.probes {
			w.Hits = append(w.Hits, Site{file, index})
		}
	case 'V':
		w.Variables = append(w.Variables, Change{How: How(f.int()), Site: Site{f.number(), f.int()}})
	case 'N':
		w.Process = append(w.Process, Change{How: How(f.int()), Name: f.text()})
	default:
		in := Input{Kind: InputKind(kind)}
		if number := f.int(); pid == r.root && number > 0 && number <= len(r.Runs) {
			in.Run = r.Runs[number-1]
		}
		in.Once, in.Name = f.int() == 1, f.text()
		if in.Kind == Start {
			in.Self = f.int() == 1
		} else if in.Exists = f.int() == 1; in.Exists {
			in.Size, in.Modified = int64(f.number()), time.Unix(0, int64(f.number()))
		}
		if in.Kind == Getenv && in.Name == selfCheck {
			r.hooked = true
		} else {
			w.Inputs = append(w.Inputs, in)
		}
	}
}

func (r *Run) noteSubtest(kind byte, name string, hits int) {
	switch last := len(r.Subtests) - 1; {
	case kind == 'b':
		r.Subtests = append(r.Subtests, Subtest{name, hits, hits})
	case kind == 'e' && last >= 0:
		r.Subtests[last].EndHit = hits
	default:
		r.Entangled = true
	}
}

// assign works out who ran in each window. A parallel test runs alone until it pauses, which
// shows as the next test beginning; all such tests go on together after the last serial one.
func (r *reader) assign() {
	begins := map[int]*Run{}
	for _, run := range r.Runs {
		begins[run.First] = run
		if !run.Ended {
			run.Last, run.Parallel = len(r.Windows)-1, run.First < len(r.Windows)-1
		}
	}
	lastParallel := 0
	for _, run := range r.Runs {
		if run.Parallel {
			lastParallel = max(lastParallel, run.Last)
		}
	}
	for i := 1; i < len(r.Windows); i++ {
		w, previous, run := r.Windows[i], r.Windows[i-1], begins[i]
		switch {
		case run != nil && (!run.Parallel || begins[i+1] != nil):
			w.Run = run
		case run == nil && begins[i+1] != nil && !previous.Shared:
			w.Run = previous.Run // between two tests, only what the first left behind can run
		default:
			w.Shared = i <= lastParallel
		}
	}
}

// fields reads an event. Past the end it gives zeros, so a log that was cut short is merely short.
type fields struct{ data []byte }

func (f *fields) event() fields {
	header := f.take(4)
	if len(header) < 4 || int(binary.LittleEndian.Uint32(header)) > len(f.data) {
		f.data = nil
		return fields{}
	}
	return fields{f.take(int(binary.LittleEndian.Uint32(header)))}
}

func (f *fields) take(n int) []byte {
	n = max(0, min(n, len(f.data)))
	taken := f.data[:n]
	f.data = f.data[n:]
	return taken
}

func (f *fields) number() uint64 {
	n, size := binary.Uvarint(f.data)
	f.take(max(size, 1))
	return n
}

func (f *fields) int() int { return int(f.number()) }

func (f *fields) text() string { return string(f.take(f.int())) }
