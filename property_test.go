package main

import (
	"flag"
	"fmt"
	"maps"
	"math/rand/v2"
	"os"
	"path/filepath"
	"slices"
	"strconv"
	"strings"
	"testing"

	"github.com/rogpeppe/go-internal/diff"
)

var (
	firstSeed = flag.Uint64("seed", 1, "the first seed of TestRandomEdits")
	seedCount = flag.Uint64("seeds", 4, "how many modules TestRandomEdits generates")
	editCount = flag.Int("edits", 5, "how many times TestRandomEdits edits each module")
)

// TestRandomEdits generates modules, edits them at random, and compares winnow with go test after each edit.
//
// Every generated test logs the number that it computed, and the logs are compared with the
// verdicts. So a test that is wrongly skipped shows even when it would still have passed.
//
//	go test -run RandomEdits -seeds 100 -edits 20 -timeout 0 .
func TestRandomEdits(t *testing.T) {
	t.Parallel()
	for seed := *firstSeed; seed < *firstSeed+*seedCount; seed++ {
		t.Run(fmt.Sprint("seed", seed), func(t *testing.T) {
			t.Parallel()
			g, m := newGenerator(seed), newTrial(t)
			var versions []map[string]string
			reused := 0
			for step := range *editCount + 1 {
				files, change := g.step(versions)
				versions = append(versions, files)
				m.write(files)
				if step > 0 && g.IntN(6) == 0 {
					filter := fmt.Sprintf("-run=[%d%d%d]$", g.IntN(10), g.IntN(10), g.IntN(10))
					m.run("winnow", "test", filter)
					change += ", then a run with " + filter
				}
				want, got := ways[seed%uint64(len(ways))](m)
				t.Logf("step %d: %s: ran %d of %d", step, change, got.ran, len(want.verdicts))
				if len(want.verdicts) != countTests(files) {
					t.Fatalf("the generated module is broken:\n%s\n%s", want.text, listing(files))
				}
				if fault := got.differenceFrom(want); fault != "" {
					before := listing(versions[max(step-1, 0)])
					t.Fatalf("%s\nto repeat: -run RandomEdits -seed %d -seeds 1 -edits %d\n%s\n%s",
						fault, seed, step, diff.Diff("before", []byte(before), "after", []byte(listing(files))), listing(files))
				}
				if step > 0 && !maps.Equal(files, versions[step-1]) {
					reused += len(want.verdicts) - got.ran
				}
			}
			if reused == 0 && *editCount >= 5 {
				t.Error("winnow ran every test after every edit")
			}
		})
	}
}

// ways run go test and winnow. Each seed has one.
var ways = []func(*trial) (want, got report){(*trial).inShards, (*trial).plainly, (*trial).plainly, (*trial).withCoverage}

func (m *trial) plainly() (want, got report) {
	return m.test("go", "-count=1", "-vet=off"), m.test("winnow")
}

func (m *trial) withCoverage() (want, got report) {
	path := filepath.Join(m.t.TempDir(), "cover.out")
	side := func(program string, flags ...string) report {
		r := m.test(program, append(flags, "-coverpkg=./...", "-coverprofile="+path)...)
		r.profile = []byte(strings.Join(slices.Sorted(strings.Lines(string(readFile(m.t, path)))), ""))
		return r
	}
	return side("go", "-count=1", "-vet=off"), side("winnow")
}

// inShards runs three planned shards that cannot see one another's records until all are done.
func (m *trial) inShards() (want, got report) {
	dir, shared := m.t.TempDir(), m.store
	plan := filepath.Join(dir, "plan.json")
	m.run("winnow", "plan", "-shards=3", "-o", plan)
	stores := []string{filepath.Join(dir, "1"), filepath.Join(dir, "2"), filepath.Join(dir, "3")}
	for i, own := range stores {
		m.must(os.CopyFS(own, os.DirFS(shared)))
		m.store = own
		m.run("winnow", "test", fmt.Sprintf("-shard=%d/3", i+1), "-plan", plan, "-save", own+".winnow")
	}
	m.store = shared
	for _, own := range stores {
		m.command("cp", "-R", own+"/.", shared)
	}
	return m.test("go", "-count=1", "-vet=off"), m.read("winnow", m.command("winnow", "merge", "-json", dir))
}

// A generator holds a module as a tree that can be edited and printed.
//
// Its programs are deterministic: calls go only to earlier functions, loops are bounded, and
// parallel tests call only functions that write nothing.
type generator struct {
	*rand.Rand
	packages []*madePackage
	named    int // tests so far, for fresh names
}

type madePackage struct {
	scope
	numbers   []int // of constants and initial values
	methods   [2]bool
	start     *madeBody
	functions []*madeBody
	tests     []*madeTest
}

type madeTest struct {
	name     string
	parallel bool
	body     *madeBody
}

// A scope says what the code being generated may use.
type scope struct {
	pkg    int
	below  int // it calls functions of its own package with numbers less than this
	writes bool
}

// A madeBody is a list of statements, which work on an int called x.
type madeBody struct {
	scope
	depth      int
	statements []madeStatement
}

// A madeStatement is a format with one %s for each nested list.
type madeStatement struct {
	format string
	lists  []*madeBody
}

const (
	readerCount   = 4 // a package's first functions write nothing
	functionCount = 8
)

func newGenerator(seed uint64) *generator {
	g := &generator{Rand: rand.New(rand.NewPCG(seed, 0))}
	for i := range 2 + int(seed%3/2) {
		p := &madePackage{scope: scope{i, functionCount, true}, numbers: g.Perm(9)}
		p.start = g.body(scope{i, 1, true}, 2, 1)
		for n := range functionCount {
			p.functions = append(p.functions, g.body(scope{i, n, n >= readerCount}, 0, 1+g.IntN(3)))
		}
		for range 12 {
			p.tests = append(p.tests, g.test(p))
		}
		g.packages = append(g.packages, p)
	}
	return g
}

func (g *generator) test(p *madePackage) *madeTest {
	g.named++
	t, s := &madeTest{name: fmt.Sprint("Test", g.named), parallel: g.IntN(4) == 0}, p.scope
	s.writes = !t.parallel && g.IntN(2) == 0
	t.body = g.body(s, 2, g.IntN(2))
	t.body.statements = append(t.body.statements, madeStatement{format: "x += " + g.call(s, strconv.Itoa(g.IntN(9)))})
	return t
}

func (g *generator) body(s scope, depth, length int) *madeBody {
	b := &madeBody{scope: s, depth: depth}
	for range length {
		b.statements = append(b.statements, g.statement(b))
	}
	return b
}

func (g *generator) oneOf(choices ...string) string { return choices[g.IntN(len(choices))] }

// qualifier picks the scope's own package or one that it imports.
func (g *generator) qualifier(s scope) string {
	if s.pkg > 0 && g.IntN(3) == 0 {
		return fmt.Sprintf("p%d.", g.IntN(s.pkg))
	}
	return ""
}

func (g *generator) call(s scope, argument string) string {
	q, limit := g.qualifier(s), functionCount
	if q == "" {
		limit = s.below
	}
	if !s.writes {
		limit = min(limit, readerCount)
	}
	if limit == 0 {
		return argument
	}
	return fmt.Sprintf("%sF%d(%s)", q, g.IntN(limit), argument)
}

func (g *generator) value(s scope) string {
	q := g.qualifier(s)
	switch g.IntN(8) {
	case 0, 1:
		return strconv.Itoa(g.IntN(9))
	case 2, 3:
		return g.call(s, "x")
	case 4:
		return q + g.oneOf("K0", "K1", "K2", "Computed", "Once()")
	case 5:
		return q + g.oneOf("A{}.Area(x)", "Measure("+q+"A{}, x)", "Measure("+q+"B{}, x)", "Pick(x).Area(x)", "Twice(x)")
	}
	return q + g.oneOf("G0", "G1", "Box.N", "Alias.N", "Row[1]", "Tail[0]", "Table[1]", "Hook(x)", "Box.Get()")
}

func (g *generator) write(s scope) string {
	q := g.qualifier(s)
	return strings.ReplaceAll(g.oneOf(
		"@G0 = x", "@G1++", "@G0 = 0", "@Box.N = x", "@Alias.N += x", "@Alias.Add(x)", "@Row[1] = x", "@Tail[0]++",
		"@Table[x&1] = x", "delete(@Table, 1)", "@Store(&@G1, x)", "x += @Next()",
		"{\nk := x\n@Hook = func(n int) int { return n + k }\n}",
		"defer func(old int) { @G0 = old }(@G0)\n@G0 = x",
		"x += @Memo(x&1, func() int { return "+g.call(s, "x")+" })",
	), "@", q)
}

func (g *generator) statement(in *madeBody) madeStatement {
	s := in.scope
	if in.depth < 2 && g.IntN(2) == 0 {
		condition := fmt.Sprintf("(x+%s)&%d == 0", g.value(s), 1+g.IntN(3))
		made := madeStatement{format: g.oneOf(
			"if "+condition+" {\n%s}",
			"if "+condition+" {\n%s} else {\n%s}",
			"if "+condition+" {\n%s} else if x > 4 {\n%s}",
			"if "+condition+" {\n%sreturn x\n}",
			"for range x & 1 {\n%s}",
			g.switchFormat(),
			"switch {\ncase "+condition+":\n%sfallthrough\ncase x > 6:\n%s}",
			"switch any("+g.qualifier(s)+"Pick(x)).(type) {\ncase interface{ Bonus() int }:\n%sdefault:\n%s}",
			"x = func(x int) int {\n%sreturn x\n}(x + 1)",
			"{\ndone := make(chan int)\ngo func(x int) {\ndone <- func() int {\n%sreturn x\n}()\n}(x)\nx = <-done\n}",
		)}
		for range strings.Count(made.format, "%s") {
			made.lists = append(made.lists, g.body(s, in.depth+1, 1+g.IntN(2)))
		}
		return made
	}
	if s.writes && g.IntN(3) == 0 {
		return madeStatement{format: g.write(s)}
	}
	return madeStatement{format: g.oneOf("x += ", "x ^= ", "x = 3*x + ") + g.value(s)}
}

func (g *generator) switchFormat() string {
	order := g.Perm(4)
	return fmt.Sprintf("switch x & 3 {\ncase %d:\n%%scase %d, %d:\n%%s}", order[0], order[1], order[2])
}

// step returns the module's next version, and says how it came about.
func (g *generator) step(versions []map[string]string) (files map[string]string, change string) {
	switch {
	case len(versions) == 0:
		return g.files(), "a new module"
	case len(versions) > 2 && g.IntN(8) == 0:
		back := g.IntN(len(versions))
		return versions[back], fmt.Sprint("back to step ", back)
	}
	var edits []string
	for range 1 + g.IntN(2) {
		p := g.packages[g.IntN(len(g.packages))]
		edits = append(edits, fmt.Sprintf("p%d: %s", p.pkg, g.edit(p)))
	}
	return g.files(), strings.Join(edits, ", ")
}

func (g *generator) edit(p *madePackage) string {
	i, j := g.IntN(len(p.tests)), g.IntN(len(p.tests))
	switch n := g.IntN(20); {
	case n < 2:
		p.numbers[g.IntN(len(p.numbers))]++
		return "change a number"
	case n == 2:
		p.methods[i%2] = !p.methods[i%2]
		return "add or remove a method"
	case n == 3:
		return g.editBody(p.start) + " in init"
	case n < 6:
		p.tests = slices.Insert(p.tests, i, g.test(p))
		return "add " + p.tests[i].name
	case n == 6 && len(p.tests) > 4:
		name := p.tests[i].name
		p.tests = slices.Delete(p.tests, i, i+1)
		return "remove " + name
	case n < 9:
		p.tests[i], p.tests[j] = p.tests[j], p.tests[i]
		return "swap " + p.tests[i].name + " and " + p.tests[j].name
	case n < 11:
		return g.editBody(p.tests[i].body) + " in " + p.tests[i].name
	}
	f := g.IntN(functionCount)
	return fmt.Sprintf("%s in F%d", g.editBody(p.functions[f]), f)
}

func (g *generator) editBody(b *madeBody) string {
	if len(b.statements) == 0 {
		b.statements = append(b.statements, g.statement(b))
		return "fill an empty list"
	}
	i := g.IntN(len(b.statements))
	at := &b.statements[i]
	switch n := g.IntN(4); {
	case len(at.lists) > 0 && g.IntN(3) > 0:
		return g.editBody(at.lists[g.IntN(len(at.lists))])
	case strings.HasPrefix(at.format, "switch x"):
		at.format = g.switchFormat()
		return "change the cases"
	case n == 0:
		b.statements = slices.Delete(b.statements, i, i+1)
		return "delete a statement"
	case n == 1:
		*at = g.statement(b)
		return "replace a statement"
	case n == 2 && b.writes:
		b.statements = slices.Insert(b.statements, i, madeStatement{format: g.write(b.scope)})
		return "insert a write"
	}
	b.statements = slices.Insert(b.statements, i+g.IntN(2), g.statement(b))
	return "insert a statement"
}

func (b *madeBody) String() string {
	var text strings.Builder
	for _, s := range b.statements {
		var lists []any
		for _, list := range s.lists {
			lists = append(lists, list)
		}
		fmt.Fprintf(&text, s.format+"\n", lists...)
	}
	return text.String()
}

// madeDeclarations is what every generated package has. Its verbs take the package's numbers.
const madeDeclarations = `
const (
	K0 = iota + %d
	K1
	K2 = K1 * %d
)

type Cell struct{ N int }

func (c *Cell) Add(n int) { c.N += n }
func (c *Cell) Get() int  { return c.N }

var (
	G0, G1   int
	Box      = Cell{%d}
	Alias    = &Box
	Row      = []int{1, %d}
	Tail     = Row[1:]
	Table    = map[int]int{1: %d}
	Hook     = func(n int) int { return n + %d }
	Computed = Twice(K1)
	Once     = sync.OnceValue(func() int { return Twice(K2) })
	Next     = counter()
	memo     = map[int]int{}
)

func counter() func() int {
	n := 0
	return func() int { n++; return n }
}

func Store(p *int, n int) { *p = n }

func Memo(key int, compute func() int) int {
	if _, ok := memo[key]; !ok {
		memo[key] = compute()
	}
	return memo[key]
}

func Twice[N ~int](n N) N { return 2*n + %d }

type Shape interface{ Area(int) int }
type A struct{}
type B struct{ A }

func (A) Area(n int) int { return n + %d }

func Pick(n int) Shape {
	if n&1 == 0 {
		return A{}
	}
	return B{}
}

func Measure(s Shape, n int) int {
	if b, ok := s.(interface{ Bonus() int }); ok {
		n += b.Bonus()
	}
	return s.Area(n) + %d
}
`

func (g *generator) files() map[string]string {
	files := map[string]string{}
	for _, p := range g.packages {
		var code, tests strings.Builder
		var numbers []any
		for _, n := range p.numbers {
			numbers = append(numbers, n)
		}
		fmt.Fprintf(&code, madeDeclarations, numbers...)
		for i, method := range []string{"func (B) Bonus() int { return 5 }\n", "func (B) Area(n int) int { return n * 7 }\n"} {
			if p.methods[i] {
				code.WriteString(method)
			}
		}
		fmt.Fprintf(&code, "\nfunc init() {\nx := 1\n%s_ = x\n}\n", p.start)
		for i, f := range p.functions {
			fmt.Fprintf(&code, "\nfunc F%d(x int) int {\n%sreturn x & 1023\n}\n", i, f)
		}
		for _, t := range p.tests {
			fmt.Fprintf(&tests, "\nfunc %s(t *testing.T) {\n", t.name)
			if t.parallel {
				tests.WriteString("t.Parallel()\n")
			}
			fmt.Fprintf(&tests, "x := 1\n%sif t.Log(\"value\", x); x%%23 == 22 {\nt.Fail()\n}\n}\n", t.body)
		}
		files[fmt.Sprintf("p%d/p.go", p.pkg)] = p.file("sync", code.String())
		files[fmt.Sprintf("p%d/p_test.go", p.pkg)] = p.file("testing", tests.String())
	}
	return files
}

// file puts the package clause and imports before some code.
func (p *madePackage) file(library, code string) string {
	head := fmt.Sprintf("package p%d\n\nimport %q\n", p.pkg, library)
	for i := range p.pkg {
		if strings.Contains(code, fmt.Sprintf("p%d.", i)) {
			head += fmt.Sprintf("import \"example.com/m/p%d\"\n", i)
		}
	}
	return head + code
}

func countTests(files map[string]string) int { return strings.Count(listing(files), "\nfunc Test") }

func listing(files map[string]string) string {
	var text strings.Builder
	for _, name := range slices.Sorted(maps.Keys(files)) {
		fmt.Fprintf(&text, "-- %s --\n%s", name, files[name])
	}
	return text.String()
}
