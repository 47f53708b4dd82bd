package locate

import (
	"cmp"
	"errors"
	"math"
	"slices"

	"github.com/winnow/winnow/internal/flow"
	"github.com/winnow/winnow/internal/trace"
)

// A Stage is some lines to look at, if the fault is in none of the earlier ones.
type Stage struct {
	Title    string
	Suspects []*Suspect
}

// firstLook is how many lines are few enough to read at once.
const firstLook = 8

// Stages divides a cluster's suspects for a stepwise search (Wong and Qi). It starts from what all the failing tests
// run, and subtracts what passing tests do, those most like them first. It then widens along dependences.
func (r *Report) Stages(c *Cluster) (stages []Stage) {
	s, rest := r.search, slices.Clone(c.Suspects)
	stage := func(title string, takes func(*Suspect) bool) bool {
		taken := slices.DeleteFunc(slices.Clone(rest), func(one *Suspect) bool { return !takes(one) })
		if rest = slices.DeleteFunc(rest, takes); len(taken) > 0 {
			stages = append(stages, Stage{title, taken})
		}
		return len(taken) > 0
	}
	core := slices.DeleteFunc(slices.Clone(rest), func(one *Suspect) bool {
		return one.Failed < len(c.failing) || one.line.by == nil || c.traced != nil && one.signs[inRelevantSlice]+one.signs[inDynamicSlice] == 0
	})
	for len(core) > firstLook {
		var least []*Suspect
		for i, t := range s.tests {
			left := slices.DeleteFunc(slices.Clone(core), func(one *Suspect) bool { return one.line.by.ContainsInt(i) })
			if !t.failed && len(left) > 0 && len(left) < len(core) && (least == nil || len(left) < len(least)) {
				least = left
			}
		}
		if least == nil {
			break
		}
		core = least
	}
	seen := map[*line]bool{}
	for _, one := range core {
		seen[one.line] = true
	}
	stage("in the slice of every failing test, and not of the passing ones most like them", func(one *Suspect) bool { return seen[one.line] })
	for neighbours := s.neighbours(c); ; {
		next := map[*line]bool{}
		for pair := range neighbours {
			next[pair[0]], next[pair[1]] = next[pair[0]] || seen[pair[1]], next[pair[1]] || seen[pair[0]]
		}
		if !stage("one dependence further", func(one *Suspect) bool { return next[one.line] }) {
			break
		}
		for l, is := range next {
			seen[l] = seen[l] || is
		}
	}
	stage("all else that the failing tests run", func(*Suspect) bool { return true })
	return stages
}

// neighbours returns the pairs of lines of which one depended on the other.
func (s *search) neighbours(c *Cluster) map[[2]*line]bool {
	pairs := map[[2]*line]bool{}
	for _, t := range c.traced {
		users := make([][]*line, len(t.graph.Steps))
		for step := len(users) - 1; step > 0; step-- {
			if l := s.stepLine(t.graph, trace.Label(step)); l != nil {
				for _, user := range users[step] {
					pairs[[2]*line{l, user}] = true
				}
				users[step] = []*line{l}
			}
			for _, from := range t.graph.Steps[step].From {
				for _, user := range users[step] {
					if from > 0 && len(users[from]) < 16 && !slices.Contains(users[from], user) {
						users[from] = append(users[from], user)
					}
				}
			}
		}
	}
	return pairs
}

func (s *search) stepLine(g *trace.Graph, step trace.Label) *line {
	if node := g.Steps[step].Node; node > 0 && s.program.Nodes[node-1].Stmt.Kind != flow.Implicit {
		return s.lineOf(s.program.LineOf(s.program.Nodes[node-1].Stmt))
	}
	return nil
}

// A Question is whether a value in a failing test's run is right.
type Question struct {
	*Suspect
	Test, Value string
	Time, Times int // of the line's having a value
	Left        int // lines that are still suspects
}

// An Answer is the user's.
type Answer int

// The answers.
const (
	Right Answer = iota
	Wrong
	Unsure
	Quit
)

// A Bisection is what came of some questions.
type Bisection struct {
	Suspects      []*Suspect // those that are left
	Questions     int
	Tests, Groups int // that the matrix has, once equal rows and columns are merged
}

// maxWeighed bounds the steps that are considered for each question.
const maxWeighed = 64

// Bisect narrows down the slice of a cluster's first traced test. The fault lies behind a wrong value, and not behind a right one.
func (r *Report) Bisect(c *Cluster, ask func(Question) Answer) (*Bisection, error) {
	if c.traced == nil {
		return nil, errors.New("there is no trace of a failing test to ask about")
	}
	s, t, b := r.search, c.traced[0], new(Bisection)
	g, groups := t.graph, r.mergeMatrix(c, b)
	suspectOf := func(step trace.Label) *Suspect { return c.byLine[s.stepLine(g, step)] }
	var left []trace.Label
	for step, in := range g.Slice(t.failure...) {
		if in && suspectOf(trace.Label(step)) != nil {
			left = append(left, trace.Label(step))
		}
	}
	asked := map[trace.Label]bool{}
	for {
		// Each group of lines weighs the same, and each line of a group, and each step of a line.
		steps, lines := map[*Suspect]float64{}, map[int]float64{}
		b.Suspects = nil
		for _, step := range left {
			if steps[suspectOf(step)]++; steps[suspectOf(step)] == 1 {
				b.Suspects, lines[groups[suspectOf(step)]] = append(b.Suspects, suspectOf(step)), lines[groups[suspectOf(step)]]+1
			}
		}
		slices.SortFunc(b.Suspects, func(x, y *Suspect) int { return cmp.Or(x.Rank-y.Rank, x.Line-y.Line) })
		weights := make([]float64, len(left))
		for i, step := range left {
			weights[i] = 1 / (steps[suspectOf(step)] * math.Sqrt(lines[groups[suspectOf(step)]]))
		}
		best := halving(g, left, weights, func(step trace.Label) bool {
			return g.Values[step] != "" && !asked[step] && !s.program.Nodes[g.Steps[step].Node-1].Argument
		})
		if len(b.Suspects) < 2 || best == 0 {
			return b, nil
		}
		q := Question{Suspect: suspectOf(best), Test: t.name, Value: g.Values[best], Left: len(b.Suspects)}
		for step := range g.Values {
			if g.Steps[step].Node == g.Steps[best].Node {
				q.Times, q.Time = q.Times+1, q.Time+int(truth(step <= best))
			}
		}
		answer, behind := ask(q), g.Slice(best)
		if answer == Quit {
			return b, nil
		}
		if asked[best], b.Questions = true, b.Questions+1; answer != Unsure {
			left = slices.DeleteFunc(left, func(step trace.Label) bool { return behind[step] == (answer == Right) })
		}
	}
}

// halving returns the step, of those that can be asked about, with nearest half the weight behind it. It is zero if none divides them.
func halving(g *trace.Graph, left []trace.Label, weights []float64, askable func(trace.Label) bool) (best trace.Label) {
	var candidates []trace.Label
	total, carried, least := 0.0, 0.0, math.Inf(1)
	for _, weight := range weights {
		total += weight
	}
	for i, step := range left {
		if carried += weights[i]; askable(step) && (carried >= total/maxWeighed || len(left) < 16*maxWeighed) {
			candidates, carried = append(candidates, step), 0
		}
	}
	for _, candidate := range candidates {
		behind, weight, all := g.Slice(candidate), 0.0, true
		for i, step := range left {
			weight, all = weight+weights[i]*truth(behind[step]), all && behind[step]
		}
		if gap := math.Abs(weight - total/2); gap < least && !all {
			best, least = candidate, gap
		}
	}
	return best
}

// mergeMatrix drops the tests that run the same suspects as another with their verdict, and groups the lines that the others do not tell apart.
func (r *Report) mergeMatrix(c *Cluster, b *Bisection) map[*Suspect]int {
	rows, columns := map[string]bool{}, make([][]byte, len(c.Suspects))
	for i, t := range r.search.tests {
		row := []byte{byte(truth(t.failed))}
		for _, one := range c.Suspects {
			row = append(row, byte(truth(one.line.by == nil || one.line.by.ContainsInt(i))))
		}
		if !rows[string(row)] {
			rows[string(row)] = true
			for k := range columns {
				columns[k] = append(columns[k], row[k+1])
			}
		}
	}
	groups, distinct := map[*Suspect]int{}, map[string]int{}
	for k, one := range c.Suspects {
		groups[one] = cmp.Or(distinct[string(columns[k])], len(distinct)+1)
		distinct[string(columns[k])] = groups[one]
	}
	b.Tests, b.Groups = len(rows), len(distinct)
	return groups
}
