package store

import (
	"math"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"sync"
	"testing"
	"time"

	"github.com/winnow/winnow/internal/digest"
)

func newStore(t *testing.T) *Store { return &Store{Dir: t.TempDir(), Limit: defaultLimit} }

func must(t *testing.T, err error) {
	t.Helper()
	if err != nil {
		t.Fatal(err)
	}
}

func TestAnyDamageIsAMiss(t *testing.T) {
	s := newStore(t)
	s.Put(1, "a value")
	var value string
	if !s.Get(1, &value) || value != "a value" {
		t.Fatalf("got %q", value)
	}
	whole, err := os.ReadFile(s.path(1))
	must(t, err)
	for i := range whole {
		flipped := slices.Clone(whole)
		flipped[i] ^= 1
		for _, damaged := range [][]byte{flipped, whole[:i]} {
			must(t, os.WriteFile(s.path(1), damaged, 0o600))
			if s.Get(1, &value) {
				t.Errorf("%x is read as %q", damaged, value)
			}
		}
	}
}

func TestEntryUnderAnotherKeyIsAMiss(t *testing.T) {
	s := newStore(t)
	s.Put(1, "one")
	must(t, os.Rename(s.path(1), s.path(2)))
	if s.Get(2, new(string)) {
		t.Error("the entry of key 1 is read under key 2")
	}
}

// values loads the history under key 1.
func values(s *Store) (all []int) {
	for _, v := range s.Versions(1) {
		var value int
		if s.Load(v, &value) {
			all = append(all, value)
		}
	}
	return all
}

func TestHistory(t *testing.T) {
	s := newStore(t)
	s.Add(1, 7, 1)
	s.Add(1, 8, 2)
	s.Add(1, 7, 3)
	if got := values(s); !slices.Equal(got, []int{3, 2}) {
		t.Errorf("got %v, want the newest of each tag, newest first", got)
	}
	for i := range 2 * versionsKept {
		s.Add(1, digest.Sum(100+i), i)
	}
	if got := values(s); len(got) != versionsKept || got[0] != 2*versionsKept-1 {
		t.Errorf("got %v, want the last %d", got, versionsKept)
	}
}

func TestReadersNeverSeeHalfAnEntry(t *testing.T) {
	s := newStore(t)
	const size = 1 << 16
	var group sync.WaitGroup
	for _, letter := range []string{"a", "b", "c"} {
		group.Go(func() {
			for range 20 {
				s.Put(1, strings.Repeat(letter, size))
				var value string
				if !s.Get(1, &value) || strings.Count(value, value[:1]) != size {
					t.Errorf("read %d bytes that nobody wrote", len(value))
				}
			}
		})
	}
	group.Wait()
}

func TestTrimKeepsWhatWasUsedLast(t *testing.T) {
	s := newStore(t)
	for key := digest.Sum(1); key <= 10; key++ {
		s.Put(key, "value")
		must(t, os.Chtimes(s.path(key), time.Time{}, time.Now().Add(time.Duration(key)*time.Hour-24*time.Hour)))
	}
	s.Get(1, new(string))
	s.Limit = 5 * onDisk(1)
	_, _, err := s.Trim()
	must(t, err)
	var kept []digest.Sum
	for key := digest.Sum(1); key <= 10; key++ {
		if s.Get(key, new(string)) {
			kept = append(kept, key)
		}
	}
	if want := []digest.Sum{1, 8, 9, 10}; !slices.Equal(kept, want) {
		t.Errorf("kept %v, want %v", kept, want)
	}
}

func TestFailedWriteIsRemembered(t *testing.T) {
	s := newStore(t)
	s.Put(1, "a file")
	must(t, s.Err())
	s.Dir = s.path(1)
	if s.Put(2, "value"); s.Err() == nil || s.Get(2, new(string)) {
		t.Error("a write beneath a file went unreported")
	}
}

func TestAddReplacesOnlyWhatItHasSeen(t *testing.T) {
	s := newStore(t)
	beside := &Store{Dir: s.Dir}
	beside.Add(1, 7, 1)
	s.Add(1, 7, 2)
	if got := values(s); !slices.Equal(got, []int{2, 1}) {
		t.Errorf("got %v, want the other run's version too", got)
	}
	s.Add(1, 7, 3)
	if got := values(s); !slices.Equal(got, []int{3}) {
		t.Errorf("got %v, want the loaded versions replaced", got)
	}
}

func TestOrderOutlastsAClockSetBack(t *testing.T) {
	s := newStore(t)
	s.write(s.version(1, math.MaxInt64, 8).path, 1)
	s.Add(1, 7, 2)
	if got := values(s); !slices.Equal(got, []int{2, 1}) {
		t.Errorf("got %v, want the later one first", got)
	}
}

func TestTrimNeverKeepsAVersionAndDropsALaterOne(t *testing.T) {
	s := newStore(t)
	s.Add(1, 7, 1)
	s.Add(1, 8, 2)
	must(t, os.Chtimes(s.Versions(1)[0].path, time.Time{}, time.Now().Add(-time.Hour)))
	s.Limit = 2*onDisk(1) - 1
	kept, removed, err := s.Trim()
	must(t, err)
	if one := (Usage{1, 4096}); kept != one || removed != one || !slices.Equal(values(s), []int{2}) {
		t.Errorf("kept %v and removed %v, which leaves %v", kept, removed, values(s))
	}
}

func TestTidyHoldsTheLimit(t *testing.T) {
	s := newStore(t)
	s.Limit = 10 * onDisk(1)
	for key := digest.Sum(1); key <= 30; key++ {
		s.Put(key, "value")
		s.Tidy()
		if used, err := s.Usage(); err != nil || used.Bytes > s.Limit || used.Entries < min(int(key), 8) {
			t.Fatalf("after %d entries the store holds %v, %v", key, used, err)
		}
	}
}

func TestCleanLeavesOtherFiles(t *testing.T) {
	s := newStore(t)
	if removed, err := s.Clean(); err != nil || removed != (Usage{}) {
		t.Errorf("an empty store gave up %v, %v", removed, err)
	}
	s.Put(1, "value")
	s.Add(1, 7, 1)
	notes := filepath.Join(filepath.Dir(s.path(1)), "2024")
	must(t, os.WriteFile(notes, nil, 0o600))
	if removed, err := s.Clean(); err != nil || removed != (Usage{2, 8192}) || s.Get(1, new(string)) {
		t.Errorf("removed %v, %v", removed, err)
	}
	_, err := os.Stat(notes)
	must(t, err)
}

func TestOpen(t *testing.T) {
	dir := t.TempDir()
	t.Chdir(dir)
	t.Setenv("WINNOW_CACHE", "records")
	for text, want := range map[string]int64{"": 1 << 30, "500MB": 500e6, "2GiB": 2 << 30} {
		t.Setenv("WINNOW_CACHE_LIMIT", text)
		if s, err := Open(); err != nil || s.Limit != want || s.Dir != filepath.Join(dir, "records") {
			t.Errorf("a limit of %q gives %+v, %v", text, s, err)
		}
	}
	for _, text := range []string{"much", "9EiB"} {
		t.Setenv("WINNOW_CACHE_LIMIT", text)
		if _, err := Open(); err == nil || !strings.Contains(err.Error(), text+" is not a size") {
			t.Errorf("a limit of %q gives %v", text, err)
		}
	}
}
