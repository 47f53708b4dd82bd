package tracediff

import (
	"testing"

	"github.com/winnow/winnow/internal/digest"
)

// An edit can make a statement the same as a later one, which must keep its own twin.
func TestPairKeepsPlacesAroundAnEdit(t *testing.T) {
	places := map[*statement]int{}
	list := func(keys ...digest.Sum) (all []*statement) {
		for i, key := range keys {
			all = append(all, &statement{exact: key})
			places[all[i]] = i
		}
		return all
	}
	keys := []func(*statement) digest.Sum{func(s *statement) digest.Sum { return s.exact }, func(s *statement) digest.Sum { return s.shape }}
	pairs := 0
	pair(list(1, 2, 3, 4, 5), list(1, 4, 3, 4, 5), keys, func(a, b *statement) {
		if pairs++; places[a] != places[b] {
			t.Errorf("paired statement %d with %d", places[a], places[b])
		}
	})
	if pairs != 5 {
		t.Errorf("got %d pairs, want 5", pairs)
	}
}
