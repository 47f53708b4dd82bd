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
	return using(store.Open, (*store.Store).Tidy, f)
}

// withSharedStore is withStore with the remote one behind it.
func withSharedStore(f func(*store.Store, *render.Bar) error) error {
	return using(openStore, closeStore, f)
}

func using(open func() (*store.Store, error), finish func(*store.Store), f func(*store.Store, *render.Bar) error) error {
	st, err := open()
	if err != nil {
		return err
	}
	defer finish(st)
	bar := render.NewBar(os.Stderr)
	defer bar.Clear()
	return f(st, bar)
}
