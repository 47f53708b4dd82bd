package impact

import (
	"slices"
	"strings"

	"github.com/winnow/winnow/internal/record"
	"github.com/winnow/winnow/internal/runner"
)

// spare returns the subtests of a selected test that its last record still covers.
func (p *pass) spare(t *test) (names []string) {
	r := t.last
	if r == nil || r.Frame == nil || !r.Passed() || r.Extra != t.extra || p.conflict(t, r, false) != nil || p.filesChanged(t, r) {
		return nil
	}
	from := p.history.of(r.Suite)
	if !from.AllHold(r.Frame) {
		return nil
	}
	size := 0
	for _, s := range r.Subtests {
		// A slash in a name would start another level of the pattern.
		if size += len(s.Name); strings.Count(s.Name, "/") == 1 && size < runner.MaxPattern/8 && from.AllHold(s.Units) {
			names = append(names, s.Name)
		}
	}
	if len(names) == len(r.Subtests) {
		return nil // it is selected for some other reason
	}
	return names
}

// spared returns, by test, the subtests that the next run leaves out, with what they printed.
func (s *suite) spared() map[string]runner.Spared {
	all := map[string]runner.Spared{}
	for _, t := range s.selection() {
		if len(t.spare) == 0 {
			continue
		}
		all[t.name] = runner.Spared{Subtests: t.spare, Events: slices.DeleteFunc(t.last.Events(), func(e runner.Event) bool {
			levels := strings.SplitN(e.Test, "/", 3)
			return len(levels) < 2 || !slices.Contains(t.spare, levels[0]+"/"+levels[1])
		})}
	}
	return all
}

// complete makes the record of a test that ran in part stand for all of it. If it cannot, the test must run again, whole.
func (t *test) complete(r *record.Test) {
	if t.incomplete = len(t.spare) > 0 && !r.Complete(t.last, t.spare); t.incomplete {
		r.Units, r.Reads, r.Frame, r.Subtests = nil, nil, nil, nil
	}
}

// sparedTime is the recorded time of the subtests that the test's last run left out.
func (t *test) sparedTime() (total float64) {
	for _, e := range t.result.Events {
		if e.IsVerdict() && slices.Contains(t.result.spared, e.Test) {
			total += e.Elapsed
		}
	}
	return total
}
