// Package git is the only package that runs git. It runs no hook, and leaves the user's index alone.
package git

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

// A Repository is the user's. It is only ever read.
type Repository struct {
	Root   string
	Prefix string // the way from there to the current folder
}

// Find returns the repository that holds dir.
func Find(ctx context.Context, dir string) (Repository, error) {
	out, err := Run(ctx, dir, "rev-parse", "--show-toplevel", "--show-prefix")
	root, prefix, _ := strings.Cut(out, "\n")
	return Repository{filepath.FromSlash(root), filepath.FromSlash(prefix)}, err
}

// Clone makes a repository at dir that borrows this one's objects, and has no files checked out.
func (r Repository) Clone(ctx context.Context, dir string) error {
	_, err := Run(ctx, r.Root, "clone", "--quiet", "--shared", "--no-checkout", "--", r.Root, dir)
	return err
}

// Run runs git in dir and returns what it printed.
func Run(ctx context.Context, dir string, args ...string) (string, error) {
	var out, remarks bytes.Buffer
	settings := []string{"-c", "core.hooksPath=" + os.DevNull, "-c", "core.fsmonitor=false", "-c", "diff.autoRefreshIndex=false"}
	cmd := exec.Command("git", slices.Concat(settings, args)...)
	cmd.Dir, cmd.Env, cmd.Stdout, cmd.Stderr = dir, Environment(), &out, &remarks
	if err := process.Run(ctx, cmd); err != nil {
		return "", fmt.Errorf("git %s: %w", commandOf(args), process.Explained(err, remarks.String()))
	}
	return strings.TrimSuffix(out.String(), "\n"), nil
}

// commandOf passes over git's own options, and the settings that -c gives.
func commandOf(args []string) string {
	for len(args) > 1 && (strings.HasPrefix(args[0], "-") || strings.Contains(args[0], "=")) {
		args = args[1:]
	}
	return args[0]
}

// Environment is ours, less some variables and those with which a hook points git at the user's own index.
func Environment(less ...string) []string {
	dropped := append(strings.Fields("GIT_DIR GIT_WORK_TREE GIT_INDEX_FILE GIT_COMMON_DIR GIT_OBJECT_DIRECTORY GIT_PREFIX GIT_DIFF_OPTS PWD"), less...)
	return slices.DeleteFunc(os.Environ(), func(setting string) bool {
		name, _, _ := strings.Cut(setting, "=")
		return slices.Contains(dropped, name)
	})
}
