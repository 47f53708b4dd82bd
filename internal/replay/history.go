package replay

import (
	"context"
	"fmt"
	"slices"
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
