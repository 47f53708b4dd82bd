// Package config reads winnow.toml, the optional file at a module's root for what a team shares.
package config

import (
	"bytes"
	"errors"
	"fmt"
	"io/fs"
	"maps"
	"os"
	"path/filepath"
	"regexp"
	"slices"
	"strconv"
	"strings"
	"sync"
	"unicode/utf8"

	"github.com/pelletier/go-toml/v2"

	"github.com/winnow/winnow/internal/criteria"
	"github.com/winnow/winnow/internal/digest"
	"github.com/winnow/winnow/internal/gotool"
)

const (
	// Name is the file's.
	Name = "winnow.toml"

	version = 1
)

// A Config is the settings of one module.
type Config struct {
	Version int       `toml:"version"`
	Always  []*Tests  `toml:"always"`
	Inputs  []*Inputs `toml:"inputs"`
	Min     struct {
		Mutate float64            `toml:"mutate"`
		Cover  map[string]float64 `toml:"cover"` // by criterion
	} `toml:"min"`
}

// Tests name some of a module's tests. An empty field allows all.
type Tests struct {
	Packages []string `toml:"packages"`
	Run      string   `toml:"run"`

	packages []func(*gotool.Package) bool
	run      *regexp.Regexp
}

// Load reads the settings of the module in dir. Without a file they are empty.
func Load(dir string) (*Config, error) {
	c, name := new(Config), filepath.Join(dir, Name)
	data, err := os.ReadFile(name)
	if errors.Is(err, fs.ErrNotExist) {
		return c, nil
	} else if err != nil {
		return nil, err
	}
	data = bytes.TrimPrefix(data, []byte("\uFEFF"))
	if here, err := os.Getwd(); err == nil {
		if short, err := filepath.Rel(here, name); err == nil {
			name = short
		}
	}
	err = toml.NewDecoder(bytes.NewReader(data)).DisallowUnknownFields().Decode(c)
	if c.Version > version {
		return nil, fmt.Errorf("%s is of version %d, and this winnow reads only version %d; upgrade winnow", name, c.Version, version)
	} else if strict, ok := errors.AsType[*toml.StrictMissingError](err); ok {
		line, column := strict.Errors[0].Position()
		return nil, fmt.Errorf("%s:%d:%d: unknown key %s", name, line, column, strings.Join(strict.Errors[0].Key(), "."))
	} else if bad, ok := errors.AsType[*toml.DecodeError](err); ok {
		line, column := bad.Position()
		return nil, fmt.Errorf("%s:%d:%d: %s", name, line, column, explain(bad, data))
	} else if err != nil {
		return nil, fmt.Errorf("%s: %w", name, err)
	}
	if value, problem := c.prepare(dir); problem != "" {
		return nil, fmt.Errorf("%s:%d: %s", name, lineOf(value, string(data)), problem)
	}
	return c, nil
}

// lineOf finds where a value or key first stands outside lines of comment, since the decoder keeps no positions.
func lineOf(value, text string) int {
	lines := strings.Split(text, "\n")
	for _, spellings := range [][]string{{strconv.Quote(value), "'" + value + "'"}, {value}} {
		for i, line := range lines {
			if !strings.HasPrefix(strings.TrimSpace(line), "#") && slices.ContainsFunc(spellings, func(s string) bool { return strings.Contains(line, s) }) {
				return i + 1
			}
		}
	}
	return 1
}

var goField = regexp.MustCompile(`struct field \S+ of type`)

func explain(bad *toml.DecodeError, data []byte) string {
	if bytes.IndexByte(data, 0) >= 0 || !utf8.Valid(data) {
		return "this is not UTF-8 text; save it as UTF-8"
	}
	// The decoder would name only the first byte of a curly quote or a no-break space.
	line, column := bad.Position()
	rest := bytes.Split(data, []byte("\n"))[line-1]
	if r, size := utf8.DecodeRune(rest[min(column-1, len(rest)):]); size > 1 {
		return fmt.Sprintf("%#U cannot stand here; use plain quotes and spaces", r)
	}
	return goField.ReplaceAllString(strings.TrimPrefix(bad.Error(), "toml: "), "a key of type")
}

// prepare returns the first value that will not do, and why.
func (c *Config) prepare(dir string) (value, problem string) {
	for _, name := range slices.Sorted(maps.Keys(c.Min.Cover)) {
		if least := c.Min.Cover[name]; criteria.Named(name) == 0 {
			return name, "min.cover has no criterion " + name + "; they are " + strings.Join(criteria.Names, ", ")
		} else if !(least >= 0 && least <= 100) {
			return name, "min.cover." + name + " is a percentage from 0 to 100"
		}
	}
	if !(c.Min.Mutate >= 0 && c.Min.Mutate <= 100) {
		return "mutate", "min.mutate is a percentage from 0 to 100"
	}
	all := slices.Clone(c.Always)
	for _, in := range c.Inputs {
		all, in.sum = append(all, &in.Tests), sync.OnceValue(func() digest.Sum { return in.hash(dir) })
		if value, problem := in.check(); problem != "" {
			return value, problem
		}
	}
	for _, t := range all {
		var err error
		if t.run, err = regexp.Compile(t.Run); err != nil {
			return t.Run, "run: " + err.Error()
		} else if strings.Contains(t.Run, "/") {
			return t.Run, "run names top-level tests, and so has no /"
		}
		for _, pattern := range t.Packages {
			if strings.Contains(pattern, `\`) {
				return pattern, fmt.Sprintf("%q is not a pattern of packages, with / between folders", pattern)
			} else if matches := matcher(pattern, dir); matches != nil {
				t.packages = append(t.packages, matches)
			} else if strings.ContainsAny(pattern, "*, ") {
				return pattern, fmt.Sprintf("%q is not one pattern of packages, such as ./db/...", pattern)
			} else {
				// A rule that matched nothing would let its tests be skipped in silence.
				return pattern, fmt.Sprintf("%s matches no package of the module", pattern)
			}
		}
	}
	return "", ""
}

func (t *Tests) include(p *gotool.Package, test string) bool {
	return t.run.MatchString(test) && (t.packages == nil || slices.ContainsFunc(t.packages, func(matches func(*gotool.Package) bool) bool { return matches(p) }))
}

// AlwaysRuns reports whether a test may never be skipped.
func (c *Config) AlwaysRuns(p *gotool.Package, test string) bool {
	return slices.ContainsFunc(c.Always, func(t *Tests) bool { return t.include(p, test) })
}
