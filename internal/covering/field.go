package covering

// A field is the arithmetic of a finite field, as tables.
type field struct {
	order    int
	add, mul [][]int
	neg, inv []int
	root     int // its powers are all the elements but zero
}

const maxOrder = 256

// fieldFrom returns the smallest field with at least n elements, or nil if that is too large.
func fieldFrom(n int) *field {
	for q := max(n, 2); q <= maxOrder; q++ {
		p := 2
		for q%p != 0 {
			p++
		}
		power := p
		for power < q {
			power *= p
		}
		if power == q {
			return newField(p, q)
		}
	}
	return nil
}

// newField makes the field of q elements, a power of the prime p. An element's digits in base p are a polynomial's coefficients.
func newField(p, q int) *field {
	f := &field{order: q, neg: make([]int, q), inv: make([]int, q)}
	f.add = grid(q, q, func(a int, sums []int) {
		for b := range sums {
			for unit := 1; unit < q; unit *= p {
				sums[b] += (a/unit + b/unit) % p * unit
			}
			if sums[b] == 0 {
				f.neg[a] = b
			}
		}
	})
	// Try each value for the first power of x that does not fit, until the powers of x take q-1 steps to come back to one.
	var powers []int
	for overflow := 1; len(powers) != q-1; overflow++ {
		powers = powers[:0]
		for x := 1; len(powers) == 0 || x != 1 && len(powers) < q; {
			powers = append(powers, x)
			carry := x * p / q
			for x = x * p % q; carry > 0; carry-- {
				x = f.add[x][overflow]
			}
		}
	}
	f.mul, f.root = grid(q, q, func(int, []int) {}), powers[1%(q-1)]
	for i, a := range powers {
		f.inv[a] = powers[(q-1-i)%(q-1)]
		for j, b := range powers {
			f.mul[a][b] = powers[(i+j)%(q-1)]
		}
	}
	return f
}

const maxDimension = 8

type vector [maxDimension]uint8

// products returns a row for each vector of t coordinates, with its inner product with each of the given ones.
// Columns whose vectors are independent have every combination.
func (f *field) products(vectors []vector, t int) [][]int {
	return grid(power(f.order, t), len(vectors), func(x int, row []int) {
		for i := range t {
			times := f.mul[x%f.order]
			for c := range row {
				row[c] = f.add[row[c]][times[vectors[c][i]]]
			}
			x /= f.order
		}
	})
}

// power stops growing once it is past any size that matters.
func power(base, exponent int) int {
	n := 1
	for range exponent {
		n = min(n*base, 1<<40)
	}
	return n
}

// A span is some independent vectors, in echelon form.
type span struct {
	*field
	dimension, rank int
	basis           [maxDimension]vector
	pivots          [maxDimension]int
}

// reduce takes from a vector its part in the span, and returns its first coordinate that is then not zero, or -1.
func (s *span) reduce(v *vector) int {
	for b := range s.rank {
		times := s.mul[s.neg[v[s.pivots[b]]]]
		for i := s.pivots[b]; i < s.dimension; i++ {
			v[i] = uint8(s.add[v[i]][times[s.basis[b][i]]])
		}
	}
	for i, x := range v[:s.dimension] {
		if x != 0 {
			return i
		}
	}
	return -1
}

// extend adds a vector, unless it is in the span already.
func (s *span) extend(v vector) bool {
	pivot := s.reduce(&v)
	if pivot < 0 {
		return false
	}
	times := s.mul[s.inv[v[pivot]]]
	for i := range s.dimension {
		s.basis[s.rank][i] = uint8(times[v[i]])
	}
	s.pivots[s.rank], s.rank = pivot, s.rank+1
	return true
}
