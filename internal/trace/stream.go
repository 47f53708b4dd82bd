package trace

import (
	"context"
	"errors"
	"io"
	"os"

	"github.com/klauspost/compress/s2"
)

// The events that are no node's.
const (
	switched = iota
	entered
	exited
	firstNode
)

// No event is longer than the margin.
const margin = 256

// A stream is the part of a trace that is being read. Zeros follow its end, so that the trace of a program that was killed is merely short.
type stream struct {
	data     []byte
	at, stop int // an event that starts before the stop is all there
	broken   bool
	numbers  [1 << 12]uint64 // as in the guest
}

// read calls take with one stretch of the trace after another. It must read events for as long as there are more.
func (r *Recording) read(ctx context.Context, take func(*stream) error) error {
	file, err := os.Open(r.path)
	if err != nil {
		return err
	}
	defer file.Close()
	in, s := s2.NewReader(file, s2.ReaderAllocBlock(int(min(r.Size, blockSize))+1<<10)), stream{data: make([]byte, min(r.Size, 64<<10)+3*margin)}
	for end, more := 0, true; more; {
		kept := copy(s.data, s.data[s.at:end])
		n, err := io.ReadFull(in, s.data[kept:len(s.data)-margin])
		if end, more = kept+n, err == nil; err != nil && !errors.Is(err, io.EOF) && !errors.Is(err, io.ErrUnexpectedEOF) {
			return err
		}
		if s.at, s.stop = 0, end-margin; !more && !r.Cut {
			s.stop = end
			clear(s.data[end:])
		}
		if err := errors.Join(take(&s), context.Cause(ctx)); err != nil {
			return err
		} else if s.broken {
			return errors.New("the trace is damaged")
		}
	}
	return nil
}

func (s *stream) more() bool { return s.at < s.stop && !s.broken }

func (s *stream) number() (n uint64) {
	for shift := 0; ; shift += 7 {
		b := s.data[s.at]
		if s.at, n = s.at+1, n|uint64(b&0x7f)<<(shift&63); b < 0x80 {
			return n
		}
	}
}

// index reads a number that must be below a limit.
func (s *stream) index(limit int) int {
	n := s.number()
	if n >= uint64(limit) {
		s.broken = true
		return 0
	}
	return int(n)
}

// changed returns a node's number, given the zigzag form of its difference from the last.
func (s *stream) changed(node int32, by uint64) uint64 {
	last := &s.numbers[uint32(node)%uint32(len(s.numbers))]
	*last += by>>1 ^ -(by & 1)
	return *last
}

func (s *stream) text() []byte {
	length := int(s.number() & 0x7f)
	s.at += length
	return s.data[s.at-length : s.at]
}
