package criteria

import (
	"cmp"
	"fmt"
	"go/ast"
	"go/token"
	"go/types"
	"slices"
	"strings"

	"github.com/winnow/winnow/internal/probe"
	"github.com/winnow/winnow/internal/source"
)

// A file is one being examined.
type file struct {
	*File
	Options
	syntax   *source.TypedFile
	info     *types.Info
	lines    *token.File
	prefix   string
	probed   map[source.Probe]bool // where the file's other probes start
	numbered map[int]int           // flags, by declaration

	// Of the present function and its literals.
	decl       int
	functions  []*graph
	variables  []*variable
	byObject   map[*types.Var]*variable
	insertions []insertion
	salts      uint64
}

// An insertion's text is known only once all probes are placed.
type insertion struct {
	at      token.Pos
	closing bool
	text    func() string
}

// A spot is where the probes of a node or an edge go.
type spot struct {
	calls []string
	flag  int32 // that says it was passed, from one
}

func (s *spot) statements() string {
	if len(s.calls) == 0 {
		return ""
	}
	return strings.Join(s.calls, ";") + ";"
}

func (f *file) open(at token.Pos, text func() string) {
	f.insertions = append(f.insertions, insertion{at, false, text})
}

func (f *file) close(at token.Pos, text func() string) {
	f.insertions = append(f.insertions, insertion{at, true, text})
}

// after puts statements after one that may end its line with nothing.
func after(text func() string) func() string {
	return func() string {
		if code := text(); code != "" {
			return ";" + code
		}
		return ""
	}
}

func (f *file) emit() {
	for _, in := range f.insertions {
		if text := in.text(); text != "" {
			f.Finer.Insertions = append(f.Finer.Insertions, probe.Insertion{At: f.lines.Offset(in.at), Text: text, Closing: in.closing})
		}
	}
}

func (f *file) call(helper string, operands ...any) string {
	words := make([]string, len(operands))
	for i, operand := range operands {
		words[i] = fmt.Sprint(operand)
	}
	return f.prefix + helper + "(" + strings.Join(words, ",") + ")"
}

func (f *file) put(s *spot, helper string, operands ...any) {
	s.calls = append(s.calls, f.call(helper, operands...))
}

// flags returns the first of some new flags.
func (f *file) flags(n int) int32 {
	for range n {
		f.Finer.Flags = append(f.Finer.Flags, probe.Flag{Decl: f.decl, Number: f.numbered[f.decl]})
		f.numbered[f.decl]++
	}
	return int32(len(f.Finer.Flags) - n)
}

// passed returns the flag that is set whenever a spot is passed.
func (f *file) passed(s *spot) int32 {
	if s.flag == 0 {
		s.flag = f.flags(1) + 1
		f.put(s, probe.Hit, s.flag-1)
	}
	return s.flag - 1
}

// lookUp has some spots work out keys, and returns the flag for each of those that are of interest.
func (f *file) lookUp(spots []*spot, keys []uint64, expressions ...string) map[uint64]int32 {
	keys = slices.Compact(slices.Sorted(slices.Values(keys)))
	first, flags := f.flags(len(keys)), map[uint64]int32{}
	for i, key := range keys {
		flags[key] = first + int32(i)
	}
	for _, s := range spots {
		for _, e := range expressions {
			f.put(s, probe.Find, e, len(f.Finer.Keys), len(keys), first)
		}
	}
	f.Finer.Keys = append(f.Finer.Keys, keys...)
	return flags
}

// salt returns an odd number that looks random, so that different sums of a few of them differ.
func (f *file) salt() uint64 {
	f.salts++
	n := f.salts * 0x9e3779b97f4a7c15
	n = (n ^ n>>30) * 0xbf58476d1ce4e5b9
	n = (n ^ n>>27) * 0x94d049bb133111eb
	return n ^ n>>31 | 1
}

// A register is a word that each call of a function has. The empty one is not needed so far.
type register string

func (r register) address() string { return "&" + string(r) }

// register returns a new one. Those that literals share are kept apart, since they may have to live in the heap.
func (g *graph) register(shared bool) register {
	bank := 0
	if shared {
		bank = 1
	}
	g.registers[bank]++
	return register(fmt.Sprintf("%s[%d]", g.bank(bank), g.registers[bank]-1))
}

func (g *graph) bank(i int) string { return fmt.Sprintf("_winnow%c%d", "RS"[i], g.number) }

func (g *graph) declareRegisters() string {
	return g.declare(g.bank(0), g.registers[0]) + g.declare(g.bank(1), g.registers[1])
}

func (f *file) declare(bank string, registers int) string {
	if registers == 0 {
		return ""
	}
	return fmt.Sprintf("var %s [%d]%s%s; _ = &%[1]s;", bank, registers, f.prefix, probe.Word)
}

func (f *file) line(pos token.Pos) int { return f.lines.PositionFor(pos, false).Line }

// require adds a requirement at a place. From is where it starts, if that is elsewhere.
func (f *file) require(criteria Set, at, from token.Pos, standing Standing, advice string, flags ...int32) {
	place := f.lines.PositionFor(at, false)
	f.Requirements = append(f.Requirements, Requirement{
		Criteria: criteria, Line: place.Line, Column: place.Column, From: f.line(cmp.Or(from, at)), Decl: f.decl, Advice: advice, Standing: standing, Flags: flags,
	})
}

func standing(feasible bool) Standing {
	if feasible {
		return Open
	}
	return Infeasible
}

// quote gives an expression as advice shows it.
func quote(list ...ast.Expr) string {
	const most = 48
	var words []string
	for _, e := range list {
		words = append(words, types.ExprString(e))
	}
	text := []rune(strings.Join(strings.Fields(strings.Join(words, ", ")), " "))
	if len(text) > most {
		text = append(text[:most-1], '…')
	}
	return "`" + string(text) + "`"
}
