package main

import (
	"errors"
	"fmt"
	"os"
	"path/filepath"
	"strings"
)

const testsPerPackage = 25

func (b *bench) write(name, text string) error {
	path := filepath.Join(b.dir, name)
	return errors.Join(os.MkdirAll(filepath.Dir(path), 0o750), os.WriteFile(path, []byte(text), 0o600))
}

// generate writes a tree of packages in which each imports its parent, so that most are leaves.
func (b *bench) generate() error {
	errs := []error{b.write("go.mod", "module example.com/large\n\ngo 1.26\n")}
	for p := range b.n {
		var code, tests strings.Builder
		fmt.Fprintf(&code, "package p%d\n\n", p)
		fmt.Fprintf(&tests, "package p%d\n\nimport \"testing\"\n", p)
		if p > 0 {
			fmt.Fprintf(&code, "import parent \"example.com/large/p%d\"\n", (p-1)/8)
		}
		for f := range testsPerPackage {
			rest := "x"
			if p > 0 {
				rest = fmt.Sprintf("parent.F%d(x)", b.random.IntN(testsPerPackage))
			}
			fmt.Fprintf(&code, "\nfunc F%d(x int) int {\n\tif x < 0 {\n\t\treturn %d\n\t}\n\treturn %s\n}\n", f, f, rest)
			fmt.Fprintf(&tests, "\nfunc TestF%[1]d(t *testing.T) {\n\tif got := F%[1]d(%[1]d); got != %[1]d {\n\t\tt.Errorf(\"got %%d\", got)\n\t}\n}\n", f)
		}
		errs = append(errs, b.write(fmt.Sprintf("p%d/p.go", p), code.String()), b.write(fmt.Sprintf("p%d/p_test.go", p), tests.String()))
	}
	return errors.Join(errs...)
}

// copyStandard copies standard packages and points their tests at the copies. A test file that
// imports one of Go's internal packages cannot be built elsewhere, and is left out.
func (b *bench) copyStandard() error {
	errs := []error{b.write("go.mod", "module example.com/std\n\ngo 1.26\n")}
	for line := range strings.Lines(string(b.command("go", "list", "-f", "{{.ImportPath}} {{.Dir}}").stdout)) {
		path, dir, _ := strings.Cut(strings.TrimSpace(line), " ")
		files, _ := filepath.Glob(filepath.Join(dir, "*.go")) // the pattern is valid
		for _, file := range files {
			src, err := os.ReadFile(file)
			if errs = append(errs, err); !strings.Contains(string(src), "internal/") {
				text := strings.ReplaceAll(string(src), "\""+path+"\"\n", "\"example.com/std/"+path+"\"\n")
				errs = append(errs, b.write(filepath.Join(path, filepath.Base(file)), text))
			}
		}
		if _, err := os.Stat(filepath.Join(dir, "testdata")); err == nil {
			errs = append(errs, os.CopyFS(filepath.Join(b.dir, path, "testdata"), os.DirFS(filepath.Join(dir, "testdata"))))
		}
	}
	return errors.Join(errs...)
}
