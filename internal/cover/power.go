package cover

import (
	"context"
	"errors"
	"fmt"
	"math"
	"math/rand/v2"
	"slices"

	"github.com/RoaringBitmap/roaring/v2"

	"github.com/winnow/winnow/internal/setcover"
	"github.com/winnow/winnow/internal/store"
)

// Power is how well a criterion's tests would find faults, as a mean over the mutants that any test kills.
//
// A requirement's subdomain is the tests that meet it. The three measures are Frankl and Weyuker's (1993).
type Power struct {
	Criterion  string
	Subdomains int
	M1         float64 // the chance of a kill by one test from the best subdomain
	M2         float64 // by one from each
	M3         float64 // by as many from each as gives all the criteria the same number of draws

	Size   float64 // of a suite that meets what all the tests do, and from which none can be dropped
	Kills  float64 // such a suite's share of the faults
	Random float64 // that of as many tests, drawn at random
}

// suites is how many adequate suites are drawn for each criterion.
const suites = 30

// Powers rates the report's criteria by the killers of the mutants. It also returns the number of faults.
func (r *Report) Powers(ctx context.Context, o Options, st *store.Store) (powers []Power, _ int, _ error) {
	faults, _, err := r.Killers(ctx, o, st)
	if err != nil {
		return nil, 0, err
	} else if faults == nil {
		return nil, 0, errors.New("the tests kill no mutant, so there are no faults to rate the criteria by")
	}
	var all [][]*roaring.Bitmap
	domain, most := roaring.FastOr(faults...), 0
	for i, t := range r.Tests {
		if t.Name != Outside {
			domain.AddInt(i)
		}
	}
	for criterion := range r.Criteria.Each {
		var subdomains []*roaring.Bitmap
		for _, item := range r.Each(criterion) {
			if by := roaring.And(item.By, domain); !by.IsEmpty() {
				subdomains = append(subdomains, by)
			}
		}
		all, most = append(all, subdomains), max(most, len(subdomains))
	}
	for _, name := range r.Criteria.Each {
		p := rate(all[len(powers)], faults, domain.ToArray(), most)
		p.Criterion = name
		powers = append(powers, p)
	}
	return powers, len(faults), nil
}

// A group is equal sets of tests.
type group struct {
	*roaring.Bitmap
	times float64
}

func grouped(sets []*roaring.Bitmap) (groups []*group) {
	known := map[string]*group{}
	for _, set := range sets {
		key := fmt.Sprint(set.ToArray())
		if known[key] == nil {
			known[key] = &group{Bitmap: set}
			groups = append(groups, known[key])
		}
		known[key].times++
	}
	return groups
}

func rate(subdomains, faults []*roaring.Bitmap, tests []uint32, draws int) Power {
	p, distinct, random := Power{Subdomains: len(subdomains)}, grouped(subdomains), rand.New(rand.NewPCG(1, 0)) //nolint:gosec // it must repeat
	var drawn []*roaring.Bitmap
	adequate := newSelection(distinct, tests)
	for range suites {
		drawn = append(drawn, adequate.draw(random))
		p.Size += float64(drawn[len(drawn)-1].GetCardinality()) / suites
	}
	for _, fault := range grouped(faults) {
		best, miss, share := 0.0, 1.0, fault.times/float64(len(faults))
		for _, d := range distinct {
			chance := float64(d.AndCardinality(fault.Bitmap)) / float64(d.GetCardinality())
			best, miss = max(best, chance), miss*math.Pow(1-chance, d.times)
		}
		p.M1, p.M2, p.M3 = p.M1+share*best, p.M2+share*(1-miss), p.M3+share*(1-math.Pow(miss, float64(draws)/float64(max(len(subdomains), 1))))
		for _, suite := range drawn {
			if suite.Intersects(fault.Bitmap) {
				p.Kills += share / suites
			}
			miss = 1
			for i := range int(suite.GetCardinality()) {
				miss *= max(1-float64(fault.GetCardinality())/float64(len(tests)-i), 0)
			}
			p.Random += share * (1 - miss) / suites
		}
	}
	return p
}

// A selection is the choice of a suite that has a test from each subdomain.
type selection struct {
	setcover.Problem
	tests []uint32 // in rising order; the problem has a set for each
}

func newSelection(subdomains []*group, tests []uint32) *selection {
	s := &selection{setcover.Problem{Sets: make([][]uint32, len(tests)), Costs: make([]float64, len(tests)), Elements: len(subdomains)}, tests}
	for i, d := range subdomains {
		for _, test := range d.ToArray() {
			k, _ := slices.BinarySearch(tests, test)
			s.Sets[k] = append(s.Sets[k], uint32(i))
		}
	}
	return s
}

// draw drops tests in a random order, keeping each that is the last of some subdomain.
func (s *selection) draw(random *rand.Rand) *roaring.Bitmap {
	for turn, k := range random.Perm(len(s.tests)) {
		s.Costs[k] = float64(len(s.tests) - turn)
	}
	kept := roaring.New()
	for _, k := range s.Prune(s.All()) {
		kept.Add(s.tests[k])
	}
	return kept
}
