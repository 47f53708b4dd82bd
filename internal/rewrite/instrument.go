package rewrite

import (
	"fmt"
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
func instrument(b *Buffer, f *source.File, omitted omissions, race bool) {
	flags := fmt.Sprintf("_winnow%08x", uint32(f.ID))
	imports := `; import _ "unsafe"`
	if f.IsTest() {
		imports += fmt.Sprintf("; import _ %q", ProbePath(f.Package))
	}
	b.Insert(f.PackageEnd, imports)

	tail := new(strings.Builder)
	link := func(suffix, symbol, signature string) {
		fmt.Fprintf(tail, "//go:linkname %[1]s%[2]s %[3]s\nfunc %[1]s%[2]s%[4]s\n", flags, suffix, symbol, signature)
	}
	if f.IsTest() {
		link("test", probe.BeginTest, "(interface{}, string)")
		link("example", probe.BeginExample, "(string) int")
		link("end", probe.EndExample, "(int)")
	}
	live := make([]bool, len(f.Probes))
	for _, d := range f.Declarations {
		if omitted[d] {
			continue
		}
		for _, block := range d.Blocks() {
			live[block.Probe] = true
		}
		switch {
		case d.Runs && d.Kind == source.Example:
			b.Insert(d.Body.Start, fmt.Sprintf("defer %[1]send(%[1]sexample(%[2]q));", flags, d.Key))
		case d.Runs:
			param := d.Param
			if param == "" {
				param = flags + "t"
				b.Replace(d.ParamAt, param+" ")
			}
			b.Insert(d.Body.Start, fmt.Sprintf("%stest(%s, %q);", flags, param, d.Key))
		}
	}

	for i, p := range f.Probes {
		if !live[i] {
			continue
		}
		hit := fmt.Sprintf("if !%[1]s[%[2]d] { %[1]s[%[2]d] = true };", flags, i)
		if race {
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

	var variables []string
	for _, v := range f.Variables() {
		variables = append(variables, v.Address)
	}
	link("register", probe.Register, "(uint64, []bool, []interface{}) bool")
	fmt.Fprintf(tail, "var %[1]s [%[2]d]bool\nvar _ = %[1]sregister(%#[3]x, %[1]s[:], []interface{}{%[4]s})\n",
		flags, len(f.Probes), f.ID, strings.Join(variables, ", "))
	if race {
		fmt.Fprintf(tail, "//go:norace\nfunc %[1]shit(i int) { if !%[1]s[i] { %[1]s[i] = true } }\n", flags)
	}
	b.Insert(len(b.text), "\n"+tail.String())
}

// ProbePath is the import path that the guest has in a package's test binary.
func ProbePath(p *source.Package) string { return p.Module.Path + "/" + probe.Folder }
