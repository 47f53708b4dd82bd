package tracediff

import (
	"testing"
	"time"

	"github.com/winnow/winnow/internal/flow"
	"github.com/winnow/winnow/internal/runner"
)

func TestReruns(t *testing.T) {
	after := func(steady, varying int) (p patience) {
		for i := range steady + varying {
			p.note(i >= varying)
		}
		return p
	}
	for _, c := range []struct {
		name         string
		patience     patience
		chance, long bool
		spent        time.Duration
		want         int
	}{
		{name: "at first", want: 4},
		{name: "before the suite is trusted", patience: after(31, 0), want: 4},
		{name: "once it is", patience: after(32, 0), want: 1},
		{name: "by chance, even then", patience: after(32, 0), chance: true, want: 4},
		{name: "if it has ever varied", patience: after(100, 1), want: 4},
		{name: "slow", spent: time.Minute},
		{name: "slow, by chance", chance: true, spent: time.Minute, want: 2},
		{name: "slow and long, by chance", chance: true, long: true, spent: time.Minute, want: 1},
	} {
		got := 0
		for c.patience.allows(got, c.chance, c.long, c.spent) {
			got++
		}
		if got != c.want {
			t.Errorf("%s: got %d reruns, want %d", c.name, got, c.want)
		}
	}
}

// Whether a difference may rest on chance decides how far one rerun is trusted.
func TestChance(t *testing.T) {
	c := &comparison{sides: [2]*side{{Program: new(flow.Program)}, {Program: new(flow.Program)}}}
	for name, r := range map[string]struct {
		work run
		want bool
	}{
		"plain":           {run{}, false},
		"goroutines":      {run{concurrent: true}, true},
		"another verdict": {run{verdict: runner.Fail}, true},
	} {
		if got := c.find([2]*run{{}, &r.work}).chance; got != r.want {
			t.Errorf("%s: got %t, want %t", name, got, r.want)
		}
	}
}
