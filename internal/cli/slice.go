package cli

import (
	"context"
	"errors"
	"go/token"
	"os"
	"path/filepath"
	"regexp"
	"slices"
	"strconv"

	"github.com/urfave/cli/v3"

	"github.com/winnow/winnow/internal/flow"
	"github.com/winnow/winnow/internal/gotool"
	"github.com/winnow/winnow/internal/render"
	"github.com/winnow/winnow/internal/report"
	"github.com/winnow/winnow/internal/slice"
	"github.com/winnow/winnow/internal/store"
)

func sliceCommand() *cli.Command {
	return &cli.Command{
		Name:      "slice",
		Usage:     "list the lines that can affect a line, or that it can affect",
		UsageText: "winnow slice [flags] [go test flags] FILE:LINE[:VAR] [packages]",
		Description: `Without -run the slice holds for every run. With it, it is of what those tests
really did. Packages say where to look for them.

   -forward            what the line can affect
   -to FILE:LINE[:VAR] only what lies on the way from the line to there
   -run TEST           trace these tests
   -kind KIND          with -run: dynamic (the default), execution (all that ran), or
                       relevant (also the branches that could have changed the value)
   -tests=false        leave test files out of a static slice
   -json               the same as one object
   -dot                the same as a graph, for Graphviz
   -html FILE          the source with the slice lit, as a page
   -max-trace SIZE     the most that a trace may take on disk (default 2GiB)
   -sandbox=false      let traced tests reach your files and the network

   winnow slice price/price.go:12:total
   winnow slice -run TestFewItems -kind relevant price/price.go:12`,
		SkipFlagParsing: true,
		Action:          runSlice,
	}
}

// An editor's column, and the colon after it, are passed over.
var placeSyntax = regexp.MustCompile(`^(.+\.go):(\d+)(?::\d+)?(?::(\D[^:]*)?)?$`)

func parsePlace(text string) (c flow.Criterion, ok bool) {
	parts := placeSyntax.FindStringSubmatch(text)
	if parts == nil {
		return c, false
	}
	var errPath, errLine error
	c.Path, errPath = filepath.Abs(parts[1])
	c.Line, errLine = strconv.Atoi(parts[2])
	c.Variable = parts[3]
	return c, errPath == nil && errLine == nil && c.Line > 0 && (c.Variable == "" || token.IsIdentifier(c.Variable))
}

func runSlice(ctx context.Context, c *cli.Command) (err error) {
	if wantsHelp(c) {
		return showHelp(ctx, c)
	}
	var o slice.Options
	asJSON, tests, own := false, true, newFlags("slice")
	own.boolean(&o.Forward, "forward")
	own.boolean(&asJSON, "json")
	own.boolean(&o.Edges, "dot")
	own.boolean(&tests, "tests")
	page := own.html()
	own.value("to", "FILE:LINE[:VAR]", func(text string) (ok bool) { o.To, ok = parsePlace(text); return ok })
	own.value("kind", "dynamic, execution or relevant", func(text string) bool {
		o.Kind = slice.Kind(text)
		return slices.Contains([]slice.Kind{slice.Dynamic, slice.Execution, slice.Relevant}, o.Kind)
	})
	own.tracing(&o.Limits)
	if o.Words, err = own.takeKnown(c.Args().Slice()); err != nil {
		return err
	}
	at := slices.IndexFunc(o.Words, func(word string) (ok bool) { o.From, ok = parsePlace(word); return ok })
	if at < 0 {
		return errors.New("slice needs a place, written FILE:LINE or FILE:LINE:VAR; see winnow slice -h")
	}
	o.Words, o.NoTests, o.Forward = slices.Delete(o.Words, at, at+1), !tests, o.Forward || o.To.Path != ""
	switch args := gotool.ParseArgs("", o.Words); {
	case count(asJSON, o.Edges, *page != "") > 1:
		return errors.New("choose one of -json, -dot and -html")
	case args.Run != "" && o.NoTests:
		return errors.New("-tests=false is for static slices")
	case args.Run == "" && (o.Kind != "" || args.Patterns != nil):
		return errors.New("-kind and packages go with -run TEST, and there is one place; see winnow slice -h")
	case args.Run == "":
		o.Kind = slice.Static
	case o.Kind == "":
		o.Kind = slice.Dynamic
	}
	if o.Dir, err = os.Getwd(); err != nil {
		return err
	}
	var s *slice.Slice
	if err := withStore(func(st *store.Store, _ *render.Bar) (err error) {
		s, err = slice.Run(ctx, o, st)
		return err
	}); err != nil {
		return err
	}
	defer render.SliceSummary(os.Stderr, s, o.Dir)
	switch {
	case *page != "":
		return writePage(*page, func() *report.Page { return report.OfSlice(s, o.From, o.Dir) })
	case asJSON:
		return render.SliceJSON(os.Stdout, s, o.Dir)
	case o.Edges:
		return render.SliceDot(os.Stdout, s, o.Dir)
	}
	return render.Slice(os.Stdout, s, o.Dir)
}
