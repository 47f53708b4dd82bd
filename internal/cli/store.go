package cli

import (
	"fmt"
	"os"

	"github.com/winnow/winnow/internal/remote"
	"github.com/winnow/winnow/internal/render"
	"github.com/winnow/winnow/internal/store"
)

func openStore() (*store.Store, error) {
	st, err := store.Open()
	if err == nil {
		st.Remote, err = remote.FromEnvironment()
	}
	return st, err
}

// closeStore warns of what went wrong with the store, none of which changes a result.
func closeStore(st *store.Store) {
	if st.Tidy(); st.Err() != nil {
		fmt.Fprintf(os.Stderr, "winnow: the store was not updated, so these tests may run again: %v\n", st.Err())
	}
	if err := st.Remote.Err(); err != nil {
		fmt.Fprintf(os.Stderr, "winnow: warning: the remote store failed, so more tests may run: %v\n", err)
	}
}

// withStore calls f with the local store, and a bar that is gone when it returns.
func withStore(f func(*store.Store, *render.Bar) error) error {
	st, err := store.Open()
	if err != nil {
		return err
	}
	defer st.Tidy()
	bar := render.NewBar(os.Stderr)
	defer bar.Clear()
	return f(st, bar)
}
