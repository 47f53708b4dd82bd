package replay

import (
	"context"
	"fmt"
	"path"
	"path/filepath"
	"regexp"
	"slices"
	"strconv"
	"strings"

	"github.com/winnow/winnow/internal/git"
)

// history returns the last n first-parent commits, oldest first.
func history(ctx context.Context, r git.Repository, n int) ([]Commit, error) {
	out, err := git.Run(ctx, r.Root, "log", "--first-parent", "--no-show-signature", fmt.Sprint("--max-count=", n), "--format=%H %s", "HEAD", "--")
	if err != nil {
		return nil, err
	}
	var commits []Commit
	for line := range strings.SplitSeq(out, "\n") {
		hash, subject, _ := strings.Cut(line, " ")
		commits = append(commits, Commit{Hash: hash, Subject: subject})
	}
	slices.Reverse(commits)
	return commits, nil
}

// maxFix is the most lines of code that a fix may add and remove. A larger one has so many lines that any ranking hits one.
const maxFix = 30

var (
	mends    = regexp.MustCompile(`(?i)\b((bug|hot)?fix(e[sd]|ing)?|bug|regression|panics?|crash(es)?|incorrect(ly)?|wrong)\b`)
	cosmetic = regexp.MustCompile(`(?i)\b(typos?|lint(er|ing)?|spelling|revert)\b`)
)

// A fix is a commit that says it is one, and changes a little code and adds to the tests.
type fix struct {
	hash, subject  string
	code, packages []string
}

func findFixes(ctx context.Context, repo git.Repository) (fixes []fix, err error) {
	out, err := git.Run(ctx, repo.Root, "-c", "core.quotePath=false", "log", "--no-merges", "--min-parents=1", "--no-show-signature", "--no-renames", "--numstat",
		"--format=%x00%H %s%x01%b%x01", "HEAD", "--", filepath.ToSlash(repo.Prefix)+"*.go")
	for entry := range strings.SplitSeq(out, "\x00") {
		parts := strings.Split(entry, "\x01")
		if len(parts) != 3 || !mends.MatchString(parts[0]+" "+parts[1]) || cosmetic.MatchString(parts[0]) {
			continue
		}
		f, size := fix{}, 0
		f.hash, f.subject, _ = strings.Cut(parts[0], " ")
		for line := range strings.Lines(parts[2]) {
			fields := strings.SplitN(strings.TrimSpace(line), "\t", 3)
			if len(fields) < 3 {
				continue
			}
			added, _ := strconv.Atoi(fields[0]) // a binary file has no count
			removed, _ := strconv.Atoi(fields[1])
			if pkg := "./" + path.Dir(strings.TrimPrefix(fields[2], filepath.ToSlash(repo.Prefix))); !strings.HasSuffix(fields[2], "_test.go") {
				f.code, size = append(f.code, fields[2]), size+added+removed
			} else if added > 0 && !slices.Contains(f.packages, pkg) {
				f.packages = append(f.packages, pkg)
			}
		}
		if f.code != nil && f.packages != nil && size <= maxFix {
			fixes = append(fixes, f)
		}
	}
	return fixes, err
}
