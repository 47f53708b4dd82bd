package covering

import (
	"cmp"
	"errors"
	"fmt"
	"slices"

	"github.com/dustin/go-humanize"
	"gonum.org/v1/gonum/stat/combin"
)

// The limits keep a problem within about a minute and a gigabyte.
const (
	MaxSets         = 1_000_000
	MaxCombinations = 20_000_000
	MaxRows         = 200_000     // that one set needs
	maxPass         = 200_000_000 // those rows, times the sets and columns
)

func tooLarge(what string, limit int) error {
	return fmt.Errorf("the model is too large: it has over %s %s; lower the strength, or use fewer values", humanize.Comma(int64(limit)), what)
}

// CheckSets refuses a number of sets that is past the limit.
func CheckSets(n float64) error {
	if n > MaxSets {
		return tooLarge("sets of parameters to combine", MaxSets)
	}
	return nil
}

// CheckSize refuses a problem that is past the limits.
func (p Problem) CheckSize() error {
	largest := 0.0
	for _, set := range p.Sets {
		largest = max(largest, product(p.Sizes, set))
	}
	switch {
	case p.Combinations() > MaxCombinations:
		return tooLarge("combinations to cover", MaxCombinations)
	case largest > MaxRows:
		return tooLarge("combinations in one set of parameters", MaxRows)
	case max(largest, float64(len(p.Seeds)))*float64(len(p.Sets)+10*len(p.Sizes)) > maxPass:
		return errors.New("the model is too large: it needs too many rows for so many parameters; lower the strength, or use fewer values")
	}
	return CheckSets(float64(len(p.Sets)))
}

// Combinations counts those of all the sets, whether the rules allow them or not.
func (p Problem) Combinations() float64 {
	total := 0.0
	for _, set := range p.Sets {
		total += product(p.Sizes, set)
	}
	return total
}

func product(sizes, set []int) float64 {
	n := 1.0
	for _, c := range set {
		n *= float64(sizes[c])
	}
	return n
}

func binomial(n, k int) float64 {
	ways := 1.0
	for i := range min(k, n-k) {
		ways = ways * float64(n-i) / float64(i+1)
	}
	return ways
}

// Subsets returns every way to choose t of some columns, or all of them if there are too few. Each keeps their order.
func Subsets(columns []int, t int) ([][]int, error) {
	t = min(t, len(columns))
	if err := CheckSets(binomial(len(columns), t) * max(float64(t)/10, 1)); err != nil {
		return nil, err
	}
	sets := combin.Combinations(len(columns), t)
	for _, set := range sets {
		for i, at := range set {
			set[i] = columns[at]
		}
	}
	return sets, nil
}

// Upto returns the numbers from zero that are below n.
func Upto(n int) []int {
	numbers := make([]int, n)
	for i := range numbers {
		numbers[i] = i
	}
	return numbers
}

// withoutConstants leaves out of each set the columns that have one value, which every row has.
func withoutConstants(sets [][]int, sizes []int) [][]int {
	if !slices.Contains(sizes, 1) {
		return sets
	}
	lean := make([][]int, len(sets))
	for i, set := range sets {
		lean[i] = slices.DeleteFunc(slices.Clone(set), func(c int) bool { return sizes[c] == 1 })
	}
	return lean
}

// essential returns the sets that no other contains, longest first.
func essential(sets [][]int, columns int) [][]int {
	sets = slices.Clone(sets)
	slices.SortFunc(sets, func(a, b []int) int { return cmp.Or(len(b)-len(a), slices.Compare(a, b)) })
	var kept [][]int
	longer, indexed := make([][]int32, columns), 0
	for _, set := range slices.CompactFunc(sets, slices.Equal) {
		if len(set) == 0 {
			break
		}
		for ; indexed < len(kept) && len(kept[indexed]) > len(set); indexed++ {
			for _, c := range kept[indexed] {
				longer[c] = append(longer[c], int32(indexed))
			}
		}
		rarest := slices.MinFunc(set, func(a, b int) int { return len(longer[a]) - len(longer[b]) })
		if !slices.ContainsFunc(longer[rarest], func(i int32) bool {
			return !slices.ContainsFunc(set, func(c int) bool { return !slices.Contains(kept[i], c) })
		}) {
			kept = append(kept, set)
		}
	}
	return kept
}
