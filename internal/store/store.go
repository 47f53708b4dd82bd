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
	"slices"
	"strings"
	"sync/atomic"
	"time"

	"github.com/dustin/go-humanize"
	"github.com/fxamacker/cbor/v2"
	"github.com/klauspost/compress/snappy"

	"github.com/winnow/winnow/internal/digest"
)

const (
	// layout names the folder that holds this version of the on-disk format.
	layout = "v1"

	defaultLimit = 1 << 30

	// versionsKept bounds the history under one key.
	versionsKept = 16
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

// A Version is one immutable entry in the history under a key.
type Version struct {
	Tag  digest.Sum // what Add was given
	path string
}

// Versions lists the history under key, newest first.
func (s *Store) Versions(key digest.Sum) []Version {
	dir := s.path(key) + historySuffix
	entries, _ := os.ReadDir(dir) // no folder, no history
	var versions []Version
	for _, entry := range slices.Backward(entries) {
		var when uint64
		v := Version{path: filepath.Join(dir, entry.Name())}
		if _, err := fmt.Sscanf(entry.Name(), "%16x-%16x", &when, &v.Tag); err == nil {
			versions = append(versions, v)
		}
	}
	return versions
}

// Load decodes a version into value and reports whether it was whole.
func (s *Store) Load(v Version, value any) bool { return s.read(v.path, value) }

// Add makes value the newest version under key. It replaces older versions with the same tag.
func (s *Store) Add(key, tag digest.Sum, value any) {
	older := s.Versions(key)
	name := fmt.Sprintf("%016x-%s", time.Now().UnixNano(), tag)
	if len(older) > 0 {
		// The order must hold even if the clock was set back.
		newest, _, _ := strings.Cut(filepath.Base(older[0].path), "-")
		var when int64
		if _, err := fmt.Sscanf(newest, "%x", &when); err == nil && when >= time.Now().UnixNano() {
			name = fmt.Sprintf("%016x-%s", when+1, tag)
		}
	}
	if !s.write(filepath.Join(s.path(key)+historySuffix, name), value) {
		return
	}
	for i, v := range older {
		if v.Tag == tag || i+1 >= versionsKept {
			_ = os.Remove(v.path) // Trim takes what this leaves
		}
	}
}

const historySuffix = "-h"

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
	data, err := Encode(value)
	if err == nil {
		body := snappy.Encode(nil, data)
		data = append(binary.BigEndian.AppendUint32(nil, checksum(path, body)), body...)
		err = writeAtomically(path, data)
	}
	if err != nil {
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
