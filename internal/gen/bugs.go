package gen

import (
	"context"
	"fmt"
	"go/ast"
	"go/types"
	"maps"
	"path/filepath"
	"regexp"
	"slices"
	"strings"
	"time"

	"github.com/winnow/winnow/internal/gen/guest"
	"github.com/winnow/winnow/internal/gotypes"
	"github.com/winnow/winnow/internal/source"
)

// A Bug is a broken contract, with the code that shows it.
type Bug struct {
	source.Place
	Kind, Message, Reproducer string
}

// A crash is where a sequence went wrong: a line, or for a hang the operation.
type crash struct {
	file string
	line int
	op   *op
}

var bounds = regexp.MustCompile(`\[.*\]`)

var warnsCaller = regexp.MustCompile(`(?i)panic|\bmust\b|at least|enough|forever|blocks|undefined`)

// suspect keeps the smallest sequence that crashes at each place, of those that gave the package no reason to.
func (g *generator) suspect(s sequence, o *guest.Outcome) {
	at, last := crash{file: o.File, line: o.Line}, g.opOf(s[len(s)-1])
	if o.End != guest.Crashed {
		at.op = last
	}
	if old := g.crashes[at]; (old == nil || g.size(s) < g.size(old)) && g.isFair(s, o) {
		g.crashes[at] = s
	}
}

func (g *generator) isFair(s sequence, o *guest.Outcome) bool {
	last := g.opOf(s[len(s)-1])
	if !last.own || len(last.reach) == 0 || !g.isWellFormed(s) || o.End == guest.Died && !strings.Contains(o.Message, "stack overflow") {
		return false
	}
	if f, ok := last.reach[0].Node.(*ast.FuncDecl); ok && warnsCaller.MatchString(f.Doc.Text()) || strings.HasPrefix(last.name, "Must") {
		return false
	}
	// An index that the caller gave, or too small a destination, is the caller's mistake.
	return !strings.Contains(o.Message, "out of range") || !slices.ContainsFunc(last.params, func(p parameter) bool { return p.name == "dst" }) &&
		!slices.ContainsFunc(s[len(s)-1].Args, func(v guest.Value) bool {
			return isVariable(v) && gotypes.IsBasic(g.types[v.Type].Type, types.IsInteger) || g.isNumber(v) && slices.Contains(strings.FieldsFunc(bounds.FindString(o.Message), func(r rune) bool { return r < '0' || r > '9' }), fmt.Sprint(g.amount(v)))
		})
}

// hangBlocks is far more than small inputs take.
const hangBlocks = 100_000_000

// findBugs confirms and shrinks the crashes, and tries the laws. Operations that break one get no tests.
func (g *generator) findBugs(ctx context.Context, budget time.Duration) {
	g.progress("checking contracts")
	g.tryLaws(ctx, time.Now().Add(budget/2))
	hung := false
	for _, at := range slices.SortedFunc(maps.Keys(g.crashes), func(a, b crash) int { return g.size(g.crashes[a]) - g.size(g.crashes[b]) }) {
		var last *guest.Outcome
		crashes := func(s sequence, budget int) bool {
			o := g.searcher.one(ctx, guest.Request{Steps: s, Budget: budget})
			same := o.End == guest.Crashed && o.File == at.file && o.Line == at.line || at.op != nil && o.End >= guest.Endless && g.opOf(s[o.Step]) == at.op
			if same = same && o.Step == len(s)-1 && g.isFair(s, o); same {
				last = o
			}
			return same
		}
		s := g.shrink(g.crashes[at], func(s sequence) bool { return crashes(s, maxBlocks) })
		if at.op == nil && crashes(s, maxBlocks) {
			g.reportBug(Bug{Place: source.Place{Path: filepath.Join(g.Package.Dir, at.file), Line: at.line}, Kind: "panic", Message: last.Message}, s)
		} else if at.op != nil && (!g.isLate() || !hung) && g.size(s) < 80 && !slices.ContainsFunc(s.leaves(), func(l leaf) bool { return g.isNumber(*l.Value) && g.amount(*l.Value) > 10 }) {
			hung = true // the first is worth the time
			if o := g.searcher.one(ctx, guest.Request{Steps: s, Budget: hangBlocks}); o.End == guest.Endless || o.End == guest.Died && !strings.Contains(o.Message, "memory") {
				g.reportBug(Bug{Place: g.placeOf(at.op), Kind: "hang", Message: at.op.name + " does not seem to return"}, s)
			}
		}
	}
}

func (g *generator) placeOf(o *op) source.Place {
	at := g.Fset.PositionFor(o.reach[0].Pos(), false)
	return source.Place{Path: at.Filename, Line: at.Line, Column: at.Column}
}

func (g *generator) reportBug(bug Bug, s sequence) {
	for s[len(s)-1].Op == guest.Make {
		s = s[:len(s)-1]
	}
	sp := g.newSpeller()
	bug.Reproducer, _ = sp.resolve(strings.Join(sp.newBody(&test{candidate: &candidate{steps: s, Outcome: new(guest.Outcome)}}, nil).lines, "\n"))
	g.report.Bugs = append(g.report.Bugs, bug)
}
