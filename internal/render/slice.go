package render

import (
	"bufio"
	"bytes"
	"fmt"
	"io"
	"slices"
	"strconv"
	"strings"

	"github.com/winnow/winnow/internal/flow"
	"github.com/winnow/winnow/internal/slice"
)

// Slice prints a slice's places, one a line. On a terminal it prints the source, with the slice lit and what is near it dimmed.
func Slice(w io.Writer, s *slice.Slice, dir string) error {
	out := bufio.NewWriter(w)
	if columnsOf(w) == 0 {
		for _, l := range s.Lines {
			fmt.Fprintln(out, At(dir, l.Place(), l.Code()))
		}
		return out.Flush()
	}
	const around = 3
	paint := painter(w)
	for rest := s.Lines; len(rest) > 0; {
		file, lit, near := rest[0].File, map[int]bool{}, map[int]bool{}
		for ; len(rest) > 0 && rest[0].File == file; rest = rest[1:] {
			lit[rest[0].Number] = true
			for n := rest[0].Number - around; n <= rest[0].Number+around; n++ {
				near[n] = true
			}
		}
		for i, text := range slices.Collect(bytes.Lines(file.Text)) {
			n, code := i+1, printable(strings.TrimRight(string(text), "\r\n"))
			if near[n] && (!near[n-1] || n == 1) {
				fmt.Fprintf(out, "\n%s:%d\n", relative(dir, file.Path), n)
			}
			if lit[n] {
				fmt.Fprintf(out, "%5d > %s\n", n, code)
			} else if near[n] {
				fmt.Fprintln(out, paint(dim, fmt.Sprintf("%5d   %s", n, code)))
			}
		}
	}
	return out.Flush()
}

type jsonPlace struct {
	File         string
	Line, Column int
	Text         string `json:",omitempty"`
}

func placeOf(dir string, l flow.Line) jsonPlace {
	return jsonPlace{relative(dir, l.File.Path), l.Number, l.Column, l.Code()}
}

// SliceJSON prints a slice as one object.
func SliceJSON(w io.Writer, s *slice.Slice, dir string) error {
	doc := struct {
		Kind          slice.Kind
		Lines, Notes  []jsonPlace
		Failed        []string `json:",omitempty"`
		TracedSeconds float64  `json:",omitempty"`
	}{s.Kind, []jsonPlace{}, []jsonPlace{}, s.Failed, s.Traced.Seconds()}
	for _, l := range s.Lines {
		doc.Lines = append(doc.Lines, placeOf(dir, l))
	}
	for _, n := range s.Notes {
		doc.Notes = append(doc.Notes, jsonPlace{relative(dir, n.Path), n.Line, n.Column, n.Why})
	}
	return writeJSON(w, doc)
}

// SliceDot prints a slice as a graph for Graphviz. Control is dashed, and a dot stands for memory.
func SliceDot(w io.Writer, s *slice.Slice, dir string) error {
	out := bufio.NewWriter(w)
	quote := strings.NewReplacer(`\`, `\\`, `"`, `\"`, "&", "&amp;", "\t", " ")
	name := func(l flow.Line) string {
		if l.File == nil {
			return `"memory ` + strconv.Itoa(l.Number) + `"`
		}
		return fmt.Sprintf(`"%s:%d"`, quote.Replace(relative(dir, l.File.Path)), l.Number)
	}
	fmt.Fprintln(out, "digraph slice {\n\tnode [shape=box, fontname=monospace];")
	for _, l := range s.Lines {
		fmt.Fprintf(out, "\t%s [label=\"\\N\\n%s\"];\n", name(l), quote.Replace(printable(l.Code())))
	}
	fmt.Fprintln(out, "\tnode [shape=point];")
	for _, e := range s.Edges {
		style := ""
		if e.Control {
			style = " [style=dashed]"
		}
		fmt.Fprintf(out, "\t%s -> %s%s;\n", name(e.From), name(e.To), style)
	}
	fmt.Fprintln(out, "}")
	return out.Flush()
}

// SliceSummary says where a slice is not exact, and how large it is.
func SliceSummary(w io.Writer, s *slice.Slice, dir string) {
	const most = 5
	for _, n := range s.Notes[:min(len(s.Notes), most)] {
		fmt.Fprintln(w, "winnow:", At(dir, n.Place, n.Why))
	}
	if len(s.Notes) > most {
		fmt.Fprintf(w, "winnow: -json lists %s\n", Count(len(s.Notes)-most, "more such place"))
	}
	for _, name := range s.Failed {
		fmt.Fprintf(w, "winnow: %s failed while it was traced\n", name)
	}
	if s.Refused != "" {
		fmt.Fprintln(w, "winnow:", s.Refused)
	}
	fmt.Fprintf(w, "winnow: the %s slice has %d of %s of code\n", s.Kind, len(s.Lines), Count(s.Code, "line"))
}
