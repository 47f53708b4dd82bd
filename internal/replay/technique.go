package replay

import (
	"bytes"
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"io"
	"os"
	"os/exec"
	"slices"

	"github.com/winnow/winnow/internal/gotool"
	"github.com/winnow/winnow/internal/impact"
	"github.com/winnow/winnow/internal/process"
	"github.com/winnow/winnow/internal/store"
	"github.com/winnow/winnow/internal/trace"
	"github.com/winnow/winnow/internal/tracediff"
)

// CompareCommand is the hidden winnow command that calls [Compare]. It is a process of its own
// because records hold only in the environment that the tests had.
const CompareCommand = "compare-techniques"

func techniques(untraced bool) []string {
	names := impact.Techniques()
	if untraced {
		return names
	}
	return slices.Insert(names, len(names)-1, tracediff.Techniques()...)
}

func (r *replay) compare(ctx context.Context, hash string) ([]impact.Comparison, error) {
	// The tests may have written to the tree.
	if err := r.winnow.checkOut(ctx, hash); err != nil {
		return nil, err
	}
	cache := r.before.cache
	if r.untraced {
		cache = ""
	}
	var out, remarks bytes.Buffer
	cmd := exec.Command(r.self, append([]string{CompareCommand, r.before.dir, cache}, r.words()...)...)
	cmd.Dir, cmd.Stdout, cmd.Stderr = r.winnow.dir, &out, &remarks
	cmd.Env = append(slices.Clip(r.winnow.env), "WINNOW_CACHE="+r.store(baseline))
	if err := process.Run(ctx, cmd); err != nil {
		return nil, fmt.Errorf("comparing techniques: %w", process.Explained(err, remarks.String()))
	}
	var comparisons []impact.Comparison
	err := json.Unmarshal(out.Bytes(), &comparisons)
	return comparisons, err
}

// maxTrace keeps the comparison short. A test with a longer trace counts as selected.
const maxTrace = 8 << 20

// Compare writes what each technique makes of the change from the folder before to the current one.
// Those that need traces are tried if there is a build cache for them, which must be neither side's.
func Compare(ctx context.Context, w io.Writer, before, cache string, words []string) error {
	st, err := store.Open()
	if err != nil {
		return err
	}
	dir, err := os.Getwd()
	if err != nil {
		return err
	}
	comparisons, err := impact.Compare(ctx, before, dir, words, st)
	if over, _ := errors.AsType[*gotool.HandOver](err); err != nil && over == nil {
		return err
	}
	// A trace can select only a test that ran something which has changed.
	var tests []*tracediff.Test
	var open []*impact.Comparison
	for i, c := range comparisons {
		if c.New {
			comparisons[i].By = append(comparisons[i].By, tracediff.Techniques()...)
		} else if c.Reaches {
			tests, open = append(tests, &tracediff.Test{Package: c.Package, Name: c.Test}), append(open, &comparisons[i])
		}
	}
	if cache != "" && len(tests) > 0 {
		if err := os.Setenv("GOCACHE", cache); err != nil {
			return err
		}
		by, err := tracediff.Select(ctx, tracediff.Options{Dir: dir, Words: words, Base: before, Limits: trace.Limits{Size: maxTrace}}, st, tests)
		for i, c := range open {
			if c.By = append(c.By, by[i]...); err != nil {
				c.By = append(c.By, tracediff.Techniques()...) // what cannot be traced cannot be ruled out
			}
		}
	}
	return errors.Join(json.NewEncoder(w).Encode(comparisons), context.Cause(ctx))
}
