package gen

import (
	"context"
	"errors"
	"go/scanner"
	"go/token"
	"maps"
	"path/filepath"
	"strings"

	"github.com/winnow/winnow/internal/gen/guest"
	"github.com/winnow/winnow/internal/git"
)

func identifiers(text string) map[string]bool {
	found := map[string]bool{}
	var s scanner.Scanner
	s.Init(token.NewFileSet().AddFile("", -1, len(text)), []byte(text), nil, 0)
	for _, kind, name := s.Scan(); kind != token.EOF; _, kind, name = s.Scan() {
		found[name] = kind == token.IDENT
	}
	return found
}

func (g *generator) startOlder(ctx context.Context) (*executor, error) {
	if g.searcher.box.Confinement() != "namespaces" {
		return nil, errors.New("it has no guards, and so needs the whole sandbox")
	}
	v, err := g.older(ctx)
	if err != nil {
		return nil, err
	}
	binary, err := g.build(ctx, v)
	if err != nil {
		return nil, err
	}
	return g.newExecutor(ctx, binary)
}

// older is the harness with the package's files as they were at a revision, less the operations that name something new.
func (g *generator) older(ctx context.Context) (v variant, err error) {
	v = variant{name: "older", extra: map[string][]byte{}}
	base, err := git.Base(ctx, g.Package.Dir, g.Since)
	if err != nil {
		return v, err
	}
	old, now := map[string]bool{}, map[string]bool{}
	for _, f := range g.Files {
		v.extra[f.Path] = []byte("package " + g.Types.Name())
		maps.Copy(now, identifiers(string(f.Text)))
	}
	names, err := git.Run(ctx, g.Package.Dir, "ls-tree", "-z", "--name-only", base)
	for name := range strings.SplitSeq(names, "\x00") {
		if err == nil && strings.HasSuffix(name, ".go") && !strings.HasSuffix(name, "_test.go") {
			var text string
			text, err = git.Run(ctx, g.Package.Dir, "show", base+":./"+name)
			v.extra[filepath.Join(g.Package.Dir, name)] = []byte(text)
			maps.Copy(old, identifiers(text))
		}
	}
	v.has = func(expression string) bool {
		for name := range identifiers(marked.ReplaceAllString(expression, "")) {
			if now[name] && !old[name] && token.IsExported(name) || g.Types.Scope().Lookup(name) != nil && !old[name] {
				return false
			}
		}
		return true
	}
	return v, err
}

// differences returns the results that were otherwise in the older version. It is empty, and not nil, if that crashed or hung.
func (g *generator) differences(ctx context.Context, c *candidate) []guest.Slot {
	old := g.former.one(ctx, guest.Request{Steps: c.steps, Budget: maxBlocks, Observe: true, Repeat: 20})
	if c.End == guest.Done && (old.End == guest.Crashed || old.End == guest.Panicked) || c.End == guest.Panicked && old.End == guest.Done {
		return []guest.Slot{}
	}
	return c.Differences(old, c.steps)
}
