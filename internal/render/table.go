package render

import (
	"fmt"
	"io"
	"strings"
	"text/tabwriter"
)

func newTable(w io.Writer) *tabwriter.Writer { return tabwriter.NewWriter(w, 0, 0, 2, ' ', 0) }

func percent(share float64) string { return fmt.Sprintf("%.1f%%", 100*share) }

// clip fits text from elsewhere into a cell.
func clip(text string, width int) string {
	letters := []rune(strings.Join(strings.Fields(printable(text)), " "))
	if len(letters) > width {
		return string(letters[:width-1]) + "…"
	}
	return string(letters)
}
