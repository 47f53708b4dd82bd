package render

import (
	"fmt"
	"io"

	"github.com/dustin/go-humanize"

	"github.com/winnow/winnow/internal/store"
)

// Store prints where a store is, what it holds and, after a trim, what went.
func Store(w io.Writer, st *store.Store, kept, removed store.Usage, trimmed, asJSON bool) error {
	if asJSON {
		return writeJSON(w, struct {
			Dir           string
			Limit         int64
			Kept, Removed store.Usage
		}{st.Dir, st.Limit, kept, removed})
	}
	size := func(n int64) string { return humanize.IBytes(uint64(n)) }
	if trimmed {
		fmt.Fprintf(w, "removed  %d entries, %s\n", removed.Entries, size(removed.Bytes))
	}
	_, err := fmt.Fprintf(w, "folder   %s\nentries  %d\nsize     %s\nlimit    %s\n", st.Dir, kept.Entries, size(kept.Bytes), size(st.Limit))
	return err
}

// Transfers prints how many entries came from a remote store, and went to it.
func Transfers(w io.Writer, r *store.Remote, asJSON bool) error {
	if asJSON {
		return writeJSON(w, struct{ Pulled, Pushed int64 }{r.Pulled.Load(), r.Pushed.Load()})
	}
	_, err := fmt.Fprintf(w, "pulled   %d entries\npushed   %d entries\n", r.Pulled.Load(), r.Pushed.Load())
	return err
}
