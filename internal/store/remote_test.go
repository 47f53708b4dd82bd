package store

import (
	"context"
	"errors"
	"maps"
	"slices"
	"strings"
	"sync"
	"testing"
	"time"

	"github.com/winnow/winnow/internal/digest"
)

// A shelf is a bucket in memory.
type shelf struct {
	sync.Mutex
	objects  map[string][]byte
	requests int
	refusal  error
}

func (b *shelf) String() string { return "shelf" }

func (b *shelf) List(_ context.Context, folder string) (names []string, err error) {
	b.Lock()
	defer b.Unlock()
	b.requests++
	for _, name := range slices.Sorted(maps.Keys(b.objects)) {
		if rest, ok := strings.CutPrefix(name, folder); ok {
			names = append(names, rest)
		}
	}
	return names, b.refusal
}

func (b *shelf) Get(_ context.Context, name string) ([]byte, error) {
	b.Lock()
	defer b.Unlock()
	b.requests++
	return b.objects[name], b.refusal
}

func (b *shelf) Put(_ context.Context, name string, data []byte) error {
	b.Lock()
	defer b.Unlock()
	b.requests++
	b.objects[name] = data
	return b.refusal
}

func (b *shelf) client(t *testing.T) *Store {
	s := newStore(t)
	s.Remote, b.requests = &Remote{Bucket: b, Timeout: time.Minute}, 0
	return s
}

func negated(_ int, value *int) *int { return new(-*value) }

// stocked returns a bucket in which key 1 has the tags 1 to 5, each with its negative as the value.
func stocked(t *testing.T) *shelf {
	b := &shelf{objects: map[string][]byte{}}
	s := b.client(t)
	s.Remote.Write = true
	for tag := 1; tag <= 5; tag++ {
		s.Add(1, digest.Sum(tag), tag)
		Push(t.Context(), s, []Want{{1, digest.Sum(tag)}}, negated)
	}
	return b
}

func TestPullTakesTheWantedTagOrElseTheNewest(t *testing.T) {
	for tag, want := range map[digest.Sum][]int{1: {-1}, 5: {-5}, 9: {-5, -4, -3}} {
		s := stocked(t).client(t)
		s.Pull(t.Context(), []Want{{1, tag}, {2, tag}}, false)
		must(t, s.Remote.Err())
		if got := values(s); !slices.Equal(got, want) || int(s.Remote.Pulled.Load()) != len(want) {
			t.Errorf("for tag %v: got %v and a count of %d, want %v", tag, got, s.Remote.Pulled.Load(), want)
		}
	}
}

func TestRequestsAreMadeOnlyWhenNeeded(t *testing.T) {
	b := stocked(t)
	s, wants := b.client(t), []Want{{1, 5}}
	check := func(what string, want int) {
		t.Helper()
		if b.requests != want {
			t.Errorf("%s made %d requests, want %d", what, b.requests, want)
		}
		b.requests = 0
	}
	s.Pull(t.Context(), wants, false)
	check("the first pull", 2)
	s.Pull(t.Context(), wants, false)
	check("the second pull", 0)
	s.Pull(t.Context(), wants, true)
	check("a forced pull", 1)
	s.Add(1, 6, 6)
	s.Add(1, 7, 7)
	wants = append(wants, Want{1, 6})
	Push(t.Context(), s, wants, negated)
	check("a push without leave to write", 0)
	s.Remote.Write = true
	Push(t.Context(), s, wants, negated)
	check("a push of one new version", 1)
	Push(t.Context(), s, wants, negated)
	check("the second push", 0)
	if got := s.Remote.Pushed.Load(); got != 1 {
		t.Errorf("%d objects are counted as pushed", got)
	}
}

func TestPullStopsAtADamagedObject(t *testing.T) {
	for what, damage := range map[string]func(other []byte) []byte{
		"another's bytes": func(other []byte) []byte { return other },
		"too few":         func([]byte) []byte { return []byte("short") },
	} {
		b := stocked(t)
		names := slices.Sorted(maps.Keys(b.objects))
		b.objects[names[1]] = damage(b.objects[names[2]])
		s := b.client(t)
		s.Pull(t.Context(), []Want{{1, 9}}, false)
		if got, err := values(s), s.Remote.Err(); !slices.Equal(got, []int{-5}) || err == nil || !strings.Contains(err.Error(), names[1]+" is damaged") {
			t.Errorf("with %s: got %v, %v", what, got, err)
		}
	}
}

func TestPullLeavesWhatWasReplaced(t *testing.T) {
	b, wants := &shelf{objects: map[string][]byte{}}, []Want{{1, 7}}
	// Each round is two shards that start together with empty stores, and add to what they pulled.
	for round := range 4 {
		shards := []*Store{b.client(t), b.client(t)}
		for _, s := range shards {
			s.Pull(t.Context(), wants, false)
			if got, want := len(values(s)), min(2*round, 2); got != want {
				t.Errorf("round %d pulled %d versions, want %d", round, got, want)
			}
		}
		for _, s := range shards {
			s.Remote.Write = true
			s.Add(1, 7, round)
			Push(t.Context(), s, wants, negated)
		}
	}
}

func TestRemoteIsLeftAloneAfterAFailure(t *testing.T) {
	b := stocked(t)
	s := b.client(t)
	s.Remote.Write, b.refusal = true, errors.New("denied")
	s.Add(1, 6, 6)
	Push(t.Context(), s, []Want{{1, 6}}, negated)
	s.Pull(t.Context(), []Want{{1, 5}}, false)
	if err := s.Remote.Err(); !errors.Is(err, b.refusal) || b.requests != 1 || s.Remote.Pushed.Load() != 0 {
		t.Errorf("got %v after %d requests", err, b.requests)
	}
}
