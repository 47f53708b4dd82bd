// Package shard divides work among jobs that cannot talk to one another.
//
// Who gets what follows from the source alone, or from a plan that is tied to the source. It never
// depends on the store, so jobs agree whenever they start.
package shard

import (
	"bytes"
	"cmp"
	"encoding/json"
	"fmt"
	"maps"
	"os"
	"slices"
	"strconv"
	"strings"

	"github.com/winnow/winnow/internal/digest"
)

// Max is the most shards that a run can have.
const Max = 1024

// A Shard is job K of N, from 1. Its zero value is the only job.
type Shard struct {
	K, N int
	Plan *Plan `json:"-"`
}

// Parse reads K/N.
func Parse(text string) (s Shard, ok bool) {
	k, n, _ := strings.Cut(text, "/")
	var errK, errN error
	s.K, errK = strconv.Atoi(k)
	s.N, errN = strconv.Atoi(n)
	return s, errK == nil && errN == nil && 1 <= s.K && s.K <= s.N && s.N <= Max
}

// Takes reports whether something that is dealt out by name falls to this shard.
func (s Shard) Takes(name ...string) bool {
	return s.N == 0 || int(digest.Strings(name...)%digest.Sum(s.N))+1 == s.K
}

// A Plan gives each test its shard.
type Plan struct {
	Format   string              `json:"format"`
	Seconds  []float64           `json:"seconds"` // foreseen for each shard
	Packages map[string]*Package `json:"packages"`
}

// A Package is one package's part of a plan.
type Package struct {
	Source string         `json:"source"`
	Shard  int            `json:"shard"` // for its tests that are not listed
	Tests  map[string]int `json:"tests,omitempty"`
}

const planFormat = "winnow plan 1"

// ShardOf returns the shard of a test.
func (p *Package) ShardOf(test string) int { return cmp.Or(p.Tests[test], p.Shard) }

// ReadPlan reads a plan for so many shards.
func ReadPlan(path string, shards int) (*Plan, error) {
	data, err := os.ReadFile(path)
	if err != nil {
		return nil, err
	}
	p := new(Plan)
	if err := json.Unmarshal(bytes.TrimPrefix(data, []byte("\uFEFF")), p); err != nil {
		return nil, fmt.Errorf("%s is not what winnow plan writes, which is JSON in UTF-8: %w", path, err)
	} else if p.Format != planFormat {
		return nil, fmt.Errorf("%s has the format %q, and this winnow reads %q", path, p.Format, planFormat)
	} else if len(p.Seconds) != shards {
		return nil, fmt.Errorf("%s is a plan for %d shards, not %d", path, len(p.Seconds), shards)
	}
	for name, pkg := range p.Packages {
		if pkg == nil || slices.ContainsFunc(append(slices.Collect(maps.Values(pkg.Tests)), pkg.Shard), func(k int) bool { return k < 1 || k > shards }) {
			return nil, fmt.Errorf("%s gives tests of %s to a shard that does not exist", path, name)
		}
	}
	return p, nil
}

// Check fails unless the plan was made for just these packages, with these hashes of their source.
func (p *Plan) Check(sources map[string]digest.Sum) error {
	for _, path := range slices.Sorted(maps.Keys(sources)) {
		if planned := p.Packages[path]; planned == nil {
			return fmt.Errorf("the plan does not match the source: it lacks %s; give winnow plan the same packages", path)
		} else if planned.Source != sources[path].String() {
			return fmt.Errorf("the plan does not match the source: %s or what it imports is otherwise; run winnow plan again, with the same build flags", path)
		}
	}
	if len(p.Packages) != len(sources) {
		return fmt.Errorf("the plan does not match the source: it has %d packages, not %d", len(p.Packages), len(sources))
	}
	return nil
}

// Sum hashes who gets what. It is zero without a plan.
func (p *Plan) Sum() digest.Sum {
	if p == nil {
		return 0
	}
	data, _ := json.Marshal(p.Packages) // strings and numbers always encode
	return digest.Bytes(data)
}
