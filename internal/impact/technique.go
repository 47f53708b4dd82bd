package impact

import (
	"bytes"
	"cmp"
	"context"
	"fmt"
	"io"
	"math/rand/v2"
	"os"
	"path/filepath"
	"slices"
	"time"

	"github.com/rogpeppe/go-internal/diff"

	"github.com/winnow/winnow/internal/record"
	"github.com/winnow/winnow/internal/setcover"
	"github.com/winnow/winnow/internal/source"
	"github.com/winnow/winnow/internal/store"
)

// A technique is one way to select among tests that have a record. All but the last are here only
// to be compared with it: they are not safe, and never decide what runs.
type technique struct {
	name    string
	selects func(*change, *test) bool
	// sample, in its place, takes some of the tests which winnow selects, given the cheapest of them that run all their blocks.
	sample func(p *setcover.Problem, cover []int) []int
}

var techniques = []technique{
	{name: "package", selects: func(c *change, _ *test) bool { return c.before.Target.Source() != c.pkg.Source() }},
	{name: "file", selects: anyUnit((*change).fileChanged)},
	{name: "line", selects: anyUnit((*change).lineChanged)},
	{name: "function", selects: anyUnit((*change).functionChanged)},
	{name: "entity", selects: anyUnit((*change).entityChanged)},
	{name: "minimised", sample: func(_ *setcover.Problem, cover []int) []int { return cover }},
	{name: "clustered", sample: func(p *setcover.Problem, cover []int) []int {
		return setcover.Clustered(p, len(cover), rand.New(rand.NewPCG(1, 2)))
	}},
	{name: "pareto", sample: func(p *setcover.Problem, cover []int) []int {
		// The knee of the front: where the share of blocks is furthest above the share of time.
		front := setcover.Front(p, &setcover.Problem{Sets: make([][]uint32, len(p.Sets))}, cover)
		gain := func(at setcover.Point) float64 { return float64(at.First)/float64(p.Elements) - at.Cost/p.Cost(cover) }
		return slices.MaxFunc(front, func(a, b setcover.Point) int { return cmp.Compare(gain(a), gain(b)) }).Chosen
	}},
	{name: "random", sample: func(p *setcover.Problem, cover []int) []int {
		return rand.New(rand.NewPCG(1, 2)).Perm(len(p.Sets))[:len(cover)]
	}},
	// An older record may spare the test, as after a revert. The other techniques have none to turn to.
	{name: "block", selects: func(_ *change, t *test) bool { return t.selected || t.record != t.last }},
}

func (c *change) isSelectedBy(way technique, t *test) bool {
	if way.sample == nil {
		return way.selects(c, t)
	} else if c.pool == nil {
		c.pool = newProspects()
		for _, other := range c.selection() {
			if !other.isMain() {
				c.pool.add(c.suite, other)
				c.pooled = append(c.pooled, other)
			}
		}
		c.cover = setcover.Solve(context.Background(), c.pool.Problem, time.Second).Chosen
	}
	if c.samples[way.name] == nil && len(c.cover) > 0 {
		c.samples[way.name] = way.sample(c.pool.Problem, c.cover)
	}
	return slices.ContainsFunc(c.samples[way.name], func(j int) bool { return c.pooled[j] == t })
}

// Techniques names the selection techniques that [Compare] tries. The last is winnow's own.
func Techniques() []string {
	var names []string
	for _, t := range techniques {
		names = append(names, t.name)
	}
	return names
}

// A Comparison is what each technique makes of one test.
type Comparison struct {
	Package, Test string
	Selected      bool     // winnow test would set out to run it
	New           bool     // it has no record
	Reaches       bool     // it has no record, or something that it ran, named or read has changed
	By            []string // the techniques that select it
}

// Compare tries every technique on the change from the source in folder before, from which the
// store's newest records were made, to the source in dir. It runs no test.
func Compare(ctx context.Context, before, dir string, words []string, st *store.Store) ([]Comparison, error) {
	s, err := Open(ctx, Options{Dir: dir, Words: words, Store: st, Stderr: io.Discard})
	if err != nil {
		return nil, err
	}
	old, err := load(ctx, Options{Dir: before, Words: words, Store: st, Stderr: io.Discard})
	if err != nil {
		return nil, err
	}
	targets := map[string]*source.Package{}
	for _, p := range old.Tree.Targets {
		targets[p.ImportPath] = p
	}
	var all []Comparison
	edits := map[string]*edit{}
	for _, suite := range s.suites {
		c := &change{suite: suite, roots: [2]string{before, dir}, edits: edits, functions: source.Set{}, entities: source.Set{}, samples: map[string][]int{}}
		if p := targets[suite.pkg.ImportPath]; p != nil {
			c.before = p.Program()
		}
		for _, t := range suite.tests {
			if t.allowed && !t.isMain() {
				all = append(all, c.compare(t))
			}
		}
		suite.view = nil
	}
	return all, nil
}

// A change is one package's test binary, before and after.
type change struct {
	*suite
	before *source.Program
	roots  [2]string

	// What has been worked out so far.
	edits               map[string]*edit // by the old file's path
	functions, entities source.Set
	pool                *prospects
	pooled              []*test
	cover               []int
	samples             map[string][]int // by technique
}

func (c *change) compare(t *test) Comparison {
	result := Comparison{Package: c.pkg.ImportPath, Test: t.name, Selected: t.selected}
	unknown := c.before == nil || t.last == nil || t.last.Units == nil
	result.New, result.Reaches = unknown, unknown || !c.history.of(t.last.Suite).holds(t.last)
	for _, technique := range techniques {
		if unknown || c.isSelectedBy(technique, t) {
			result.By = append(result.By, technique.name)
		}
	}
	return result
}

func anyUnit(changed func(*change, source.Unit) bool) func(*change, *test) bool {
	return func(c *change, t *test) bool {
		return slices.ContainsFunc(t.last.Units.ToArray(), func(id uint32) bool { return changed(c, t.last.Suite.Units[id]) })
	}
}

// entered returns the old declaration in which a unit shows that the test ran code, or nil.
func (c *change) entered(u source.Unit) *source.Declaration {
	if u.Kind != source.BlockUnit {
		return nil
	}
	return c.before.Declaration(u)
}

func (c *change) fileChanged(u source.Unit) bool {
	switch u.Kind {
	case record.FileUnit, record.StatUnit:
		return !c.inputs.Holds(u)
	case source.BlockUnit, source.NameUnit:
		d := c.before.Declaration(u)
		return d != nil && c.editOf(d.File).differs
	default:
		return false
	}
}

func (c *change) lineChanged(u source.Unit) bool {
	d := c.entered(u)
	return d != nil && c.editOf(d.File).blocks[blockName{d.Key, u.Part}]
}

func (c *change) functionChanged(u source.Unit) bool {
	d := c.entered(u)
	if d == nil {
		return false
	}
	changed, known := c.functions[d]
	if !known {
		changed = !c.program().Holds(d.WholeUnit())
		c.functions[d] = changed
	}
	return changed
}

func (c *change) entityChanged(u source.Unit) bool {
	d := c.entered(u)
	if d == nil {
		return false
	}
	changed, known := c.entities[d]
	if !known {
		changed = c.functionChanged(u)
		var named []*source.Symbol
		for _, code := range d.Pieces() {
			named = append(named, c.before.Facts(d, code).Symbols...)
		}
		c.before.Closure(named, func(s *source.Symbol) []*source.Symbol {
			changed = changed || !c.program().Holds(s.Unit)
			return nil
		})
		c.entities[d] = changed
	}
	return changed
}

// An edit is what became of an old file's text.
type edit struct {
	differs bool
	blocks  map[blockName]bool // those with a line that was changed, or that a new line touches
}

type blockName struct {
	declaration string
	part        uint32
}

func (c *change) editOf(f *source.File) *edit {
	if e := c.edits[f.Path]; e != nil {
		return e
	}
	// A file that cannot be found or read counts as empty.
	name, _ := filepath.Rel(c.roots[0], f.Path)
	now, _ := os.ReadFile(filepath.Join(c.roots[1], name))
	old, _ := f.Read()
	e := &edit{differs: !bytes.Equal(old, now), blocks: map[blockName]bool{}}
	if c.edits[f.Path] = e; !e.differs {
		return e
	}
	byLine, _ := f.BlocksByLine()
	touched := map[*source.Block]bool{}
	for _, line := range editedLines(old, now) {
		if line < len(byLine) {
			for _, b := range byLine[line] {
				touched[b] = true
			}
		}
	}
	for _, d := range f.Declarations {
		for i, b := range d.Blocks() {
			if touched[&d.Blocks()[i]] {
				e.blocks[blockName{d.Key, b.Part}] = true
			}
		}
	}
	return e
}

// editedLines numbers the old lines that were replaced or removed, and those on both sides of an insertion.
func editedLines(old, now []byte) []int {
	var lines []int
	next, replacing := -1, false // no line is next until the first hunk
	for text := range bytes.Lines(diff.Diff("old", old, "new", now)) {
		switch {
		case text[0] == '@':
			_, _ = fmt.Sscanf(string(text), "@@ -%d", &next) // the form is fixed
		case next < 0:
		case text[0] == '-':
			lines, next, replacing = append(lines, next), next+1, true
		case text[0] == '+' && !replacing:
			lines = append(lines, max(next-1, 0), next)
		case text[0] == ' ':
			next, replacing = next+1, false
		}
	}
	return lines
}
