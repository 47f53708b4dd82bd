package render

import (
	"encoding/json"
	"io"
)

// writeJSON writes a value on one line, and leaves the <, > and & of Go code readable.
func writeJSON(w io.Writer, value any) error {
	encoder := json.NewEncoder(w)
	encoder.SetEscapeHTML(false)
	return encoder.Encode(value)
}

// indentedJSON writes a value that people may read too.
func indentedJSON(w io.Writer, value any) error {
	encoder := json.NewEncoder(w)
	encoder.SetIndent("", "\t")
	return encoder.Encode(value)
}
