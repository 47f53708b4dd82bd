package render

import (
	"fmt"
	"io"
	"os"
	"strings"
	"sync"

	"golang.org/x/term"
)

// columnsOf returns the width of a terminal, or zero for anything else.
func columnsOf(w io.Writer) int {
	if f, ok := w.(*os.File); ok && os.Getenv("TERM") != "dumb" {
		if columns, _, err := term.GetSize(int(f.Fd())); err == nil && columns > 1 {
			return columns
		}
	}
	return 0
}

// A colour is a code for a terminal's graphic rendition.
type colour string

const (
	red   colour = "31"
	green colour = "32"
	dim   colour = "2"
)

// painter returns a function that colours text, if w is a terminal whose user has not asked for none.
func painter(w io.Writer) func(colour, string) string {
	if columnsOf(w) == 0 || os.Getenv("NO_COLOR") != "" {
		return func(_ colour, text string) string { return text }
	}
	return func(c colour, text string) string { return "\x1b[" + string(c) + "m" + text + "\x1b[0m" }
}

// A Bar is a line of progress on a terminal. What is written through it takes the line's place.
type Bar struct {
	w       io.Writer
	columns int // zero if w is no terminal

	mu    sync.Mutex
	shown string
}

// NewBar returns a bar that draws on w, if that is a terminal.
func NewBar(w io.Writer) *Bar { return &Bar{w: w, columns: columnsOf(w)} }

func (b *Bar) draw(line string) {
	b.mu.Lock()
	defer b.mu.Unlock()
	if b.columns > 0 && line != b.shown {
		fmt.Fprintf(b.w, "\r%-*.*s\r", b.columns-1, b.columns-1, line)
		b.shown = line
	}
}

func (b *Bar) fill(done, total int, remark string) {
	const width = 24
	b.draw(fmt.Sprintf("[%-*s] %d/%d %s", width, strings.Repeat("=", width*done/max(total, 1)), done, total, remark))
}

// Clear takes the bar away.
func (b *Bar) Clear() { b.draw("") }

func (b *Bar) Write(data []byte) (int, error) {
	b.Clear()
	return b.w.Write(data)
}
