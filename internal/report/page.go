// Package report gathers what the store holds, or what one command found, as the data of a page. It runs no test.
package report

import (
	"path/filepath"
	"time"

	"github.com/winnow/winnow/internal/journal"
)

// A Page is all that the viewer shows.
type Page struct {
	Title string
	Made  int64
	Facts [][2]string // a figure, and what it is
	Notes []string

	Charts []*Chart
	Splits []Split
	Files  []*File
	Tests  []Test
	Sets   [][]uint32 // of tests: pairs of a gap and the length of a run
	Layers []string
	Start  string // the link to open at

	dir string
}

func newPage(title, dir string) *Page { return &Page{Title: title, Made: time.Now().Unix(), dir: dir} }

// The layers.
const (
	coverage  = "coverage"
	mutants   = "mutants"
	suspicion = "suspicion"
	lit       = "slice"
)

// A Chart is bars, columns or points. One without rows says what is missing.
type Chart struct {
	Title, Kind, Unit string
	Series            []string
	Rows              []Row
	Missing           string `json:",omitempty"`
	Wide              bool   `json:",omitempty"`
}

// A Row has a value for each series. That of a point has its x, its y and its shade.
type Row struct {
	Label      string
	Values     []float64
	When       int64  `json:",omitempty"`
	Note, Link string `json:",omitempty"`
	Stale      bool   `json:",omitempty"`
}

// A File is source with what is known of its lines.
type File struct {
	Path, Text string
	Base       bool                      `json:",omitempty"` // it is the older side of a split
	Reach      []int                     `json:",omitempty"` // by line: one more than its set of tests, or zero if it has no code
	Marks      map[string][]journal.Mark `json:",omitempty"` // by layer
	Notes      []string                  `json:",omitempty"`
}

func (p *Page) addFile(path string, text []byte) *File {
	if short, err := filepath.Rel(p.dir, path); err == nil {
		path = short
	}
	p.Files = append(p.Files, &File{Path: filepath.ToSlash(path), Text: string(text), Marks: map[string][]journal.Mark{}})
	return p.Files[len(p.Files)-1]
}

// A Test is what is known of one.
type Test struct {
	Package, Name          string
	Verdict, Output, Stale string  `json:",omitempty"`
	Seconds                float64 `json:",omitempty"`
	Why                    string  `json:",omitempty"`
	When                   int64   `json:",omitempty"`
	Flaky                  int     `json:",omitempty"`
}

// A Split is a test whose two runs went differently. Its first place is where they part.
type Split struct {
	Test     string
	Verdicts [2]string
	Places   [][2]*Side
}

// A Side is a statement in one run.
type Side struct {
	File, Line, Times int
	Value             string
}
