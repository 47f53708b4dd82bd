package replay

import (
	"slices"

	"github.com/winnow/winnow/internal/impact"
	"github.com/winnow/winnow/internal/runner"
)

// A Report is what a replay found. Times are in seconds, and shares run from 0 to 1.
type Report struct {
	// First is the commit at which both sides start, with only libraries built. It is not in the total.
	First   *Commit
	Commits []Commit // oldest first, without First

	Total      Measure // of the commits that build
	PassedOver int     // the commits that do not
	Techniques []Technique

	Interrupted bool
}

// A Commit is one step of a replay.
type Commit struct {
	Hash, Subject string
	Broken        string `json:",omitempty"` // why it does not build
	Measure
	Failing     []string     `json:",omitempty"` // the packages that fail under go test
	Differences []Difference `json:",omitempty"`
}

// A Measure sets the two sides against each other.
type Measure struct {
	GoSeconds, WinnowSeconds float64
	Speedup                  float64

	Tests, Selected              int     // top-level tests, and those that winnow set out to run
	Ran                          int     // those that it did run: a run can call for more
	TestSeconds, SelectedSeconds float64 // as go test timed them
	TestShare, TimeShare         float64
}

func (m *Measure) add(other Measure) {
	m.GoSeconds += other.GoSeconds
	m.WinnowSeconds += other.WinnowSeconds
	m.Tests += other.Tests
	m.Selected += other.Selected
	m.Ran += other.Ran
	m.TestSeconds += other.TestSeconds
	m.SelectedSeconds += other.SelectedSeconds
	m.divide()
}

func (m *Measure) divide() {
	m.Speedup = ratio(m.GoSeconds, m.WinnowSeconds, 0)
	m.TestShare, m.TimeShare = ratio(m.Selected, m.Tests, 0), ratio(m.SelectedSeconds, m.TestSeconds, 0)
}

func ratio[T int | float64](part, whole T, ifNone float64) float64 {
	if whole == 0 {
		return ifNone
	}
	return float64(part) / float64(whole)
}

// A Technique is how one way of selecting tests would have done, over all measured commits.
//
// A test is affected by a commit if it is new, if anything that it ran, named or read has changed,
// or if its verdict under go test has. Only the last of these is known apart from winnow's records,
// so it is also counted alone.
type Technique struct {
	Name string

	Selected, Affected, Hits int // hits are both selected and affected
	Recall, Precision        float64
	Flips, FlipsSelected     int // tests whose verdict changed, flaky ones aside

	// Its cost.
	SelectedSeconds                   float64
	Binaries, BinariesBuilt           int // packages with tests, and those with a selected one
	TestShare, TimeShare, BinaryShare float64
}

// RealDifferences counts the differences that reruns upheld.
func (r *Report) RealDifferences() (n int) {
	for _, c := range r.All() {
		for _, d := range c.Differences {
			if d.Cause == Real {
				n++
			}
		}
	}
	return n
}

// All returns the first commit and the others.
func (r *Report) All() []Commit {
	if r.First == nil {
		return r.Commits
	}
	return append([]Commit{*r.First}, r.Commits...)
}

// score adds a commit to the totals, given go test's outcome at it and at the one before.
// A test that the comparisons leave out is one that winnow could not analyse, and so counts as selected.
func (r *Report) score(c *Commit, before, now *outcome, comparisons []impact.Comparison, flaky map[name]bool) {
	byName := map[name]impact.Comparison{}
	for _, comparison := range comparisons {
		byName[name{comparison.Package, comparison.Test}] = comparison
	}
	for n, seconds := range now.seconds {
		if comparison, known := byName[n]; !known || comparison.Selected {
			c.Selected, c.SelectedSeconds = c.Selected+1, c.SelectedSeconds+seconds
		}
	}
	c.divide()
	r.Total.add(c.Measure)

	for i := range r.Techniques {
		t := &r.Techniques[i]
		built := map[string]bool{}
		for n, seconds := range now.seconds {
			comparison, known := byName[n]
			selected := !known || slices.Contains(comparison.By, t.Name)
			flipped := before.verdicts[n] != "" && (before.verdicts[n] == runner.Fail) != (now.verdicts[n] == runner.Fail) && !flaky[n]
			affected := !known || comparison.Reaches || flipped
			built[n.pkg] = built[n.pkg] || selected
			t.Affected += count(affected)
			t.Flips += count(flipped)
			if selected {
				t.Selected++
				t.SelectedSeconds += seconds
				t.Hits += count(affected)
				t.FlipsSelected += count(flipped)
			}
		}
		for _, needed := range built {
			t.Binaries, t.BinariesBuilt = t.Binaries+1, t.BinariesBuilt+count(needed)
		}
		t.Recall, t.Precision = ratio(t.Hits, t.Affected, 1), ratio(t.Hits, t.Selected, 1)
		t.TestShare, t.TimeShare = ratio(t.Selected, r.Total.Tests, 0), ratio(t.SelectedSeconds, r.Total.TestSeconds, 0)
		t.BinaryShare = ratio(t.BinariesBuilt, t.Binaries, 0)
	}
}

func count(yes bool) int {
	if yes {
		return 1
	}
	return 0
}
