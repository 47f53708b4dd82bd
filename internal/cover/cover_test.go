package cover

import (
	"flag"
	"fmt"
	"io"
	"maps"
	"math"
	"math/rand/v2"
	"os"
	"os/exec"
	"path/filepath"
	"regexp"
	"slices"
	"strings"
	"testing"

	"github.com/RoaringBitmap/roaring/v2"

	"github.com/winnow/winnow/internal/criteria"
	"github.com/winnow/winnow/internal/gotool"
	"github.com/winnow/winnow/internal/store"
)

var checkout = flag.String("checkout", "", "a module for TestRealPackages, in place of copies of standard packages")

// The go command starts this binary as it would winnow.
func TestMain(m *testing.M) {
	if len(os.Args) > 3 && os.Args[1] == gotool.KeepCommand {
		must(0, gotool.Keep(os.Args[2], os.Args[3], os.Stdout))
		return
	}
	m.Run()
}

func must[T any](value T, err error) T {
	if err != nil {
		panic(err)
	}
	return value
}

func measure(t *testing.T, dir string, words ...string) *Report {
	t.Setenv("WINNOW_CACHE", t.TempDir())
	r := must(Run(t.Context(), Options{Dir: dir, Words: words, Criteria: criteria.All &^ criteria.WeakMutation, K: 3, Stderr: io.Discard}, must(store.Open())))
	if r.Summary.Status != 0 || r.Unmeasured != nil {
		t.Errorf("with probes the tests exit with %d, and %v say nothing", r.Summary.Status, r.Unmeasured)
	}
	for f, item := range r.Each(criteria.All) {
		if item.Met() && item.Standing != criteria.Open {
			t.Errorf("%s:%d: a test met what none can: %s", f.Path, item.Line, item.Advice)
		}
	}
	return r
}

func goTest(t *testing.T, dir string, words ...string) string {
	cmd := exec.CommandContext(t.Context(), "go", append([]string{"test"}, words...)...)
	cmd.Dir = dir
	return string(must(cmd.Output()))
}

func module(t *testing.T, files map[string]string) string {
	dir := t.TempDir()
	must(0, os.WriteFile(filepath.Join(dir, "go.mod"), []byte("module m\n\ngo 1.26\n"), 0o666))
	for name, text := range files {
		must(0, os.WriteFile(filepath.Join(dir, name), []byte(text), 0o666))
	}
	return dir
}

func TestRealPackages(t *testing.T) {
	dir := *checkout
	if dir == "" {
		dir = module(t, nil)
		root := strings.TrimSpace(string(must(exec.Command("go", "env", "GOROOT").Output())))
		for _, path := range []string{"text/scanner", "text/tabwriter", "encoding/csv"} {
			must(0, os.CopyFS(filepath.Join(dir, path), os.DirFS(filepath.Join(root, "src", path))))
			for _, example := range must(filepath.Glob(filepath.Join(dir, path, "example*_test.go"))) {
				must(0, os.Remove(example)) // it imports the original
			}
		}
	}
	r := measure(t, dir, "./...")
	lines := regexp.MustCompile(`(?m)^ok\s+(\S+).*coverage: ([\d.]+)%`).FindAllStringSubmatch(goTest(t, dir, "-cover", "./..."), -1)
	for _, line := range lines {
		if got := fmt.Sprintf("%.1f", r.Totals(criteria.Statement, line[1])[0].Percent()); got != line[2] {
			t.Errorf("%s: %s%% of statements, and go test says %s%%", line[1], got, line[2])
		}
	}
	if t.Logf("compared %d packages", len(lines)); len(lines) == 0 {
		t.Fail()
	}
}

// In a generated program every path is feasible, since a tape makes the decisions. A variable's value is the line that gave it.
const harness = `package p

import ("fmt"; "math/rand/v2"; "testing")

func play(t *testing.T, seed uint64) {
	for i, f := range functions {
		tape, left := rand.New(rand.NewPCG(seed, uint64(i))), 14
		way = func(line int, name string, value int) int {
			fmt.Println("reach", t.Name(), line, name, value)
			if left--; left < 0 {
				return 0
			}
			return tape.IntN(6)
		}
		f()
	}
}
`

const generatedTests, generatedFunctions = 400, 40

func generate(random *rand.Rand) map[string]string {
	lines := []string{"package p", "var way func(int, string, int) int", "func give(line, _ int) int { return line }"}
	add := func(format string) {
		for strings.Contains(format, "?") {
			format = strings.Replace(format, "?", strings.ReplaceAll(`way(#, "@", @)`, "@", []string{"ax", "bx"}[random.IntN(2)]), 1)
		}
		lines = append(lines, strings.ReplaceAll(format, "#", fmt.Sprint(len(lines)+1)))
	}
	var block func(depth int, inLoop bool)
	block = func(depth int, inLoop bool) {
		for range 1 + random.IntN(2) {
			switch kind := random.IntN(4 + 4*min(depth, 1)); kind {
			case 0, 1:
				add([]string{"ax", "bx"}[kind] + " = give(#, ?)")
			case 2:
				add("give(?, ?)")
			case 3:
				add("if ? > 3 {")
				add([]string{"return", "break", "continue"}[random.IntN(map[bool]int{false: 1, true: 3}[inLoop])])
				add("}")
			case 4, 5:
				add([]string{"if ? > 2 {", "if ? > 2 && ? > 2 {", "if (? > 2 || ? > 2) && !(? > 2) {"}[random.IntN(3)])
				if block(depth-1, inLoop); kind == 5 {
					add("} else {")
					block(depth-1, inLoop)
				}
				add("}")
			case 6:
				add([]string{"for ? > 2 {", "for range ? % 3 {"}[random.IntN(2)])
				block(depth-1, true)
				add("}")
			case 7:
				add("switch ? % 3 { case 1:")
				if block(depth-1, false); random.IntN(2) == 0 {
					add("fallthrough")
				}
				add("case 2:")
				block(depth-1, false)
				add("}")
			}
		}
	}
	var names []string
	for i := range generatedFunctions {
		names = append(names, fmt.Sprint("f", i))
		add("func " + names[i] + "() {")
		add("ax := give(#, 0)")
		add("bx := give(#, 0)")
		block(2, false)
		add([]string{`give(way(#, "ax", ax), way(#, "bx", bx))`, `if way(#, "ax", ax) > way(#, "bx", bx) {}`}[i%2])
		add("}")
	}
	var tests strings.Builder
	for i := range generatedTests {
		fmt.Fprintf(&tests, "func Test%d(t *testing.T) { play(t, %[1]d) }\n", i)
	}
	return map[string]string{"p.go": strings.Join(lines, "\n") + "\n", "p_test.go": harness + "var functions = []func(){" + strings.Join(names, ", ") + "}\n" + tests.String()}
}

func TestGeneratedPrograms(t *testing.T) {
	random := rand.New(rand.NewPCG(7, 0))
	files := generate(random)
	dir := module(t, files)
	r := measure(t, dir)

	t.Run("each test meets the pairs that it really did", func(t *testing.T) {
		want, got := map[string]bool{}, map[string]bool{}
		for line := range strings.Lines(goTest(t, dir, "-v")) {
			if strings.HasPrefix(line, "reach") {
				want[line] = true
			}
		}
		for _, item := range r.Each(criteria.Reach) {
			for _, test := range item.By.ToArray() {
				if name := strings.Split(item.Advice, "`")[1]; name != "line" {
					got[fmt.Sprintln("reach", r.Tests[test].Name, item.Line, name, item.From)] = true
				}
			}
		}
		if !maps.Equal(got, want) || len(want) < 10*generatedTests {
			t.Errorf("winnow found %d, and the program printed %d", len(got), len(want))
		}
	})
	t.Run("subsumption", func(t *testing.T) { wantSubsumption(t, r, random) })
	t.Run("more tests meet no less, and none meet nothing", func(t *testing.T) {
		for pattern, tests := range map[string]*roaring.Bitmap{"^$": roaring.New(), "^Test[0-2]$": roaring.BitmapOf(0, 1, 2)} {
			for i, item := range measure(t, dir, "-run", pattern).Files[0].Items {
				if whole := r.Files[0].Items[i]; item.Met() != whole.By.Intersects(tests) {
					t.Errorf("with -run %s, line %d: met is %t for %s", pattern, item.Line, item.Met(), item.Advice)
				}
			}
		}
	})
	t.Run("renaming changes nothing", func(t *testing.T) {
		files["p.go"] = strings.NewReplacer("ax", "second", "bx", "first", "give", "g").Replace(files["p.go"])
		if !slices.EqualFunc(measure(t, module(t, files)).Files[0].Items, r.Files[0].Items, func(a, b *Item) bool {
			return a.Criteria == b.Criteria && a.Line == b.Line && a.From == b.From && a.By.Equals(b.By)
		}) {
			t.Error("the requirements differ")
		}
	})
}

// wantSubsumption checks, function by function, that a smallest suite for each criterion is enough for those below it.
func wantSubsumption(t *testing.T, r *Report, random *rand.Rand) {
	tests := roaring.Flip(roaring.New(), 0, generatedTests).ToArray()
	subdomains := func(criterion, function string) (sets []*roaring.Bitmap) {
		for _, item := range r.Each(criteria.Named(criterion)) {
			if item.Function == function && item.Counts() {
				sets = append(sets, item.By)
			}
		}
		return sets
	}
	for edge := range strings.FieldsSeq(`all-du-paths>all-uses k-tuples>all-uses all-uses>all-c-uses-some-p-uses all-uses>all-p-uses-some-c-uses
		all-c-uses-some-p-uses>all-c-uses all-c-uses-some-p-uses>all-defs all-p-uses-some-c-uses>all-defs all-p-uses-some-c-uses>all-p-uses
		all-p-uses>condition mcdc>condition mcdc>branch branch>statement ordered-context>context context>reach all-uses>reach reach>all-defs`) {
		above, below, _ := strings.Cut(edge, ">")
		checked, strict := 0, false
		for i := range generatedFunctions {
			strong, weak := subdomains(above, fmt.Sprint("f", i)), subdomains(below, fmt.Sprint("f", i))
			if slices.ContainsFunc(strong, (*roaring.Bitmap).IsEmpty) || len(strong) == 0 {
				continue // no suite of these tests is adequate
			}
			checked++
			for range 5 {
				meets := func(from, sets []*roaring.Bitmap) bool {
					suite := newSelection(grouped(from), tests).draw(random)
					return !slices.ContainsFunc(sets, func(set *roaring.Bitmap) bool { return !set.Intersects(suite) })
				}
				if strict = strict || !meets(weak, strong); !meets(strong, weak) {
					t.Errorf("f%d: a suite is adequate for %s and not for %s", i, above, below)
				}
			}
		}
		if checked < 5 || !strict {
			t.Errorf("%s: checked in %d functions; strictly stronger: %t", edge, checked, strict)
		}
	}
}

// Of three tests the last two fail. One criterion has the subdomains {0, 1} and {0, 2}, and the other {0, 1} and {0, 1, 2}.
func TestMeasures(t *testing.T) {
	fault, tests := []*roaring.Bitmap{roaring.BitmapOf(1, 2)}, []uint32{0, 1, 2}
	narrow := rate([]*roaring.Bitmap{roaring.BitmapOf(0, 1), roaring.BitmapOf(0, 2)}, fault, tests, 4)
	wide := rate([]*roaring.Bitmap{roaring.BitmapOf(0, 1), roaring.BitmapOf(0, 1, 2)}, fault, tests, 2)
	got := []float64{narrow.M1, narrow.M2, narrow.M3, wide.M1, wide.M2, wide.M3, wide.Size, wide.Random}
	if want := []float64{1. / 2, 3. / 4, 15. / 16, 2. / 3, 5. / 6, 5. / 6, 1, 2. / 3}; !slices.EqualFunc(got, want, func(a, b float64) bool { return math.Abs(a-b) < 1e-9 }) {
		t.Errorf("got %v, want %v", got, want)
	}
}
