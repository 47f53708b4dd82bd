package cli

import (
	"context"
	"errors"
	"io/fs"
	"os"
	"path/filepath"
	"regexp"
	"strings"

	"github.com/urfave/cli/v3"

	"github.com/winnow/winnow/internal/gotool"
)

// explained puts a command's errors in the words that all commands share, with paths as its reports give them.
func explained(action cli.ActionFunc) cli.ActionFunc {
	return func(ctx context.Context, c *cli.Command) error {
		err := action(ctx, c)
		if _, reported := errors.AsType[exitStatus](err); reported || err == nil {
			return err
		}
		text := err.Error()
		if over, ok := errors.AsType[*gotool.HandOver](err); ok && over.Why != "" {
			text = strings.Join(c.Path()[1:], " ") + " cannot work here: " + withRemedy(over.Why)
		} else if file, ok := errors.AsType[*fs.PathError](err); ok {
			text = strings.Replace(text, file.Op+" "+file.Path, file.Path, 1) // the system call means nothing to the user
		}
		return errors.New(withRelativePaths(strings.TrimSpace(text)))
	}
}

// withRemedy adds what to do about a run that only go test can serve.
func withRemedy(why string) string {
	switch {
	case strings.HasPrefix(why, "-"):
		return strings.TrimSuffix(why, ",") + "; run it without that flag"
	case why == gotool.NoModule:
		return why + "; run it in one, or name one with -C DIR"
	}
	return why
}

// withRelativePaths rewrites the paths that lead into the current module or workspace.
func withRelativePaths(text string) string {
	const separator = string(filepath.Separator)
	dir, err := os.Getwd()
	for up, shortened := "", text; err == nil && dir != filepath.Dir(dir); dir, up = filepath.Dir(dir), up+".."+separator {
		shortened = regexp.MustCompile(`(^|\s)`+regexp.QuoteMeta(dir+separator)).ReplaceAllString(shortened, "${1}"+up)
		for _, top := range []string{"go.mod", "go.work"} {
			if _, err := os.Stat(filepath.Join(dir, top)); err == nil {
				text = shortened
			}
		}
	}
	return text
}
