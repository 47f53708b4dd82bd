package mutant

import (
	"go/ast"
	"path/filepath"
	"slices"
	"strconv"
	"strings"

	"github.com/winnow/winnow/internal/rewrite"
	"github.com/winnow/winnow/internal/source"
)

// A Plan is how to weave one file.
type Plan struct {
	Sites   []*Site // each before those inside it
	Raising source.Raising
}

// A Site is the switch for one or two mutants. In its texts $0 and $1 stand for their indexes,
// $x for Target as woven, and $$ for a dollar sign.
type Site struct {
	_           struct{} `cbor:",toarray"`
	Mutants     [2]int   // negative for none
	Span        source.Span
	Open, Close string      // go round Span
	Operator    source.Span // replaced by Middle, if there is one
	Middle      string
	Target      source.Span // what a statement assigns to, just before Span
}

func escape(code string) string { return strings.ReplaceAll(code, "$", "$$") }

func (n *node) wrap(open, end string) *Site {
	return &Site{Span: n.file.span(n.Pos(), n.End()), Open: open, Close: end}
}

// place gives mutants of n their switch. Without a site, each gets a copy of its statement if it can.
func (f *finder) place(n *node, site *Site, first, second int) {
	if site == nil {
		for _, i := range []int{first, second} {
			if s := n.statement; i != absent && s != nil && s.End()-s.Pos() <= longest/4 {
				m, at := f.set.Mutants[i], n.file.lines
				f.fork(s, "_winnowHit($0)", n.file.edited(s.Node, edit{at.Pos(m.Span.Start), at.Pos(m.Span.End), m.Replacement}), i)
			}
		}
	} else if f.portable && (first != absent || second != absent) {
		site.Mutants = [2]int{first, second}
		plan := f.plan(n.file)
		plan.Sites = append(plan.Sites, site)
	}
}

// fork switches a mutant by running another statement in place of s. The copy needs no switches, as one mutant is on at a time.
func (f *finder) fork(s *node, on, mutated string, i int) {
	code, ok := oneLine(mutated)
	open := "if " + on + " { " + escape(code) + " }"
	switch {
	case !ok || !s.listed:
	case is[*ast.ReturnStmt](s.Node) || is[*ast.BranchStmt](s.Node):
		f.place(s, s.wrap(open+"; ", ""), i, absent)
	case isDeletable(s.Node):
		f.place(s, s.wrap(open+" else { ", " }"), i, absent)
	}
}

func (f *finder) plan(file *file) *Plan {
	name := filepath.Base(file.Path)
	if plan := f.set.Files[name]; plan != nil {
		return plan
	}
	plan := &Plan{Raising: f.Raising(file.File)}
	f.set.Files[name] = plan
	return plan
}

// Weave queues the switches of a file's wanted mutants, given by their indexes in Mutants.
// Statements that are already queued stay outside the switches.
func (s *Set) Weave(f *source.File, text []byte, b *rewrite.Buffer, wanted func(index int) bool) {
	plan := s.Files[filepath.Base(f.Path)]
	if plan == nil {
		return
	}
	var sites []Site
	for _, site := range plan.Sites {
		chosen := *site
		for slot, i := range chosen.Mutants {
			if i != absent && !wanted(i) {
				chosen.Mutants[slot] = absent
			}
		}
		if chosen.Mutants != [2]int{absent, absent} {
			sites = append(sites, chosen)
		}
	}
	if len(sites) > 0 {
		b.Raise(plan.Raising)
	}
	weave(sites, text, b, 0)
}

// weave queues sites on a buffer that holds text from an offset on.
func weave(sites []Site, text []byte, b *rewrite.Buffer, offset int) {
	// Where several meet, the inner one closes first and the outer one opens first.
	var last strings.Builder
	for _, site := range slices.Backward(sites) {
		if site.Span.End < len(text) {
			b.Insert(site.Span.End-offset, site.fill(site.Close, ""))
		} else {
			last.WriteString(site.fill(site.Close, ""))
		}
	}
	if last.Len() > 0 { // the file has no final newline, and declarations may be queued after it
		b.Replace(source.Span{Start: len(text) - 1, End: len(text)}, string(text[len(text)-1:])+last.String())
	}
	for i, site := range sites {
		if site.Open != "" {
			b.Insert(site.Span.Start-offset, " "+site.fill(site.Open, ""))
		}
		if site.Middle == "" {
			continue
		}
		var target []byte
		if at := site.Target; at.End > 0 {
			first := i
			for first > 0 && sites[first-1].Span.Start >= at.Start && sites[first-1].Span.End <= at.End {
				first--
			}
			copied := rewrite.NewBuffer(text[at.Start:at.End])
			weave(sites[first:i], text, copied, at.Start)
			target = copied.Bytes()
		}
		b.Replace(source.Span{Start: site.Operator.Start - offset, End: site.Operator.End - offset}, site.fill(site.Middle, string(target)))
	}
}

func (s *Site) fill(template, target string) string {
	var b strings.Builder
	for {
		before, after, found := strings.Cut(template, "$")
		if b.WriteString(before); !found {
			return b.String()
		}
		switch template = after[1:]; after[0] {
		case '$':
			b.WriteByte('$')
		case 'x':
			b.WriteString(target)
		default:
			b.WriteString(strconv.Itoa(s.Mutants[after[0]-'0']))
		}
	}
}
