package slice

import (
	"fmt"
	"math/rand/v2"
	"strconv"
	"strings"
)

// In a generated program each @ becomes a call that gives zero, unless its line is the one being twisted.
const prelude = `package p

import (
	"fmt"
	"sort"
	"strings"
	"sync"
	"testing"
)

var twisted int

func twist(line int) int {
	if line == twisted {
		return 1
	}
	return 0
}

type Pair struct{ a, b int }
type Node struct {
	Pair
	next *Node
	row  [3]int
}
type Shape interface{ Area(int) int }
type Square struct{ side int }
type Counter struct{ n int }
type Box[T any] struct{ v T }

func (s Square) Area(n int) int   { return s.side + n + @ }
func (c *Counter) Area(n int) int { c.n += n + @; return c.n }
func (b *Box[T]) Set(v T)         { b.v = v }
func second[T any](a, b T) T      { return b }
func index(n int) int             { return (n%3 + 3) % 3 }
func swap(p Pair) (q Pair)        { q.a, q.b = p.b+@, p.a; return }
func both(a, b int) (int, int)    { return b + @, a }
func each(n int) func(func(int) bool) { return func(yield func(int) bool) { _ = yield(n+@) && yield(n+1) } }

func guarded(n int) (r int) {
	defer func() { if recover() != nil { r += 5 + @ } }()
	r = n + @
	if (n+@)%2 == 0 { panic(n) }
	return r + 7 + @
}

type State struct {
	node  *Node
	list  []int
	table map[int]int
	shape Shape
	box   Box[int]
	text  strings.Builder
}

var global int
var _, _ = sort.Ints, sync.OnceFunc

func TestPlain(t *testing.T) { run() }

func TestTwists(t *testing.T) {
	want := run()
	for twisted = 1; twisted < 2000; twisted++ {
		for line, got := range run() {
			fmt.Println("result", line, "line", twisted, got != want[line])
		}
	}
}
`

var (
	places     = strings.Fields("x y z x y pair.a pair.b global *p s.node.a s.node.next.b s.node.row[index(?)] s.list[index(?)] s.table[index(?)] s.box.v")
	values     = []string{"#", "#", "#", "# + #", "3", "second(#, #)", "s.shape.Area(#)", "guarded(#)", "add(#)", "len(s.list)", "s.text.Len()", "swap(pair).a"}
	statements = []string{
		"# = ? + @", "# = ? + @", "# = ? + @", "# += ? + @", "x, y = both(?+@, ?)", "pair = swap(Pair{? + @, ?})", "s.node.Pair = Pair{a: ? + @}",
		"p = [3]*int{&z, &s.node.b, &s.list[0]}[index(?+@)]", "s.list = append(s.list[:3:3], ?+@)", "copy(s.list, []int{? + @, ?})",
		"delete(s.table, index(?+@))", "s.box.Set(? + @)", "s.shape = []Shape{Square{?}, &Counter{?}, Square{}}[index(?+@)]",
		"s.node = &Node{Pair{?, ? + @}, s.node, [3]int{?}}", "sort.Ints(s.list[index(@):])", "s.text.WriteString(\"abc\"[index(?+@):])",
		"{ c := make(chan int); go func(n int) { c <- n + 1 }(? + @); x = <-c }", "func() { defer func(n int) { y += n }(? + @) }()",
		"for _, v := range s.table { z += v + @ }",
	}
	headers = []string{
		"if (?+@)%2 == 0 {", "if ?%2 == 0 && (?+@)%3 != 0 {", "if v := ? + @; v%2 == 0 || ?%3 == 0 {", "for i := 0; i < 2+@; i++ {",
		"for _, x = range s.list[@:3] {", "for y = range each(? + @) {", "switch index(? + @) { case 1: default:",
	}
)

type generator struct {
	*rand.Rand
	lines []string
}

func generate(seed uint64) []string {
	g := &generator{rand.New(rand.NewPCG(seed, 1)), strings.Split(prelude, "\n")}
	const locals = "y, z, pair := 2+@, 3, Pair{4, 5}; p := &z; add := func(n int) int { z += n + @; return z }; _, _, _, _ = y, pair, p, add"
	for f := range 3 {
		g.lines = append(g.lines, fmt.Sprintf("func f%d(s *State, x int) int {", f), locals)
		g.body(f, 2, false, true)
		g.lines = append(g.lines, g.fill("return ? + @", 1), "}")
	}
	g.lines = append(g.lines, "func run() map[int]int {", "global = 1 + @", "x := 1 + @", locals,
		"s := &State{node: &Node{next: &Node{}}, list: []int{1, 2 + @, 3}, table: map[int]int{1: 5 + @}, shape: &Counter{}}")
	g.body(3, 2, false, false)
	g.lines = append(g.lines, "results := map[int]int{}")
	for result := range strings.FieldsSeq("x y z pair.a global s.node.a s.node.row[1] s.list[2] s.table[1] s.box.v") {
		g.lines = append(g.lines, fmt.Sprintf("results[%d] = %s", len(g.lines)+1, result))
	}
	g.lines = append(g.lines, "return results", "}")
	for i, line := range g.lines {
		g.lines[i] = strings.NewReplacer("@", "twist("+strconv.Itoa(i+1)+")", "2000", strconv.Itoa(len(g.lines))).Replace(line)
	}
	return g.lines
}

// fill puts a place for each # and a value for each ?.
func (g *generator) fill(form string, depth int) string {
	var text strings.Builder
	for _, c := range form {
		switch {
		case c == '#' && depth >= 0:
			text.WriteString(g.fill(places[g.IntN(len(places))], depth-1))
		case c == '?' && depth > 0:
			text.WriteString("(" + g.fill(values[g.IntN(len(values))], depth) + ")")
		case c == '?' || c == '#':
			text.WriteString(places[g.IntN(3)])
		default:
			text.WriteRune(c)
		}
	}
	return text.String()
}

func (g *generator) body(callable, depth int, inLoop, returns bool) {
	for range 3 + g.IntN(3+3*depth) {
		switch choice := g.IntN(12); {
		case choice < 2 && depth > 0:
			header := headers[g.IntN(len(headers))]
			g.lines = append(g.lines, g.fill(header, 1))
			g.body(callable, depth-1, inLoop || strings.HasPrefix(header, "for"), returns)
			g.lines = append(g.lines, "}")
		case choice == 2 && inLoop:
			g.lines = append(g.lines, g.fill("if (?+@)%3 == 0 {", 1), []string{"break", "continue"}[g.IntN(2)], "}")
		case choice == 3 && returns && depth < 2:
			g.lines = append(g.lines, g.fill("if (?+@)%3 == 0 {", 1), g.fill("return ? + @", 1), "}")
		case choice == 4 && callable > 0:
			g.lines = append(g.lines, g.fill(fmt.Sprintf("# = f%d(s, ?+@)", g.IntN(callable)), 1))
		default:
			g.lines = append(g.lines, g.fill(statements[g.IntN(len(statements))], 1))
		}
	}
}
