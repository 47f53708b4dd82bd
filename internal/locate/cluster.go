package locate

import (
	"maps"
	"math"
	"slices"

	"github.com/RoaringBitmap/roaring/v2"
)

const maxClusters = 8

// cluster divides the failing tests by their likely causes, largest first.
//
// A line explains the failures of the tests that run it, and better the fewer passing tests do. One line for all is
// preferred, unless several explain them so much better that it outweighs the freedom of choosing more lines.
func (s *search) cluster(failing []*test, traces map[*test]*traced) [][]*test {
	whole := s.newCluster(failing)
	sliced := map[*test]map[*line]bool{}
	for t, one := range traces {
		sliced[t] = map[*line]bool{}
		maps.Copy(sliced[t], one.relevant)
		for id := range one.reach {
			sliced[t][s.lineOf(id)] = true
		}
	}
	explains := map[*Suspect][]*test{}
	for _, t := range failing {
		for id := range roaring.Values(t.lines) {
			if l := s.lines[id]; whole.byLine[l] != nil && (len(sliced[t]) < 2 || sliced[t][l]) {
				explains[whole.byLine[l]] = append(explains[whole.byLine[l]], t)
			}
		}
	}
	// The cost is minus the logarithm of the likelihood.
	cost := func(failed, passed int) float64 {
		f, p := float64(failed), float64(passed)
		return -f*math.Log(f/(f+p)) - p*math.Log(max(p, 1)/(f+p)) + math.Log(float64(len(whole.Suspects))) + 4
	}
	together := math.Inf(1)
	for one, tests := range explains {
		if len(tests) == len(failing) {
			together = min(together, cost(len(tests), one.Passed))
		}
	}
	var clusters [][]*test
	apart, left := 0.0, slices.Clone(failing)
	for len(left) > 0 && len(clusters) < maxClusters {
		var best *Suspect
		each := func(one *Suspect) float64 { return cost(len(explains[one]), one.Passed) / float64(len(explains[one])) }
		for _, one := range whole.Suspects {
			if len(explains[one]) > 0 && (best == nil || each(one) < each(best)) {
				best = one
			}
		}
		if best == nil {
			break
		}
		taken := map[*test]bool{}
		for _, t := range explains[best] {
			taken[t] = true
		}
		clusters, apart = append(clusters, slices.Clone(explains[best])), apart+cost(len(taken), best.Passed)
		left = slices.DeleteFunc(left, func(t *test) bool { return taken[t] })
		for one, tests := range explains {
			explains[one] = slices.DeleteFunc(tests, func(t *test) bool { return taken[t] })
		}
	}
	if len(left) > 0 {
		clusters = append(clusters, left)
	}
	if together <= apart || len(left) > 0 && !math.IsInf(together, 1) {
		return [][]*test{failing}
	}
	slices.SortStableFunc(clusters, func(a, b []*test) int { return len(b) - len(a) })
	return clusters
}
