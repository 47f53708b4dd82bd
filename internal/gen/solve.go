package gen

import (
	"context"
	"go/constant"
	"go/types"
	"math"
	"slices"
	"strings"

	"github.com/winnow/winnow/internal/gen/guest"
	"github.com/winnow/winnow/internal/gotypes"
	"github.com/winnow/winnow/internal/relax"
)

// unseen returns the signs that a comparison has not had.
func (g *generator) unseen(site int) (signs relax.Signs) {
	for sign := range guest.Signs {
		if g.best[len(g.blocks)*guest.Buckets+site*guest.Signs+sign] == nil {
			signs |= 1 << sign
		}
	}
	return signs
}

// follow takes one sequence's comparisons as hints: a new sequence's, or else one's that reaches a comparison which has never gone some way.
func (g *generator) follow(ctx context.Context) {
	var e *entry
	aim := -1
	if n := len(g.news); n > 0 && g.random.IntN(4) > 0 {
		e, g.news = g.news[n-1], g.news[:n-1]
	} else {
		for _, site := range g.random.Perm(len(g.sites)) {
			// One that has gone only one way comes before one that merely lacks its boundary.
			unseen, s := g.unseen(site), g.sites[site]
			if s.cost = s.tries * 8; unseen&s.holds == s.holds || unseen|s.holds == relax.Any {
				s.cost = s.tries
			}
			if unseen != 0 && unseen != relax.Any && (aim < 0 || s.cost < g.sites[aim].cost) {
				aim = site
			}
		}
		if aim < 0 {
			return
		}
		for g.sites[aim].tries++; e == nil; {
			e = g.best[len(g.blocks)*guest.Buckets+aim*guest.Signs+g.random.IntN(guest.Signs)]
		}
	}
	s := e.steps
	if aim >= 0 && g.sites[aim].tries > 2 {
		s = g.mutate(s)
	}
	path := g.searcher.one(ctx, guest.Request{Steps: s, Budget: maxBlocks, Trace: true}).Comparisons
	var batch []guest.Request
	for _, variation := range g.substitutions(s, path) {
		batch = append(batch, g.request(variation))
	}
	if at := slices.IndexFunc(path, func(c guest.Comparison) bool { return c.Site == aim }); at >= 0 && !g.sites[aim].isText {
		if solved := g.solve(ctx, s, path[:at+1]); solved != nil {
			batch = append(batch, g.request(solved))
		}
	}
	for i, o := range g.searcher.run(ctx, batch, nil) {
		g.consider(batch[i].Steps, o)
	}
}

// substitutions puts one side of a comparison where the other appears in the input: as a number, a piece of text or a length.
func (g *generator) substitutions(s sequence, path []guest.Comparison) (all []sequence) {
	leaves, seen := s.leaves(), map[guest.Comparison]bool{}
	change := func(i int, v guest.Value) {
		if len(all) < 4*batchSize && !v.Equal(*leaves[i].Value) {
			all = append(all, s.clone())
			*all[len(all)-1].leaves()[i].Value = v
		}
	}
	for _, at := range g.random.Perm(len(path)) {
		c := path[at]
		if seen[c] || g.unseen(c.Site) == 0 {
			continue
		}
		seen[c] = true
		for i, l := range leaves {
			for side := 0; side < 2 && (l.Kind == guest.Scalar || l.Kind == guest.List); side++ {
				v, from, to := *l.Value, c.Numbers[side], c.Numbers[1-side]+pick(g.random, []float64{0, 0, 1, -1})
				have, want := c.Texts[side], c.Texts[1-side]
				if !g.sites[c.Site].isText && from >= 0 && from <= math.MaxInt32 && to >= 0 && to <= math.MaxInt32 {
					if have, want = string(rune(from)), string(rune(to)); from < 256 && to < 256 && !strings.Contains(v.Text, have) {
						have, want = string([]byte{byte(from)}), string([]byte{byte(to)})
					}
				}
				isText, isLength := isText(g.types[v.Type].Type), !g.sites[c.Site].isText && to >= 0 && to <= 2*maxWord
				if at := strings.Index(v.Text, have); isText && at >= 0 && (have != "" || v.Text == "") {
					at = pick(g.random, []int{at, strings.LastIndex(v.Text, have)})
					change(i, guest.Value{Kind: v.Kind, Type: v.Type, Text: v.Text[:at] + want + v.Text[at+len(have):]})
				}
				switch {
				case g.isNumber(v) && !g.sites[c.Site].isText && g.amount(v) == from && !math.IsNaN(to) && !math.IsInf(to, 0):
					change(i, g.number(g.types[v.Type], constant.MakeFloat64(to)))
				case isLength && isText && float64(len(v.Text)) == from:
					v.Text = (v.Text + strings.Repeat("a", int(to)))[:int(to)]
					change(i, v)
				case isLength && to <= 70 && len(v.Elems) > 0 && float64(len(v.Elems)) == from && gotypes.Is[*types.Slice](g.types[v.Type].Type):
					v.Elems = cloneValues(slices.Repeat(v.Elems, int(to))[:int(to)])
					change(i, v)
				}
			}
		}
	}
	return all
}

const maxInputs = 16

// solve looks for numbers with which a sequence keeps to a path, and makes its last comparison go a new way.
func (g *generator) solve(ctx context.Context, s sequence, path []guest.Comparison) sequence {
	s = s.clone()
	for _, l := range s.leaves() {
		if l.Kind == guest.Zero && l.Type >= 0 && gotypes.IsBasic(g.types[l.Type].Type, types.IsInteger|types.IsFloat) {
			l.Kind = guest.Scalar // a field that was left out
		}
	}
	inputs := slices.DeleteFunc(s.leaves(), func(l leaf) bool { return !g.isNumber(*l.Value) || len(g.types[l.Type].constants) > 0 })
	inputs = inputs[max(len(inputs)-maxInputs, 0):]
	var p relax.Path
	for _, l := range inputs {
		start := g.amount(*l.Value)
		if !(math.Abs(start) < 1<<24) {
			start = 1 // beyond this, differences are lost or wrap round
		}
		p.Start, p.Integer = append(p.Start, start), append(p.Integer, gotypes.IsBasic(g.types[l.Type].Type, types.IsInteger))
	}
	for _, c := range path {
		wanted := g.sites[c.Site].holds
		if !c.Outcome {
			wanted ^= relax.Any
		}
		if g.sites[c.Site].isText {
			wanted = relax.Any
		}
		p.Wanted = append(p.Wanted, wanted)
	}
	last := len(path) - 1
	if p.Wanted[last] = g.unseen(path[last].Site) &^ p.Wanted[last]; p.Wanted[last] == 0 {
		p.Wanted[last] = g.unseen(path[last].Site)
	}
	set := func(x []float64) bool {
		for i, l := range inputs {
			if math.IsNaN(x[i]) || math.IsInf(x[i], 0) {
				return false
			}
			*l.Value = g.number(g.types[l.Type], constant.MakeFloat64(x[i]))
		}
		return true
	}
	p.Residuals = func(x []float64) (residuals []float64) {
		if !set(x) || g.isLate() {
			return nil
		}
		made := g.searcher.one(ctx, guest.Request{Steps: s, Budget: maxBlocks, Trace: true, Force: path}).Comparisons
		for _, c := range made[:len(made)/len(path)*len(path)] {
			residuals = append(residuals, c.Numbers[0]-c.Numbers[1])
		}
		return residuals
	}
	if len(inputs) == 0 || p.Wanted[last] == 0 {
		return nil
	}
	x, outcome := relax.Solve(p, g.random)
	if outcome == relax.Contradictory {
		g.sites[path[last].Site].tries++ // another path may do
	} else if outcome == relax.Solved && set(x) {
		g.report.Solved++
		return s
	}
	return nil
}
