package render

import (
	"fmt"
	"io"
	"slices"
	"strings"
)

// ShowFirst moves some packages to the front of the output. It must be called before any event.
func (g *GoTest) ShowFirst(packages []string) {
	g.order = slices.Concat(packages, slices.DeleteFunc(g.order, func(pkg string) bool { return slices.Contains(packages, pkg) }))
}

// Changed says why a watch starts a run. Paths are shown relative to dir.
func Changed(w io.Writer, dir string, files []string) {
	if len(files) > 0 {
		fmt.Fprintf(w, "\nwinnow: %s changed\n", someFiles(dir, files))
	}
}

// Waiting says that a watch is idle, and which files it has stopped heeding.
func Waiting(w io.Writer, dir string, ignored []string) {
	if len(ignored) > 0 {
		fmt.Fprintf(w, "winnow: the tests seem to write %s, so changes there during a run start no other; if it was you, save again\n", someFiles(dir, ignored))
	}
	fmt.Fprintln(w, "winnow: waiting for changes")
}

func someFiles(dir string, files []string) string {
	const named = 3
	var names []string
	for _, file := range files[:min(len(files), named)] {
		names = append(names, oneLine(relative(dir, file)))
	}
	if len(files) > named {
		return fmt.Sprintf("%s and %d more", strings.Join(names, ", "), len(files)-named)
	}
	return strings.Join(names, ", ")
}
