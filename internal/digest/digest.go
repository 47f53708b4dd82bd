// Package digest names content by a hash that is the same on every machine.
package digest

import (
	"crypto/sha256"
	"encoding/binary"
	"fmt"
	"io"
	"os"
)

// A Sum is the first 64 bits of a SHA-256 hash. Zero stands for "absent".
type Sum uint64

func (s Sum) String() string { return fmt.Sprintf("%016x", uint64(s)) }

// Bytes hashes data.
func Bytes(data []byte) Sum {
	sum := sha256.Sum256(data)
	return Sum(binary.BigEndian.Uint64(sum[:]))
}

// File hashes a file's content without holding it in memory.
func File(path string) (Sum, error) {
	f, err := os.Open(path)
	if err != nil {
		return 0, err
	}
	defer f.Close()
	h := sha256.New()
	if _, err := io.Copy(h, f); err != nil {
		return 0, err
	}
	return Sum(binary.BigEndian.Uint64(h.Sum(nil))), nil
}

// Strings hashes a list of strings.
func Strings(parts ...string) Sum { return new(Builder).Strings(parts...).Sum() }

// Sums hashes a list of sums.
func Sums(parts ...Sum) Sum { return new(Builder).Sums(parts...).Sum() }

// A Builder hashes a sequence of values. Its zero value is ready to use.
type Builder struct{ data []byte }

// Strings appends strings, each with its length, so that "ab","c" differs from "a","bc".
func (b *Builder) Strings(parts ...string) *Builder {
	for _, s := range parts {
		b.data = append(binary.AppendUvarint(b.data, uint64(len(s))), s...)
	}
	return b
}

// Sums appends sums.
func (b *Builder) Sums(parts ...Sum) *Builder {
	for _, s := range parts {
		b.data = binary.BigEndian.AppendUint64(b.data, uint64(s))
	}
	return b
}

// Int appends a number.
func (b *Builder) Int(n int) *Builder {
	b.data = binary.AppendVarint(b.data, int64(n))
	return b
}

// Sum hashes what was appended.
func (b *Builder) Sum() Sum { return Bytes(b.data) }
