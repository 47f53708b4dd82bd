package replay

import (
	"cmp"
	"context"
	"maps"
	"slices"

	"github.com/winnow/winnow/internal/gotool"
)

// A Difference is a test on whose verdict the two sides disagreed.
type Difference struct {
	Package    string
	Test       string `json:",omitempty"` // empty if only the package's own verdict differs
	Go, Winnow string // pass, fail, skip or none
	Cause      Cause
}

// A Cause is what reruns made of a difference.
type Cause string

// The causes.
const (
	Real  Cause = "real"  // each side stood by its verdict
	Flaky Cause = "flaky" // one side gave two verdicts from the same start
	Stale Cause = "stale" // go test's came from its cache, and every fresh run agreed with winnow
)

// reruns is how often each side must repeat its verdict for a difference to be real.
const reruns = 4

func (o *outcome) verdict(n name) string { return cmp.Or(o.verdicts[n], "none") }

func (d Difference) name() name { return name{d.Package, d.Test} }

// differences compares verdicts, and names each disagreement once, at the test that has it.
func differences(plain, winnow *outcome) []Difference {
	differs := func(n name) bool { return plain.verdicts[n] != winnow.verdicts[n] }
	names := slices.Concat(slices.Collect(maps.Keys(plain.verdicts)), slices.Collect(maps.Keys(winnow.verdicts)))
	names = slices.DeleteFunc(names, func(n name) bool {
		// Subtests may be named after ports, times and temporary files.
		return !differs(n) || n != n.top() && (differs(n.top()) || plain.verdicts[n] == "" || winnow.verdicts[n] == "")
	})
	slices.SortFunc(names, func(a, b name) int { return cmp.Or(cmp.Compare(a.pkg, b.pkg), cmp.Compare(a.test, b.test)) })
	names = slices.Compact(names)
	var found []Difference
	for i, n := range names {
		if n.test != "" || i+1 == len(names) || names[i+1].pkg != n.pkg {
			found = append(found, Difference{n.pkg, n.test, plain.verdict(n), winnow.verdict(n), Real})
		}
	}
	return found
}

// findCauses runs the packages in dispute again. Winnow starts each time from the records that it
// had: running everything would hide a wrong selection. Neither side's later commits gain by it,
// since each builds only what it has built already, and keeps no result.
func (r *replay) findCauses(ctx context.Context, hash string, plain *outcome, found []Difference) error {
	rerun := func(c *clone, run func(words []string) (*outcome, error), judge func(*Difference, string)) error {
		for range reruns {
			var packages []string
			for _, d := range found {
				if d.Cause != Flaky {
					packages = append(packages, d.Package)
				}
			}
			if len(packages) == 0 {
				break
			}
			if err := c.checkOut(ctx, hash); err != nil {
				return err
			}
			again, err := run(r.args.For(slices.Compact(packages)))
			if err != nil {
				return err
			}
			for i, d := range found {
				if d.Cause != Flaky {
					judge(&found[i], again.verdict(d.name()))
				}
			}
		}
		return nil
	}

	upheld := map[name]bool{}
	err := rerun(r.plain, func(words []string) (*outcome, error) {
		return r.plain.timed(ctx, gotool.TestCommand(append([]string{"-count=1"}, words...)))
	}, func(d *Difference, verdict string) {
		switch {
		case verdict == d.Go && d.Cause == Real:
			upheld[d.name()] = true
		case verdict == d.Winnow && plain.cached[d.Package] && !upheld[d.name()]:
			d.Cause = Stale
		default:
			d.Cause = Flaky
		}
	})
	if err != nil {
		return err
	}
	return rerun(r.winnow, func(words []string) (*outcome, error) {
		if err := duplicate(r.store(prior), r.store(spare)); err != nil {
			return nil, err
		}
		return r.winnowTest(ctx, spare, words)
	}, func(d *Difference, verdict string) {
		if verdict != d.Winnow {
			d.Cause = Flaky
		}
	})
}
