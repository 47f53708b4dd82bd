package main

import (
	"encoding/json"
	"fmt"
	"maps"
	"math"
	"os"
	"path/filepath"
	"slices"

	"github.com/winnow/winnow/internal/replay"
)

// A sample is one fault's suspects, each with a strength for every sign.
type sample struct {
	replay.Fault
	rows   [][]float64
	weight float64
}

// fit prints the weights of the signs that make the faulty lines likeliest, and how they do on each file when it is left out.
func (b *bench) fit() error {
	paths, err := filepath.Glob(filepath.Join(b.dir, "*.json"))
	if err != nil {
		return err
	} else if len(paths) == 0 {
		return fmt.Errorf("%s has no .json files from replay -faults or seeded", b.dir)
	}
	files, known := make([]replay.Faults, len(paths)), map[string]bool{}
	for i, path := range paths {
		data, err := os.ReadFile(path)
		if err == nil {
			err = json.Unmarshal(data, &files[i])
		}
		if err != nil {
			return fmt.Errorf("%s: %w", path, err)
		}
		for _, f := range files[i].Faults {
			for _, one := range f.Signs {
				for name := range one.Signs {
					known[name] = true
				}
			}
		}
	}
	names, samples := slices.Sorted(maps.Keys(known)), make([][]sample, len(files))
	for i, file := range files {
		for _, f := range file.Faults {
			s := sample{Fault: f, weight: 1}
			if f.Hash == "" {
				s.weight = seededWeight
			}
			for _, one := range f.Signs {
				row := make([]float64, len(names))
				for k, name := range names {
					row[k] = one.Signs[name]
				}
				s.rows = append(s.rows, row)
			}
			samples[i] = append(samples[i], s)
		}
	}
	for i, path := range paths {
		weights, hits := descend(slices.Concat(slices.Concat(samples[:i], samples[i+1:])...), len(names)), [4]int{}
		for _, s := range samples[i] {
			line, function := s.stand(weights)
			for k, hit := range []bool{line == 1, line <= 5, function == 1, function <= 5} {
				if hit {
					hits[k]++
				}
			}
		}
		fmt.Printf("%s, left out: of %d faults, line first %d, in five %d; function first %d, in five %d\n", filepath.Base(path), len(samples[i]), hits[0], hits[1], hits[2], hits[3])
	}
	for k, weight := range descend(slices.Concat(samples...), len(names)) {
		fmt.Printf("%[1]s: {%[1]q, %.2[2]f},\n", names[k], weight)
	}
	return nil
}

// seededWeight is low, since seeded faults are easier to come by and say less.
const seededWeight = 0.4

func (s sample) scores(weights []float64) []float64 {
	scores := make([]float64, len(s.rows))
	for i, row := range s.rows {
		for k, strength := range row {
			scores[i] += strength * weights[k]
		}
	}
	return scores
}

// stand counts the innocent lines and functions that score as much as the best faulty one, from one.
func (s sample) stand(weights []float64) (line, function int) {
	scores, bestLine, bestFunction := s.scores(weights), math.Inf(-1), math.Inf(-1)
	for i, one := range s.Signs {
		if one.Faulty {
			bestLine = max(bestLine, scores[i])
		}
		if one.InFaultyFunction {
			bestFunction = max(bestFunction, scores[i])
		}
	}
	above := map[[2]string]bool{}
	for i, one := range s.Signs {
		if !one.Faulty && scores[i] >= bestLine {
			line++
		}
		if !one.InFaultyFunction && scores[i] >= bestFunction {
			above[[2]string{one.File, one.Function}] = true
		}
	}
	return line + 1, len(above) + 1
}

// descend maximises the chance, under a softmax of the scores, of the faulty lines and of their functions, less a penalty on large weights.
func descend(samples []sample, n int) []float64 {
	const penalty = 1
	weights, squares := make([]float64, n), make([]float64, n)
	for range 150 {
		slope := make([]float64, n)
		for _, s := range samples {
			chances, all, line, function := s.scores(weights), 0.0, 0.0, 0.0
			for i, one := range s.Signs {
				chances[i] = math.Exp(chances[i])
				if all += chances[i]; one.Faulty {
					line += chances[i]
				}
				if one.InFaultyFunction {
					function += chances[i]
				}
			}
			for i, one := range s.Signs {
				pull := 0.0
				for _, part := range []struct {
					total float64
					in    bool
				}{{line, one.Faulty}, {function, one.InFaultyFunction}} {
					if part.in {
						pull += 1 / part.total
					}
					if part.total > 0 {
						pull -= 1 / all
					}
				}
				for k, strength := range s.rows[i] {
					slope[k] += s.weight * pull * chances[i] * strength
				}
			}
		}
		for k := range weights {
			slope[k] -= penalty * weights[k]
			squares[k] += slope[k] * slope[k]
			weights[k] += 0.7 * slope[k] / math.Sqrt(squares[k]+1e-9)
		}
	}
	return weights
}
