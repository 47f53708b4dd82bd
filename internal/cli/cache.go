package cli

import (
	"context"
	"encoding/json"
	"fmt"
	"os"

	"github.com/dustin/go-humanize"
	"github.com/urfave/cli/v3"

	"github.com/winnow/winnow/internal/store"
)

func cacheCommand() *cli.Command {
	return &cli.Command{
		Name:  "cache",
		Usage: "look after the store of records",
		Description: `The store is in $WINNOW_CACHE, or else in the user's cache folder. It trims
itself to $WINNOW_CACHE_LIMIT (1GiB unless set). Losing it only makes tests run again.`,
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
		},
	}
}

func cacheAction(name, usage string, act func(*store.Store) (kept, removed store.Usage, err error)) *cli.Command {
	return &cli.Command{
		Name: name, Usage: usage,
		Flags: []cli.Flag{&cli.BoolFlag{Name: "json", Usage: "print JSON"}},
		Action: func(_ context.Context, c *cli.Command) error {
			if c.Args().Present() {
				return fmt.Errorf("cache %s takes no arguments", name)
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
