package store

import (
	"os"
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

func TestHistory(t *testing.T) {
	s := newStore(t)
	history := func() (values []int) {
		for _, v := range s.Versions(1) {
			var value int
			if s.Load(v, &value) {
				values = append(values, value)
			}
		}
		return values
	}
	s.Add(1, 7, 1)
	s.Add(1, 8, 2)
	s.Add(1, 7, 3)
	if got := history(); !slices.Equal(got, []int{3, 2}) {
		t.Errorf("got %v, want the newest of each tag, newest first", got)
	}
	for i := range 2 * versionsKept {
		s.Add(1, digest.Sum(100+i), i)
	}
	if got := history(); len(got) != versionsKept || got[0] != 2*versionsKept-1 {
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
