package mutate

import (
	"slices"
	"testing"
)

func TestMergeDropsKillsByUnreliableTests(t *testing.T) {
	flaky, steady := &Test{"p", "TestFlaky"}, &Test{"p", "TestSteady"}
	all := Merge([]*Report{
		{Files: []*File{{Path: "p.go", Results: []*Result{
			{Order: 0, Status: Killed, KilledBy: []*Test{flaky}},
			{Order: 2, Status: Killed, KilledBy: []*Test{flaky, steady}},
		}}}},
		{Files: []*File{{Path: "p.go", Results: []*Result{{Order: 1, Status: Survived}}}}, Excluded: []Excluded{{Test: *flaky, Why: Flaky}}},
	})
	var statuses []Status
	var killers []*Test
	for _, r := range all.Results {
		statuses, killers = append(statuses, r.Status), append(killers, r.KilledBy...)
	}
	if want := []Status{Undecided, Survived, Killed}; !slices.Equal(statuses, want) || !slices.Equal(killers, []*Test{steady}) {
		t.Errorf("got %v with the killers %v, want %v with only %v", statuses, killers, want, steady)
	}
}
