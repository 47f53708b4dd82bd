package config

import (
	"os"
	"path/filepath"
	"strings"
	"testing"

	"github.com/winnow/winnow/internal/gotool"
)

func write(t *testing.T, name, text string) {
	t.Helper()
	if err := os.MkdirAll(filepath.Dir(name), 0o700); err != nil {
		t.Fatal(err)
	}
	if err := os.WriteFile(name, []byte(text), 0o600); err != nil {
		t.Fatal(err)
	}
}

func link(t *testing.T, to, name string) {
	t.Helper()
	if err := os.Symlink(to, name); err != nil {
		t.Skip(err)
	}
}

// enter makes a module with some settings the current folder, and returns its package db.
func enter(t *testing.T, settings string) *gotool.Package {
	dir := t.TempDir()
	t.Chdir(dir)
	for _, name := range []string{"m.go", "db/db.go", "x/deep/deep.go", "nested/n.go"} {
		write(t, name, "package p")
	}
	write(t, "go.mod", "module m")
	write(t, "nested/go.mod", "module m/nested")
	write(t, Name, settings)
	return &gotool.Package{ImportPath: "m/db", Dir: filepath.Join(dir, "db")}
}

func load(t *testing.T, db *gotool.Package) *Config {
	t.Helper()
	c, err := Load(filepath.Dir(db.Dir))
	if err != nil {
		t.Fatal(err)
	}
	return c
}

func TestNoFileMeansNoSettings(t *testing.T) {
	db := &gotool.Package{Dir: filepath.Join(t.TempDir(), "db")}
	if c := load(t, db); c.AlwaysRuns(db, "TestA") || c.Extra(db, "TestA") != 0 || c.Min.Mutate != 0 {
		t.Errorf("got %+v", c)
	}
}

func TestAlways(t *testing.T) {
	for rule, want := range map[string]bool{
		``:                               true,
		`run = "^TestA$"`:                true,
		`run = "B"`:                      false,
		`packages = ["./db"]`:            true,
		`packages = ["db/..."]`:          true,
		`packages = ["./d..."]`:          true,
		`packages = ["m/x/...", "m/db"]`: true,
		`packages = ["m/..."]`:           true,
		`packages = [".../db"]`:          true,
		`packages = ["./db/"]`:           true,
		`packages = ["all"]`:             true,
		`packages = ["m"]`:               false,
		`packages = ["."]`:               false,
		"packages = ['db']\nrun = 'B'":   false,
	} {
		db := enter(t, "\uFEFFversion = 1\r\nmin.mutate = 100\r\n[[always]]\r\n"+rule)
		if got := load(t, db).AlwaysRuns(db, "TestA"); got != want {
			t.Errorf("with %q, AlwaysRuns is %v", rule, got)
		}
	}
}

func TestExtraFollowsItsInputs(t *testing.T) {
	db := enter(t, "[[inputs]]\nrun = 'A'\nfiles = ['sql/**/*.sql', 'data']\n[[inputs]]\nrun = 'A'\nenv = ['WINNOW_FLAVOUR']")
	before := load(t, db).Extra(db, "TestA")
	for _, c := range []struct {
		what    string
		change  func()
		matters bool
	}{
		{"a file that no pattern matches", func() { write(t, "sql/notes.txt", "") }, false},
		{"a new file", func() { write(t, "sql/old/1.sql", "a") }, true},
		{"an edit", func() { write(t, "sql/old/1.sql", "b") }, true},
		{"a file deep in a folder", func() { write(t, "data/x/y", "") }, true},
		{"a link to a folder, and one back", func() { link(t, "../x", "data/linked"); link(t, "../data", "x/back") }, true},
		{"a file behind the link", func() { write(t, "x/new", "") }, true},
		{"an empty variable", func() { t.Setenv("WINNOW_FLAVOUR", "") }, true},
		{"another value", func() { t.Setenv("WINNOW_FLAVOUR", "mint") }, true},
	} {
		c.change()
		after := load(t, db).Extra(db, "TestA")
		if (after != before) != c.matters {
			t.Errorf("%s takes the hash from %v to %v", c.what, before, after)
		}
		before = after
	}
	if got := load(t, db).Extra(db, "TestB"); got != 0 {
		t.Errorf("a test that no rule names has the inputs %v", got)
	}
}

func TestErrorsNameLineAndCause(t *testing.T) {
	for text, want := range map[string]string{
		"version = 2\nnovel = 1":              " is of version 2",
		"[min]\nmutant = 1":                   ":2:1: unknown key min.mutant",
		"version = '1'":                       ":1:11: cannot decode TOML string into a key of type int",
		"version =":                           ":1:",
		"version =\u00a01":                    ":1:10: U+00A0 cannot stand here",
		"[[always]]\nrun = “A”":               ":2:7: U+201C '“' cannot stand here",
		"\xff\xfev\x00":                       ":1:1: this is not UTF-8 text",
		"# caf\xe9\n":                         ":1:6: this is not UTF-8 text",
		"# for mutate\nmin.mutate = 101":      ":2: min.mutate is a percentage",
		"min.mutate = -1":                     ":1: min.mutate is a percentage",
		"[[always]]\nrun = '['":               ":2: run: error parsing regexp",
		"[[inputs]]\nrun = 'A/b'":             ":2: run names top-level tests",
		"[[inputs]]\nfiles = ['/etc/x']":      `:2: "/etc/x" is not a pattern of files`,
		"[[inputs]]\nfiles = ['{a']":          `:2: "{a" is not a pattern of files`,
		"[[inputs]]\nfiles = [\"a\\\\b\"]":    `:2: "a\\b" is not a pattern of files`,
		"[[inputs]]\nenv = ['$HOME']":         `:2: "$HOME" is not the bare name`,
		"[[inputs]]\nenv = ['']":              `:2: "" is not the bare name`,
		"[[always]]\npackages = ['.\\db']":    `:2: ".\\db" is not a pattern of packages`,
		"[[always]]\npackages = ['db/*']":     `:2: "db/*" is not one pattern`,
		"[[always]]\npackages = ['./bd/...']": ":2: ./bd/... matches no package",
		"[[always]]\npackages = ['m/bd']":     ":2: m/bd matches no package",
		"[[always]]\npackages = ['n/db/...']": ":2: n/db/... matches no package",
		"[[always]]\npackages = ['bd']":       ":2: bd matches no package",
		"[[always]]\npackages = ['./b...']":   ":2: ./b... matches no package",
		"[[always]]\npackages = ['./x']":      ":2: ./x matches no package",
		"[[always]]\npackages = ['./nested']": ":2: ./nested matches no package",
	} {
		db := enter(t, text)
		if _, err := Load(filepath.Dir(db.Dir)); err == nil || !strings.HasPrefix(err.Error(), Name+want) {
			t.Errorf("%q: got %v, want %s%s", text, err, Name, want)
		}
	}
}
