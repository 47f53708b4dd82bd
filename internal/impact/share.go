package impact

import (
	"context"

	"github.com/winnow/winnow/internal/record"
	"github.com/winnow/winnow/internal/store"
)

func (s *Session) wants() (wants []store.Want) {
	for _, st := range s.suites {
		if st.pkg.Local && st.pkg.HasTests() {
			wants = append(wants, store.Want{Key: st.key, Tag: st.pkg.Source()})
		}
	}
	return wants
}

// Pull copies the newest records of the session's packages from the remote store, whatever the local one has.
func (s *Session) Pull(ctx context.Context) { s.Store.Pull(ctx, s.wants(), true) }

// Push copies the records of the present source to the remote store, if that may be written.
func (s *Session) Push(ctx context.Context) {
	if s.Store.Remote != nil {
		store.Push(ctx, s.Store, s.wants(), func(_ int, suite *record.Suite) *record.Suite {
			return suite.Redacted(s.inputs, s.Store.Remote.WithOutput)
		})
	}
}
