// Package rewrite makes the altered copies of source files that a build sees through an overlay.
//
// It edits bytes and never reprints a syntax tree, and no edit adds or removes a line, so panics
// and test failures show the user's own files and lines. The user's tree is never written to.
package rewrite

import (
	"bytes"
	"slices"

	"github.com/winnow/winnow/internal/source"
)

// A Buffer queues edits to a text, all in terms of its original offsets.
type Buffer struct {
	text  []byte
	edits []edit
}

type edit struct {
	span source.Span
	text string
}

// NewBuffer returns a buffer for text, which it does not change.
func NewBuffer(text []byte) *Buffer { return &Buffer{text: text} }

// Insert adds text at offset, after anything already inserted there.
func (b *Buffer) Insert(offset int, text string) {
	b.Replace(source.Span{Start: offset, End: offset}, text)
}

// Replace puts text in place of a span. Edits inside that span are dropped.
func (b *Buffer) Replace(span source.Span, text string) { b.edits = append(b.edits, edit{span, text}) }

// Raised lets a file use type parameters in any module. Loop variables change their meaning only from 1.22.
const Raised = "//go:build go1.21\n\n"

// Raise lets the text call generic functions.
func (b *Buffer) Raise(r source.Raising) {
	if r.Needed {
		// A byte order mark is allowed only at the very start.
		b.Replace(source.Span{End: len(b.text) - len(bytes.TrimPrefix(b.text, []byte("\uFEFF")))}, Raised+"//line :1:1\n")
	}
	for _, span := range r.Constraints {
		b.Replace(span, "//")
	}
}

// Bytes returns the edited text.
func (b *Buffer) Bytes() []byte {
	slices.SortStableFunc(b.edits, func(x, y edit) int {
		if x.span.Start != y.span.Start {
			return x.span.Start - y.span.Start
		}
		return x.span.End - y.span.End
	})
	out, done := make([]byte, 0, len(b.text)+32*len(b.edits)), 0
	for _, e := range b.edits {
		if e.span.Start >= done {
			out = append(append(out, b.text[done:e.span.Start]...), e.text...)
			done = e.span.End
		}
	}
	return append(out, b.text[done:]...)
}
