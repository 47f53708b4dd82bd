package render

import (
	"bufio"
	"fmt"
	"io"
	"strings"
	"time"

	"github.com/winnow/winnow/internal/priority"
	"github.com/winnow/winnow/internal/reduce"
	"github.com/winnow/winnow/internal/setcover"
)

// A Suite prints choices among its tests, and orders of them.
type Suite struct {
	*reduce.Suite
	Out, Remarks io.Writer
	AsJSON       bool
}

func (s Suite) names(tests []int) []string {
	names := make([]string, len(tests))
	for i, j := range tests {
		names[i] = s.Tests[j].String()
	}
	return names
}

// oneLine keeps a matrix's names from breaking a line or commanding the terminal.
func oneLine(text string) string { return strings.ReplaceAll(printable(text), "\n", " ") }

func (s Suite) list(tests []int) error {
	out := bufio.NewWriter(s.Out)
	for _, name := range s.names(tests) {
		fmt.Fprintln(out, oneLine(name))
	}
	return out.Flush()
}

func (s Suite) cost(cost float64) string {
	if s.Timed {
		return time.Duration(cost * float64(time.Second)).Round(time.Millisecond).String()
	}
	return fmt.Sprintf("%.10g", cost)
}

// A reduced is the facts about one reduction.
type reduced struct {
	Method            string
	Tests, AllTests   int
	Cost, AllCost     float64
	Bound, Gap        float64 `json:",omitempty"`
	Met, Requirements int
	Faults, Lost      int
	Seconds           float64
}

func (s Suite) sum(r *reduce.Reduction) reduced {
	out := reduced{r.Method, len(r.Kept), len(s.Tests), s.Cost(r.Kept), s.Cost(s.All()), r.Bound, 0, s.Covered(r.Kept), s.Elements, 0, 0, r.Took.Seconds()}
	if r.Bound > 0 {
		out.Gap = max(out.Cost-r.Bound, 0) / out.Cost
	}
	if s.Faults != nil {
		out.Faults = s.Faults.Covered(s.All())
		out.Lost = out.Faults - s.Faults.Covered(r.Kept)
	}
	return out
}

// Reduction prints the kept tests, as names or as a pattern, or else why each of the others can go.
func (s Suite) Reduction(r *reduce.Reduction, asPattern, why bool) (err error) {
	sum := s.sum(r)
	switch {
	case s.AsJSON:
		type drop struct {
			Test      string
			CoveredBy []string
			Lost      int `json:",omitempty"`
		}
		drops := []drop{}
		for _, d := range s.Drops(r) {
			drops = append(drops, drop{s.Tests[d.Test].String(), s.names(d.By), d.Lost})
		}
		err = writeJSON(s.Out, struct {
			reduced
			Unjudged int
			Kept     []string
			Dropped  []drop
		}{sum, s.Unjudged, s.names(r.Kept), drops})
	case asPattern:
		_, err = fmt.Fprintln(s.Out, oneLine(s.Pattern(r.Kept)))
	case why:
		out := bufio.NewWriter(s.Out)
		for _, d := range s.Drops(r) {
			var by []string
			for _, j := range d.By {
				by = append(by, strings.TrimPrefix(s.Tests[j].String(), s.Tests[d.Test].Package+" "))
			}
			text := "covered by " + strings.Join(by, ", ")
			if d.Lost > 0 {
				text = "dropped with " + Count(d.Lost, "requirement") + " that no kept test meets"
			} else if by == nil {
				text = "meets no requirement"
			}
			fmt.Fprintln(out, oneLine(s.Tests[d.Test].String()+": "+text))
		}
		err = out.Flush()
	default:
		err = s.list(r.Kept)
	}
	fmt.Fprintf(s.Remarks, "winnow: kept %d of %s, at a cost of %s of %s, meeting %d of %s", sum.Tests, Count(sum.AllTests, "test"), s.cost(sum.Cost), s.cost(sum.AllCost), sum.Met, Count(sum.Requirements, "requirement"))
	if r.Method == reduce.Exact {
		fmt.Fprintf(s.Remarks, "; lower bound %s, gap %.2f%%", s.cost(r.Bound), 100*sum.Gap)
	}
	if fmt.Fprintln(s.Remarks); r.Added > 0 {
		fmt.Fprintf(s.Remarks, "winnow: %d of them stay because they fail, set up state for others, or ran in parallel with them\n", r.Added)
	}
	if s.Faults != nil {
		fmt.Fprintf(s.Remarks, "winnow: %d of %s would be lost%s\n", sum.Lost, Count(sum.Faults, s.fault()), s.unjudged())
	} else if s.Mutated {
		fmt.Fprintln(s.Remarks, "winnow: no mutant was judged in time, so lost kills are not counted; give a longer -mutants")
	}
	return err
}

func (s Suite) fault() string {
	if s.Mutated {
		return "mutant kill"
	}
	return "fault"
}

// Caveats names the tests whose kills do not count, and what the sandbox lacked.
func (s Suite) Caveats() { mutationCaveats(s.Remarks, s.Weakness, s.Excluded) }

func (s Suite) unjudged() string {
	if s.Unjudged == 0 {
		return ""
	}
	return fmt.Sprintf("; %s not judged in time, which a longer -mutants or another run mends", Count(s.Unjudged, "mutant"))
}

// Reductions compares methods.
func (s Suite) Reductions(all []*reduce.Reduction) error {
	var sums []reduced
	for _, r := range all {
		sums = append(sums, s.sum(r))
	}
	if s.AsJSON {
		return writeJSON(s.Out, sums)
	}
	table := newTable(s.Out)
	fmt.Fprintf(table, "method\ttests\tcost\trequirements\t%ss lost\ttime\n", s.fault())
	for _, r := range sums {
		lost := "-"
		if s.Faults != nil {
			lost = fmt.Sprint(r.Lost, " of ", r.Faults)
		}
		fmt.Fprintf(table, "%s\t%d\t%s\t%s\t%s\t%.2fs\n", r.Method, r.Tests, s.cost(r.Cost), percent(float64(r.Met)/float64(max(r.Requirements, 1))), lost, r.Seconds)
	}
	return table.Flush()
}

// maxPoints is how many of a front's are printed.
const maxPoints = 40

// Thin leaves of a long front its ends, and points that are evenly spread between them.
func Thin(front []setcover.Point) (some []setcover.Point) {
	for i := range min(len(front), maxPoints) {
		some = append(some, front[i*(len(front)-1)/max(min(len(front), maxPoints)-1, 1)])
	}
	return some
}

// Front prints the choices that no other beats.
func (s Suite) Front(front []setcover.Point, failures int) error {
	type point struct {
		Cost          float64
		Met, Failures int
		Tests         []string
	}
	points, table := []point{}, newTable(s.Out)
	if !s.AsJSON {
		fmt.Fprintln(table, "cost\ttests\trequirements\tpast failures")
	}
	for _, p := range Thin(front) {
		if s.AsJSON {
			points = append(points, point{p.Cost, p.First, p.Second, s.names(p.Chosen)})
		} else {
			fmt.Fprintf(table, "%s\t%d\t%s\t%d of %d\n", s.cost(p.Cost), len(p.Chosen), percent(float64(p.First)/float64(max(s.Elements, 1))), p.Second, failures)
		}
	}
	if s.AsJSON {
		return writeJSON(s.Out, map[string]any{"Requirements": s.Elements, "Failures": failures, "Front": points})
	}
	return table.Flush()
}

// An ordered is the rates of one order.
type ordered struct {
	Method           string
	Rate, RateByCost float64
	APFD, APFDc      float64  `json:",omitempty"`
	Tests            []string `json:",omitempty"`
}

func (s Suite) rate(method string, order []int) ordered {
	o := ordered{Method: method, Rate: priority.Rate(s.Problem, order, false), RateByCost: priority.Rate(s.Problem, order, true)}
	if s.Faults != nil {
		o.APFD, o.APFDc = priority.Rate(s.Faults, order, false), priority.Rate(s.Faults, order, true)
	}
	return o
}

// Order prints every test.
func (s Suite) Order(method string, order []int) (err error) {
	o := s.rate(method, order)
	if s.AsJSON {
		o.Tests = s.names(order)
		err = writeJSON(s.Out, o)
	} else {
		err = s.list(order)
	}
	fmt.Fprintf(s.Remarks, "winnow: %s; requirements are met at an average rate of %.3f (%.3f by cost)", Count(len(order), "test"), o.Rate, o.RateByCost)
	if s.Faults != nil {
		fmt.Fprintf(s.Remarks, "; APFD %.3f (%.3f by cost) on %s%s", o.APFD, o.APFDc, Count(s.Faults.Covered(order), s.fault()), s.unjudged())
	}
	fmt.Fprintln(s.Remarks)
	return err
}

// Orders compares the order of each of [priority.Methods].
func (s Suite) Orders(orders [][]int) error {
	var all []ordered
	for i, order := range orders {
		all = append(all, s.rate(priority.Methods[i].Name, order))
	}
	if s.AsJSON {
		return writeJSON(s.Out, all)
	}
	table := newTable(s.Out)
	fmt.Fprintln(table, "order\trate\tby cost\tAPFD\tby cost")
	for _, o := range all {
		faults := "-\t-"
		if s.Faults != nil {
			faults = fmt.Sprintf("%.3f\t%.3f", o.APFD, o.APFDc)
		}
		fmt.Fprintf(table, "%s\t%.3f\t%.3f\t%s\n", o.Method, o.Rate, o.RateByCost, faults)
	}
	return table.Flush()
}
