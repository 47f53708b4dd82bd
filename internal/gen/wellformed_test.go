package gen

import (
	"go/ast"
	"go/parser"
	"go/token"
	"go/types"
	"strings"
	"testing"

	"github.com/winnow/winnow/internal/gen/guest"
	"github.com/winnow/winnow/internal/gotypes"
	"github.com/winnow/winnow/internal/source"
)

func TestNilErrorIsWellFormedOnlyForThePackage(t *testing.T) {
	c := &catalog{types: []*typ{{Type: gotypes.Error}}, ops: []*op{{own: true}, {}}}
	for i, o := range c.ops {
		if got := c.isWellFormed(sequence{{Op: i, Args: []guest.Value{{}}}}); got != o.own {
			t.Errorf("own is %t, and well formed %t", o.own, got)
		}
	}
}

func TestWhichZeroValuesNeedSettingUp(t *testing.T) {
	const text = `package m

type NeedsMaker struct{ db *int }
func (q *Queue) Begin() any { return []*NeedsMaker{{new(int)}} }

type NeedsKey struct{ db *int }
func Visit(f func(NeedsKey)) { f(NeedsKey{db: new(int)}) }

type NeedsInit[T any] struct{ size int }
func (r *NeedsInit[T]) Init(n int) { r.size = n }

type NeedsInner struct{ ring NeedsInit[int] }

type NeedsPart struct{ limits struct{ Most int } }
func (p *NeedsPart) Init() { p.limits.Most = 3 }

type NeedsScan struct{ n int }
func (s *NeedsScan) Read(scan func(*int)) { scan(&s.n) }

type Queue struct { Name string; items []int; puts int }
func (q *Queue) Put(n int) { q.items, q.Name = append(q.items, n), "q"; q.puts += n }
func (q *Queue) Clear() { q.items, q.puts = nil, 0 }

type Point struct{ X, Y int }
func Unit() any { return Point{1, 1} }
`
	set, info := token.NewFileSet(), &types.Info{Types: map[ast.Expr]types.TypeAndValue{}, Uses: map[*ast.Ident]types.Object{}}
	file, err := parser.ParseFile(set, "m.go", text, 0)
	if err != nil {
		t.Fatal(err)
	}
	p, err := new(types.Config).Check("m", set, []*ast.File{file}, info)
	if err != nil {
		t.Fatal(err)
	}
	c := &code{Typed: &source.Typed{Types: p, Info: info}, setUp: map[*types.Var]bool{}}
	c.noteSetUp(&declaration{Node: file})
	for _, name := range p.Scope().Names() {
		if got := c.needsSetUp(p.Scope().Lookup(name).Type()); got != strings.HasPrefix(name, "Needs") {
			t.Errorf("needsSetUp(%s) = %t", name, got)
		}
	}
}
