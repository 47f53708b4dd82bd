package render

import (
	"bufio"
	"cmp"
	"fmt"
	"io"
	"slices"

	"github.com/winnow/winnow/internal/runner"
	"github.com/winnow/winnow/internal/tracediff"
)

// Without -v a test's report shows this many functions, and this many places in each.
const (
	maxFunctions = 4
	maxPlaces    = 3
)

// Behaviour prints what a change does. Tests that first diverge at the same statement, with the same verdicts, are told together.
func Behaviour(w io.Writer, r *tracediff.Report, dir string, all bool) error {
	out, paint := bufio.NewWriter(w), painter(w)
	at := func(p *tracediff.Place, text string) { fmt.Fprintln(out, At(dir, p.Place, text)) }
	type kind struct {
		tracediff.Place
		verdicts [2]string
	}
	kindOf := func(t *tracediff.Test) (k kind) {
		if k.verdicts = t.Verdicts; len(t.Differences) > 0 {
			k.Place = *t.Differences[0].Place()
		}
		return k
	}
	told := map[kind]bool{}
	for _, t := range r.Tests {
		if told[kindOf(t)] && !all {
			continue
		}
		told[kindOf(t)] = true
		if len(t.Differences) == 0 {
			fmt.Fprintf(out, "%s %s %s, and no statement that is traced shows why\n", t.Package, t.Name, verdictChange(t.Verdicts))
		} else {
			first := t.Differences[0]
			at(first.Place(), fmt.Sprintf("%s first differs here; it %s", t.Name, verdictChange(t.Verdicts)))
			for side, label := range []string{"base: ", "now:  "} {
				code := "(no such statement)"
				if p := first.Places[side]; p != nil {
					code = clip(printable(p.Code), 100) + "  →  " + outcome(first, side)
				}
				fmt.Fprintln(out, indent+paint([]colour{red, green}[side], label+code))
			}
			printOthers(out, t.Differences[1:], dir, all)
		}
		if t.Change != nil && !slices.ContainsFunc(t.Differences, func(d *tracediff.Difference) bool { return d.Place().Changed }) {
			at(t.Change, "the first change that it runs: "+clip(printable(t.Change.Code), 80))
		}
		var alike []string
		for _, other := range r.Tests {
			if other != t && !all && kindOf(other) == kindOf(t) {
				alike = append(alike, other.Name)
			}
		}
		if len(alike) > 0 {
			fmt.Fprintf(out, "%slikewise %s\n", indent, some(alike))
		}
		fmt.Fprintln(out)
	}
	unreached := "changed, and no test reaches it: "
	if r.Narrowed {
		unreached = "changed, and none of the chosen tests reaches it: "
	}
	for _, p := range r.Unreached {
		at(&p, unreached+clip(printable(p.Code), 80))
	}
	return out.Flush()
}

func verdictChange(verdicts [2]string) string {
	words := map[string]string{runner.Pass: "passes", runner.Fail: "fails", runner.Skip: "skips"}
	if verdicts[tracediff.Base] == verdicts[tracediff.Work] {
		return words[verdicts[tracediff.Base]] + " on both sides"
	}
	return words[verdicts[tracediff.Base]] + " on the base and " + words[verdicts[tracediff.Work]] + " now"
}

// outcome words what one side did at a statement.
func outcome(d *tracediff.Difference, side int) string {
	text := printable(d.Values[side])
	switch {
	case d.Times == [2]int{} && len(d.From[side]) > 0:
		return fmt.Sprintf("uses the value from line %d", d.From[side][0].Line)
	case d.Times == [2]int{}:
		return "does not use that"
	case d.Times[side] == 0 || text == "" && d.Values[1-side] != "":
		text = "not run"
	}
	switch text, times := cmp.Or(text, "run"), slices.Max(d.Times[:]); {
	case times < 2 || side == tracediff.Base:
		return text
	case times == tracediff.MaxTimes:
		return fmt.Sprintf("%s (differs %d times or more)", text, times)
	default:
		return fmt.Sprintf("%s (differs %d times)", text, times)
	}
}

func printOthers(out io.Writer, differences []*tracediff.Difference, dir string, all bool) {
	var functions []string
	for _, d := range differences {
		if !slices.Contains(functions, d.Place().Function) {
			functions = append(functions, d.Place().Function)
		}
	}
	shown := 0
	for i, function := range functions {
		if i == maxFunctions && !all {
			break
		}
		fmt.Fprintf(out, "%sin %s:\n", indent, function)
		n := 0
		for _, d := range differences {
			if p := d.Place(); p.Function == function && (n < maxPlaces || all) {
				text := fmt.Sprintf("%s  →  base %s, now %s", clip(printable(p.Code), 60), outcome(d, tracediff.Base), outcome(d, tracediff.Work))
				if d.Places[tracediff.Work] == nil {
					text = "(a line of the base) " + text
				}
				fmt.Fprintln(out, At(dir, p.Place, text))
				n, shown = n+1, shown+1
			}
		}
	}
	if rest := len(differences) - shown; rest > 0 {
		fmt.Fprintf(out, "%sand %s, which -v lists\n", indent, Count(rest, "more place"))
	}
}

// BehaviourJSON prints the same as one object.
func BehaviourJSON(w io.Writer, r *tracediff.Report, dir string) error {
	type side struct {
		jsonPlace
		Function string
		Value    string      `json:",omitempty"`
		Times    int         `json:",omitempty"`
		From     []jsonPlace `json:",omitempty"`
	}
	type test struct {
		Package, Test, Base, Now string
		Differences              []map[string]side
		FirstChange              *jsonPlace `json:",omitempty"`
	}
	places := func(list ...tracediff.Place) []jsonPlace {
		all := []jsonPlace{}
		for _, p := range list {
			all = append(all, jsonPlace{relative(dir, p.Path), p.Line, p.Column, p.Code})
		}
		return all
	}
	tests := []test{}
	for _, t := range r.Tests {
		one := test{t.Package, t.Name, t.Verdicts[tracediff.Base], t.Verdicts[tracediff.Work], []map[string]side{}, nil}
		if t.Change != nil {
			one.FirstChange = &places(*t.Change)[0]
		}
		for _, d := range t.Differences {
			sides := map[string]side{}
			for i, name := range []string{"Base", "Now"} {
				if p := d.Places[i]; p != nil {
					sides[name] = side{places(*p)[0], p.Function, d.Values[i], d.Times[i], places(d.From[i]...)}
				}
			}
			one.Differences = append(one.Differences, sides)
		}
		tests = append(tests, one)
	}
	return writeJSON(w, map[string]any{
		"Traced": r.Traced, "Tests": tests, "Failing": append([]string{}, r.Failing...), "Unreached": places(r.Unreached...), "BaseRanItsOwnTests": r.OwnTests,
	})
}

// BehaviourSummary gives the totals.
func BehaviourSummary(w io.Writer, r *tracediff.Report) {
	if r.OwnTests {
		fmt.Fprintln(w, "winnow: today's tests do not compile with the base, so it ran its own")
	}
	if len(r.Failing) > 0 {
		fmt.Fprintln(w, "winnow: failing now:", some(r.Failing))
	}
	if r.Hindered != "" {
		fmt.Fprintln(w, "winnow:", r.Hindered)
	}
	quiet := 0
	for _, t := range r.Tests {
		if t.Verdicts == [2]string{runner.Pass, runner.Pass} {
			quiet++
		}
	}
	switch {
	case len(r.Tests) == 0 && len(r.Refused) > 0:
		fmt.Fprintf(w, "winnow: traced %s, and could not compare %d more\n", Count(r.Traced, "test"), len(r.Refused))
	case len(r.Tests) == 0:
		fmt.Fprintf(w, "winnow: traced %s; no difference\n", Count(r.Traced, "test"))
	default:
		fmt.Fprintf(w, "winnow: traced %s; behaviour differs in %d, of which passing on both sides: %d\n", Count(r.Traced, "test"), len(r.Tests), quiet)
	}
}

// Tracing returns a function that shows how many tests have been traced.
func Tracing(bar *Bar) func(done, total int) {
	return func(done, total int) { bar.fill(done, total, "tests traced") }
}
