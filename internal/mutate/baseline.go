package mutate

import (
	"errors"
	"fmt"
	"io/fs"
	"maps"
	"os"
	"path/filepath"
	"regexp"
	"slices"
	"strings"

	"github.com/google/renameio/v2/maybe"
)

// A Baseline is a file that lists the survivors that a team has accepted.
//
// After its header, each line is a mutant's ID, its package, and any remark. Lines that start with # are comments.
type Baseline struct {
	path  string
	lines []string          // as they were, but for the header
	ids   map[string]string // to packages
}

const baselineHeader = "winnow baseline 1"

var (
	otherHeader = regexp.MustCompile(`^winnow baseline \d+$`)
	lineEnds    = strings.NewReplacer("\r\n", "\n", "\r", "\n")
)

// ID matches the identifier of a mutant.
var ID = regexp.MustCompile(`^[0-9a-f]{12}$`)

// ReadBaseline reads a baseline. One that is about to be written need not exist.
func ReadBaseline(path string, mayBeNew bool) (*Baseline, error) {
	b := &Baseline{path: path, ids: map[string]string{}}
	data, err := os.ReadFile(path)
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
	for line := range strings.Lines(lineEnds.Replace(strings.TrimPrefix(string(data), "\uFEFF"))) {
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
// Every other line stays as it is.
func (b *Baseline) Accept(r *Report) error {
	ids := maps.Clone(b.ids)
	maps.DeleteFunc(b.ids, func(id, pkg string) bool { return r.known[pkg] != nil && !r.known[pkg][id] })
	for f, result := range r.Results {
		if result.Status >= Killed {
			delete(b.ids, result.ID)
		} else if result.Lives() && b.ids[result.ID] == "" {
			b.ids[result.ID] = f.Package
			b.lines = append(b.lines, fmt.Sprintf("%s %s %s in %s", result.ID, f.Package, result.Operator, result.Decls[0]))
		}
	}
	b.lines = slices.DeleteFunc(b.lines, func(line string) bool {
		words := strings.Fields(line)
		return len(words) > 0 && ids[words[0]] != "" && b.ids[words[0]] == ""
	})
	path := b.path
	if real, err := filepath.EvalSymlinks(path); err == nil {
		path = real
	}
	return maybe.WriteFile(path, []byte(strings.Join(append([]string{baselineHeader}, b.lines...), "\n")+"\n"), 0o666)
}
