package trace

// A Label is what an observer knows of a value. Zero is nothing.
type Label uint32

// A cell is a label, with the statement that last gave the value, from one.
type cell struct {
	label Label
	from  int32
}

// A part is the cell of some bytes of a struct or an array.
type part struct {
	offset, size uint64
	cell
}

const (
	pageSize = 4096
	wordSize = 8

	// maxShadow bounds the memory that a replay spends on the program's own.
	maxShadow = 2 << 30
)

// A page has a cell for each word or, once anything smaller was stored there, for each byte.
type page struct {
	cells []cell
	unit  uint64
}

// A shadow holds the cells of the program's memory.
type shadow struct {
	pages  map[uint64]*page
	recent [256]struct {
		number uint64
		*page
	}
	tables map[uint64]*table
	size   int
}

// A table holds those of a map or a channel.
type table struct {
	entries      map[uint64]cell
	unkeyed, all cell
}

func (s *shadow) page(address uint64, create bool) *page {
	number := address / pageSize
	recent := &s.recent[number%uint64(len(s.recent))]
	if recent.number == number && recent.page != nil {
		return recent.page
	}
	p := s.pages[number]
	if p == nil && create {
		p = &page{make([]cell, pageSize/wordSize), wordSize}
		s.pages[number], s.size = p, s.size+pageSize
	}
	recent.number, recent.page = number, p
	return p
}

// span returns the cells of as much of some memory as is in one page, and the number of bytes that is.
func (s *shadow) span(address, size uint64, create bool) (cells []cell, unit, covered uint64) {
	offset := address % pageSize
	covered = min(size, pageSize-offset)
	p := s.page(address, create)
	if p == nil {
		return nil, 0, covered
	}
	if create && p.unit == wordSize && (offset|covered)%wordSize != 0 {
		fine := make([]cell, pageSize)
		for i := range fine {
			fine[i] = p.cells[i/wordSize]
		}
		p.cells, p.unit, s.size = fine, 1, s.size+pageSize*(wordSize-1)
	}
	if p.unit == 1 {
		return p.cells[offset : offset+covered], 1, covered
	}
	return p.cells[offset/wordSize : (offset+covered+wordSize-1)/wordSize], wordSize, covered
}

// read appends the runs of equal cells in some memory. Memory that nothing was stored in has the zero cell.
func (s *shadow) read(parts []part, address, size uint64) []part {
	add := func(offset, size uint64, c cell) {
		if last := len(parts) - 1; last >= 0 && parts[last].cell == c {
			parts[last].size += size
		} else {
			parts = append(parts, part{offset, size, c})
		}
	}
	for done := uint64(0); done < size; {
		cells, unit, covered := s.span(address+done, size-done, false)
		if cells == nil {
			add(done, covered, cell{})
		}
		at, end := done, done+covered
		for _, c := range cells {
			length := min(unit-(address+at)&(unit-1), end-at)
			add(at, length, c)
			at += length
		}
		done = end
	}
	return parts
}

func (s *shadow) write(address, size uint64, c cell) {
	for size > 0 {
		cells, _, covered := s.span(address, size, true)
		for i := range cells {
			cells[i] = c
		}
		address, size = address+covered, size-covered
	}
}

func (s *shadow) table(address uint64) *table {
	if s.tables[address] == nil {
		s.tables[address], s.size = &table{entries: map[uint64]cell{}}, s.size+128
	}
	return s.tables[address]
}
