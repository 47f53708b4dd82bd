package gotool

import (
	"bufio"
	"context"
	"encoding/json"
	"fmt"
	"io"
	"os"
	"path/filepath"
	"runtime"
	"slices"
	"strings"

	"github.com/winnow/winnow/internal/process"
)

// KeepCommand is the hidden winnow command that go test runs in place of each test binary.
// Going through go test -exec gives exactly go test's vet and link steps, one load for all
// packages, and each binary as soon as it is linked.
const KeepCommand = "keep-test-binary"

const keptPrefix = "winnow kept "

// Keep moves a test binary into a new folder under dir, before go test deletes it, and says where.
func Keep(dir, binary string, stdout io.Writer) error {
	home, err := os.MkdirTemp(dir, "test")
	if err != nil {
		return err
	}
	path := filepath.Join(home, filepath.Base(binary))
	if err := os.Rename(binary, path); err != nil {
		return err
	}
	_, err = fmt.Fprintln(stdout, keptPrefix+filepath.Base(home), filepath.Base(path))
	return err
}

// A Build compiles, vets and links test binaries without running them.
type Build struct {
	Args     *Args
	Packages []string // linked in this order
	Dir      string   // receives the binaries
	Overlay  string   // a file for -overlay

	Largest int      // the most packages in any one binary
	Modules []string // modules whose packages the overlay changes
	Probe   []string // the probe's import paths, if the overlay has any
}

// modestBinary is a number of packages that the linker holds in well under a gigabyte.
const modestBinary = 700

// Built is the outcome for one package.
type Built struct {
	Package string
	OK      bool
	Binary  string // empty for a package without test files
	Problem string // the first thing that the go command complained of
}

// Build calls done once for each package, as soon as it is built or has failed.
func (t *Tool) Build(ctx context.Context, b Build, done func(Built)) {
	pending := map[string]*Built{}
	for _, path := range b.Packages {
		pending[path] = &Built{Package: path}
	}
	defer func() {
		for path := range pending {
			done(Built{Package: path})
		}
	}()
	self, err := os.Executable()
	if err != nil {
		return
	}
	cmd := t.command(slices.Concat(
		[]string{"test", "-json", "-failfast=false", "-exec", quoteWords(self, KeepCommand, b.Dir), "-overlay", b.Overlay},
		b.flags(), b.Packages))
	cmd.Env = append(cmd.Environ(), "GOTMPDIR="+b.Dir)
	if os.Getenv("GOGC") == "" && os.Getenv("GOMEMLIMIT") == "" && b.Largest < modestBinary {
		// The compiler and linker live briefly, so collecting their garbage is wasted until they grow large.
		cmd.Env = append(cmd.Env, "GOGC=off", "GOMEMLIMIT=1GiB")
	}
	events, out := io.Pipe()
	cmd.Stdout = out
	go func() { _ = out.CloseWithError(process.Run(ctx, cmd)) }() // the events say what failed

	problem := ""
	for lines := bufio.NewReader(events); ; {
		line, err := lines.ReadBytes('\n')
		if err != nil {
			return
		}
		// Only a package's own verdict counts: vet always fails on the probe, whose
		// folder is only in the overlay, and a real failure also fails the package.
		var e struct{ Action, Package, ImportPath, Output string }
		if json.Unmarshal(line, &e) != nil || pending[e.Package] == nil {
			if problem == "" && !strings.HasPrefix(e.Output, "#") && (!slices.Contains(b.Probe, e.ImportPath) || !strings.Contains(e.Output, "chdir")) {
				problem = strings.TrimSpace(e.Output)
			}
			continue
		}
		built := pending[e.Package]
		if kept, ok := strings.CutPrefix(e.Output, keptPrefix); ok {
			home, name, _ := strings.Cut(strings.TrimSpace(kept), " ")
			built.Binary = filepath.Join(b.Dir, home, name)
		}
		if e.Action == "pass" || e.Action == "skip" || e.Action == "fail" {
			built.OK, built.Problem = e.Action != "fail", problem
			delete(pending, e.Package)
			done(*built)
		}
	}
}

func (b Build) flags() []string {
	flags := []string{fmt.Sprint("-p=", b.Args.Parallel)}
	if b.Args.Vet != "" {
		flags = append(flags, "-vet="+b.Args.Vet)
	}
	// For each package the last matching -gcflags or -ldflags wins, so the user's come after ours.
	for _, module := range b.Modules {
		// go test strips debug data when it links.
		flags = append(flags, "-gcflags="+module+"/...=-dwarf=false")
	}
	if len(b.Probe) == 0 {
		return append(flags, b.Args.Build...)
	}
	const allowLinkname = "-checklinkname=0"
	flags = append(flags, "-ldflags="+allowLinkname)
	for _, flag := range b.Args.Build {
		if strings.HasPrefix(flag, "-ldflags=") {
			flag += " " + allowLinkname
		}
		flags = append(flags, flag)
	}
	for _, path := range b.Probe {
		// The probe reads other goroutines' memory, and must neither be reported for it nor synchronise with them.
		flags = append(flags, "-gcflags="+path+"=-race=false -dwarf=false")
	}
	return flags
}

// quoteWords joins words as the go command's -exec flag splits them.
func quoteWords(words ...string) string {
	for i, word := range words {
		if quote := `"`; runtime.GOOS == "windows" || !strings.Contains(word, quote) {
			words[i] = quote + word + quote
		} else {
			words[i] = "'" + word + "'"
		}
	}
	return strings.Join(words, " ")
}
