package gotool

import (
	"io"
	"os"
	"path/filepath"
	"runtime"
	"slices"
	"strings"
	"testing"

	"github.com/winnow/winnow/internal/store"
)

func TestMatcher(t *testing.T) {
	root := t.TempDir()
	var packages []*Package
	for _, name := range []string{"m", "m/a", "m/a/b", "m/ab", "m/vendor/v", "os"} {
		packages = append(packages, &Package{ImportPath: name, Dir: filepath.Join(root, name), Standard: name == "os"})
	}
	for pattern, want := range map[string]string{
		".": "m/a", "..": "m", "./...": "m/a m/a/b", "../ab": "m/ab", "a": "", "m/a": "m/a", "m/a...": "m/a m/a/b m/ab",
		"m/...": "m m/a m/a/b m/ab", "m/vendor/...": "m/vendor/v", "std": "os", "all": "m m/a m/a/b m/ab m/vendor/v os",
	} {
		var got []string
		for _, p := range packages {
			if Matcher(pattern, filepath.Join(root, "m", "a"))(p) {
				got = append(got, p.ImportPath)
			}
		}
		if strings.Join(got, " ") != want {
			t.Errorf("in m/a, %s matches %v, want %s", pattern, got, want)
		}
	}
}

func TestUnsupported(t *testing.T) {
	for _, c := range []struct{ name, value, want string }{
		{"GOVERSION", "go1.26.3 X:arenas", ""},
		{"GOVERSION", "go1.27rc1", ""},
		{"GOVERSION", "go1.28.0", "this winnow knows Go 1.26 and 1.27, not go1.28.0"},
		{"GOOS", "plan9", "the tests are built for another system"},
		{"GOMOD", "", "this folder is in no module"},
		{"GOMOD", os.DevNull, "this folder is in no module"},
	} {
		tool := Tool{Env: map[string]string{"GOVERSION": "go1.26.0", "GOOS": runtime.GOOS, "GOMOD": "go.mod"}}
		if tool.Env[c.name] = c.value; tool.Unsupported() != c.want {
			t.Errorf("with %s=%s: got %q, want %q", c.name, c.value, tool.Unsupported(), c.want)
		}
	}
}

func write(t *testing.T, name, text string) {
	t.Helper()
	if err := os.MkdirAll(filepath.Dir(name), 0o700); err != nil {
		t.Fatal(err)
	}
	if err := os.WriteFile(name, []byte(text), 0o600); err != nil {
		t.Fatal(err)
	}
}

func TestFindNoticesAChangeOfSetup(t *testing.T) {
	dir, st := t.TempDir(), &store.Store{Dir: t.TempDir()}
	find := func() *Tool {
		tool, err := Find(t.Context(), dir, st)
		if err != nil {
			t.Fatal(err)
		}
		return tool
	}
	write(t, filepath.Join(dir, "go.mod"), "module m\n")
	first := find()
	if again := find(); again.Setup != first.Setup || !slices.Equal(again.Modules(), []string{dir}) {
		t.Errorf("first %+v, then %+v", first, again)
	}
	write(t, filepath.Join(dir, "go.work"), "use ./a\n")
	if got := find(); got.Setup == first.Setup || got.Target() != first.Target() || !slices.Equal(got.Modules(), []string{filepath.Join(dir, "a")}) {
		t.Errorf("in a workspace: %+v", got)
	}
	t.Setenv("CGO_CFLAGS", "-DOTHER")
	if got := find(); got.Target() == first.Target() {
		t.Errorf("with other flags for C: %+v", got)
	}
}

func TestListGoesPatternByPattern(t *testing.T) {
	tool := &Tool{Dir: t.TempDir()}
	for name, text := range map[string]string{
		"go.mod": "module m\n", "a/a.go": "package a", "c/c.go": "package c\nimport _ \"m/a\"", "b/b.go": "package b\nimport _ \"m/c\"",
	} {
		write(t, filepath.Join(tool.Dir, name), text)
	}
	packages, err := tool.List(t.Context(), ParseArgs("", []string{"./c/", "./b"}), io.Discard)
	var got []string
	for _, p := range packages {
		got = append(got, p.ImportPath)
	}
	if err != nil || !slices.Equal(got, []string{"m/c", "m/b", "m/a"}) {
		t.Errorf("got %v, %v", got, err)
	}
}
