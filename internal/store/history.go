package store

import (
	"fmt"
	"os"
	"path/filepath"
	"slices"
	"time"

	"github.com/winnow/winnow/internal/digest"
)

const (
	historySuffix = "-h"

	// These bound the history under one key: its tags, and the versions of each.
	versionsKept = 16
	sameTagKept  = 128

	// RecentTags is how many of a history's tags are worth searching, besides the present one.
	RecentTags = 3
)

// A Version is one immutable entry in the history under a key.
type Version struct {
	Tag  digest.Sum // what Add was given
	when uint64
	path string
}

func (s *Store) version(key digest.Sum, when uint64, tag digest.Sum) Version {
	return Version{tag, when, filepath.Join(s.path(key)+historySuffix, versionName(when, tag))}
}

func versionName(when uint64, tag digest.Sum) string { return fmt.Sprintf("%016x-%s", when, tag) }

func parseVersion(name string) (when uint64, tag digest.Sum, ok bool) {
	_, err := fmt.Sscanf(name, "%16x-%16x", &when, &tag)
	return when, tag, err == nil && name == versionName(when, tag)
}

// Versions lists the history under key, newest first.
func (s *Store) Versions(key digest.Sum) []Version {
	entries, _ := os.ReadDir(s.path(key) + historySuffix) // no folder, no history
	var versions []Version
	for _, entry := range slices.Backward(entries) {
		if when, tag, ok := parseVersion(entry.Name()); ok {
			versions = append(versions, s.version(key, when, tag))
		}
	}
	return versions
}

// Recent groups a history by tag, newest first. It keeps the first few tags and one more.
func Recent(versions []Version, tag digest.Sum) (groups [][]Version) {
	for _, v := range versions {
		if i := slices.IndexFunc(groups, func(g []Version) bool { return g[0].Tag == v.Tag }); i >= 0 {
			groups[i] = append(groups[i], v)
		} else if len(groups) < RecentTags || v.Tag == tag {
			groups = append(groups, []Version{v})
		}
	}
	return groups
}

// Load decodes a version into value and reports whether it was whole.
func (s *Store) Load(v Version, value any) bool {
	s.known.Store(v.path, true)
	return s.read(v.path, value)
}

// Add makes value the newest version under key. It replaces those with the same tag that this process has
// loaded or added. Any others are the work of runs beside it, which the next reader must join with this one.
func (s *Store) Add(key, tag digest.Sum, value any) {
	older, when := s.Versions(key), uint64(time.Now().UnixNano())
	if len(older) > 0 {
		when = max(when, older[0].when+1) // the order must hold even if the clock was set back
	}
	added := s.version(key, when, tag)
	if !s.write(added.path, value) {
		return
	}
	s.known.Store(added.path, true)
	var replaced []Version
	counts := map[digest.Sum]int{tag: 1}
	for _, v := range older {
		if _, known := s.known.Load(v.path); known && v.Tag == tag {
			replaced = append(replaced, v)
		} else if n := counts[v.Tag]; n < sameTagKept && (n > 0 || len(counts) < versionsKept) {
			counts[v.Tag]++
			continue
		}
		_ = os.Remove(v.path) // Trim takes what this leaves
	}
	s.noteLineage(key, added, replaced)
}
