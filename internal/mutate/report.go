package mutate

import (
	"slices"
	"strings"

	"github.com/winnow/winnow/internal/digest"
	"github.com/winnow/winnow/internal/mutant"
	"github.com/winnow/winnow/internal/rewrite"
	"github.com/winnow/winnow/internal/source"
)

// A Report is the verdicts of a run.
type Report struct {
	Files    []*File
	Tests    []*Test // those that any result names
	Excluded []Excluded

	Invalid  int // mutants that were found not to build, and are not listed
	Reused   int
	Weakness string // of the sandbox

	Identity digest.Sum // the same in all the shards of a run
	Min      float64    // the score that the configuration asks for
	Matrix   bool       // it has every killer

	known             map[string]map[string]bool // by package, the IDs of all its mutants
	settings, release string                     // which decide what those are
}

// A File is a source file and its mutants, in order.
type File struct {
	Package, Path string
	Text          []byte
	Results       []*Result
}

// Mutated returns the file's text with a mutant's replacement made.
func (f *File) Mutated(r *Result) []byte {
	b := rewrite.NewBuffer(f.Text)
	b.Replace(r.Span, r.Replacement)
	return b.Bytes()
}

// A Status is a mutant's verdict.
type Status int

// The statuses. Those from Killed on count as detected.
const (
	Undecided Status = iota // the run was interrupted or dry, or see [Merge]
	NoCoverage
	Survived
	Accepted // it lives, and a baseline lists it
	Killed
	Timeout
)

// A Result is a mutant with its verdict.
type Result struct {
	*mutant.Mutant
	Order      int // among its package's
	Status     Status
	Infected   bool    // some test saw it change a value, which is a weak kill
	ReachedBy  []*Test // for a mutant without a switch, the tests that use its declaration
	KilledBy   []*Test
	InfectedBy []*Test `json:"-"` // only with [Options.Weak]
}

// Lives reports whether the tests let the mutant through, and nobody has accepted that.
func (r *Result) Lives() bool { return r.Status == NoCoverage || r.Status == Survived }

// A Test is a top-level test. TestMain stands for all that a binary does outside its tests.
type Test struct {
	Package, Name string
}

func (t Test) String() string { return t.Package + " " + t.Name }

// An Excluded is a test that counts for nothing.
type Excluded struct {
	Test
	Why, Output string
}

// Reasons for excluding a test. Any other says what the sandbox refused.
const (
	Fails          = "it fails without any mutant"
	Flaky          = "it is flaky: it both passes and fails without any mutant"
	FailsInSandbox = "it fails in the sandbox without any mutant"
	SkipsInSandbox = "it skips in the sandbox, and passes outside"
)

// Results yields every mutant with its file.
func (r *Report) Results(yield func(*File, *Result) bool) {
	for _, f := range r.Files {
		for _, result := range f.Results {
			if !yield(f, result) {
				return
			}
		}
	}
}

// Totals count a report's mutants.
type Totals struct {
	ByStatus [Timeout + 1]int
	Judged   int // all but the undecided and the accepted
	Infected int // of those
}

// Totals counts the mutants.
func (r *Report) Totals() (t Totals) {
	for _, result := range r.Results {
		if t.ByStatus[result.Status]++; result.Status != Undecided && result.Status != Accepted {
			if t.Judged++; result.Infected {
				t.Infected++
			}
		}
	}
	return t
}

// Score is the percentage of the judged mutants that were detected. It is 100 if there are none.
func (t Totals) Score() float64 { return t.percent(t.ByStatus[Killed] + t.ByStatus[Timeout]) }

// WeakScore is the percentage that changed a value in some test.
func (t Totals) WeakScore() float64 { return t.percent(t.Infected) }

func (t Totals) percent(n int) float64 {
	if t.Judged == 0 {
		return 100
	}
	return 100 * float64(n) / float64(t.Judged)
}

func (e *engine) report() (*Report, error) {
	r := &Report{Identity: e.identity, Matrix: e.Matrix, Min: e.session.Config().Min.Mutate, known: map[string]map[string]bool{}}
	r.settings, r.release = e.settings(), e.session.Tool.Language()
	if e.pool != nil {
		r.Weakness = e.pool.Weakness()
	}
	named := map[*test]*Test{}
	name := func(t *tester, one *test) *Test {
		if named[one] == nil {
			named[one] = &Test{t.Package.ImportPath, one.title()}
		}
		return named[one]
	}
	for _, s := range e.subjects {
		r.known[s.pkg.ImportPath] = map[string]bool{}
		for _, m := range s.all {
			r.known[s.pkg.ImportPath][m.ID] = true
		}
	}
	var last *source.File
	for _, m := range e.targets {
		result := e.resultOf(m, name)
		if result == nil {
			r.Invalid++
			continue
		}
		if m.file != last {
			text, err := m.file.Read()
			if err != nil {
				return nil, err
			}
			r.Files, last = append(r.Files, &File{Package: m.subject.pkg.ImportPath, Path: m.file.Path, Text: text}), m.file
		}
		f := r.Files[len(r.Files)-1]
		if f.Results = append(f.Results, result); m.reused && len(m.testers) > 0 {
			r.Reused++
		}
	}
	for _, t := range e.testers {
		for _, one := range t.tests {
			if one.is(excluded) {
				r.Excluded = append(r.Excluded, Excluded{Test{t.Package.ImportPath, one.title()}, one.why, one.output})
			} else if named[one] != nil {
				r.Tests = append(r.Tests, named[one])
			}
		}
	}
	return r, nil
}

// settings words all that decides, besides the source and the release of Go, which mutants there are.
func (e *engine) settings() string {
	env, args := e.session.Tool.Env, e.session.Args
	words := []string{env["GOOS"] + "/" + env["GOARCH"]}
	add := func(word string, on bool) {
		if on {
			words = append(words, word)
		}
	}
	tags := slices.Sorted(slices.Values(strings.Fields(strings.ReplaceAll(args.BuildFlag("tags"), ",", " "))))
	add("CGO_ENABLED=0", env["CGO_ENABLED"] != "1")
	add("GOEXPERIMENT="+env["GOEXPERIMENT"], env["GOEXPERIMENT"] != "")
	add("-tags="+strings.Join(tags, ","), len(tags) > 0)
	for _, name := range []string{"race", "msan", "asan"} {
		add("-"+name, args.BuildFlag(name) == "true")
	}
	add("-generated", e.Generated)
	add("-logging", e.Logging)
	return strings.Join(words, " ")
}

// resultOf returns nil for a mutant that does not build.
func (e *engine) resultOf(m *target, name func(*tester, *test) *Test) *Result {
	r := &Result{Mutant: m.Mutant, Order: m.index}
	if e.DryRun || !m.decided(e.Matrix) {
		return r
	}
	r.Status = NoCoverage
	for _, t := range m.testers {
		tr := t.trialOf(m)
		if tr == nil {
			continue
		} else if tr.Invalid {
			return nil
		}
		reached := slices.Collect(t.each(tr.Reached))
		if len(reached) > 1 && reached[len(reached)-1] == t.main() {
			reached = reached[:len(reached)-1] // every test includes the start
		}
		for _, one := range reached {
			r.Status, r.ReachedBy = max(r.Status, Survived), append(r.ReachedBy, name(t, one))
		}
		for one := range t.each(tr.Infected) {
			if r.Infected = true; !e.Weak {
				break
			}
			r.InfectedBy = append(r.InfectedBy, name(t, one))
		}
		for _, one := range tr.killers() {
			if r.KilledBy = append(r.KilledBy, name(t, one)); r.Status < Killed && tr.Timeout {
				r.Status = Timeout
			} else if r.Status < Killed {
				r.Status = Killed
			}
			r.Infected = true
		}
	}
	return r
}
