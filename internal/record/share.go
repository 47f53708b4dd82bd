package record

import (
	"os"
	"path"
	"path/filepath"
	"slices"
	"strings"
	"unicode"

	"github.com/winnow/winnow/internal/digest"
	"github.com/winnow/winnow/internal/runner"
	"github.com/winnow/winnow/internal/source"
)

// Merge joins suites that separate runs made of the same source. Each test gets its latest record.
func Merge(suites []*Suite) *Suite {
	if len(suites) == 1 {
		return suites[0]
	}
	tests := slices.Clone(suites[0].Tests)
	for _, s := range suites[1:] {
		for i, t := range s.Tests[:min(len(s.Tests), len(tests))] {
			if t.Name == tests[i].Name && t.Ran > tests[i].Ran {
				tests[i] = t
			}
		}
	}
	return regather(tests, suites...)
}

// regather makes a suite of some records of others, which are all of one source.
func regather(tests []*Test, from ...*Suite) *Suite {
	s := gather(tests, func(scope string) (sum digest.Sum) {
		for _, other := range from {
			sum = max(sum, other.Scopes[scope])
		}
		return sum
	}, func(other *Suite, id uint32) bool { return !other.Stale.Contains(id) })
	s.Source, s.Own, s.Checked, s.Linknames = from[0].Source, from[0].Own, from[0].Checked, from[0].Linknames
	return s
}

// shortestSecret is the length from which a variable's value, found in a name, is taken to have come from it.
const shortestSecret = 6

// Redacted returns the suite as it may leave the machine: without what the tests printed, unless that is
// asked for, and without any record whose file or subtest names hold the value of a variable that a test read.
func (s *Suite) Redacted(now *Inputs, withOutput bool) *Suite {
	var secrets []string
	unknown := map[uint32]bool{} // variables that have since changed, whose values cannot be looked for
	for id, u := range s.Units {
		if u.Kind != EnvUnit || u.Hash == 0 {
			continue
		} else if unknown[uint32(id)] = !now.Holds(u); u.Name != wholeEnvironment {
			secrets = append(secrets, os.Getenv(u.Name))
			continue
		}
		for _, setting := range os.Environ() {
			name, value, _ := strings.Cut(setting, "=")
			if !isShellNoise(name) {
				secrets = append(secrets, value)
			}
		}
	}
	// A value is cleaned on its way into a path, and loses its spaces on its way into a subtest's name.
	for _, value := range secrets {
		secrets = append(secrets, path.Clean(filepath.ToSlash(value)), strings.Map(func(r rune) rune {
			if unicode.IsSpace(r) {
				return '_'
			}
			return r
		}, value))
	}
	secrets = slices.DeleteFunc(secrets, func(value string) bool { return len(value) < shortestSecret })
	tells := func(text string) bool {
		return slices.ContainsFunc(secrets, func(value string) bool { return strings.Contains(text, value) })
	}
	var withheld []uint32
	for id, u := range s.Units {
		isPath := u.Kind == FileUnit || u.Kind == StatUnit || u.Kind == DataUnit
		// The files that a module has are no secret, and nor are the names in its source.
		public := u.Kind < source.FirstInputKind || u.Kind == CoverUnit || u.Kind == EnvUnit || u.Kind == SettingUnit || u.Kind == StateUnit && !IsFileKey(u.Name) ||
			isPath && u.Scope != "" && u.Hash != 0 && !strings.HasPrefix(u.Name, "..")
		if unknown[uint32(id)] || !public && tells(u.Name) {
			withheld = append(withheld, uint32(id))
		}
	}
	private := bitmapOf(withheld)

	var tests []*Test
	for _, old := range s.Tests {
		t, events := *old, old.Events()
		if t.Suite = s; t.Always != "" {
			t.Always = "it depends on something that winnow cannot see"
		}
		if !withOutput {
			events = slices.DeleteFunc(events, func(e runner.Event) bool {
				return e.Action == runner.Output && e.Kind != runner.Frame || e.Action == "attr" || e.Action == "artifacts" ||
					strings.HasPrefix(e.Output, "=== ATTR") || strings.HasPrefix(e.Output, "=== ARTIFACTS")
			})
			t.SetEvents(events)
		}
		if t.Units != nil && t.Units.Intersects(private) || slices.ContainsFunc(t.Reads, private.Contains) ||
			slices.ContainsFunc(t.Foreseen, func(key string) bool { return IsFileKey(key) && tells(key) }) ||
			slices.ContainsFunc(events, func(e runner.Event) bool { return tells(strings.TrimPrefix(e.Test, t.Name)) }) {
			if t = (Test{Name: t.Name, Marked: t.Marked}); old.Verdict == runner.Fail {
				t.Verdict, t.Ran = old.Verdict, old.Ran // it must still outrank an older pass
			}
		}
		tests = append(tests, &t)
	}
	return regather(tests, s)
}
