package cli

import (
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"os"
	"strings"

	"github.com/dustin/go-humanize"
	"github.com/urfave/cli/v3"

	"github.com/winnow/winnow/internal/gotool"
	"github.com/winnow/winnow/internal/impact"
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
			remoteAction("pull", "copy records from $WINNOW_REMOTE", (*impact.Session).Pull),
			remoteAction("push", "copy the records of the present source to $WINNOW_REMOTE", func(s *impact.Session, ctx context.Context) {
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
		Description: `Give it the flags that you give winnow test. Without packages it takes the whole module.

   -json   the counts as one object

   WINNOW_REMOTE=s3://bucket/prefix winnow cache ` + name + " -race",
		Action: func(ctx context.Context, c *cli.Command) error {
			if wantsHelp(c) {
				return cli.ShowSubcommandHelp(c)
			} else if strings.TrimSpace(os.Getenv("WINNOW_REMOTE")) == "" {
				return fmt.Errorf("cache %s needs WINNOW_REMOTE=s3://bucket/prefix", name)
			}
			words := c.Args().Slice()
			if gotool.ParseArgs("", words).Patterns == nil {
				words = append([]string{"work"}, words...)
			}
			session, err := openSession(ctx, impact.Options{Words: words})
			if err != nil {
				return err
			}
			defer session.Store.Tidy()
			act(session, ctx)
			r := session.Store.Remote
			if err := errors.Join(context.Cause(ctx), r.Err(), session.Store.Err(), session.Missing()); err != nil {
				return fmt.Errorf("cache %s: %w", name, err)
			} else if session.Args.JSON {
				return json.NewEncoder(os.Stdout).Encode(struct{ Pulled, Pushed int64 }{r.Pulled.Load(), r.Pushed.Load()})
			}
			_, err = fmt.Printf("pulled   %d entries\npushed   %d entries\n", r.Pulled.Load(), r.Pushed.Load())
			return err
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
			if c.Bool("json") {
				return json.NewEncoder(os.Stdout).Encode(struct {
					Dir           string
					Limit         int64
					Kept, Removed store.Usage
				}{st.Dir, st.Limit, kept, removed})
			}
			size := func(n int64) string { return humanize.IBytes(uint64(n)) }
			if name != "info" {
				fmt.Printf("removed  %d entries, %s\n", removed.Entries, size(removed.Bytes))
			}
			_, err = fmt.Printf("folder   %s\nentries  %d\nsize     %s\nlimit    %s\n", st.Dir, kept.Entries, size(kept.Bytes), size(st.Limit))
			return err
		},
	}
}
