package rewrite

import (
	"cmp"
	"fmt"
	"slices"
	"strings"

	"github.com/winnow/winnow/internal/probe"
	"github.com/winnow/winnow/internal/source"
)

// instrument adds probes to a file. What it adds depends on that file alone, so that the build
// cache keeps working, and is valid in every version of the language.
//
// A probe tests its flag before setting it: after the first time it only reads, so that
// goroutines on different processors do not fight over the flag's cache line. It makes no call,
// which would stop small functions being inlined. Under the race detector, which must not see
// the flag, it calls a function that the detector leaves alone.
func instrument(b *Buffer, f *source.File, omitted omissions, options Options) {
	flags := flagsOf(f)
	finer := func(closing bool) {
		for _, in := range cmp.Or(options.Finer[f.Path], new(probe.Finer)).Insertions {
			if in.Closing == closing {
				b.Insert(in.At, in.Text)
			}
		}
	}
	finer(true)
	defer finer(false)
	live := make([]bool, len(f.Probes))
	for _, d := range f.Declarations {
		if omitted[d] {
			continue
		}
		for _, block := range d.Blocks() {
			live[block.Probe] = true
		}
		for _, s := range d.Subtests {
			b.Insert(s.At, "_winnowSubtest("+strings.Join(append([]string{s.Holder}, s.Shared...), ", &")+");")
		}
		switch {
		case d.Runs && d.Kind == source.Example:
			b.Insert(d.Body.Start, fmt.Sprintf("defer _winnowEndExample(_winnowExample(%q));", d.Key))
		case d.Runs:
			param := d.Param
			if param == "" {
				param = flags + "t"
				b.Replace(d.ParamAt, param+" ")
			}
			b.Insert(d.Body.Start, fmt.Sprintf("_winnowTest(%s, %q);", param, d.Key))
		}
	}

	probes, _ := options.probesOf(f) // the overlay has read them
	for i, p := range probes {
		if i < len(live) && !live[i] {
			continue
		}
		hit := fmt.Sprintf("if !%[1]s[%[2]d] { %[1]s[%[2]d] = true };", flags, i)
		if options.Race {
			hit = fmt.Sprintf("%shit(%d);", flags, i)
		}
		switch p.Form {
		case source.Statement:
			b.Insert(p.At.Start, hit)
		case source.Else:
			b.Insert(p.At.Start, "{"+hit)
			b.Insert(p.At.End, "}")
		case source.Default:
			b.Insert(p.At.Start, "default:"+hit)
		}
	}

	if options.Steps {
		for _, at := range f.Turns {
			b.Insert(at, localName("Step", f)+"();")
		}
	}

	var variables []string
	for _, v := range f.Variables() {
		variables = append(variables, v.Address)
	}
	b.Insert(len(b.text), fmt.Sprintf("\nvar _ = %s(%#x, %s[:], []interface{}{%s})\n", localName("Register", f), f.ID, flags, strings.Join(variables, ", ")))
}

func (o Options) probesOf(f *source.File) ([]source.Probe, error) {
	if finer := o.Finer[f.Path]; !o.Probes || !o.Statements || finer != nil && finer.Alone {
		return f.Probes, nil
	}
	statements, err := f.Statements()
	probes := slices.Clone(f.Probes)
	for _, s := range statements {
		probes = append(probes, s.Probe)
	}
	return probes, err
}

func flagsOf(f *source.File) string { return probe.Prefix(f.ID) }

// localName names a function of the guest in a file. A package and its internal tests each declare their own.
func localName(function string, f *source.File) string {
	if f.IsTest() {
		return "_winnow" + function + "Test"
	}
	return "_winnow" + function
}

// companion returns the name and text of a file that declares what the probes of some files use.
// The files are those of a package, of its internal tests, or of its external tests.
//
// Its name sorts before any other. Go initialises a variable only after those that its functions
// use, so flags declared later would change the order in which the user's variables get their values.
func companion(files []*source.File, options Options) (name string, text []byte) {
	first := files[0]
	name, text = "0+winnow.go", fmt.Appendf(nil, "package %s\n\nimport _ \"unsafe\"\n", first.Summary.Package)
	link := func(local, symbol, signature string) {
		text = fmt.Appendf(text, "//go:linkname %[1]s %[2]s\nfunc %[1]s%[3]s\n", local, symbol, signature)
	}
	if first.IsTest() {
		if name = "0+winnow_test.go"; first.Scope != first.Package.ImportPath {
			name = "0+winnow_external_test.go"
		}
		text = fmt.Appendf(text, "import _ %q\n", ProbePath(first.Package))
		link("_winnowTest", probe.BeginTest, "(interface{}, string)")
		link("_winnowSubtest", probe.BeginSubtest, "(interface{}, ...interface{})")
		link("_winnowExample", probe.BeginExample, "(string) int")
		link("_winnowEndExample", probe.EndExample, "(int)")
	}
	link(localName("Register", first), probe.Register, "(uint64, []bool, []interface{}) bool")
	if options.Steps {
		link(localName("Step", first), probe.Step, "()")
	}
	for _, f := range files {
		probes, _ := options.probesOf(f) // the overlay has read them
		count := len(probes)
		if finer := options.Finer[f.Path]; finer != nil {
			text, count = append(text, finer.Source(f.ID, count)...), count+len(finer.Flags)
		}
		text = fmt.Appendf(text, "var %s [%d]bool\n", flagsOf(f), count)
		if options.Race {
			text = fmt.Appendf(text, "//go:norace\nfunc %[1]shit(i int) { if !%[1]s[i] { %[1]s[i] = true } }\n", flagsOf(f))
		}
	}
	return name, text
}

// ProbePath is the import path that the guest has in a package's test binary.
func ProbePath(p *source.Package) string { return p.Module.Path + "/" + probe.Folder }
