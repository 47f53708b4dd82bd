// Package sandbox runs code that nobody wrote on purpose.
//
// A command may write beside its source, yet the user's files never change. Its memory is capped, nothing that it
// starts outlives it, and the next command finds no trace of it outside the shared folder. Linux namespaces give
// all of that. Where they are refused, commands work in a copy, and [Box.Weakness] says what is not stopped.
//
// The sandbox guards against accidents. It is no defence against code written to escape.
package sandbox

import (
	"context"
	"errors"
	"fmt"
	"io"
	"os"
	"os/exec"
	"path/filepath"
	"slices"
)

// Command is the hidden subcommand with which a box starts this program again. It must lead to [Serve].
const Command = "serve-sandbox"

const (
	namespaces = "namespaces"
	landlocked = "landlock"
	copied     = "copy"
	off        = "off"
)

// Options say what a box protects.
type Options struct {
	Roots  []string // the user's module folders: commands may write there, and the user's files never change
	Shared string   // a scratch folder that both sides see at the same path and may really write
	Memory int64    // cap in bytes for each process; zero for none
	Off    bool     // no confinement and no copy: only the memory cap and the process group
}

// A Box runs one command at a time.
type Box struct {
	settings
	launcher *launcher
	copy     *workCopy // nil at the levels that need none
	passed   error     // why the best level was not used, unless the user chose
}

// settings are what a launcher needs to know. The paths are absolute and hold no symbolic link.
type settings struct {
	Level  string
	Roots  []string // none lies in another
	Shared string
	Memory int64
}

// A program is a command as the box starts it.
type program struct {
	Path, Dir string
	Args, Env []string
}

// An Exit is the error of a command that ran, and failed or was killed.
type Exit struct {
	Code   int // -1 after a signal
	Signal string
}

func (e *Exit) Error() string {
	if e.Signal != "" {
		return "signal: " + e.Signal
	}
	return fmt.Sprintf("exit status %d", e.Code)
}

func killed() *Exit { return &Exit{Code: -1, Signal: "killed"} }

// Open makes a box at the best level that the system allows, or at the one that $WINNOW_SANDBOX names.
// The context bounds only the opening.
func Open(ctx context.Context, o Options) (*Box, error) {
	if o.Off {
		return open(ctx, settings{Level: off, Memory: o.Memory}, nil)
	}
	s, err := o.resolve()
	if err != nil {
		return nil, fmt.Errorf("cannot open the sandbox: %w", err)
	}
	levels := []string{namespaces, landlocked, copied}
	if s.Level = os.Getenv("WINNOW_SANDBOX"); s.Level != "" {
		if !slices.Contains(levels, s.Level) {
			return nil, fmt.Errorf("WINNOW_SANDBOX=%s is unknown: use namespaces, landlock or copy, or unset it", s.Level)
		}
		b, err := open(ctx, s, o.Roots)
		if err != nil {
			return nil, fmt.Errorf("WINNOW_SANDBOX=%s is unavailable: %w; unset it to use the best level there is", s.Level, err)
		}
		return b, nil
	}
	var passed error
	for _, s.Level = range levels {
		var b *Box
		if b, err = open(ctx, s, o.Roots); err == nil {
			b.passed = passed
			return b, nil
		}
		if passed == nil {
			passed = err
		}
	}
	return nil, fmt.Errorf("cannot open the sandbox: %w; -sandbox=false runs without one", err)
}

func open(ctx context.Context, s settings, spelled []string) (*Box, error) {
	if err := context.Cause(ctx); err != nil {
		return nil, err
	}
	if err := supported(s.Level); err != nil {
		return nil, err
	}
	l, err := newLauncher(s)
	if err != nil {
		return nil, err
	}
	b := &Box{settings: s, launcher: l}
	if s.Level == landlocked || s.Level == copied {
		if b.copy, err = newCopy(ctx, s, spelled); err != nil {
			return nil, errors.Join(fmt.Errorf("copying the module: %w", err), l.close())
		}
	}
	return b, nil
}

func (o Options) resolve() (settings, error) {
	shared, err := realPath(o.Shared)
	if err != nil || o.Shared == "" {
		return settings{}, fmt.Errorf("the shared folder %q does not exist", o.Shared)
	}
	s := settings{Shared: shared, Memory: o.Memory}
	for _, root := range o.Roots {
		if root, err = realPath(root); err != nil {
			return s, err
		}
		if within(shared, root) {
			return s, fmt.Errorf("%s lies in the shared folder %s, where writes are real", root, shared)
		}
		if !s.inRoots(root) {
			s.Roots = append(slices.DeleteFunc(s.Roots, func(inner string) bool { return within(root, inner) }), root)
		}
	}
	return s, nil
}

func (s settings) inRoots(path string) bool {
	return slices.ContainsFunc(s.Roots, func(root string) bool { return within(root, path) })
}

// Run runs cmd's Path, Args, Dir and Env with empty input, and sends all its output to cmd.Stdout.
// Everything that the command started is killed when it ends, or when ctx does.
// An error that is not an [*Exit] is a fault of the sandbox, or a command that could not start.
func (b *Box) Run(ctx context.Context, cmd *exec.Cmd) error {
	if cmd.Err != nil {
		return cmd.Err
	}
	if ctx.Err() != nil {
		return killed()
	}
	dir, err := filepath.Abs(cmd.Dir)
	if err != nil {
		return err
	}
	p := program{Path: cmd.Path, Dir: dir, Args: cmd.Args, Env: cmd.Environ()}
	if b.copy != nil {
		if err := b.copy.restore(ctx); ctx.Err() != nil {
			return killed()
		} else if err != nil {
			return fmt.Errorf("restoring the sandbox's copy of the module: %w", err)
		}
		p = b.copy.redirect(p)
	}
	if cmd.Stdout == nil {
		return b.launcher.run(ctx, p, io.Discard)
	}
	return b.launcher.run(ctx, p, cmd.Stdout)
}

// Outside gives the user's path for a path that a command saw.
func (b *Box) Outside(path string) string {
	if b.copy == nil {
		return path
	}
	return b.copy.outside(path)
}

// Confinement names the level: "namespaces", "landlock", "copy" or "off".
func (b *Box) Confinement() string { return b.Level }

// Private reports whether boxes cannot notice each other, because each has its own loopback and /tmp.
func (b *Box) Private() bool { return b.Level == namespaces }

// Close ends the box and removes its files.
func (b *Box) Close() error {
	err := b.launcher.close()
	if b.copy != nil {
		err = errors.Join(err, b.copy.remove())
	}
	return err
}

func realPath(path string) (string, error) {
	path, err := filepath.Abs(path)
	if err != nil {
		return "", err
	}
	return filepath.EvalSymlinks(path)
}

// within reports whether path is dir or lies below it.
func within(dir, path string) bool {
	_, ok := rebase(path, dir, "")
	return ok
}

// rebase moves a path at or below from to the same place under to. Any other path is returned as it is.
func rebase(path, from, to string) (string, bool) {
	rel, err := filepath.Rel(from, path)
	if err != nil || !filepath.IsLocal(rel) {
		return path, false
	}
	return filepath.Join(to, rel), true
}
