package impact

import (
	"maps"
	"regexp"
	"slices"
	"strings"

	"github.com/winnow/winnow/internal/digest"
	"github.com/winnow/winnow/internal/record"
	"github.com/winnow/winnow/internal/shard"
	"github.com/winnow/winnow/internal/source"
)

// Tests that may share state go to one shard. Without a plan that is judged from the source, and with
// one from records and forecasts. Either can be wrong, so a shard whose own tests turn out to share state
// with another's takes on the whole package. It still reports only its own tests, and any failure.

// A sharing is the state that a test may read and change.
type sharing struct{ reads, writes map[string]bool }

// surroundings stands for all shared state that the source does not name: files, variables of the environment, sockets.
const surroundings = "the surroundings"

func newSharing() sharing { return sharing{map[string]bool{}, map[string]bool{}} }

func (h sharing) write(keys ...string) {
	for _, key := range keys {
		h.writes[key] = true
		if !source.IsVariableKey(key) && !strings.HasPrefix(key, source.LibraryKey("")) && !slices.Contains([]string{record.Goroutines, record.HiddenState, record.AliasedState}, key) {
			h.writes[surroundings] = true
		}
	}
}

// surmise goes by all the code that a test can reach. Whatever could be changed through an alias counts as changed.
func (s *suite) surmise(t *test) sharing {
	h, program, roots := newSharing(), s.program(), s.declarations(t)
	if t.isMain() {
		roots = s.testMain()
	}
	var effects source.Effect
	for d := range program.Reach(roots...) {
		for _, code := range d.Pieces() {
			facts := program.Facts(d, code)
			h.write(slices.Concat(record.MayWrite(facts), facts.Mutable)...)
			addAll(h.reads, facts.Reads)
			effects |= facts.Effects
		}
	}
	for key, is := range map[string]bool{surroundings: effects&source.Impure != 0, record.Goroutines: effects&source.Goroutines != 0} {
		if is {
			h.reads[key] = true
		}
	}
	if effects&source.WritesFiles != 0 && effects&source.MakesTemp == 0 {
		h.write(surroundings)
	}
	if effects&source.Spawns != 0 {
		h.write(record.Goroutines)
	}
	return h
}

// recorded goes by a test's best record. If that no longer holds, the test may read whatever it can reach.
func (s *suite) recorded(t *test) sharing {
	h, r := newSharing(), t.best()
	if r == nil || r.Units == nil || r != t.record && !s.history.of(r.Suite).holds(r) {
		h.reads = s.surmise(t).reads
	}
	if r != nil {
		for key := range r.Keys {
			h.reads[key] = true
		}
		h.write(slices.Concat(r.Writes, r.Restores)...)
	}
	return h
}

// groups divides the tests so that none changes what another group uses. Each group is in order.
func (s *suite) groups(of func(*test) sharing) [][]*test {
	tests, length := s.tests[:len(s.tests)-1], 0
	for _, t := range tests {
		length += len(t.name) + 1
	}
	// go test, if it must do the run, is given a shard's tests by name.
	if !s.pkg.Local || s.pkg.Incomplete || len(tests) < 2 || length > maxNames || !s.divisible() {
		return [][]*test{tests}
	}
	leaders := make([]int, len(s.tests))
	find := func(i int) int {
		for leaders[i] != i {
			leaders[i], i = leaders[leaders[i]], leaders[i]
		}
		return i
	}
	all, writer, read := make([]sharing, len(s.tests)), map[string]int{}, map[string]bool{}
	for i, t := range s.tests {
		if leaders[i], all[i] = i, of(t); t.isMain() {
			clear(all[i].writes) // every shard has it
		}
		for key := range all[i].writes {
			writer[key] = i
		}
		maps.Copy(read, all[i].reads)
	}
	for i, h := range all {
		for _, key := range slices.Concat(slices.Collect(maps.Keys(h.reads)), slices.Collect(maps.Keys(h.writes))) {
			if w, written := writer[key]; written && read[key] {
				a, b := find(i), find(w)
				leaders[max(a, b)] = min(a, b)
			}
		}
	}
	var groups [][]*test
	positions := map[int]int{}
	for i, t := range tests {
		if find(i) == i {
			positions[i], groups = len(groups), append(groups, nil)
		}
		groups[positions[find(i)]] = append(groups[positions[find(i)]], t)
	}
	return groups
}

// divisible reports whether a list of names can stand in for the user's -run, and limits all that runs.
func (s *suite) divisible() bool { return !strings.Contains(s.Args.Run, "/") && !s.BeyondTests() }

var beyondTests = regexp.MustCompile(`^--?(test\.)?(bench|fuzz|list)(=|$)`)

// BeyondTests reports whether the command asks for benchmarks, fuzzing or a list. go test then shows all that a package prints.
func (s *Session) BeyondTests() bool { return slices.ContainsFunc(s.Words, beyondTests.MatchString) }

// maxNames is the length of a pattern that fits one argument of a command on Linux.
const maxNames = 120 << 10

// takeShare marks the tests of other shards, and reports whether the package is left with any business in this one.
func (s *suite) takeShare() bool {
	path := s.pkg.ImportPath
	home := s.Shard.Takes(path)
	if s.Shard.Plan != nil {
		planned := s.Shard.Plan.Packages[path]
		home = planned.Shard == s.Shard.K
		for _, t := range s.tests {
			if t.foreign = !home; s.divisible() {
				t.foreign = planned.ShardOf(t.name) != s.Shard.K
			}
		}
	} else {
		for _, group := range s.groups(s.surmise) {
			for _, t := range group {
				t.foreign = !s.Shard.Takes(path, group[0].name)
			}
		}
	}
	some, own := false, false
	for _, t := range s.tests {
		t.foreign = t.foreign && t.allowed && !t.isMain()
		some, own = some || t.allowed && !t.isMain(), own || t.allowed && !t.isMain() && !t.foreign
		t.allowed = t.allowed && !t.foreign
	}
	return own || !some && home
}

// isSplit reports whether the package's runs leave out tests of other shards.
func (s *suite) isSplit() bool {
	return slices.ContainsFunc(s.tests, func(t *test) bool { return t.foreign && !t.allowed })
}

// widen takes on the tests of other shards if they share state with this one's, and reports whether they do.
func (s *suite) widen() bool {
	if !s.isSplit() || !slices.ContainsFunc(s.tests, func(t *test) bool { return t.best() != nil && len(t.best().Writes) > 0 }) {
		return false
	}
	own, others, main := newSharing(), newSharing(), s.recorded(s.main())
	for _, t := range s.tests[:len(s.tests)-1] {
		if side, h := own, s.recorded(t); t.allowed || t.foreign {
			if t.foreign {
				side = others
			}
			maps.Copy(side.reads, h.reads)
			maps.Copy(side.writes, h.writes)
		}
	}
	meet := func(a, b sharing) bool {
		return slices.ContainsFunc(slices.Collect(maps.Keys(a.writes)), func(key string) bool { return b.reads[key] })
	}
	if !meet(own, others) && !meet(others, own) && (!meet(own, main) || !meet(others, main)) {
		return false
	}
	for _, t := range s.tests {
		t.allowed = t.allowed || t.foreign
	}
	return true
}

// hides reports whether a test goes unreported, since another shard reports it.
func (s *suite) hides(name string) bool {
	t := s.byName[name]
	return t != nil && t.foreign && !t.failed()
}

// Plan divides the session's tests among shards, by the time that they took.
func (s *Session) Plan(shards int) *shard.Plan {
	all, _ := source.Map(s.suites, func(st *suite) ([]shard.Group, error) { // weighing cannot fail
		defer func() { st.view = nil }()
		return st.weigh(), nil
	})
	return shard.Balance(slices.Concat(all...), shards)
}

// unknownSeconds is a guess at a test that has never run, and at one too quick for go test to time.
const unknownSeconds, quickSeconds = 0.05, 0.002

func (s *suite) weigh() (weighed []shard.Group) {
	of := s.surmise
	if s.plain == "" && s.history.at(0) != nil {
		of = func(t *test) sharing {
			h := s.recorded(t)
			if t.selected && t.allowed {
				h.write(s.forecastOf(t).writes...)
			}
			return h
		}
	}
	for _, group := range s.groups(of) {
		g := shard.Group{Package: s.pkg.ImportPath, Source: s.pkg.Source(), Runs: slices.ContainsFunc(group, func(t *test) bool { return t.selected })}
		for _, t := range group {
			switch g.Tests = append(g.Tests, t.name); {
			case !t.allowed || g.Runs && !t.selected:
			case t.best() == nil:
				g.Seconds += unknownSeconds
			default:
				g.Seconds += max(t.best().Elapsed, quickSeconds)
			}
		}
		weighed = append(weighed, g)
	}
	return weighed
}

// sources hashes the source of each package that the command names.
func (s *Session) sources() map[string]digest.Sum {
	sums := map[string]digest.Sum{}
	for _, p := range s.Tree.Targets {
		sums[p.ImportPath] = p.Source()
	}
	return sums
}

// Identity is the same in all the shards of one run, on any machine.
func (s *Session) Identity() digest.Sum {
	b := new(digest.Builder).Strings(s.Args.Build...).Strings(s.Args.Shape...).Strings(s.Args.Run, s.Args.Skip, s.Args.CoverMode)
	for _, p := range s.Tree.Targets {
		b.Sums(p.Source())
	}
	return b.Strings(s.Args.CoverPackages...).Sums(s.Shard.Plan.Sum()).Sum()
}
