package store

import (
	"bytes"
	"context"
	"crypto/sha256"
	"fmt"
	"os"
	"slices"
	"sync/atomic"
	"time"

	"golang.org/x/sync/errgroup"

	"github.com/winnow/winnow/internal/digest"
)

// A Bucket holds named objects somewhere else.
type Bucket interface {
	// List returns the first of the names under a folder, in order, without the folder.
	List(ctx context.Context, folder string) ([]string, error)
	Get(ctx context.Context, name string) ([]byte, error)
	Put(ctx context.Context, name string, data []byte) error
	String() string
}

// A Remote is a bucket in which stores share the versions in their histories. Objects are only ever added.
// After one request fails or takes too long, the remote is left alone for the rest of the process.
type Remote struct {
	Bucket
	Timeout    time.Duration // for one request
	Write      bool
	WithOutput bool // what tests printed may be written too

	Pulled, Pushed atomic.Int64

	down    atomic.Bool
	failure atomic.Pointer[error]
}

const (
	requestsAtOnce = 16

	// phaseLength is how many timeouts all of a pull or a push may last.
	phaseLength = 12

	// objectLayout names the folder that holds this version of the objects' format.
	objectLayout = "v2"
)

// Err returns the first thing that went wrong with a remote, if there is one and anything did.
func (r *Remote) Err() error {
	if r == nil || r.failure.Load() == nil {
		return nil
	}
	return fmt.Errorf("%s: %w", r, *r.failure.Load())
}

// A Want names a history, and the tag in it that matters most.
type Want struct{ Key, Tag digest.Sum }

// An object is a version as the remote holds it. Nothing is deleted there, so each names the
// versions that it replaced. Otherwise a reader would fetch one for every run of the same source.
type object struct {
	Entry    []byte
	Replaces []uint64
}

// each makes requests for some wants, several at once, until one fails.
func (r *Remote) each(ctx context.Context, wants []Want, f func(context.Context, int) error) {
	if r.down.Load() {
		return
	}
	limited, cancel := context.WithTimeout(ctx, phaseLength*r.Timeout)
	defer cancel()
	group, limited := errgroup.WithContext(limited)
	group.SetLimit(requestsAtOnce)
	for i := range wants {
		group.Go(func() error { return f(limited, i) })
	}
	if err := group.Wait(); err != nil && ctx.Err() == nil {
		r.down.Store(true)
		r.failure.Store(&err)
	}
}

func request[T any](ctx context.Context, r *Remote, f func(context.Context, string) (T, error), name string) (T, error) {
	ctx, cancel := context.WithTimeout(ctx, r.Timeout)
	defer cancel()
	return f(ctx, name)
}

func folderOf(key digest.Sum) string { return objectLayout + "/" + key.String() + "/" }

// objectName has the time inverted, so that a listing starts with the newest.
func objectName(key digest.Sum, v Version) string {
	return folderOf(key) + versionName(^v.when, v.Tag)
}

// seal covers an object's name too, so that the right bytes under the wrong name are damage.
func seal(name string, body []byte) []byte {
	sum := sha256.Sum256(slices.Concat([]byte(name), body))
	return append(sum[:], body...)
}

func unseal(name string, data []byte) (o object, whole bool) {
	whole = len(data) >= sha256.Size && bytes.Equal(data, seal(name, data[sha256.Size:])) && Decode(data[sha256.Size:], &o) == nil
	return o, whole
}

// sharedKey is where the store notes that the remote has an object.
func (r *Remote) sharedKey(name string) digest.Sum { return digest.Strings("shared", r.String(), name) }

// lineageKey is where the store notes which versions one replaces.
func lineageKey(key digest.Sum, v Version) digest.Sum {
	return digest.Strings("lineage", objectName(key, v))
}

// lineage returns the times of the versions that one replaces, directly or not.
func (s *Store) lineage(key digest.Sum, v Version) (times []uint64) {
	if !s.Get(lineageKey(key, v), &times) {
		return nil
	}
	return times
}

// noteLineage remembers that a new version replaces others, as far back as a pull looks.
func (s *Store) noteLineage(key digest.Sum, added Version, replaced []Version) {
	if s.Remote == nil || replaced == nil {
		return
	}
	var times []uint64
	for _, v := range replaced {
		times = append(append(times, v.when), s.lineage(key, v)...)
	}
	slices.Sort(times)
	times = slices.Compact(times)
	s.Put(lineageKey(key, added), times[max(len(times)-sameTagKept, 0):])
}

// Pull copies recent versions from the remote, if there is one. Unless forced, it passes over a history that has the wanted tag.
func (s *Store) Pull(ctx context.Context, wants []Want, force bool) {
	r := s.Remote
	if r == nil {
		return
	}
	r.each(ctx, wants, func(ctx context.Context, i int) error {
		w := wants[i]
		if !force && slices.ContainsFunc(s.Versions(w.Key), func(v Version) bool { return v.Tag == w.Tag }) {
			return nil
		}
		names, err := request(ctx, r, r.List, folderOf(w.Key))
		if err != nil {
			return err
		}
		var offered []Version
		for _, name := range names {
			if when, tag, ok := parseVersion(name); ok {
				offered = append(offered, s.version(w.Key, ^when, tag))
			}
		}
		groups := Recent(offered, w.Tag)
		if exact := slices.IndexFunc(groups, func(g []Version) bool { return g[0].Tag == w.Tag }); exact >= 0 {
			groups = groups[exact : exact+1]
		}
		for _, group := range groups {
			var replaced []uint64
			for _, v := range group[:min(len(group), sameTagKept)] {
				if slices.Contains(replaced, v.when) {
					continue
				}
				// A damaged version may have told of a failure that makes the older ones worthless.
				if whole, err := s.fetch(ctx, w.Key, v); !whole {
					return err
				}
				replaced = append(replaced, s.lineage(w.Key, v)...)
			}
		}
		return nil
	})
}

// fetch reports whether the store now has a version.
func (s *Store) fetch(ctx context.Context, key digest.Sum, v Version) (bool, error) {
	r, name := s.Remote, objectName(key, v)
	if _, err := os.Stat(v.path); err == nil {
		return true, nil
	}
	data, err := request(ctx, r, r.Get, name)
	if err != nil {
		return false, err
	}
	o, whole := unseal(name, data)
	if !whole {
		damage := fmt.Errorf("the object %s is damaged", name)
		r.failure.CompareAndSwap(nil, &damage)
		return false, nil
	} else if !s.writeBody(v.path, o.Entry) {
		return false, nil
	}
	if s.Put(r.sharedKey(name), true); o.Replaces != nil {
		s.Put(lineageKey(key, v), o.Replaces)
	}
	r.Pulled.Add(1)
	return true, nil
}

// Push copies to the remote, if it may be written, the versions with the wanted tags that it does not have.
// Redact is given each want's position and value, and returns what may leave the machine.
func Push[T any](ctx context.Context, s *Store, wants []Want, redact func(int, *T) *T) {
	r := s.Remote
	if r == nil || !r.Write {
		return
	}
	r.each(ctx, wants, func(ctx context.Context, i int) error {
		for _, v := range s.Versions(wants[i].Key) {
			name, value := objectName(wants[i].Key, v), new(T)
			if v.Tag != wants[i].Tag || s.Get(r.sharedKey(name), new(bool)) || !s.read(v.path, value) {
				continue
			}
			body, err := pack(redact(i, value))
			if err == nil {
				body, err = Encode(object{body, s.lineage(wants[i].Key, v)})
			}
			if err == nil {
				err = r.Put(ctx, name, seal(name, body))
			}
			if err != nil {
				return err
			}
			s.Put(r.sharedKey(name), true)
			r.Pushed.Add(1)
		}
		return nil
	})
}
