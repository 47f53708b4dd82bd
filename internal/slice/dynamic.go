package slice

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"os"
	"slices"

	"github.com/winnow/winnow/internal/flow"
	"github.com/winnow/winnow/internal/gotool"
	"github.com/winnow/winnow/internal/runner"
	"github.com/winnow/winnow/internal/source"
	"github.com/winnow/winnow/internal/trace"
)

// withTests chooses the packages that have a test to run: those named, or else the criterion's own if it has one, or else any.
func (a *analysis) withTests(linking []*source.Package, patterns []string) ([]*source.Package, error) {
	filter, err := runner.NewFilter(a.args.Run, a.args.Skip)
	if err != nil {
		return nil, err
	}
	for _, pattern := range patterns {
		if matches := gotool.Matcher(pattern, a.Dir); !slices.ContainsFunc(a.tree.Targets, func(p *source.Package) bool { return matches(p.Package) }) {
			return nil, fmt.Errorf("there is no package %s in your modules", pattern)
		}
	}
	for _, p := range linking {
		if slices.ContainsFunc(p.Tests(), func(d *source.Declaration) bool { return filter.Allows(d.Key) }) &&
			(patterns == nil || slices.ContainsFunc(patterns, func(pattern string) bool { return gotool.Matcher(pattern, a.Dir)(p.Package) })) {
			if a.traced = append(a.traced, p); p == a.home && patterns == nil {
				break
			}
		}
	}
	if len(a.traced) == 0 {
		return nil, fmt.Errorf("no test that links %s matches -run %s", a.home.ImportPath, a.args.Run)
	}
	return a.traced, nil
}

func (a *analysis) dynamic(ctx context.Context, s *Slice) error {
	dir, err := a.tree.Tool.Scratch()
	if err != nil {
		return err
	}
	defer func() { _ = os.RemoveAll(dir) }() // the system clears its temporary folder
	binaries, err := trace.Build(ctx, a.tree.Tool, a.args, a.program, a.traced, trace.Everything, dir)
	if err != nil {
		return err
	}
	recorder, err := trace.NewRecorder(ctx, a.tree, a.args, dir, a.Limits)
	if err != nil {
		return err
	}
	defer recorder.Close()
	reached := false
	for _, p := range a.traced {
		recording, err := recorder.Record(ctx, p, binaries[p], nil)
		if err != nil {
			return err
		}
		s.Failed, s.Traced = append(s.Failed, recording.Failures()...), s.Traced+recording.Elapsed
		s.Refused = cmp.Or(s.Refused, recording.Refused)
		found, err := a.follow(ctx, recording)
		if recording.Remove(); err != nil {
			return err
		}
		reached = reached || found
	}
	if !reached {
		where := fmt.Sprintf("no test that matches -run %s reaches %s:%d", a.args.Run, a.From.Path, a.From.Line)
		if s.Refused != "" {
			where += fmt.Sprintf("; %s failed. %s", s.Failed[0], s.Refused)
		} else if len(s.Failed) > 0 {
			where += fmt.Sprintf("; %s failed, and winnow test shows why", s.Failed[0])
		}
		return errors.New(where)
	}
	return nil
}

// follow adds the slice of one trace, and reports whether the criterion was reached in it.
func (a *analysis) follow(ctx context.Context, recording *trace.Recording) (reached bool, err error) {
	mark := func(nodes []*flow.Node) []bool {
		is := make([]bool, len(a.program.Nodes))
		for _, n := range nodes {
			is[n.ID] = true
		}
		return is
	}
	first, last := mark(starts(a.From, a.Forward)), mark(a.To.Nodes)
	seen := make([]bool, len(a.program.Nodes))
	var ran []*flow.Node // in order of their first time
	note := func(n *flow.Node) {
		if !seen[n.ID] {
			seen[n.ID], ran = true, append(ran, n)
		}
	}
	sets, result, kept := newSets(), trace.Label(0), 0
	o := trace.Observer{Join: sets.join, Err: sets.err, Relevant: a.Kind == Relevant}
	if a.Edges {
		o.Edge = func(from, to *flow.Stmt, kind flow.Kind) {
			a.link(a.program.LineOf(from), a.program.LineOf(to), kind == flow.Control)
		}
	}
	chop := a.To.Path != ""
	o.Step = func(n *flow.Node, in trace.Label) trace.Label {
		switch reached = reached || first[n.ID]; {
		case a.Kind == Execution:
			if reached || !a.Forward {
				note(n)
			}
			if !a.Forward && first[n.ID] || a.Forward && (!chop || last[n.ID]) {
				kept = len(ran)
			}
			return 0
		case a.Forward && in == 0 && !first[n.ID]:
			return 0
		case a.Forward && !chop:
			note(n)
			kept = len(ran)
			return 1
		}
		// A label is then the set of the nodes on the way to it.
		out := sets.with(in, n)
		if !chop && first[n.ID] || last[n.ID] {
			result = sets.union(result, out)
		}
		return out
	}
	err = recording.Replay(ctx, a.program, o)
	for _, n := range slices.Concat(ran[:kept], sets.members(result)) {
		a.add(n)
	}
	return reached, err
}
