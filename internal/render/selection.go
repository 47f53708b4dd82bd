package render

import (
	"bufio"
	"encoding/json"
	"fmt"
	"io"
	"strings"

	"github.com/winnow/winnow/internal/impact"
)

// Selection prints the selected tests, one a line. With why it prints every test, with its class and reason.
// Places are relative to dir.
func Selection(w io.Writer, choices []impact.Choice, dir string, why, asJSON bool) error {
	out := bufio.NewWriter(w)
	for _, c := range choices {
		switch reason := c.Reason.Text; {
		case !why && !c.Runs():
		case asJSON:
			_ = json.NewEncoder(out).Encode(struct { // Flush reports it
				Package, Test string
				Class         impact.Class
				Reason        string `json:",omitempty"`
				File          string `json:",omitempty"`
				Line, Column  int    `json:",omitempty"`
			}{c.Package, c.Test, c.Class, reason, relative(dir, c.Reason.Place.Path), c.Reason.Place.Line, c.Reason.Place.Column})
		case !why:
			fmt.Fprintln(out, c.Package, c.Test)
		case reason == "":
			fmt.Fprintf(out, "%s %s\t%s\n", c.Package, c.Test, c.Class)
		default:
			fmt.Fprintf(out, "%s %s\t%s\t%s\n", c.Package, c.Test, c.Class, At(dir, c.Reason.Place, strings.ReplaceAll(reason, "\n", "; ")))
		}
	}
	return out.Flush()
}
