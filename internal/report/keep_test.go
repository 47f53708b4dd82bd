package report

import (
	"os"
	"path/filepath"
	"testing"
	"time"
)

func TestFindingsDoNotHoldForAFileSavedDuringTheRun(t *testing.T) {
	for name, c := range map[string]struct {
		saved time.Time
		holds bool
	}{
		"before":                   {began.Add(-time.Second), true},
		"during":                   {began.Add(time.Microsecond), false},
		"by a clock that is ahead": {began.Add(24 * time.Hour), true},
	} {
		dir := t.TempDir()
		path := filepath.Join(dir, "m.go")
		if err := os.WriteFile(path, []byte("package m"), 0o666); err != nil {
			t.Fatal(err)
		} else if err := os.Chtimes(path, time.Time{}, c.saved); err != nil {
			t.Fatal(err)
		}
		f := findings{}.in(dir)
		if each, all := sumsOf(dir, time.Now()); (f.Source == all) != c.holds || (f.Files["m.go"].Content == each["m.go"]) != c.holds {
			t.Errorf("saved %s: the finding is of %v, and the source is %v", name, f.Source, all)
		}
	}
}
