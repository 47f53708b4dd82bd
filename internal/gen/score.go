package gen

import (
	"context"
	"errors"
	"fmt"
	"go/ast"
	"go/token"
	"io"
	"path/filepath"
	"slices"
	"time"

	"github.com/winnow/winnow/internal/cover"
	"github.com/winnow/winnow/internal/criteria"
	"github.com/winnow/winnow/internal/git"
	"github.com/winnow/winnow/internal/mutate"
	"github.com/winnow/winnow/internal/source"
)

// A Score is what winnow cover and winnow mutate say of a package's own tests, in percent.
type Score struct {
	Statements, Mutants float64
	Judged, Unjudged    int // mutants; there was no time for the second
}

var errFails = errors.New("fails")

// score also returns the lines that the tests reach, and the mutants that they are known to let through.
func (g *generator) score(ctx context.Context) (s *Score, reached map[source.Place]bool, alive map[string]bool, err error) {
	g.progress("measuring its tests")
	words := slices.Concat(g.args.Build, []string{g.Package.ImportPath})
	covered, err := cover.Run(ctx, cover.Options{Dir: g.Dir, Words: words, Criteria: criteria.Statement, Stderr: io.Discard}, g.store)
	if err != nil {
		return nil, nil, nil, err
	}
	s, reached, alive = &Score{Statements: covered.Totals(criteria.Statement, "")[0].Percent()}, map[source.Place]bool{}, map[string]bool{}
	for _, f := range covered.Files {
		for _, line := range f.Lines {
			reached[source.Place{Path: f.Path, Line: line.Number}] = line.By != nil && !line.By.IsEmpty()
		}
	}
	for _, t := range covered.Tests {
		if t.Failed {
			return nil, nil, nil, fmt.Errorf("%s %w", t.Name, errFails)
		}
	}
	limited, cancel := context.WithTimeout(ctx, max(g.Time/2, 10*time.Second))
	defer cancel()
	judged, err := mutate.Run(limited, mutate.Options{
		Dir: g.Dir, Words: words, Tests: []string{g.Package.ImportPath}, Since: g.Since, Unboxed: g.Unboxed, Memory: maxMemory, Progress: func(mutate.Progress) {}, Stderr: io.Discard,
	}, g.store)
	if limited.Err() != nil {
		err = context.Cause(ctx)
	}
	if s.Unjudged = len(g.mutants.Mutants); judged != nil {
		totals := judged.Totals()
		s.Mutants, s.Judged, s.Unjudged = totals.Score(), totals.Judged, totals.ByStatus[mutate.Undecided]
		for _, m := range judged.Results {
			alive[m.ID] = m.Lives()
		}
	}
	return s, reached, alive, err
}

// aim decides which goals are wanted: those that the existing tests do not meet, in the code that was asked for.
func (g *generator) aim(ctx context.Context, changes git.Changes) (err error) {
	g.measure()
	g.wanted, g.report.Uncalled = make([]bool, g.differenceGoal(len(g.blocks))), g.uncalled
	byLine := g.blocksByLine()
	if blocks := byLine[g.Target]; blocks != nil {
		g.target = blocks[0]
	} else if g.Target.Path != "" {
		return fmt.Errorf("%s:%d has no statement", g.Target.Path, g.Target.Line)
	}
	resolved := map[string]string{}
	for _, f := range g.Files {
		resolved[f.Path], _ = filepath.EvalSymlinks(f.Path) // it has just been read
	}
	asked := func(b int, first, last int) bool {
		path := resolved[g.blocks[b].file.Path]
		return (changes == nil || changes.Touch(path, first, last) || changes.Border(path, first)) && (g.Target.Path == "" || b == g.target)
	}
	if !slices.ContainsFunc(g.declarations, func(d *declaration) bool {
		return slices.ContainsFunc(d.blocks, func(b int) bool { return asked(b, g.blocks[b].first, g.blocks[b].last) })
	}) {
		return nil
	}
	var reached map[source.Place]bool
	var alive map[string]bool
	if !g.Package.HasTests() {
		g.report.Before = &Score{Judged: len(g.mutants.Mutants)}
	} else if !g.All {
		if g.report.Before, reached, alive, err = g.score(ctx); errors.Is(err, errFails) {
			return fmt.Errorf("%w, so what the code does now may be wrong; mend that first, or use -all", err)
		} else if err != nil {
			return err
		}
	}
	for i, b := range g.blocks {
		if b.statements > 0 && !ast.IsGenerated(b.file.Syntax) && asked(i, b.first, b.last) {
			g.wanted[i], g.wanted[g.differenceGoal(i)] = !reached[source.Place{Path: b.file.Path, Line: b.first}], changes != nil
		}
	}
	for i, m := range g.mutants.Mutants {
		b := -1
		for _, around := range byLine[source.Place{Path: filepath.Join(g.Package.Dir, m.File), Line: m.Line}] {
			if span := g.blocks[around].span; b < 0 && span.Start <= m.Span.Start && m.Span.Start < span.End {
				b = around
			}
		}
		g.blockOf = append(g.blockOf, b)
		g.wanted[g.mutantGoal(i)] = b >= 0 && m.Switched && (g.wanted[b] || alive[m.ID]) && asked(b, m.Line, m.EndLine)
	}
	return nil
}

// measure counts the package's statements, and its functions and decisions, which together are McCabe's complexity.
func (g *generator) measure() {
	for _, b := range g.blocks {
		g.report.Statements += b.statements
	}
	for _, d := range g.declarations {
		for node := range ast.Preorder(d.Node) {
			switch node := node.(type) {
			case *ast.FuncDecl, *ast.FuncLit, *ast.IfStmt, *ast.ForStmt, *ast.RangeStmt, *ast.CommClause:
				g.report.Complexity++
			case *ast.CaseClause:
				g.report.Complexity += min(len(node.List), 1)
			case *ast.BinaryExpr:
				if node.Op == token.LAND || node.Op == token.LOR {
					g.report.Complexity++
				}
			}
		}
	}
}
