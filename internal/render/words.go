package render

import (
	"fmt"
	"path/filepath"
	"strings"

	"github.com/winnow/winnow/internal/source"
)

// At puts a place before text in the form that editors can jump to.
func At(dir string, place source.Place, text string) string {
	if place.Path == "" {
		return text
	}
	return fmt.Sprintf("%s:%d:%d: %s", relative(dir, place.Path), max(place.Line, 1), max(place.Column, 1), text)
}

func relative(dir, path string) string {
	if rel, err := filepath.Rel(dir, path); err == nil {
		return rel
	}
	return path
}

// Count gives a number with its noun.
func Count(n int, noun string) string {
	if n == 1 {
		return "1 " + noun
	}
	return fmt.Sprintf("%d %ss", n, noun)
}

func some(names []string) string {
	if extra := len(names) - maxNamed; extra > 0 {
		return fmt.Sprintf("%s and %d more", strings.Join(names[:maxNamed], ", "), extra)
	}
	return strings.Join(names, ", ")
}
