package matrix

import (
	"bufio"
	"cmp"
	"encoding/json"
	"errors"
	"fmt"
	"io"
	"maps"
	"slices"
	"strconv"
	"strings"
)

// readLCOV makes a requirement of each line and branch. The test is the last that a TN: line named.
func (m *Matrix) readLCOV(r io.Reader) error {
	test, file, lines := -1, "", bufio.NewScanner(r)
	lines.Buffer(nil, 1<<20)
	for number := 1; lines.Scan(); number++ {
		kind, rest, _ := strings.Cut(strings.TrimSpace(lines.Text()), ":")
		rest = strings.TrimSpace(rest)
		switch fields := strings.Split(rest, ","); kind {
		case "TN":
			if test = -1; rest != "" {
				test = m.Test(rest)
			}
		case "SF":
			file = rest
		case "DA", "BRDA":
			at, name := 1, file+":"+fields[0]
			if kind == "BRDA" && len(fields) > 3 {
				at, name = len(fields)-1, name+": branch "+strings.Join(fields[1:len(fields)-1], ".")
			} else if kind == "BRDA" || len(fields) < 2 {
				return fmt.Errorf("line %d: %s:%s has no count", number, kind, rest)
			}
			switch hits, err := strconv.ParseFloat(fields[at], 64); {
			case err != nil && fields[at] != "-":
				return fmt.Errorf("line %d: the count %q is not a number", number, fields[at])
			case test < 0 || file == "":
				return fmt.Errorf("line %d: no TN: and SF: lines say whose coverage this is; LCOV must be written per test", number)
			case hits > 0:
				m.Add(test, name)
			}
		}
	}
	return lines.Err()
}

// readMutants makes a requirement of each killed mutant.
func (m *Matrix) readMutants(r io.Reader) error {
	var report struct {
		Files map[string]struct {
			Mutants []struct {
				ID, MutatorName string
				KilledBy        []string
				Location        struct{ Start struct{ Line, Column int } }
			}
		}
		TestFiles map[string]struct{ Tests []struct{ ID, Name string } }
	}
	decoder := json.NewDecoder(r)
	if err := decoder.Decode(&report); err != nil {
		return fmt.Errorf("it is not a JSON mutation report: %w", err)
	} else if decoder.More() {
		return errors.New("something follows the JSON mutation report")
	}
	names, uses := map[string]string{}, map[string]int{}
	for _, f := range report.TestFiles {
		for _, t := range f.Tests {
			uses[t.Name]++
		}
	}
	for _, file := range slices.Sorted(maps.Keys(report.TestFiles)) {
		for _, t := range report.TestFiles[file].Tests {
			if names[t.ID] = cmp.Or(t.Name, t.ID); uses[t.Name] > 1 {
				names[t.ID] = strings.TrimSpace(file + " " + names[t.ID])
			}
			if _, taken := m.tests[names[t.ID]]; taken {
				names[t.ID] += " #" + t.ID
			}
			m.Test(names[t.ID])
		}
	}
	for _, file := range slices.Sorted(maps.Keys(report.Files)) {
		for _, one := range report.Files[file].Mutants {
			for _, id := range one.KilledBy {
				m.Add(m.Test(cmp.Or(names[id], id)), fmt.Sprintf("%s:%d:%d: %s mutant %s", file, one.Location.Start.Line, one.Location.Start.Column, one.MutatorName, one.ID))
			}
		}
	}
	if len(m.Requirements) == 0 {
		return errors.New("no mutant in it has killedBy")
	}
	return nil
}
