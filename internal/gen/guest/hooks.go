//go:build go1.26

package guest

import (
	"cmp"
	"math"
)

// What the package under test reports. Its goroutines share this without a lock: a lost count only misleads the search.
var (
	active   bool
	counts   []uint8
	signs    []bool
	steps    int
	budget   = math.MaxInt
	stopped  *stop
	tracing  bool
	forced   []Comparison
	compared [512]Comparison
	made     int
)

// A stop ends a sequence early. Code that recovers from it meets it again at its next block.
type stop struct {
	End
	why string
}

func halt(end End, why string) {
	if stopped == nil {
		stopped, budget = &stop{end, why}, 0
	}
	panic(stopped)
}

// Block is called at the start of each.
func Block(n int) {
	if !active {
		return
	}
	if counts[n] < math.MaxUint8 {
		counts[n]++
	}
	if steps++; steps > budget {
		halt(Endless, "")
	}
}

// Forbid is called before a statement that uses something which a test must not.
func Forbid(what string) {
	if active {
		halt(Forbidden, what)
	}
}

// A Number is any that has an order.
type Number interface {
	~int | ~int8 | ~int16 | ~int32 | ~int64 | ~uint | ~uint8 | ~uint16 | ~uint32 | ~uint64 | ~uintptr | ~float32 | ~float64
}

// Numbers makes a comparison, which holds for some of three bits: less, equal and more.
func Numbers[T Number](site, holds int, a, b T) bool {
	return compare(cmp.Compare(a, b), &Comparison{Site: site, Outcome: outcome(holds, a, b), Numbers: [2]float64{float64(a), float64(b)}})
}

// Texts is the same for strings.
func Texts[T ~string](site, holds int, a, b T) bool {
	return compare(cmp.Compare(a, b), &Comparison{Site: site, Outcome: outcome(holds, a, b), Texts: [2]string{string(a), string(b)}})
}

func outcome[T cmp.Ordered](holds int, a, b T) bool {
	const differ = 5 // which alone holds of NaN
	return holds == differ && a != b || holds&1 != 0 && a < b || holds&2 != 0 && a == b || holds&4 != 0 && a > b
}

func compare(sign int, c *Comparison) bool {
	if !active {
		return c.Outcome
	}
	signs[c.Site*Signs+sign+1] = true
	at := made
	if !tracing || at >= len(compared) || len(c.Texts[0])+len(c.Texts[1]) > 256 && forced == nil {
		return c.Outcome
	} else if at < len(forced) && forced[at].Site != c.Site {
		halt(Illegal, "")
	}
	if compared[at], made = *c, at+1; at+1 == len(forced) {
		halt(Illegal, "")
	} else if at < len(forced) {
		return forced[at].Outcome
	}
	return c.Outcome
}

func features() (list []int32) {
	for n, count := range counts {
		if count > 0 {
			list = append(list, int32(n*Buckets+[...]int{0, 0, 1, 2, 2, 2, 2, 2, 3}[min(count, 8)]))
		}
	}
	for n, seen := range signs {
		if seen {
			list = append(list, int32(len(counts)*Buckets+n))
		}
	}
	return list
}
