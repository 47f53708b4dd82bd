package git

import (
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
type Changes map[string][]stretch

type stretch struct{ first, last int }

var hunk = regexp.MustCompile(`^@@ -\S+ \+(\d+)(?:,(\d+))? @@`)

// Since compares the working tree with the commit where HEAD parted from a revision, as a
// pull request is compared with its target. Every line of an untracked file is new.
func Since(ctx context.Context, dir, revision string) (Changes, error) {
	r, err := Find(ctx, dir)
	if err != nil {
		return nil, fmt.Errorf("-since needs a git repository: %w", err)
	}
	base, err := Run(ctx, dir, "merge-base", "--end-of-options", revision, "HEAD")
	if err != nil {
		return nil, fmt.Errorf("-since %s names no commit that shares history with HEAD (a shallow clone may lack it): %w", revision, err)
	}
	patch, err := Run(ctx, r.Root, "diff", "--unified=0", "--inter-hunk-context=0", "--find-renames", "--text", "--no-color",
		"--no-ext-diff", "--no-textconv", "--no-prefix", "--output-indicator-new=>", base, "--", "*.go")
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
		} else if at := hunk.FindStringSubmatch(line); at != nil && at[2] != "0" {
			first, _ := strconv.Atoi(at[1]) // it is digits
			count, _ := strconv.Atoi(at[2]) // a count of one is left out
			changes[path] = append(changes[path], stretch{first, first + max(count, 1) - 1})
		}
	}
	untracked, err := Run(ctx, r.Root, "ls-files", "-z", "--others", "--exclude-standard", "--", "*.go")
	for name := range strings.SplitSeq(untracked, "\x00") {
		changes[filepath.Join(r.Root, name)] = []stretch{{1, math.MaxInt}}
	}
	return changes, err
}

// Touch reports whether any of a file's lines from first to last changed.
func (c Changes) Touch(path string, first, last int) bool {
	return slices.ContainsFunc(c[path], func(s stretch) bool { return s.first <= last && first <= s.last })
}
