package main

import (
	"context"
	"errors"
	"fmt"
	"go/ast"
	"go/parser"
	"go/token"
	"math"
	"os"
	"path/filepath"
	"slices"

	"github.com/winnow/winnow/internal/render"
	"github.com/winnow/winnow/internal/replay"
	"github.com/winnow/winnow/internal/source"
	"github.com/winnow/winnow/internal/store"
)

// inFunctions makes a finder of edits from one that looks at a function.
func inFunctions(find func(f *ast.FuncDecl, add func(ast.Node, string))) func([]byte, *source.Summary) []edit {
	return func(src []byte, _ *source.Summary) (edits []edit) {
		set := token.NewFileSet()
		file, _ := parser.ParseFile(set, "", src, parser.SkipObjectResolution) // it has been summarised
		for _, decl := range file.Decls {
			if f, ok := decl.(*ast.FuncDecl); ok && f.Body != nil {
				find(f, func(n ast.Node, text string) {
					if from, to := set.Position(n.Pos()), set.Position(n.End()); from.Line == to.Line {
						edits = append(edits, edit{span: source.Span{Start: from.Offset, End: to.Offset}, text: text})
					}
				})
			}
		}
		return edits
	}
}

func missingStatements(f *ast.FuncDecl, add func(ast.Node, string)) {
	for node := range ast.Preorder(f.Body) {
		if block, ok := node.(*ast.BlockStmt); ok {
			for _, statement := range block.List {
				add(statement, "")
			}
		}
	}
}

// wrongVariables swaps each use of a local name for each other. Many do not compile.
func wrongVariables(f *ast.FuncDecl, add func(ast.Node, string)) {
	var names []string
	for node := range ast.Preorder(f) {
		switch node := node.(type) {
		case *ast.Field:
			for _, name := range node.Names {
				names = append(names, name.Name)
			}
		case *ast.AssignStmt:
			for _, target := range node.Lhs {
				if name, ok := target.(*ast.Ident); ok && !slices.Contains(names, name.Name) {
					names = append(names, name.Name)
				}
			}
		case *ast.Ident:
			if i := slices.Index(names, node.Name); i >= 0 && node.Pos() > f.Body.Pos() {
				for _, other := range slices.Delete(slices.Clone(names), i, i+1) {
					add(node, other)
				}
			}
		}
	}
}

// seeded scores the rankings on one-line faults that fail a test: wrong tokens, missing statements and wrong variables in turn.
func (b *bench) seeded() error {
	var kinds [][]edit
	for _, find := range []func([]byte, *source.Summary) []edit{faultEdits, inFunctions(missingStatements), inFunctions(wrongVariables)} {
		edits, err := b.candidates(find)
		if kinds = append(kinds, edits); err != nil {
			return err
		}
	}
	if b.command("git", "diff", "--quiet", "HEAD", "--").status != 0 {
		return errors.New("the checkout must be a git repository with no changes")
	}
	report := &replay.Faults{PassedOver: map[string]int{}}
	for tries := 0; len(report.Faults) < b.n && tries < 100*b.n; tries++ {
		e, one := b.pick(kinds[len(report.Faults)%len(kinds)]), *b
		one.args = []string{filepath.Dir(e.path)}
		var err error
		if failure := e.during(func() {
			if one.command("go", "build").status != 0 {
				return
			}
			var fault replay.Fault
			var why string
			fault, why, err = replay.Locate(context.Background(), one.args[0], []string{"-timeout=5s", "."}, &store.Store{Dir: b.store, Limit: math.MaxInt64})
			if fault.Subject = filepath.Base(e.String()); why == "" {
				report.Faults = append(report.Faults, fault)
			}
		}); failure != nil {
			return failure
		} else if err != nil {
			fmt.Fprintf(os.Stderr, "%s: %v\n", e, err)
		}
	}
	report.Rankings = replay.Rankings(report.Faults)
	return render.Faults(os.Stdout, report, b.json)
}
