// Package relax finds numbers that take a program down a path, by iterative relaxation (Gupta, Mathur and Soffa, 1998).
//
// Each predicate of the path is normalised to a residual that must have some sign. The residuals are made linear by
// differences, and the least change that satisfies the linear system is applied, until the real one holds.
// Failing to find a solution says nothing of whether there is one.
package relax

import (
	"math"
	"math/rand/v2"
	"slices"

	"gonum.org/v1/gonum/floats"
	"gonum.org/v1/gonum/mat"
)

// Signs are those that a residual may have.
type Signs uint8

// The signs.
const (
	Negative Signs = 1 << iota
	Zero
	Positive
	Any = Negative | Zero | Positive
)

// SignOf returns none for NaN.
func SignOf(r float64) Signs {
	switch {
	case r < 0:
		return Negative
	case r > 0:
		return Positive
	case r == 0:
		return Zero
	}
	return 0
}

// A Path is predicates over some inputs.
type Path struct {
	Start   []float64
	Integer []bool  // by input
	Wanted  []Signs // by predicate

	// Residuals evaluates every predicate, whatever the earlier ones come to. It returns nil if it cannot.
	Residuals func(inputs []float64) []float64
}

// An Outcome says how a search ended.
type Outcome int

// The outcomes. Contradictory means that two predicates, linear wherever they were tried, exclude each other.
const (
	NotFound Outcome = iota
	Solved
	Contradictory
)

const (
	maxRounds = 48
	maxIdle   = 3 // rounds that come no nearer
)

// Solve looks for inputs with which every predicate holds.
func Solve(p Path, random *rand.Rand) ([]float64, Outcome) {
	x, nearest, idle := slices.Clone(p.Start), math.Inf(1), 0
	for round := range maxRounds {
		r := p.Residuals(x)
		if r != nil && p.violation(r) == 0 {
			return x, Solved
		}
		if idle++; r != nil && p.distance(r) < nearest*0.9 {
			nearest, idle = p.distance(r), 0
		}
		var next []float64
		if system := p.linearise(x, r, 0); system != nil {
			if system.slice(); round == 0 && system.contradicts() && p.isLinear(x, r, system) {
				return nil, Contradictory
			}
			next = system.step(x, random)
		}
		if next == nil || slices.Equal(next, x) || idle > maxIdle {
			// Flat, inconsistent or going in circles here, so try from somewhere else.
			next, nearest, idle = make([]float64, len(x)), math.Inf(1), 0
			for i := range next {
				next[i] = p.Start[i]*float64(round%2) + math.Round(random.NormFloat64()*math.Pow(10, 3*random.Float64()))
			}
		}
		x = next
	}
	return nil, NotFound
}

// violation is zero if all the residuals are as wanted, and grows with the distance from that.
func (p Path) violation(r []float64) (sum float64) {
	for i, wanted := range p.Wanted {
		if SignOf(r[i])&wanted == 0 {
			sum += 1 + math.Log1p(math.Abs(r[i]))
		}
	}
	return sum
}

func (p Path) distance(r []float64) (sum float64) {
	for i, wanted := range p.Wanted {
		if SignOf(r[i])&wanted == 0 {
			sum += math.Abs(r[i])
		}
	}
	return sum
}

// A system is a path's predicates as they are near one point.
type system struct {
	Path
	residuals []float64
	slopes    [][]float64 // by predicate, then by input
	rows      []int       // the predicates that matter
}

// linearise takes differences over a small distance, or over a wider one.
func (p Path) linearise(x, r []float64, wide float64) *system {
	if r == nil || math.IsNaN(floats.Sum(r)) || math.IsInf(floats.Sum(r), 0) {
		return nil
	}
	s := &system{Path: p, residuals: r, slopes: make([][]float64, len(r))}
	for i := range r {
		s.slopes[i] = make([]float64, len(x))
	}
	for j := range x {
		h := max(wide, 1e-5*max(math.Abs(x[j]), 1))
		if p.Integer[j] {
			h = math.Ceil(h)
		}
		for _, h := range []float64{h, -h} {
			near := slices.Clone(x)
			near[j] += h
			if moved := p.Residuals(near); moved != nil && !math.IsNaN(floats.Sum(moved)) && !math.IsInf(floats.Sum(moved), 0) {
				for i := range r {
					s.slopes[i][j] = (moved[i] - r[i]) / h
				}
				break
			}
		}
	}
	return s
}

func (p Path) isLinear(x, r []float64, s *system) bool {
	wide := p.linearise(x, r, 1009)
	return !slices.ContainsFunc(s.rows, func(i int) bool { return !floats.EqualApprox(s.slopes[i], wide.slopes[i], 1e-6) })
}

// slice keeps the predicates that fail, and those that share inputs with them, directly or not.
func (s *system) slice() {
	used := make([]bool, len(s.Start))
	for before := -1; len(s.rows) > before; {
		before = len(s.rows)
		for i, slopes := range s.slopes {
			matters := SignOf(s.residuals[i])&s.Wanted[i] == 0
			for j, slope := range slopes {
				matters = matters || slope != 0 && used[j]
			}
			if matters && !slices.Contains(s.rows, i) {
				s.rows = append(s.rows, i)
				for j, slope := range slopes {
					used[j] = used[j] || slope != 0
				}
			}
		}
	}
}

// contradicts reports whether two predicates bound one and the same combination of inputs, and leave it no value.
func (s *system) contradicts() bool {
	for n, a := range s.rows {
		for _, b := range s.rows[:n] {
			length := floats.Dot(s.slopes[a], s.slopes[a])
			ratio := floats.Dot(s.slopes[a], s.slopes[b]) / length
			if length == 0 || ratio == 0 || !floats.EqualApprox(floats.ScaleTo(make([]float64, len(s.Start)), ratio, s.slopes[a]), s.slopes[b], 1e-9) {
				continue
			}
			// The two residuals change sign only at their zeros, so those, their middle and a point beyond each are all the cases.
			first, second := -s.residuals[a], -s.residuals[b]/ratio
			if !slices.ContainsFunc([]float64{first, second, (first + second) / 2, min(first, second) - 1, max(first, second) + 1}, func(move float64) bool {
				return SignOf(move-first)&s.Wanted[a] != 0 && SignOf((move-second)*ratio)&s.Wanted[b] != 0
			}) {
				return true
			}
		}
	}
	return false
}

func (s *system) at(move []float64) []float64 {
	r := slices.Clone(s.residuals)
	for i := range r {
		r[i] += floats.Dot(s.slopes[i], move)
	}
	return r
}

// step returns the nearest point at which the linear system holds with some margin, or nil if it is inconsistent.
func (s *system) step(x []float64, random *rand.Rand) []float64 {
	for _, margin := range []float64{1, 1e-2, 1e-4, 1e-7, 0} {
		if move := s.leastSquares(margin); move != nil {
			move = s.round(move, random)
			floats.Add(move, x)
			return move
		}
	}
	return nil
}

// leastSquares makes an equation of each predicate that fails, until none does.
func (s *system) leastSquares(margin float64) []float64 {
	move, active := make([]float64, len(s.Start)), map[int]bool{}
	var rows, sides []float64
	for {
		r, before := s.at(move), len(sides)
		for _, i := range s.rows {
			if length := floats.Norm(s.slopes[i], 2); !active[i] && length > 0 && (s.Wanted[i] == Zero || SignOf(r[i])&s.Wanted[i] == 0) {
				aim := map[Signs]float64{Zero: 0, Negative: -margin, Negative | Zero: -margin, Positive: margin, Positive | Zero: margin, Negative | Positive: margin}[s.Wanted[i]]
				rows, sides = append(rows, floats.ScaleTo(make([]float64, len(move)), 1/length, s.slopes[i])...), append(sides, (aim-s.residuals[i])/length)
				if active[i] = true; s.Wanted[i] != Zero {
					break // the move may mend the others
				}
			}
		}
		if len(sides) == before {
			return move
		}
		var svd mat.SVD
		a, b, solution := mat.NewDense(len(sides), len(move), rows), mat.NewVecDense(len(sides), sides), mat.NewVecDense(len(move), move)
		if !svd.Factorize(a, mat.SVDThin) {
			return nil
		}
		svd.SolveVecTo(solution, b, svd.Rank(1e-10))
		var reached mat.VecDense
		if reached.MulVec(a, solution); !mat.EqualApprox(&reached, b, 1e-6) {
			return nil
		}
	}
}

// round looks near a move for one that is whole where it must be, and that suits the linear system best.
func (s *system) round(move []float64, random *rand.Rand) (best []float64) {
	least := math.Inf(1)
	for try := 0; try < 2000 && least > 0 && (try == 0 || slices.Contains(s.Integer, true)); try++ {
		near := slices.Clone(move)
		for j := range near {
			if s.Integer[j] && slices.ContainsFunc(s.rows, func(i int) bool { return s.slopes[i][j] != 0 }) {
				near[j] = math.Round(near[j] + random.NormFloat64()*math.Sqrt(float64(try))/6)
			} else if s.Integer[j] {
				near[j] = 0
			}
		}
		if violation := s.violation(s.at(near)); violation < least || best == nil {
			best, least = near, violation
		}
	}
	return best
}
