package covering

import "slices"

// A stack is a covering perfect hash family (Sherwood, Martirosyan and Colbourn): blocks of rows, in each of which
// a column is a vector over a field. A set is covered if its vectors are independent in some block.
// That leaves one condition to search for in each set, in place of one for each combination.
type stack struct {
	*space
	span
	blocks   [][]vector
	covering []uint32 // for each set, the blocks that cover it
	bare     []int32  // holds every set that none covers, and some that have been covered since
}

const (
	maxBlocks  = 32
	candidates = 24
)

// stacked returns the rows of the lowest stack that it can complete, and of the attempt at one lower, which may need few more.
// It does not try for many more than a given number of rows.
func (s *space) stacked(rows int, effort *Effort) (starts [][][]int) {
	f, t := fieldFrom(slices.Max(s.Sizes)), s.strength()
	if f == nil || t < 2 || t > maxDimension {
		return nil
	}
	height := min((rows+rows/4)/(power(f.order, t)-f.order), maxBlocks)
	if height == 0 || !effort.spend(0) {
		return nil
	}
	k := &stack{space: s, span: span{field: f, dimension: t}, covering: make([]uint32, len(s.sets))}
	for len(k.blocks) < height && slices.Contains(k.covering, 0) {
		k.push(effort)
	}
	// Vectors that start with one come first, since the blocks then share their constant rows.
	for len(k.blocks) > 0 && (k.complete(true, effort.Part(0.7)) || k.complete(false, effort.Part(1))) {
		starts = [][][]int{k.rows()}
		k.blocks = k.blocks[:len(k.blocks)-1]
		for i := range k.covering {
			k.covering[i] &^= 1 << len(k.blocks)
		}
	}
	if len(k.blocks) > 0 && len(k.bare) <= len(s.sets)/20 {
		starts = append(starts, k.rows())
	}
	return starts
}

func (k *stack) rows() (rows [][]int) {
	for _, block := range k.blocks {
		rows = append(rows, k.products(block, k.dimension)...)
	}
	return rows
}

func (k *stack) draw(affine bool) (v vector) {
	for i := range k.dimension {
		v[i] = uint8(k.random.IntN(k.order))
	}
	if affine {
		v[0] = 1
	}
	return v
}

func (k *stack) push(effort *Effort) {
	block := make([]vector, len(k.Sizes))
	for c := range block {
		block[c] = k.draw(true)
	}
	for i, columns := range k.Sets {
		if k.spans(block, columns, -1) {
			k.covering[i] |= 1 << len(k.blocks)
		}
	}
	k.blocks = append(k.blocks, block)
	effort.spend(len(k.Sets) * k.dimension * k.dimension)
}

// spans makes the span that of a set's vectors but for one column's, and reports whether they are independent.
func (k *stack) spans(block []vector, columns []int, but int) bool {
	k.rank = 0
	for _, c := range columns {
		if c != but && !k.extend(block[c]) {
			return false
		}
	}
	return true
}

// complete changes vectors until every set is covered, and reports whether it got there.
func (k *stack) complete(affine bool, effort *Effort) bool {
	k.bare = k.bare[:0]
	for i, blocks := range k.covering {
		if blocks == 0 {
			k.bare = append(k.bare, int32(i))
		}
	}
	for work := 0; len(k.bare) > 0 && effort.spend(work); {
		columns := k.Sets[k.bare[k.random.IntN(len(k.bare))]]
		work = k.improve(k.random.IntN(len(k.blocks)), columns[k.random.IntN(len(columns))], affine) + len(k.bare)
		k.bare = slices.DeleteFunc(k.bare, func(i int32) bool { return k.covering[i] != 0 })
	}
	return len(k.bare) == 0
}

// improve gives a column, in one block, the best of some vectors for the sets that no other block covers.
func (k *stack) improve(b, c int, affine bool) (work int) {
	const restless = 50 // one time in so many, the present vector does not compete
	block, bit := k.blocks[b], uint32(1)<<b
	var tried [candidates]vector
	var covered [candidates]int
	for i := range tried {
		tried[i] = k.draw(affine)
	}
	if k.random.IntN(restless) > 0 {
		tried[candidates-1] = block[c]
	}
	for _, l := range k.links[c] {
		if k.covering[l.set]&^bit != 0 || !k.spans(block, k.Sets[l.set], c) {
			continue
		}
		for i, v := range tried {
			covered[i] += count(k.reduce(&v) >= 0)
		}
		work += candidates
	}
	if best := tried[slices.Index(covered[:], slices.Max(covered[:]))]; best != block[c] {
		block[c], work = best, work+2*len(k.links[c])
		for _, l := range k.links[c] {
			was := k.covering[l.set]
			if k.covering[l.set] |= bit; !k.spans(block, k.Sets[l.set], -1) {
				if k.covering[l.set] &^= bit; was == bit {
					k.bare = append(k.bare, l.set)
				}
			}
		}
	}
	return (work+candidates)*k.dimension*k.dimension + len(k.links[c])
}
