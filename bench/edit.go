package main

import (
	"bytes"
	"errors"
	"fmt"
	"go/scanner"
	"go/token"
	"os"
	"strings"
	"time"

	"github.com/winnow/winnow/internal/rewrite"
	"github.com/winnow/winnow/internal/source"
)

// An edit replaces a span of one file.
type edit struct {
	path string
	src  []byte
	span source.Span
	text string
	tail string // added to the file
}

func (e edit) String() string {
	return fmt.Sprintf("%s:%d: %q to %q", e.path, 1+bytes.Count(e.src[:e.span.Start], []byte("\n")), e.src[e.span.Start:e.span.End], e.text)
}

// apply makes the edit, dated in the past: go test does not cache a result that read a file newer than two seconds.
func (e edit) apply() error {
	buffer := rewrite.NewBuffer(e.src)
	buffer.Replace(e.span, e.text)
	buffer.Insert(len(e.src), e.tail)
	return errors.Join(os.WriteFile(e.path, buffer.Bytes(), 0o600), os.Chtimes(e.path, time.Time{}, time.Now().Add(-time.Minute)))
}

func (e edit) undo() error { return edit{path: e.path, src: e.src}.apply() }

// during calls f while the edit is in place.
func (e edit) during(f func()) error {
	if err := e.apply(); err != nil {
		return err
	}
	f()
	return e.undo()
}

// candidates collects the edits that find gives for each file of the packages, leaving out their tests.
func (b *bench) candidates(find func(src []byte, summary *source.Summary) []edit) ([]edit, error) {
	list := *b
	list.args = nil
	for _, arg := range b.args {
		if !strings.HasPrefix(arg, "-") {
			list.args = append(list.args, arg)
		}
	}
	var edits []edit
	for line := range strings.Lines(string(list.command("go", "list", "-f", "{{range .GoFiles}}{{$.Dir}}/{{.}}\n{{end}}").stdout)) {
		path := strings.TrimSpace(line)
		if path == "" {
			continue
		}
		src, err := os.ReadFile(path)
		if err != nil {
			return nil, err
		}
		summary, err := source.Summarize(path, src)
		if err != nil {
			return nil, err
		}
		for _, e := range find(src, summary) {
			e.path, e.src = path, src
			edits = append(edits, e)
		}
	}
	if len(edits) == 0 {
		return nil, errors.New("found nothing to edit")
	}
	return edits, nil
}

// blockEdits finds the start of every block.
func blockEdits(_ []byte, summary *source.Summary) (edits []edit) {
	for _, p := range summary.Probes {
		if p.Form == source.Statement {
			edits = append(edits, edit{span: p.At})
		}
	}
	return edits
}

// harmless returns the edit with a statement that does nothing, and that no build has seen.
// It must leave a mark in the machine code, or go test would find its cached result by the binary's content.
func (e edit) harmless() edit {
	e.text, e.tail = fmt.Sprintf("if neverTrue { panic(%d) };", time.Now().UnixNano()%1e9), "\nvar neverTrue bool\n"
	return e
}

var faultFor = map[string]string{
	"==": "!=", "!=": "==", "<": "<=", "<=": "<", ">": ">=", ">=": ">", "&&": "||", "||": "&&",
	"+": "-", "-": "+", "+=": "-=", "true": "false", "false": "true", "0": "1", "1": "2", "2": "3", "break": "continue",
}

// faultEdits finds every token that has a plausible wrong twin. Some do not compile, which must be reported too.
func faultEdits(src []byte, _ *source.Summary) (edits []edit) {
	var s scanner.Scanner
	file := token.NewFileSet().AddFile("", -1, len(src))
	s.Init(file, src, nil, 0)
	for pos, kind, text := s.Scan(); kind != token.EOF; pos, kind, text = s.Scan() {
		if text == "" {
			text = kind.String()
		}
		if wrong, ok := faultFor[text]; ok {
			edits = append(edits, edit{span: source.Span{Start: file.Offset(pos), End: file.Offset(pos) + len(text)}, text: wrong})
		}
	}
	return edits
}

func (b *bench) pick(edits []edit) edit { return edits[b.random.IntN(len(edits))] }

// unbuilt calls f with an empty store, and with source that the go command has never built.
func (b *bench) unbuilt(f func() error) error {
	edits, err := b.candidates(func(src []byte, _ *source.Summary) []edit {
		return []edit{{span: source.Span{Start: len(src), End: len(src)}, text: fmt.Sprintf("\nconst _ = %d //winnow:ignore\n", time.Now().UnixNano()%1e9)}}
	})
	if err != nil {
		return err
	}
	errs := []error{os.RemoveAll(b.store)}
	for _, e := range edits {
		errs = append(errs, e.apply())
	}
	errs = append(errs, f())
	for _, e := range edits {
		errs = append(errs, e.undo())
	}
	return errors.Join(errs...)
}
