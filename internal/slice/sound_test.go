package slice

import (
	"flag"
	"fmt"
	"io"
	"math/rand/v2"
	"os"
	"os/exec"
	"path/filepath"
	"slices"
	"strings"
	"testing"

	"github.com/winnow/winnow/internal/flow"
	"github.com/winnow/winnow/internal/gotool"
	"github.com/winnow/winnow/internal/sandbox"
	"github.com/winnow/winnow/internal/source"
	"github.com/winnow/winnow/internal/store"
	"github.com/winnow/winnow/internal/trace"
)

var (
	checkout = flag.String("checkout", "", "a module for TestDynamicWithinStatic, in place of copies of standard packages")
	patterns = flag.String("packages", "./...", "its packages, and any go test flags")
	samples  = flag.Int("samples", 300, "how many slices to check in each package")
	programs = flag.Int("programs", 6, "how many programs TestRelevantSlices generates")
)

// The go command and the sandbox start this binary as they would winnow.
func TestMain(m *testing.M) {
	var err error
	switch {
	case len(os.Args) > 3 && os.Args[1] == gotool.KeepCommand:
		err = gotool.Keep(os.Args[2], os.Args[3], os.Stdout)
	case len(os.Args) > 1 && os.Args[1] == sandbox.Command:
		err = sandbox.Serve(os.Args[2:])
	default:
		m.Run()
	}
	must(0, err)
}

func must[T any](value T, err error) T {
	if err != nil {
		panic(err)
	}
	return value
}

func newModule(t *testing.T) string {
	dir := t.TempDir()
	must(0, os.WriteFile(filepath.Join(dir, "go.mod"), []byte("module m\n\ngo 1.26\n"), 0o666))
	return dir
}

// traceAll traces each package of a module, and passes on a function that gives the slice of every node that ran.
func traceAll(t *testing.T, dir string, words []string, each func(p *flow.Program, pkg *source.Package, sliceAll func(relevant bool) map[*flow.Node][]*flow.Node)) {
	t.Setenv("WINNOW_CACHE", t.TempDir())
	ctx, st, args, scratch := t.Context(), must(store.Open()), gotool.ParseArgs("", words), t.TempDir()
	tree := must(source.Load(ctx, must(gotool.Find(ctx, dir, st)), args, st, io.Discard))
	typed := must(tree.CheckTogether(ctx, args, tree.Targets, true))
	p := flow.Build(typed, flow.Options{Trace: true, Values: true, Details: true})
	targets := slices.DeleteFunc(slices.Clone(tree.Targets), func(p *source.Package) bool { return !p.HasTests() })
	binaries := must(trace.Build(ctx, tree.Tool, args, p, targets, trace.Everything, scratch))
	recorder := must(trace.NewRecorder(ctx, tree, args, scratch, trace.Limits{Size: trace.DefaultSize}))
	defer recorder.Close()
	for _, pkg := range targets {
		recording := must(recorder.Record(ctx, pkg, binaries[pkg], nil))
		if failed := recording.Failures(); failed != nil {
			t.Errorf("%s: with tracing, these fail: %v", pkg.ImportPath, failed)
		}
		each(p, pkg, func(relevant bool) map[*flow.Node][]*flow.Node {
			sets, labels := newSets(), make([]trace.Label, len(p.Nodes))
			must(0, recording.Replay(ctx, p, trace.Observer{Join: sets.join, Err: sets.err, Relevant: relevant, Step: func(n *flow.Node, in trace.Label) trace.Label {
				out := sets.with(in, n)
				labels[n.ID] = sets.union(labels[n.ID], out)
				return out
			}}))
			all := map[*flow.Node][]*flow.Node{}
			for _, n := range p.Nodes {
				if labels[n.ID] != 0 && len(n.Lines) > 0 {
					all[n] = sets.members(labels[n.ID])
				}
			}
			return all
		})
		recording.Remove()
	}
}

// wantWithinStatic checks a sample of dynamic slices, and returns the mean sizes of both kinds in lines.
func wantWithinStatic(t *testing.T, g *flow.Graph, all map[*flow.Node][]*flow.Node) (dynamic, static int) {
	nodes := slices.DeleteFunc(slices.Clone(g.Nodes), func(n *flow.Node) bool { return all[n] == nil })
	rand.New(rand.NewPCG(1, 0)).Shuffle(len(nodes), func(i, j int) { nodes[i], nodes[j] = nodes[j], nodes[i] })
	nodes = nodes[:min(len(nodes), *samples)]
	slices.SortFunc(nodes, func(a, b *flow.Node) int { return len(all[a]) - len(all[b]) })
	name := func(line int32) string {
		return fmt.Sprintf("%s:%d: %s", filepath.Base(g.Lines[line].File.Path), g.Lines[line].Number, g.Lines[line].Code())
	}
	wrong := 0
	for _, n := range nodes {
		lines, own, outside := map[int32]bool{}, map[int32]bool{}, []string(nil)
		for id, in := range g.Slice([]*flow.Node{n}, false) {
			for _, line := range g.Nodes[id].Lines {
				if in {
					lines[line] = true
				}
			}
		}
		for _, member := range all[n] {
			for _, line := range member.Lines {
				if !lines[line] && !own[line] {
					outside = append(outside, name(line))
				}
				own[line] = true
			}
		}
		if dynamic, static = dynamic+len(own), static+len(lines); outside != nil {
			if wrong++; wrong <= 2 {
				t.Errorf("the dynamic slice of %s\nhas %d lines that the static one lacks:\n%s", name(n.Lines[0]), len(outside), strings.Join(outside[:min(len(outside), 8)], "\n"))
			}
		}
	}
	if wrong > 0 {
		t.Errorf("%d of %d slices are not within the static one", wrong, len(nodes))
	}
	return dynamic / max(len(nodes), 1), static / max(len(nodes), 1)
}

// TestDynamicWithinStatic also shows that real tests pass while they are traced.
func TestDynamicWithinStatic(t *testing.T) {
	dir := *checkout
	if dir == "" {
		dir = newModule(t)
		root := strings.TrimSpace(string(must(exec.Command("go", "env", "GOROOT").Output())))
		for _, path := range []string{"container/list", "text/scanner", "go/build/constraint", "encoding/ascii85"} {
			must(0, os.CopyFS(filepath.Join(dir, path), os.DirFS(filepath.Join(root, "src", path))))
			for _, example := range must(filepath.Glob(filepath.Join(dir, path, "example*_test.go"))) {
				must(0, os.Remove(example)) // it imports the original
			}
		}
	}
	var g *flow.Graph
	traceAll(t, dir, strings.Fields(*patterns), func(p *flow.Program, pkg *source.Package, sliceAll func(bool) map[*flow.Node][]*flow.Node) {
		if g == nil {
			g = flow.NewGraph(p)
		}
		dynamic, static := wantWithinStatic(t, g, sliceAll(false))
		t.Logf("%s: a mean of %d lines in a dynamic slice and %d in a static one, of %d", pkg.ImportPath, dynamic, static, len(p.Lines))
	})
}

// TestRelevantSlices alters each statement of generated programs in turn. A result may change only if the statement is in its relevant slice.
func TestRelevantSlices(t *testing.T) {
	dir, texts := newModule(t), map[string][]string{}
	for seed := 24; seed < 24+*programs; seed++ {
		name := fmt.Sprint("p", seed)
		texts[name] = generate(uint64(seed))
		must(0, os.Mkdir(filepath.Join(dir, name), 0o777))
		must(0, os.WriteFile(filepath.Join(dir, name, "p_test.go"), []byte(strings.Join(texts[name], "\n")), 0o666))
	}
	cmd := exec.CommandContext(t.Context(), "go", "test", "-vet=off", "-v", "-run=Twists", "./...")
	cmd.Dir = dir
	out, err := cmd.CombinedOutput()
	if err != nil {
		t.Fatalf("%v\n%s", err, out)
	}
	reports := strings.Split(string(out), "=== RUN")[1:]

	var g *flow.Graph
	matter, spared := 0, 0
	traceAll(t, dir, []string{"-run=Plain", "./..."}, func(p *flow.Program, pkg *source.Package, sliceAll func(bool) map[*flow.Node][]*flow.Node) {
		if g == nil {
			g = flow.NewGraph(p)
		}
		wantWithinStatic(t, g, sliceAll(false))
		in := map[[2]int]bool{} // by the line of a result
		for n, members := range sliceAll(true) {
			for _, member := range members {
				for _, line := range member.Lines {
					in[[2]int{p.Lines[n.Lines[0]].Number, p.Lines[line].Number}] = true
				}
			}
		}
		report, text := reports[slices.IndexFunc(reports, func(r string) bool { return strings.Contains(r, pkg.ImportPath+"\t") })], texts[filepath.Base(pkg.Dir)]
		for line := range strings.Lines(report) {
			var result, twisted int
			var changes bool
			if _, err := fmt.Sscanf(line, "result %d line %d %t", &result, &twisted, &changes); err != nil {
				continue
			} else if relevant := in[[2]int{result, twisted}]; changes && !relevant {
				t.Errorf("%s: line %d changes the result on line %d, and is not in its relevant slice:\n%s\n%s", pkg.ImportPath, twisted, result, text[twisted-1], text[result-1])
			} else if changes {
				matter++
			} else if !relevant {
				spared++
			}
		}
	})
	if t.Logf("%d statements change a result, and %d are outside its slice", matter, spared); matter < 10**programs || spared < 10**programs {
		t.Error("that is too few to show much")
	}
}

// TestMarkedDependences takes one way for a value to travel after another.
func TestMarkedDependences(t *testing.T) {
	dir, text := newModule(t), must(os.ReadFile(filepath.Join("testdata", "marked.go")))
	must(0, os.WriteFile(filepath.Join(dir, "m_test.go"), text, 0o666))
	traceAll(t, dir, []string{"-timeout=20s", "."}, func(p *flow.Program, _ *source.Package, sliceAll func(bool) map[*flow.Node][]*flow.Node) {
		marked := func(mark string) (lines []int32) {
			for id, l := range p.Lines {
				if strings.HasSuffix(l.Code(), mark) {
					lines = append(lines, int32(id))
				}
			}
			slices.SortFunc(lines, func(a, b int32) int { return p.Lines[a].Number - p.Lines[b].Number })
			return lines
		}
		on := func(line int32) []*flow.Node {
			return slices.DeleteFunc(slices.Clone(p.Nodes), func(n *flow.Node) bool { return !slices.Contains(n.Lines, line) })
		}
		g, all, froms, tos := flow.NewGraph(p), sliceAll(false), marked("// from"), marked("// to")
		if len(froms) == 0 || len(froms) != len(tos) {
			t.Fatalf("%d lines are marked from, and %d to", len(froms), len(tos))
		}
		for i, from := range froms {
			static := g.Slice(on(tos[i]), false)
			if !slices.ContainsFunc(on(from), func(n *flow.Node) bool { return static[n.ID] }) {
				t.Errorf("the static slice lacks line %d: %s", p.Lines[from].Number, p.Lines[from].Code())
			}
			if !slices.ContainsFunc(on(tos[i]), func(to *flow.Node) bool {
				return slices.ContainsFunc(all[to], func(n *flow.Node) bool { return slices.Contains(n.Lines, from) })
			}) {
				t.Errorf("the dynamic slice lacks line %d: %s", p.Lines[from].Number, p.Lines[from].Code())
			}
		}
	})
}
