package locate

import (
	"cmp"
	"context"
	"errors"
	"math"
	"os"
	"path/filepath"
	"regexp"
	"slices"
	"strconv"
	"strings"
	"time"

	"github.com/winnow/winnow/internal/flow"
	"github.com/winnow/winnow/internal/source"
	"github.com/winnow/winnow/internal/trace"
)

// A traced is a failing test's run, sliced from its failure.
type traced struct {
	*test
	graph          *trace.Graph
	failure        []trace.Label
	reach          map[int32]*nearness // by line of the program, for those in the dynamic slice
	thin, relevant map[*line]bool
}

// A nearness says how a line stands to a failure.
type nearness struct {
	hops, calls int  // the fewest statements in between, and changes of function, outside the tests
	shown       bool // it is the first to have a value that the failure shows
	stmt        *flow.Stmt
}

const (
	maxTraced = 8
	maxTrace  = 16 << 20 // a long test is sliced from the failures in its start
	traceTime = 2 * time.Second
)

// chooseTraced takes the tests that run least, one from each top-level test before a second from any.
func chooseTraced(failing []*test) []*test {
	chosen := slices.SortedStableFunc(slices.Values(failing), func(a, b *test) int { return cmp.Compare(a.lines.GetCardinality(), b.lines.GetCardinality()) })
	turn, seen := map[*test]int{}, map[string]int{}
	for _, t := range chosen {
		turn[t], seen[t.top()] = seen[t.top()], seen[t.top()]+1
	}
	slices.SortStableFunc(chosen, func(a, b *test) int { return turn[a] - turn[b] })
	return chosen[:min(len(chosen), maxTraced)]
}

func packagesOf(tests []*test) (packages []*source.Package) {
	for _, t := range tests {
		if !slices.Contains(packages, t.pkg) {
			packages = append(packages, t.pkg)
		}
	}
	return packages
}

// wanting returns a test of whether a function is one of some tests, or may be run by them.
func (s *search) wanting(tests []*test) func(*source.Declaration) bool {
	ran, unknown := map[*source.Declaration]bool{}, false
	for _, t := range tests {
		unknown = unknown || t.unended
		t.lines.Iterate(func(id uint32) bool { ran[s.lines[id].decl] = true; return true })
	}
	return func(d *source.Declaration) bool {
		if d.Kind > source.Func {
			return slices.ContainsFunc(tests, func(t *test) bool { return t.top() == d.Key })
		}
		return unknown || d.File.IsTest() || ran[d]
	}
}

func (s *search) trace(ctx context.Context, failing []*test) (map[*test]*traced, error) {
	typed, err := s.session.Tree.CheckTogether(ctx, s.args, packagesOf(failing), true)
	if err != nil {
		return nil, err
	}
	s.typed, s.program = typed, flow.Build(typed, flow.Options{Trace: true, Values: true})
	chosen := chooseTraced(failing)
	dir, err := os.MkdirTemp(s.scratch, "trace")
	if err != nil {
		return nil, err
	}
	binaries, err := trace.Build(ctx, s.session.Tool, s.args, s.program, packagesOf(chosen), s.wanting(chosen), dir)
	if err != nil {
		return nil, err
	}
	args := *s.args
	args.Timeout, args.Binary = traceTime, append(slices.Clip(args.Binary), "-test.timeout="+traceTime.String())
	recorder, err := trace.NewRecorder(ctx, s.session.Tree, &args, dir, trace.Limits{Size: trace.DefaultSize, Start: maxTrace, Unboxed: s.Unboxed})
	if err != nil {
		return nil, err
	}
	defer recorder.Close()
	traces, began := map[*test]*traced{}, time.Now()
	for _, t := range chosen {
		if time.Since(began) > traceTime {
			break
		}
		one, failure := s.traceOne(ctx, recorder, binaries[t.pkg], t)
		if err = cmp.Or(err, failure); one != nil {
			traces[t] = one
		}
	}
	if len(traces) > 0 {
		return traces, nil
	}
	return nil, cmp.Or(err, errors.New("no test fails at a check or a panic when it is traced alone"))
}

func (s *search) traceOne(ctx context.Context, recorder *trace.Recorder, binary string, t *test) (*traced, error) {
	recording, err := recorder.Record(ctx, t.pkg, binary, []string{t.name})
	if recording != nil {
		defer recording.Remove()
	}
	if err != nil || !recording.Failed {
		return nil, err
	}
	if t.unended {
		ran, _ := recording.Scan(ctx, s.program, func(*flow.Node) bool { return false }, func(*trace.Batch) {}) // the graph reports any error
		for _, stmt := range ran {
			if l := s.lineOf(s.program.LineOf(stmt)); l != nil && l.by != nil && !t.lines.ContainsInt(l.id) {
				t.lines.AddInt(l.id)
				l.by.AddInt(t.index)
			}
		}
	}
	one := &traced{test: t}
	if one.graph, err = recording.Graph(ctx, s.program, trace.Dynamic); err != nil {
		return nil, err
	} else if one.failure = s.failureIn(one.graph, t); one.failure == nil {
		return nil, nil //nolint:nilnil // there is nothing to slice from
	}
	one.measure(s.program)
	one.thin, one.relevant = s.sliceLines(ctx, recording, t, trace.Thin), s.sliceLines(ctx, recording, t, trace.Relevant)
	return one, nil
}

// sliceLines returns the lines of the program in a slice from a test's failure.
func (s *search) sliceLines(ctx context.Context, recording *trace.Recording, t *test, width trace.Width) map[*line]bool {
	g, err := recording.Graph(ctx, s.program, width)
	if err != nil {
		return nil
	}
	lines, seen := map[*line]bool{}, make([]bool, len(s.program.Nodes)+1)
	for step, in := range g.Slice(s.failureIn(g, t)...) {
		if node := g.Steps[step].Node; in && node > 0 && !seen[node] {
			seen[node], lines[s.lineOf(s.program.LineOf(s.program.Nodes[node-1].Stmt))] = true, true
			for _, id := range s.program.Nodes[node-1].Lines {
				lines[s.lineOf(id)] = true
			}
		}
	}
	return lines
}

// lineOf returns the line of the spectra that one of the program's is, if any.
func (s *search) lineOf(id int32) *line {
	if id < 0 {
		return nil
	}
	return s.byPlace[source.Place{Path: s.program.Lines[id].File.Path, Line: s.program.Lines[id].Number}]
}

var mentioned = regexp.MustCompile(`([^\s:/\\]+\.go):(\d+)`)

func crashed(t *test) bool {
	return t.unended && (strings.Contains(t.output, "panic: ") || strings.Contains(t.output, "fatal error: "))
}

// failureIn returns the steps at which a test went wrong: its panic, or else its checks on the lines that its output
// names, or else all that it checked or printed.
func (s *search) failureIn(g *trace.Graph, t *test) []trace.Label {
	if crashed(t) && g.Cause != 0 && !g.Cut {
		return []trace.Label{g.Cause}
	}
	named := map[source.Place]bool{}
	for _, match := range mentioned.FindAllStringSubmatch(t.output, -1) {
		number, _ := strconv.Atoi(match[2]) // it is digits
		named[source.Place{Path: match[1], Line: number}] = true
	}
	kinds := make([]uint8, len(s.program.Nodes))
	const observed, blamed = 1, 2
	for _, n := range s.program.Nodes {
		if n.IsObserved() {
			kinds[n.ID] = observed
		}
		if (n.Op == flow.Summary || n.Op == flow.Compute && n.Argument) && slices.ContainsFunc(n.Lines, func(id int32) bool {
			return named[source.Place{Path: filepath.Base(s.program.Lines[id].File.Path), Line: s.program.Lines[id].Number}]
		}) {
			kinds[n.ID] = blamed
		}
	}
	var found [3][]trace.Label
	for step, one := range g.Steps {
		if one.Node > 0 && kinds[one.Node-1] > 0 {
			found[kinds[one.Node-1]] = append(found[kinds[one.Node-1]], trace.Label(step))
		}
	}
	if found[blamed] != nil || g.Cut {
		return found[blamed]
	}
	return found[observed]
}

func isTest(f *flow.Func) bool { return f.Decl != nil && f.Decl.File.IsTest() }

// measure works out how near each line of the dynamic slice is to the failure.
func (t *traced) measure(p *flow.Program) {
	type way struct {
		hops, calls int32
		last        *flow.Stmt
	}
	g := t.graph
	ways, in := make([]way, len(g.Steps)), make([]bool, len(g.Steps))
	for _, step := range t.failure {
		in[step] = true
	}
	t.reach = map[int32]*nearness{}
	firsts := map[string]*nearness{}
	for step := slices.Max(t.failure); step > 0; step-- {
		if !in[step] {
			continue
		}
		w := ways[step]
		if node := g.Steps[step].Node; node > 0 {
			n := p.Nodes[node-1]
			if stmt := n.Stmt; stmt.Kind != flow.Implicit {
				if !isTest(stmt.Func) && (w.last == nil || w.last.Func != stmt.Func) {
					w.calls++
				}
				if !isTest(stmt.Func) && w.last != stmt {
					w.hops, w.last = w.hops+1, stmt
				}
				for _, id := range append(slices.Clip(n.Lines), p.LineOf(stmt)) {
					near := cmp.Or(t.reach[id], &nearness{hops: math.MaxInt, calls: math.MaxInt, stmt: stmt})
					near.hops, near.calls, t.reach[id] = min(near.hops, max(int(w.hops), 1)), min(near.calls, max(int(w.calls), 1)), near
				}
			}
			if value := strings.Trim(strings.TrimPrefix(g.Values[step], "error "), `"`); len(value) > 1 && value != "nil" && value != "true" && value != "false" {
				firsts[value] = t.reach[p.LineOf(n.Stmt)]
			}
		}
		for _, from := range g.Steps[step].From {
			if !in[from] || w.hops < ways[from].hops {
				in[from], ways[from] = true, w
			}
		}
	}
	for value, near := range firsts {
		if shown, _, _ := strings.Cut(value, "…#"); near != nil && len(firsts) < 1<<14 && hasWord(t.output[:min(len(t.output), 4<<10)], shown) {
			near.shown = true
		}
	}
}

// hasWord reports whether some text is in another, and is not just part of a word or a place there.
func hasWord(text, word string) bool {
	isEdge := func(i int) bool { return i < 0 || i >= len(text) || !isWordByte(text[i]) }
	for from := 0; word != ""; from++ {
		i := strings.Index(text[from:], word)
		if i < 0 {
			break
		} else if from += i; isEdge(from-1) && isEdge(from+len(word)) && !strings.HasSuffix(text[:from], ".go:") {
			return true
		}
	}
	return false
}

func isWordByte(c byte) bool {
	return c == '_' || c >= '0' && c <= '9' || c|0x20 >= 'a' && c|0x20 <= 'z'
}

// weighSlices also suspects the lines of a slice that have no statement, such as constants, as much as the statement that uses them.
func (s *search) weighSlices(c *Cluster) {
	share := 1 / float64(max(len(c.traced), 1))
	for _, t := range c.traced {
		for id, near := range t.reach {
			at, l := s.program.Lines[id], s.lineOf(id)
			if l == nil && !at.File.IsTest() && (!s.program.IsIn(id, near.stmt) || near.stmt.Func.Decl == nil) {
				l = &line{Place: at.Place(), decl: at.File.Declarations[max(at.File.DeclAt(at.Number, at.Column), 0)], code: at.Code()}
				s.byPlace[source.Place{Path: l.Path, Line: l.Line}] = l
			}
			if l != nil && l.by == nil && c.byLine[l] == nil {
				user := cmp.Or(c.byLine[s.lineOf(s.program.LineOf(near.stmt))], &Suspect{Failed: len(c.failing), Passed: s.Passed})
				one := c.suspect(l, user.Failed, user.Passed)
				one.signs[isDeclaration], one.user = 1, user.line
			}
			if one := c.byLine[l]; one != nil {
				one.signs[inDynamicSlice] += share
				one.signs[fewHops] += share / math.Sqrt(float64(near.hops))
				one.signs[fewCalls] += share / float64(near.calls)
				if one.hops = min(cmp.Or(one.hops, near.hops), near.hops); near.shown {
					one.signs[givesShownValue] += share
				}
			}
		}
		if stmt := t.graph.Panicked; stmt != nil && !crashed(t.test) && c.byLine[s.lineOf(s.program.LineOf(stmt))] != nil {
			c.byLine[s.lineOf(s.program.LineOf(stmt))].signs[recoveredHere] += share
		}
		for _, one := range c.Suspects {
			one.signs[inRelevantSlice] += share * truth(t.relevant[one.line])
			one.signs[feedsByValue] += share * truth(t.thin[one.line])
		}
	}
}
