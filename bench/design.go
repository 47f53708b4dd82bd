package main

import (
	"bytes"
	"fmt"
	"os"
	"os/exec"
	"path/filepath"
	"slices"
	"strings"
	"text/tabwriter"
)

// A shape is a model: so many parameters of each size, and some constraints.
type shape struct {
	strength    int
	sizes       [][2]int
	constraints int
}

// usualShapes are those on which covering-array tools are compared.
var usualShapes = []shape{
	{2, [][2]int{{3, 4}}, 0}, {2, [][2]int{{3, 13}}, 0}, {2, [][2]int{{4, 15}, {3, 17}, {2, 29}}, 0},
	{2, [][2]int{{4, 1}, {3, 39}, {2, 35}}, 0}, {2, [][2]int{{2, 100}}, 0}, {2, [][2]int{{10, 20}}, 0},
	{3, [][2]int{{3, 6}}, 0}, {3, [][2]int{{4, 6}}, 0}, {3, [][2]int{{2, 20}}, 0}, {3, [][2]int{{3, 10}}, 0}, {3, [][2]int{{5, 7}}, 0},
}

// designs measures the usual shapes, unless "random" follows DIR, and then random ones. Other words there go to winnow.
func (b *bench) designs() error {
	shapes := usualShapes
	if slices.Contains(b.args, "random") {
		shapes = nil
	}
	flags := slices.DeleteFunc(b.args, func(word string) bool { return word == "random" || word == "./..." })
	for i := range b.n {
		shapes = append(shapes, b.randomShape([]int{2, 3, 2, 4, 2, 3, 5}[i/2%7], i%2 == 1))
	}
	if err := os.MkdirAll(b.dir, 0o777); err != nil {
		return err
	}
	_, noPICT := exec.LookPath("pict")
	out := tabwriter.NewWriter(os.Stdout, 0, 0, 2, ' ', 0)
	fmt.Fprintln(out, "strength\tmodel\tconstraints\twinnow\tseconds\tpict\tseconds")
	b.args = nil
	for i, s := range shapes {
		name, order := fmt.Sprintf("model%02d.txt", i), fmt.Sprint("/o:", s.strength)
		if err := os.WriteFile(filepath.Join(b.dir, name), b.model(s), 0o666); err != nil {
			return err
		}
		runs := []outcome{b.command(b.winnow, append([]string{"design", name, order}, flags...)...)}
		if noPICT == nil {
			runs = append(runs, b.command("pict", name, order))
		}
		fmt.Fprintf(out, "%d\t%s\t%d", s.strength, s, s.constraints)
		for _, run := range runs {
			if run.status != 0 {
				return fmt.Errorf("%s: %s", name, run.stderr)
			}
			fmt.Fprintf(out, "\t%d\t%.2f", bytes.Count(run.stdout, []byte("\n"))-1, run.took.Seconds())
		}
		fmt.Fprintln(out)
	}
	return out.Flush()
}

func (s shape) String() string {
	var powers []string
	for _, p := range s.sizes {
		powers = append(powers, fmt.Sprintf("%d^%d", p[0], p[1]))
	}
	return strings.Join(powers, " ")
}

// randomShape has fewer and smaller parameters at a higher strength, so that PICT can finish it.
func (b *bench) randomShape(strength int, constrained bool) shape {
	s := shape{strength: strength}
	largest, most := max(24/strength-2, 3), max(100/(strength*strength), 5)
	for size := 3 + b.random.IntN(largest-2); size >= 2; size -= 1 + b.random.IntN(size) {
		n := 3 + b.random.IntN(most-2)
		if s.sizes = append(s.sizes, [2]int{size, n}); constrained {
			s.constraints += n/2 + 1
		}
	}
	if s.sizes[0][1] <= strength {
		s.sizes[0][1] += strength
	}
	return s
}

// model writes a shape for PICT. No constraint is about a row of zeros, so they never contradict each other.
func (b *bench) model(s shape) []byte {
	var text bytes.Buffer
	var sizes []int
	for _, p := range s.sizes {
		sizes = append(sizes, slices.Repeat([]int{p[0]}, p[1])...)
	}
	for c, size := range sizes {
		fmt.Fprintf(&text, "P%d: 0", c)
		for v := 1; v < size; v++ {
			fmt.Fprintf(&text, ", %d", v)
		}
		fmt.Fprintln(&text)
	}
	for range s.constraints {
		columns := b.random.Perm(len(sizes))
		term := func(i int, op string) string {
			return fmt.Sprintf("[P%d] %s %d", columns[i], op, 1+b.random.IntN(sizes[columns[i]]-1))
		}
		condition := term(0, "=")
		if b.random.IntN(3) == 0 {
			condition += " AND " + term(1, ">=")
		}
		fmt.Fprintf(&text, "IF %s THEN %s;\n", condition, term(2, []string{"=", "<>", "<>", "<"}[b.random.IntN(4)]))
	}
	return text.Bytes()
}
