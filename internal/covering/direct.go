package covering

import (
	"math/bits"
	"slices"
)

// direct returns the rows of a construction that needs no search, if one applies and has not many more than a given number.
func (s *space) direct(rows int) [][]int {
	t, k, v := s.strength(), len(s.Sizes), slices.Max(s.Sizes)
	switch {
	case k == t+1 && s.isComplete():
		return checksum(s.Sizes)
	case t == 2 && v == 2:
		return binary(k)
	}
	if f := fieldFrom(max(v, k-2)); f != nil && t <= maxDimension {
		if f.arc(k, t) == nil {
			f = fieldFrom(max(f.order+1, k-1))
		}
		if f != nil && f.arc(k, t) != nil && power(f.order, t) < 2*rows {
			return f.products(f.arc(k, t), t)
		}
	}
	return nil
}

// checksum has every combination of all columns but the smallest, which holds their sum. Any one column can then be left out.
func checksum(sizes []int) [][]int {
	smallest := slices.Index(sizes, slices.Min(sizes))
	return grid(int(product(sizes, Upto(len(sizes))))/sizes[smallest], len(sizes), func(x int, row []int) {
		for c, size := range sizes {
			if c != smallest {
				row[c], row[smallest], x = x%size, (row[smallest]+x%size)%sizes[smallest], x/size
			}
		}
	})
}

// binaryRows is the least number of rows that has all pairs of k columns of two values (Katona; Kleitman and Spencer).
func binaryRows(k int) int {
	n := 4
	for binomial(n-1, (n+1)/2) < float64(k) {
		n++
	}
	return n
}

// binary meets that bound: under a row of zeros, each column has its ones in a different majority of the other rows.
func binary(k int) [][]int {
	n := binaryRows(k)
	var majorities []uint
	for ones := uint(0); len(majorities) < k; ones += 2 {
		if bits.OnesCount(ones) == (n+1)/2 {
			majorities = append(majorities, ones)
		}
	}
	return grid(n, k, func(r int, row []int) {
		for c, ones := range majorities {
			row[c] = int(ones >> r & 1)
		}
	})
}

// arc returns k vectors of which any t are independent, or nil if Bush's construction has too few.
// They are the powers of each element, a point at infinity and, for triples in a field of even order, the nucleus.
func (f *field) arc(k, t int) []vector {
	vectors := make([]vector, f.order+1, f.order+2)
	for x := range f.order {
		for i, term := 0, 1; i < t; i, term = i+1, f.mul[term][x] {
			vectors[x][i] = uint8(term)
		}
	}
	if vectors[f.order][t-1] = 1; t == 3 && f.order%2 == 0 {
		vectors = append(vectors, vector{1: 1})
	}
	if len(vectors) < k || t > f.order {
		return nil
	}
	return vectors[:k]
}
