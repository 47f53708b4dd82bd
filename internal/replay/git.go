package replay

import (
	"bytes"
	"context"
	"fmt"
	"os"
	"os/exec"
	"path/filepath"
	"slices"
	"strings"

	"github.com/winnow/winnow/internal/process"
)

// A repository is the user's. It is only ever read.
type repository struct {
	root   string
	prefix string // the way from there to the current folder
}

func findRepository(ctx context.Context, dir string) (repository, error) {
	out, err := git(ctx, dir, "rev-parse", "--show-toplevel", "--show-prefix")
	if err != nil {
		return repository{}, fmt.Errorf("replay needs a git repository: %w", err)
	}
	root, prefix, _ := strings.Cut(out, "\n")
	return repository{filepath.FromSlash(root), filepath.FromSlash(prefix)}, nil
}

// history returns the last n first-parent commits, oldest first.
func (r repository) history(ctx context.Context, n int) ([]Commit, error) {
	out, err := git(ctx, r.root, "log", "--first-parent", "--no-show-signature", fmt.Sprint("--max-count=", n), "--format=%H %s", "HEAD", "--")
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

func git(ctx context.Context, dir string, args ...string) (string, error) {
	var out, remarks bytes.Buffer
	cmd := exec.Command("git", slices.Concat([]string{"-c", "core.hooksPath=" + os.DevNull, "-c", "core.fsmonitor=false"}, args)...)
	cmd.Dir, cmd.Env, cmd.Stdout, cmd.Stderr = dir, environment(), &out, &remarks
	if err := process.Run(ctx, cmd); err != nil {
		return "", fmt.Errorf("git %s: %w", args[0], explained(err, remarks.String()))
	}
	return strings.TrimSuffix(out.String(), "\n"), nil
}

// explained adds what a process said to the error that it ended with.
func explained(err error, remarks string) error {
	if remarks = strings.TrimSpace(remarks); remarks != "" {
		return fmt.Errorf("%s (%w)", remarks, err)
	}
	return err
}

// environment is ours, less what would lead out of the scratch folder or spoil the comparison.
// A git hook, for one, runs with variables that point git at the user's own index.
func environment() []string {
	dropped := strings.Fields("GIT_DIR GIT_WORK_TREE GIT_INDEX_FILE GIT_COMMON_DIR GIT_OBJECT_DIRECTORY GIT_PREFIX GOCACHEPROG WINNOW_OFF PWD")
	return slices.DeleteFunc(os.Environ(), func(setting string) bool {
		name, _, _ := strings.Cut(setting, "=")
		return slices.Contains(dropped, name)
	})
}
