// Package store keeps values on disk under hashed keys, and knows nothing of tests.
//
// Every entry is checksummed and written by atomic rename, so any number of
// processes may share a store and a crash leaves no half-written entry. An entry
// that is damaged or unreadable is a miss. A write that fails is remembered for
// [Store.Err] and is otherwise harmless.
package store

import (
	"encoding/binary"
	"errors"
	"fmt"
	"hash/crc32"
	"math"
	"os"
	"path/filepath"
	"sync"
	"sync/atomic"

	"github.com/dustin/go-humanize"
	"github.com/fxamacker/cbor/v2"
	"github.com/klauspost/compress/snappy"

	"github.com/winnow/winnow/internal/digest"
)

const (
	// layout names the folder that holds this version of the on-disk format.
	layout = "v1"

	defaultLimit = 1 << 30
)

// The options are constant and valid, so building the mode cannot fail.
var decoding, _ = cbor.DecOptions{
	MaxArrayElements: math.MaxInt32,
	MaxMapPairs:      math.MaxInt32,
	UTF8:             cbor.UTF8DecodeInvalid,
}.DecMode()

// A Store is a folder of entries. It is safe for concurrent use.
type Store struct {
	Dir   string
	Limit int64 // bytes

	Remote *Remote // nil if there is none

	known   sync.Map // paths of versions
	written atomic.Int64
	failure atomic.Pointer[error]
}

// Open finds the store in $WINNOW_CACHE, or else in the user's cache folder. It touches no file.
func Open() (*Store, error) {
	s := &Store{Dir: os.Getenv("WINNOW_CACHE"), Limit: defaultLimit}
	if s.Dir == "" {
		base, err := os.UserCacheDir()
		if err != nil {
			return nil, fmt.Errorf("no place for the store: %w; set WINNOW_CACHE to a folder", err)
		}
		s.Dir = filepath.Join(base, "winnow")
	}
	if text := os.Getenv("WINNOW_CACHE_LIMIT"); text != "" {
		limit, err := humanize.ParseBytes(text)
		if err != nil || limit > math.MaxInt64 {
			return nil, fmt.Errorf("WINNOW_CACHE_LIMIT=%s is not a size; write it like 500MB or 2GiB", text)
		}
		s.Limit = int64(limit)
	}
	var err error
	s.Dir, err = filepath.Abs(s.Dir)
	return s, err
}

// Err returns the first write that failed, if any did.
func (s *Store) Err() error {
	if err := s.failure.Load(); err != nil {
		return *err
	}
	return nil
}

// Get decodes the entry under key into value and reports whether there was one.
func (s *Store) Get(key digest.Sum, value any) bool { return s.read(s.path(key), value) }

// Put replaces the entry under key.
func (s *Store) Put(key digest.Sum, value any) { s.write(s.path(key), value) }

func (s *Store) path(key digest.Sum) string {
	name := key.String()
	return filepath.Join(s.Dir, layout, name[:2], name)
}

// checksum covers the entry's name too, so that an entry under the wrong name is damage.
func checksum(path string, body []byte) uint32 {
	return crc32.Update(crc32.ChecksumIEEE([]byte(filepath.Base(path))), crc32.IEEETable, body)
}

func (s *Store) read(path string, value any) bool {
	data, err := os.ReadFile(path)
	if err != nil || len(data) < 4 || binary.BigEndian.Uint32(data) != checksum(path, data[4:]) {
		return false
	}
	if data, err = snappy.Decode(nil, data[4:]); err != nil || Decode(data, value) != nil {
		return false
	}
	markUsed(path)
	return true
}

func (s *Store) write(path string, value any) bool {
	body, err := pack(value)
	if err != nil {
		s.failure.CompareAndSwap(nil, &err)
	}
	return err == nil && s.writeBody(path, body)
}

func pack(value any) ([]byte, error) {
	data, err := Encode(value)
	return snappy.Encode(nil, data), err
}

func (s *Store) writeBody(path string, body []byte) bool {
	data := append(binary.BigEndian.AppendUint32(nil, checksum(path, body)), body...)
	if err := writeAtomically(path, data); err != nil {
		s.failure.CompareAndSwap(nil, &err)
		return false
	}
	s.written.Add(onDisk(int64(len(data))))
	return true
}

func writeAtomically(path string, data []byte) error {
	// Entries hold test output, which is the user's own business.
	if err := os.MkdirAll(filepath.Dir(path), 0o700); err != nil {
		return err
	}
	f, err := os.CreateTemp(filepath.Dir(path), unfinishedPrefix)
	if err != nil {
		return err
	}
	_, err = f.Write(data)
	if err = errors.Join(err, f.Close()); err == nil {
		err = os.Rename(f.Name(), path)
	}
	if err != nil {
		_ = os.Remove(f.Name()) // Trim takes what this leaves
	}
	return err
}

// Encode gives the bytes that the store keeps for value.
func Encode(value any) ([]byte, error) { return cbor.Marshal(value) }

// Decode undoes Encode.
func Decode(data []byte, value any) error { return decoding.Unmarshal(data, value) }
