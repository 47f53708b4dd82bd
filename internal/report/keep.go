package report

import (
	"cmp"
	"fmt"
	"os"
	"path/filepath"
	"strings"
	"time"

	"github.com/winnow/winnow/internal/cover"
	"github.com/winnow/winnow/internal/criteria"
	"github.com/winnow/winnow/internal/digest"
	"github.com/winnow/winnow/internal/impact"
	"github.com/winnow/winnow/internal/journal"
	"github.com/winnow/winnow/internal/locate"
	"github.com/winnow/winnow/internal/mutate"
	"github.com/winnow/winnow/internal/store"
)

func moduleOf(s *impact.Session) string {
	return cmp.Or(s.Tool.Env["GOWORK"], s.Tool.Env["GOMOD"])
}

// KeepRun adds a run of winnow test to the journal.
func KeepRun(s *impact.Session, summary impact.Summary, took time.Duration) {
	entry := journal.Runs(s.Store, moduleOf(s))
	runs := append(entry.Read(), journal.Run{When: time.Now().Unix(), Ran: summary.Ran, Reused: summary.Reused, Took: took, Saved: summary.Saved, Failed: summary.Status != 0})
	entry.Write(runs[max(len(runs)-journal.MaxRuns, 0):])
}

// began is when the command did. What it found may be of the text that a file had then.
var began = time.Now()

// sumsOf hashes the Go files in a folder, each and all together. One that cannot be read, or that was saved between some time and now, counts as changed.
func sumsOf(dir string, since time.Time) (each map[string]digest.Sum, all digest.Sum) {
	each = map[string]digest.Sum{}
	entries, _ := os.ReadDir(dir)
	for _, entry := range entries {
		if !strings.HasSuffix(entry.Name(), ".go") {
			continue
		}
		path := filepath.Join(dir, entry.Name())
		sum, _ := digest.File(path)
		if info, err := os.Stat(path); err == nil && info.ModTime().After(since) && info.ModTime().Before(time.Now()) {
			sum = 0
		}
		each[entry.Name()], all = sum, all+sum
	}
	return each, all
}

// findings gathers those of one kind, by folder.
type findings map[string]*journal.Finding

func (all findings) in(dir string) *journal.Finding {
	if all[dir] == nil {
		each, sum := sumsOf(dir, began)
		all[dir] = &journal.Finding{When: time.Now().Unix(), Source: sum, Files: map[string]*journal.File{}}
		for name, content := range each {
			all[dir].Files[name] = &journal.File{Content: content}
		}
	}
	return all[dir]
}

func (all findings) mark(path string, m journal.Mark) {
	if f := all.in(filepath.Dir(path)).Files[filepath.Base(path)]; f != nil {
		f.Marks = append(f.Marks, m)
	}
}

func (all findings) count(path string, weight int, met bool) {
	f := all.in(filepath.Dir(path))
	if f.Required += weight; met {
		f.Met += weight
	}
}

func (all findings) write(st *store.Store, kind string) {
	for dir, f := range all {
		journal.Findings(st, kind, dir).Write(f)
	}
}

// KeepCoverage notes the totals of whole packages, and what is unmet.
func KeepCoverage(st *store.Store, r *cover.Report, of criteria.Set) {
	for criterion, name := range of.Each {
		all := findings{}
		for f, item := range r.Each(criterion) {
			if item.Counts() {
				all.count(f.Path, item.Weight, item.Met())
			}
			if item.Counts() && !item.Met() {
				all.mark(f.Path, journal.Mark{Line: item.Line, Text: item.Advice + " (" + name + ")"})
			}
		}
		all.write(st, name)
	}
}

// KeepMutants notes the scores of whole packages, and the survivors.
func KeepMutants(st *store.Store, r *mutate.Report) {
	const room = 160
	all := findings{}
	for f, m := range r.Results {
		if m.Status != mutate.Accepted {
			all.count(f.Path, 1, !m.Lives())
		}
		if m.Lives() {
			fate := map[mutate.Status]string{mutate.NoCoverage: "is not covered", mutate.Survived: "survives"}[m.Status]
			all.mark(f.Path, journal.Mark{Line: m.Line, Text: fmt.Sprintf("%s mutant %s %s\n- %.*s\n+ %.*s", m.Operator, m.ID, fate, room, f.Text[m.Span.Start:m.Span.End], room, m.Replacement)})
		}
	}
	all.write(st, journal.Mutants)
}

// maxSuspects is how many of each cause are noted.
const maxSuspects = 20

// KeepSuspects notes the best of them, and forgets the earlier ones in the same packages.
func KeepSuspects(st *store.Store, r *locate.Report) {
	all := findings{}
	for _, dir := range r.Folders {
		all.in(dir)
	}
	for _, c := range r.Clusters {
		for _, one := range c.Suspects[:min(len(c.Suspects), maxSuspects)] {
			all.mark(one.Path, journal.Mark{Line: one.Line, Rank: one.Rank, Text: fmt.Sprintf("suspect #%d for %s: %s", one.Rank, c.Tests[0], strings.Join(one.Evidence, "; "))})
		}
	}
	all.write(st, journal.Suspects)
}
