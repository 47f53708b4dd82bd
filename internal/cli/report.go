package cli

import (
	"context"
	"fmt"
	"io"
	"os"

	"github.com/urfave/cli/v3"

	"github.com/winnow/winnow/internal/impact"
	"github.com/winnow/winnow/internal/render"
	"github.com/winnow/winnow/internal/report"
	"github.com/winnow/winnow/internal/store"
)

func reportCommand() *cli.Command {
	return &cli.Command{
		Name:      "report",
		Usage:     "write what winnow knows as one HTML file",
		UsageText: "winnow report [-o FILE] [go test flags] [packages]",
		Description: `Shows what test, cover, mutate and locate last found, with the source. It runs
no test, and the file works offline. Without packages it takes ./...

   -o FILE   where to write it (default winnow-report.html)

   winnow test ./... && winnow report
   winnow cover -criterion all ./... ; winnow mutate ./... ; winnow report -o out/report.html`,
		SkipFlagParsing: true,
		Action:          runReport,
	}
}

func runReport(ctx context.Context, c *cli.Command) error {
	if wantsHelp(c) {
		return showHelp(ctx, c)
	}
	path, own := "winnow-report.html", newFlags("report")
	own.output(&path, "o")
	words, err := own.takeKnown(c.Args().Slice())
	if err != nil {
		return err
	}
	dir, err := os.Getwd()
	if err != nil {
		return err
	}
	return withStore(func(st *store.Store, _ *render.Bar) error {
		session, err := impact.OpenStrictly(ctx, impact.Options{Dir: dir, Words: orEverything(words), Store: st, Stderr: io.Discard})
		if err != nil {
			return err
		}
		page, err := report.Gather(session)
		if err != nil {
			return err
		}
		for _, note := range page.Notes {
			fmt.Fprintln(os.Stderr, "winnow:", note)
		}
		return writePage(path, func() *report.Page { return page })
	})
}

// writePage does nothing without a path.
func writePage(path string, page func() *report.Page) error {
	if path == "" {
		return nil
	}
	data, err := render.HTML(page())
	if err == nil {
		err = writeFile(path, data)
	}
	if err == nil {
		fmt.Fprintln(os.Stderr, "winnow: wrote", path)
	}
	return err
}

// html adds the flag with which other commands write a page.
func (own ownFlags) html() *string {
	path := new(string)
	own.output(path, "html")
	return path
}
