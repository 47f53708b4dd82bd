package store

import (
	"errors"
	"io/fs"
	"math"
	"os"
	"path/filepath"
	"regexp"
	"slices"
	"time"

	"github.com/winnow/winnow/internal/digest"
)

const (
	unfinishedPrefix = "unfinished-"

	// useResolution is how stale an entry's time of last use may be. It saves a write on most reads.
	useResolution = time.Hour

	// recountEvery bounds the drift of the running total, which concurrent runs can undercount.
	recountEvery = 24 * time.Hour
)

// Usage is an amount of stored data.
type Usage struct {
	Entries int
	Bytes   int64
}

// tally lets most runs know that the store is within its limit without listing it.
type tally struct {
	Bytes   int64
	Counted time.Time
}

var tallyKey = digest.Sum(0)

// Tidy trims the store if what this process wrote may have taken it past its limit.
func (s *Store) Tidy() {
	written := s.written.Swap(0)
	if written == 0 {
		return
	}
	var t tally
	if s.Get(tallyKey, &t) && t.Bytes+written <= s.Limit && time.Since(t.Counted) < recountEvery {
		t.Bytes += written
		s.Put(tallyKey, t)
	} else if _, _, err := s.Trim(); err != nil {
		s.failure.CompareAndSwap(nil, &err)
	}
}

// Usage measures the store.
func (s *Store) Usage() (Usage, error) {
	kept, _, err := s.shrink(math.MaxInt64, 0)
	return kept, err
}

// Trim removes the least recently used entries of a store that is past its limit,
// leaving a fifth of the limit free.
func (s *Store) Trim() (kept, removed Usage, err error) {
	kept, removed, err = s.shrink(s.Limit, s.Limit/5*4)
	if err == nil && kept.Entries > 0 {
		s.Put(tallyKey, tally{kept.Bytes, time.Now()})
	}
	return kept, removed, err
}

// Clean removes every entry. Files that the store did not write stay.
func (s *Store) Clean() (Usage, error) {
	_, removed, err := s.shrink(0, 0)
	return removed, err
}

// shrink brings the store down to target bytes if it holds more than limit.
func (s *Store) shrink(limit, target int64) (kept, removed Usage, err error) {
	entries, err := s.entries()
	for _, e := range entries {
		kept.Entries++
		kept.Bytes += e.size
	}
	if err != nil || kept.Bytes <= limit {
		return kept, removed, err
	}
	// Oldest first, a history loses its versions in order, so a pass never outlives a later failure.
	slices.SortStableFunc(entries, func(a, b entry) int { return a.used.Compare(b.used) })
	for _, e := range entries {
		if kept.Bytes <= target {
			break
		}
		if err := os.Remove(e.path); err != nil && !errors.Is(err, fs.ErrNotExist) {
			return kept, removed, err
		}
		_ = os.Remove(filepath.Dir(e.path)) // succeeds once the folder is empty
		kept = Usage{kept.Entries - 1, kept.Bytes - e.size}
		removed = Usage{removed.Entries + 1, removed.Bytes + e.size}
	}
	return kept, removed, nil
}

type entry struct {
	path string
	size int64
	used time.Time
}

func (s *Store) entries() ([]entry, error) {
	ours := regexp.MustCompile(`^([0-9a-f]{16}(-[0-9a-f]{16})?|` + unfinishedPrefix + `\d+)$`)
	var entries []entry
	err := filepath.WalkDir(filepath.Join(s.Dir, layout), func(path string, d fs.DirEntry, err error) error {
		if errors.Is(err, fs.ErrNotExist) {
			return nil
		}
		if err != nil || d.IsDir() || !ours.MatchString(d.Name()) {
			return err
		}
		info, err := d.Info()
		if err != nil {
			return nil //nolint:nilerr // another process has just removed it
		}
		e := entry{path, onDisk(info.Size()), info.ModTime()}
		if n := len(entries); n > 0 && sameHistory(entries[n-1].path, path) && entries[n-1].used.After(e.used) {
			e.used = entries[n-1].used
		}
		entries = append(entries, e)
		return nil
	})
	return entries, err
}

func sameHistory(a, b string) bool {
	dir := filepath.Dir(a)
	return dir == filepath.Dir(b) && len(filepath.Base(dir)) > 2
}

// onDisk rounds a size up to whole disk blocks.
func onDisk(size int64) int64 { return (size + 4095) &^ 4095 }

func markUsed(path string) {
	if info, err := os.Stat(path); err == nil && time.Since(info.ModTime()) > useResolution {
		_ = os.Chtimes(path, time.Time{}, time.Now()) // a read-only store is still good for reading
	}
}
