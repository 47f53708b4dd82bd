package shard

import (
	"encoding/json"
	"os"
	"path/filepath"
	"slices"
	"strconv"
	"strings"
	"testing"

	"github.com/winnow/winnow/internal/digest"
)

func TestParse(t *testing.T) {
	for text, want := range map[string]bool{
		"1/1": true, "2/4": true, "1024/1024": true,
		"0/4": false, "5/4": false, "1/1025": false, "2": false, "a/4": false, "1/2/3": false,
	} {
		if s, ok := Parse(text); ok != want || ok && strconv.Itoa(s.K)+"/"+strconv.Itoa(s.N) != text {
			t.Errorf("%s is read as %v, %v", text, s, ok)
		}
	}
}

func TestEachNameHasOneShard(t *testing.T) {
	counts := make([]int, 3)
	for i := range 90 {
		name, takers := strconv.Itoa(i), 0
		for k := range counts {
			if (Shard{K: k + 1, N: 3}).Takes(name) {
				takers++
				counts[k]++
			}
		}
		if takers != 1 || !(Shard{}).Takes(name) {
			t.Errorf("%d shards take %s; the only job does: %v", takers, name, Shard{}.Takes(name))
		}
	}
	if slices.Min(counts) < 15 {
		t.Errorf("90 names are dealt out as %v", counts)
	}
}

func group(pkg, test string, seconds float64, runs bool) Group {
	return Group{Package: pkg, Source: 7, Tests: []string{test}, Seconds: seconds, Runs: runs}
}

func TestBalance(t *testing.T) {
	for name, c := range map[string]struct {
		groups  []Group
		shards  []int
		seconds []float64
	}{
		"longest first": {
			[]Group{group("p", "A", 1, true), group("p", "B", 2.011, true), group("p", "C", 3, true)}, []int{2, 2, 1}, []float64{3.3, 3.31},
		},
		"a slightly shorter queue is not worth a second link": {
			[]Group{group("p", "A", 1, true), group("q", "B", 0.9, true), group("p", "C", 0.1, true)}, []int{1, 2, 1}, []float64{1.4, 1.2},
		},
		"skipped tests are spread too, and take no time": {
			[]Group{group("p", "A", 9, false), group("p", "B", 9, false), group("q", "C", 1, true)}, []int{1, 2, 1}, []float64{1.3, 0},
		},
	} {
		p := Balance(c.groups, 2)
		var shards []int
		for _, g := range c.groups {
			shards = append(shards, p.Packages[g.Package].ShardOf(g.Tests[0]))
		}
		if !slices.Equal(shards, c.shards) || !slices.Equal(p.Seconds, c.seconds) {
			t.Errorf("%s: got shards %v of %v seconds, want %v of %v", name, shards, p.Seconds, c.shards, c.seconds)
		}
	}
}

func twoShards() *Plan {
	return Balance([]Group{group("p", "A", 2, true), group("p", "B", 1, true)}, 2)
}

func says(err error, want string) bool {
	return err == nil && want == "" || err != nil && want != "" && strings.Contains(err.Error(), want)
}

func TestReadPlan(t *testing.T) {
	data, err := json.Marshal(twoShards())
	if err != nil {
		t.Fatal(err)
	}
	path := filepath.Join(t.TempDir(), "plan.json")
	if _, err := ReadPlan(path, 2); !os.IsNotExist(err) {
		t.Errorf("an absent plan gives %v", err)
	}
	for _, c := range []struct{ old, new, want string }{
		{"", "", ""},
		{"{", "\uFEFF{\r\n", ""},
		{"{", "\xff\xfe{", "JSON in UTF-8"},
		{"plan 1", "plan 2", `has the format "winnow plan 2"`},
		{"[", "[0,", "for 3 shards, not 2"},
		{`"B":2`, `"B":3`, "a shard that does not exist"},
		{`"shard":1`, `"shard":0`, "a shard that does not exist"},
		{`"p":`, `"q":null,"p":`, "tests of q"},
	} {
		if err := os.WriteFile(path, []byte(strings.Replace(string(data), c.old, c.new, 1)), 0o600); err != nil {
			t.Fatal(err)
		}
		if p, err := ReadPlan(path, 2); !says(err, c.want) || err == nil && p.Sum() != twoShards().Sum() {
			t.Errorf("with %q for %q: got %v, %v; want the error %q", c.new, c.old, p, err, c.want)
		}
	}
}

func TestPlanHoldsForOneSource(t *testing.T) {
	for want, sources := range map[string]map[string]digest.Sum{
		"":                      {"p": 7},
		"p or what it imports":  {"p": 8},
		"it lacks q":            {"p": 7, "q": 7},
		"has 1 packages, not 0": {},
	} {
		if err := twoShards().Check(sources); !says(err, want) {
			t.Errorf("%v: got %v, want %q", sources, err, want)
		}
	}
}

func TestSumTellsPlansApart(t *testing.T) {
	var none *Plan
	other := twoShards()
	other.Packages["p"].Tests["B"] = 1
	if none.Sum() != 0 || other.Sum() == twoShards().Sum() {
		t.Errorf("no plan has the sum %v, and two that differ %v and %v", none.Sum(), other.Sum(), twoShards().Sum())
	}
}
