package cli

import (
	"context"
	"errors"
	"fmt"
	"os"
	"strings"

	"github.com/urfave/cli/v3"

	"github.com/winnow/winnow/internal/impact"
	"github.com/winnow/winnow/internal/render"
	"github.com/winnow/winnow/internal/store"
)

func cacheCommand() *cli.Command {
	return &cli.Command{
		Name:  "cache",
		Usage: "look after the store of records",
		Description: `The store is in $WINNOW_CACHE, or else in the user's cache folder. It trims
itself to $WINNOW_CACHE_LIMIT (1GiB unless set). Losing it only makes tests run again.

   winnow cache info
   WINNOW_CACHE_LIMIT=200MiB winnow cache trim
   WINNOW_REMOTE=s3://bucket/prefix winnow cache pull -race`,
		Action: needSubcommand,
		Commands: []*cli.Command{
			cacheAction("info", "show where the store is and how large", func(st *store.Store) (kept, removed store.Usage, err error) {
				kept, err = st.Usage()
				return kept, removed, err
			}),
			cacheAction("trim", "remove the least recently used entries, if the store is past its limit", (*store.Store).Trim),
			cacheAction("clean", "remove every entry", func(st *store.Store) (kept, removed store.Usage, err error) {
				removed, err = st.Clean()
				return kept, removed, err
			}),
			remoteAction("pull", "copy test records from $WINNOW_REMOTE", (*impact.Session).Pull),
			remoteAction("push", "copy the test records of the present source to $WINNOW_REMOTE", func(s *impact.Session, ctx context.Context) {
				s.Store.Remote.Write = true
				s.Push(ctx)
			}),
		},
	}
}

func remoteAction(name, usage string, act func(*impact.Session, context.Context)) *cli.Command {
	return &cli.Command{
		Name: name, Usage: usage, SkipFlagParsing: true,
		UsageText: "winnow cache " + name + " [-json] [go test flags] [packages]",
		Description: `Give it the flags that you give winnow test. Without packages it takes the whole module or workspace.

   -json   the counts as one object

   WINNOW_REMOTE=s3://bucket/prefix winnow cache ` + name + " -race",
		Action: func(ctx context.Context, c *cli.Command) error {
			if wantsHelp(c) {
				return cli.ShowSubcommandHelp(c)
			} else if strings.TrimSpace(os.Getenv("WINNOW_REMOTE")) == "" {
				return fmt.Errorf("cache %s needs WINNOW_REMOTE=s3://bucket/prefix", name)
			}
			own := newFlags("cache " + name)
			// These flags of winnow test do not bear on which records a run has, and must not pass for the tests' own.
			for _, flag := range []string{"shard", "plan", "save", "junit", "audit"} {
				own.text(new(string), flag, "a value")
			}
			words, err := own.takeForTest(c.Args().Slice())
			if err != nil {
				return err
			}
			session, err := openSession(ctx, impact.Options{Words: orPackages(words, "work")})
			if err != nil {
				return err
			}
			defer session.Store.Tidy()
			act(session, ctx)
			r := session.Store.Remote
			if err := errors.Join(context.Cause(ctx), r.Err(), session.Store.Err(), session.Missing()); err != nil {
				return fmt.Errorf("cache %s: %w", name, err)
			}
			return render.Transfers(os.Stdout, r, session.Args.JSON)
		},
	}
}

func cacheAction(name, usage string, act func(*store.Store) (kept, removed store.Usage, err error)) *cli.Command {
	return &cli.Command{
		Name: name, Usage: usage, Description: "   winnow cache " + name + "\n   winnow cache " + name + " -json",
		Flags: []cli.Flag{&cli.BoolFlag{Name: "json", Usage: "print JSON"}},
		Action: func(_ context.Context, c *cli.Command) error {
			if c.Args().Present() {
				return fmt.Errorf("cache %s takes no arguments; see winnow cache %[1]s -h", name)
			}
			st, err := store.Open()
			if err != nil {
				return err
			}
			kept, removed, err := act(st)
			if err != nil {
				return fmt.Errorf("cache %s: %w", name, err)
			}
			return render.Store(os.Stdout, st, kept, removed, name != "info", c.Bool("json"))
		},
	}
}
