package cli

import (
	"context"
	"errors"
	"fmt"
	"io"
	"os"

	"github.com/urfave/cli/v3"

	"github.com/winnow/winnow/internal/gotool"
	"github.com/winnow/winnow/internal/impact"
	"github.com/winnow/winnow/internal/render"
	"github.com/winnow/winnow/internal/results"
	"github.com/winnow/winnow/internal/store"
	"github.com/winnow/winnow/internal/watch"
)

func watchCommand() *cli.Command {
	return &cli.Command{
		Name:      "watch",
		Usage:     "winnow test, again on each save",
		UsageText: "winnow watch [go test flags] [packages]",
		Description: `Runs winnow test now, and again whenever source changes or a file that a test
reads. Packages that failed last time come first. A save cancels the run that it
outdates. Ctrl-C ends it.

   winnow watch ./...
   winnow watch -race -run Parse ./api`,
		SkipFlagParsing: true,
		Action:          runWatch,
	}
}

func runWatch(ctx context.Context, c *cli.Command) error {
	if wantsHelp(c) {
		return showHelp(ctx, c)
	}
	dir, err := os.Getwd()
	if err != nil {
		return err
	}
	st, err := store.Open()
	if err != nil {
		return err
	}
	// Nothing that the user saves will supply a missing go command.
	if _, err := gotool.Find(ctx, dir, st); err != nil && ctx.Err() == nil {
		if refusal, _ := errors.AsType[*gotool.Refusal](err); refusal == nil {
			return err
		}
	}
	return watch.Run(ctx, dir, st.Dir, &watcher{dir: dir, words: c.Args().Slice()})
}

// A watcher does a watch's runs as winnow test would, but outlives each.
type watcher struct {
	dir   string
	words []string
}

func (w *watcher) Open(ctx context.Context, changed []string) (session *impact.Session) {
	render.Changed(os.Stderr, w.dir, changed)
	stdout, stderr := untilCancelled{ctx, os.Stdout}, untilCancelled{ctx, os.Stderr}
	var err error = &gotool.HandOver{}
	if !switchedOff() {
		session, err = openSession(ctx, impact.Options{Words: w.words})
	}
	if err == nil {
		return session
	}
	if over, ok := errors.AsType[*gotool.HandOver](err); ok {
		announce(stderr, over)
		_, err = (&gotool.Tool{Dir: w.dir}).Test(ctx, w.words, stdout, stderr)
	}
	if err != nil {
		fmt.Fprintln(stderr, "winnow:", err)
	}
	return nil
}

func (w *watcher) Run(ctx context.Context, session *impact.Session) {
	out, stderr := render.NewGoTest(untilCancelled{ctx, os.Stdout}, render.FormatOf(session)), untilCancelled{ctx, os.Stderr}
	out.ShowFirst(session.Failing())
	summary := session.Run(ctx, out)
	if err := errors.Join(out.Close(summary.Status), session.Store.Err(), session.Store.Remote.Err(), w.writeProfile(session, summary)); err != nil {
		fmt.Fprintln(stderr, "winnow:", err)
	}
	render.Summary(stderr, summary, session.Args.Count)
}

func (*watcher) writeProfile(session *impact.Session, summary impact.Summary) error {
	if session.Args.CoverProfile == "" {
		return nil
	}
	kept := results.NewTests(session)
	kept.Finish(summary)
	return writeFile(session.Args.CoverProfile, kept.Profile().Text(kept.CoverMode))
}

func (w *watcher) Waiting(ignored []string) { render.Waiting(os.Stderr, w.dir, ignored) }

// untilCancelled drops what a cancelled run has left to say, which is that its tests were interrupted.
type untilCancelled struct {
	ctx context.Context
	to  io.Writer
}

func (u untilCancelled) Write(data []byte) (int, error) {
	if u.ctx.Err() == nil {
		return u.to.Write(data)
	}
	return len(data), nil
}
