package mutate

import (
	"errors"
	"fmt"
	"io/fs"
	"os"
	"path/filepath"
	"regexp"
	"slices"
	"strings"

	"github.com/google/renameio/v2/maybe"

	"github.com/winnow/winnow/internal/textfile"
)

// A Baseline is a file that lists the survivors that a team has accepted.
//
// After its header, each line is a mutant's ID, its package, and any remark. Lines that start with # are comments.
// The remarks that [Baseline.Accept] writes end with the settings under which the mutant was found.
type Baseline struct {
	path  string
	lines []string          // as they were, but for the header
	ids   map[string]string // to packages
}

const (
	baselineHeader = "winnow baseline 1"
	maxBaseline    = 1 << 30
)

var (
	otherHeader = regexp.MustCompile(`^winnow baseline \d+$`)
	forRelease  = regexp.MustCompile(`(?m)^//go:build .*\bgo1\.`)
)

// ID matches the identifier of a mutant.
var ID = regexp.MustCompile(`^[0-9a-f]{12}$`)

// ReadBaseline reads a baseline. One that is about to be written need not exist.
func ReadBaseline(path string, mayBeNew bool) (*Baseline, error) {
	b := &Baseline{path: path, ids: map[string]string{}}
	text, err := textfile.ReadText(path, maxBaseline, func(text string) (string, error) { return text, nil })
	switch {
	case errors.Is(err, fs.ErrNotExist) && mayBeNew:
		_, err = os.Stat(filepath.Dir(path))
		return b, err
	case errors.Is(err, fs.ErrNotExist):
		return nil, fmt.Errorf("there is no baseline %s; -accept writes one", path)
	case err != nil:
		return nil, err
	}
	number, headed := 0, false
	for line := range strings.Lines(text) {
		number++
		line = strings.TrimSpace(line)
		switch words := strings.Fields(line); {
		case line == "" || line[0] == '#':
			b.lines = append(b.lines, line)
		case strings.Join(words, " ") == baselineHeader:
			headed = true
		case otherHeader.MatchString(line):
			return nil, fmt.Errorf("%s:%d: this is %q, and this winnow reads only %q; upgrade winnow", path, number, line, baselineHeader)
		case !headed:
			return nil, fmt.Errorf("%s:%d: a baseline is UTF-8 text that starts with %q, not %.40q", path, number, baselineHeader, line)
		case len(words) < 2 || !ID.MatchString(words[0]):
			return nil, fmt.Errorf("%s:%d: want a mutant's identifier and its package on a line of their own, not %.60q", path, number, line)
		default:
			b.lines, b.ids[words[0]] = append(b.lines, line), words[1]
		}
	}
	return b, nil
}

// Apply marks the report's survivors that the baseline lists.
func (b *Baseline) Apply(r *Report) {
	for _, result := range r.Results {
		if result.Lives() && b.ids[result.ID] != "" {
			result.Status = Accepted
		}
	}
}

// Accept adds the report's survivors to the file, and takes out the mutants that are now killed or gone.
// Every other line stays as it is. A mutant that is missing under other settings than its own need not be gone.
func (b *Baseline) Accept(r *Report) error {
	now, err := ReadBaseline(b.path, true) // it may have been edited during the run
	if err != nil {
		return err
	}
	*b = *now
	settings, withRelease := " ("+r.settings+")", " ("+r.settings+" "+r.release+")"
	killed := map[string]bool{}
	for _, f := range r.Files {
		end := settings
		if forRelease.Match(f.Text) {
			end = withRelease
		}
		for _, m := range f.Results {
			if killed[m.ID] = m.Status >= Killed; m.Lives() && b.ids[m.ID] == "" {
				b.ids[m.ID] = f.Package
				b.lines = append(b.lines, fmt.Sprintf("%s %s %s in %s%s", m.ID, f.Package, m.Operator, m.Decls[0], end))
			}
		}
	}
	b.lines = slices.DeleteFunc(b.lines, func(line string) bool {
		words := strings.Fields(line)
		if line == "" || line[0] == '#' {
			return false
		}
		id, known := words[0], r.known[words[1]]
		return killed[id] || known != nil && !known[id] && (strings.HasSuffix(line, settings) || strings.HasSuffix(line, withRelease))
	})
	path := b.path
	if real, err := filepath.EvalSymlinks(path); err == nil {
		path = real
	}
	return maybe.WriteFile(path, []byte(strings.Join(append([]string{baselineHeader}, b.lines...), "\n")+"\n"), 0o666)
}
