package git

import (
	"cmp"
	"context"
	"fmt"
	"math"
	"path/filepath"
	"regexp"
	"slices"
	"strconv"
	"strings"
)

// Changes are the new and altered lines of Go files, by path without symbolic links.
type Changes map[string][]Stretch

// A Stretch is some lines. Where lines were only removed it is empty: First is after the gap, and Last before it.
type Stretch struct{ First, Last int }

var hunk = regexp.MustCompile(`^@@ -\S+ \+(\d+)(?:,(\d+))? @@`)

// Base returns the commit where HEAD parted from a revision.
func Base(ctx context.Context, dir, revision string) (string, error) {
	base, err := Run(ctx, dir, "merge-base", "--end-of-options", revision, "HEAD")
	if err != nil {
		return "", fmt.Errorf("-since %s names no commit that shares history with HEAD (a shallow clone may lack it): %w", revision, err)
	}
	return base, nil
}

// Since compares the working tree with the commit where HEAD parted from a revision, as a
// pull request is compared with its target. Every line of an untracked file is new. The flags are git diff's.
func Since(ctx context.Context, dir, revision string, flags ...string) (Changes, error) {
	r, err := Find(ctx, dir)
	if err != nil {
		return nil, fmt.Errorf("-since needs a git repository: %w", err)
	}
	base, err := Base(ctx, dir, revision)
	if err != nil {
		return nil, err
	}
	patch, err := Run(ctx, r.Root, slices.Concat([]string{"diff", "--unified=0", "--inter-hunk-context=0", "--find-renames", "--text", "--no-color",
		"--no-ext-diff", "--no-textconv", "--no-prefix", "--output-indicator-new=>"}, flags, []string{base, "--", "*.go"})...)
	if err != nil {
		return nil, err
	}
	changes, path := Changes{}, ""
	for line := range strings.SplitSeq(patch, "\n") {
		if name, ok := strings.CutPrefix(line, "+++ "); ok {
			name = strings.TrimSuffix(name, "\t")
			if plain, err := strconv.Unquote(name); err == nil {
				name = plain
			}
			path = filepath.Join(r.Root, name)
		} else if at := hunk.FindStringSubmatch(line); at != nil {
			first, _ := strconv.Atoi(at[1]) // it is digits
			count, _ := strconv.Atoi(cmp.Or(at[2], "1"))
			if count == 0 {
				first++
			}
			changes[path] = append(changes[path], Stretch{first, first + count - 1})
		}
	}
	untracked, err := Run(ctx, r.Root, "ls-files", "-z", "--others", "--exclude-standard", "--", "*.go")
	for name := range strings.FieldsFuncSeq(untracked, func(r rune) bool { return r == 0 }) {
		changes[filepath.Join(r.Root, name)] = []Stretch{{1, math.MaxInt}}
	}
	return changes, err
}

// Touch reports whether any of a file's lines from first to last changed.
func (c Changes) Touch(path string, first, last int) bool {
	return slices.ContainsFunc(c[path], func(s Stretch) bool { return s.First <= last && first <= s.Last })
}

// Border reports whether lines were removed just before or after one.
func (c Changes) Border(path string, line int) bool {
	return slices.ContainsFunc(c[path], func(s Stretch) bool { return s.First > s.Last && (line == s.First || line == s.Last) })
}
