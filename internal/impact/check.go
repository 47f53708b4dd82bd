package impact

import (
	"maps"
	"slices"
	"sync"

	"github.com/winnow/winnow/internal/digest"
	"github.com/winnow/winnow/internal/source"
)

// go test fails a package that does not compile or pass vet, whether or not any test would notice.
// So even where no test is selected, whatever an edit could have broken is put before both.

// A check is the question of whether one package, without its tests, compiles.
type check struct {
	pkg *source.Package

	once  sync.Once
	own   digest.Sum
	key   digest.Sum // in the store, if it is known to compile
	known bool
	err   error

	// Set by the build.
	done  chan struct{}
	ok    bool
	saved sync.Once
}

func (s *Session) checkOf(pkg *source.Package) *check {
	found, ok := s.checks.Load(pkg)
	if !ok {
		found, _ = s.checks.LoadOrStore(pkg, &check{pkg: pkg})
	}
	c := found.(*check)
	c.once.Do(func() {
		c.own, c.err = pkg.CheckKey()
		c.key = new(digest.Builder).Strings("compiles").Sums(s.build, c.own).Sum()
		s.Store.Get(c.key, &c.known)
	})
	return c
}

// planChecks works out what the compiler and vet have not seen yet.
func (s *suite) planChecks() {
	program := s.program()
	for _, pkg := range program.Linked() {
		if !pkg.Local {
			continue
		}
		switch c := s.checkOf(pkg); {
		case c.err != nil:
			s.plain = "winnow cannot read the source: " + c.err.Error()
			return
		case pkg.EmbedsSource:
			s.plain = pkg.ImportPath + " embeds Go source, which would show winnow's probes"
			return
		case pkg == s.pkg:
			s.own = c.own
		case !c.known:
			s.imported = append(s.imported, c)
		}
	}
	s.fileKeys, s.checked = program.CheckKeys(), map[*source.File]bool{}
	keys := slices.Sorted(maps.Values(s.fileKeys))
	s.checkOwn, s.checkTests = true, len(keys) > 0
	s.linkPlainly = len(keys) > 0 && program.Linknames() != 0
	if newest := s.history.at(0); newest != nil {
		s.checkOwn, s.checkTests = newest.Own != s.own, len(keys) > 0 && !slices.Equal(keys, newest.Checked)
		s.linkPlainly = s.linkPlainly && newest.Linknames != program.Linknames()
		for f, key := range s.fileKeys {
			_, s.checked[f] = slices.BinarySearch(newest.Checked, key)
		}
	}
	s.checkTests = s.checkTests || s.linkPlainly
}

// passed notes that a package compiled.
func (s *Session) passed(c *check) {
	c.saved.Do(func() { s.Store.Put(c.key, true) })
}

// orderChecks arranges an answer to every check that a suite without a binary waits for.
// It returns the orders for those that no binary settles.
func (r *run) orderChecks() ([]order, map[*source.Package]*check) {
	built := map[*source.Package]*suite{}
	for _, s := range r.suites {
		if s.needsBinary() {
			built[s.pkg] = s
		}
	}
	// A package's test binary shows that it compiles alone, unless its test files could be lending a hand.
	for again := true; again; {
		again = false
		for _, s := range r.suites {
			if s.plain == "" && built[s.pkg] == nil && slices.ContainsFunc(s.imported, func(c *check) bool {
				return built[c.pkg] != nil && built[c.pkg].program().LeansOnTests()
			}) {
				if s.pkg.HasTests() {
					s.checkTests, built[s.pkg], again = true, s, true
				} else {
					s.checkOwn, s.imported = true, nil
				}
			}
		}
	}
	var orders []order
	checks := map[*source.Package]*check{}
	for _, s := range r.suites {
		if s.plain != "" || built[s.pkg] != nil {
			continue
		}
		if s.checkOwn {
			s.imported = append(s.imported, r.checkOf(s.pkg))
		}
		for _, c := range s.imported {
			if checks[c.pkg] != nil {
				continue
			}
			checks[c.pkg], c.done = c, make(chan struct{})
			if built[c.pkg] == nil {
				orders = append(orders, order{pkg: c.pkg, done: func(_ binary, ok bool) { r.settleCheck(c, ok) }})
			}
		}
	}
	return orders, checks
}

func (r *run) settleCheck(c *check, ok bool) {
	c.ok = ok
	close(c.done)
}

func (r *run) awaitChecks(s *suite) bool {
	for _, c := range s.imported {
		if <-c.done; !c.ok {
			return false
		}
	}
	return true
}
