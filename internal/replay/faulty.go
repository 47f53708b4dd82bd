package replay

import (
	"go/ast"
	"go/parser"
	"go/token"
	"slices"

	"golang.org/x/tools/go/ast/astutil"

	"github.com/winnow/winnow/internal/git"
	"github.com/winnow/winnow/internal/locate"
	"github.com/winnow/winnow/internal/source"
)

// faulty are the lines that a fix changes, and the declarations that they are in.
type faulty struct {
	lines        []source.Place
	declarations git.Changes
}

// add takes in the stretches of a file that a fix replaces. A line inside a statement stands for that statement.
// Where the fix only adds, the statements on each side of the gap are the faulty ones.
func (f *faulty) add(path string, stretches []git.Stretch) error {
	set := token.NewFileSet()
	file, err := parser.ParseFile(set, path, nil, parser.SkipObjectResolution)
	if err != nil {
		return err
	}
	line := func(p token.Pos) int { return set.PositionFor(p, false).Line }
	mark := func(number int) {
		if at := (source.Place{Path: path, Line: number}); !slices.Contains(f.lines, at) {
			f.lines = append(f.lines, at)
		}
	}
	starts := map[int]token.Pos{} // of the first node that begins on each line
	for node := range ast.Preorder(file) {
		if _, isComment := node.(*ast.Comment); !isComment && starts[line(node.Pos())] == 0 {
			if _, isGroup := node.(*ast.CommentGroup); !isGroup {
				starts[line(node.Pos())] = node.Pos()
			}
		}
	}
	blame := func(at token.Pos, isGap bool) {
		around, _ := astutil.PathEnclosingInterval(file, at, at+1)
		if len(around) < 2 {
			return
		}
		decl := around[len(around)-2]
		if general, ok := decl.(*ast.GenDecl); ok && general.Tok == token.IMPORT || isGap && decl.Pos() >= at || decl == file.Name {
			return
		}
		f.declarations[path] = append(f.declarations[path], git.Stretch{First: line(decl.Pos()), Last: line(decl.End())})
		if !isGap {
			mark(line(at))
		}
		for _, node := range around {
			list, isList := source.StatementsOf(node)
			next, _ := slices.BinarySearchFunc(list, at, func(s ast.Stmt, at token.Pos) int { return int(s.Pos() - at) })
			if _, isStatement := node.(ast.Stmt); isStatement && !isList && (!isGap || node.Pos() < at) {
				mark(line(node.Pos()))
				return
			} else if isList && next < len(list) {
				mark(line(list[next].Pos()))
			}
			if isList && next > 0 && isGap {
				mark(line(list[next-1].Pos()))
				return
			}
		}
	}
	for _, s := range stretches {
		found := false
		for number := s.First; number <= min(s.Last, line(file.FileEnd)); number++ {
			if starts[number] != 0 {
				blame(starts[number], false)
				found = true
			}
		}
		if !found && s.First <= set.File(file.Pos()).LineCount() {
			blame(set.File(file.Pos()).LineStart(s.First), true)
		}
	}
	return nil
}

// A Standing is the place that a ranking gives a fault, from one. With ties it is the mean over their orders.
// A fault that is not ranked stands last of all the lines or functions.
type Standing struct {
	Line, Function         float64
	LineExam, FunctionExam float64 // the same as shares of the code
}

// stand scores a ranking. A function stands where its best line does.
func (f *faulty) stand(c *locate.Cluster, r *locate.Report) (s Standing) {
	var lines, functions []entry
	seen := map[[2]string]bool{}
	for _, one := range c.Suspects {
		lines = append(lines, entry{one.Rank, f.has(one)})
		if key := [2]string{one.Path, one.Function}; !seen[key] {
			seen[key], functions = true, append(functions, entry{one.Rank, f.declarations.Touch(one.Path, one.Line, one.Line)})
		}
	}
	s.Line, s.Function = firstFaulty(lines, r.Lines), firstFaulty(functions, r.Functions)
	s.LineExam, s.FunctionExam = s.Line/float64(max(r.Lines, 1)), s.Function/float64(max(r.Functions, 1))
	return s
}

func (f *faulty) has(one *locate.Suspect) bool {
	return slices.Contains(f.lines, source.Place{Path: one.Path, Line: one.Line})
}

type entry struct {
	rank   int
	faulty bool
}

func firstFaulty(entries []entry, all int) float64 {
	first := slices.IndexFunc(entries, func(e entry) bool { return e.faulty })
	if first < 0 {
		return float64(max(all, len(entries)+1))
	}
	var before, tied, faults float64
	for _, e := range entries {
		if e.rank < entries[first].rank {
			before++
		} else if e.rank == entries[first].rank {
			tied, faults = tied+1, faults+float64(count(e.faulty))
		}
	}
	return before + (tied+1)/(faults+1)
}
