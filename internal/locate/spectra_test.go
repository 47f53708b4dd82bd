package locate

import (
	"fmt"
	"slices"
	"testing"

	"github.com/winnow/winnow/internal/gotool"
	"github.com/winnow/winnow/internal/runner"
)

func TestALargeSuiteGoesOnAfterACrash(t *testing.T) {
	var names []string
	for i := range 10_000 {
		names = append(names, fmt.Sprint("TestNumber", i))
	}
	start := runner.Job{Args: gotool.ParseArgs("", nil)}
	if job := resumed(start, names[:5], names[5:]); len(job.Skip) != 5 || job.Only != nil {
		t.Errorf("after 5 tests it skips %d and names %d", len(job.Skip), len(job.Only))
	}
	if job := resumed(start, names[:5000], names[5000:]); !job.Fits() || len(job.Only) < 100 || !slices.Equal(job.Only, names[5000:][:len(job.Only)]) {
		t.Errorf("after 5000 tests it skips %d and names %d", len(job.Skip), len(job.Only))
	}
}
