package source

import (
	"maps"
	"slices"
	"strings"

	"github.com/winnow/winnow/internal/digest"
)

// Start is what a test binary does before its first test.
type Start struct {
	// Roots can affect any test: init functions, TestMain, and initial values with side effects.
	Roots []*Declaration

	// Computed are the variables whose initial values run code that affects nothing else.
	// Only their readers depend on that code, but it can still panic.
	Computed []*Declaration

	// Risky are the variables whose initial values could panic, Computed among them.
	Risky []*Declaration

	Units []Unit // every test depends on these
	Risks Unit   // changes with the list of Risky
}

// Start works out how the binary starts.
func (p *Program) Start() *Start {
	if p.start != nil {
		return p.start
	}
	s := new(Start)
	var code, risks digest.Builder
	files := p.filesOf(p.startOrder())
	for _, f := range files {
		for _, d := range f.Declarations {
			isRoot := d.Kind == Func && (d.Names[0] == "init" || d.Names[0] == "TestMain" && f.IsTest())
			if d.Kind == Var {
				facts := p.Facts(d, &d.Code)
				invokes := facts.invokes
				if isRoot = invokes && !p.isPure(d); invokes && !isRoot {
					s.Computed = append(s.Computed, d)
				}
				if invokes || d.Traits&mayPanic != 0 || slices.ContainsFunc(facts.Reads, IsVariableKey) {
					s.Risky = append(s.Risky, d)
					risks.Strings(f.Scope).Sums(d.headerHash())
				}
			}
			if isRoot {
				s.Roots = append(s.Roots, d)
			}
		}
	}
	// An initial value that is copied from a variable depends on whether another has changed that yet.
	roots, written := Set{}, map[string]bool{}
	for _, d := range s.Roots {
		roots[d] = true
		for _, key := range p.writesAtStart(d) {
			written[key] = true
		}
	}
	readsWritten := func(d *Declaration) bool {
		return slices.ContainsFunc(p.Facts(d, &d.Code).Reads, func(key string) bool { return written[key] }) ||
			len(written) > 0 && p.Facts(d, &d.Code).invokes && slices.ContainsFunc(slices.Collect(maps.Keys(p.Reach(d))), func(named *Declaration) bool {
				return named != d && named.Kind == Var && written[VariableKey(named.File.Scope, named.Names[0])]
			})
	}
	for _, f := range files {
		for _, d := range f.Declarations {
			if roots[d] || d.Kind == Var && readsWritten(d) {
				code.Strings(d.File.Scope, d.Key).Sums(d.headerHash())
			}
		}
	}

	// A library can do anything when it starts. Of the standard ones, few do what another package can notice.
	var libraries []digest.Sum
	for _, pkg := range p.Linked() {
		if !pkg.Local && (!pkg.Standard || registers(pkg.ImportPath)) {
			libraries = append(libraries, pkg.own)
		}
	}
	slices.Sort(libraries)
	linked := new(digest.Builder).Sums(libraries...).Strings(languageOf(p.Target.Package), p.Target.DefaultGODEBUG)

	s.Units = []Unit{{Kind: StartUnit, Name: startCode, Hash: code.Sum()}, {Kind: StartUnit, Name: startLinked, Hash: linked.Sum()}}
	s.Risks = Unit{Kind: StartUnit, Name: startRisks, Hash: risks.Sum()}
	p.start = s
	return s
}

// writesAtStart lists the variables that a root may assign to while others are still getting their values.
// An init function's own package has them all by then, and its importers wait for it.
func (p *Program) writesAtStart(root *Declaration) (keys []string) {
	if root.Kind == Var || root.Names[0] != "init" {
		return root.startWrites
	}
	for d := range p.Called(root) {
		for _, code := range d.Pieces() {
			keys = append(keys, p.Facts(d, code).Writes...)
		}
	}
	return slices.DeleteFunc(keys, func(key string) bool { return strings.HasPrefix(key, VariableKey(root.File.Scope, "")) })
}

func registers(path string) bool {
	first, _, _ := strings.Cut(path, "/")
	return first == "image" || first == "crypto" && !strings.Contains(path, "internal") && path != "crypto/rand" && path != "crypto/subtle" ||
		slices.Contains([]string{"expvar", "net/http/pprof", "time/tzdata", "testing/quick"}, path)
}

// isPure reports whether working out a variable's initial value can change nothing but the variable.
// The answer is the same in every binary, so it is kept with the declaration.
func (p *Program) isPure(variable *Declaration) bool {
	variable.purity.Do(func() {
		methods := false
		reached := spread([]*Declaration{variable}, func(d *Declaration) (calls []*Declaration) {
			for _, code := range d.Pieces() {
				methods = methods || code.Traits&callsMethod != 0
				calls = append(calls, p.Facts(d, code).Calls...)
			}
			return calls
		})
		if methods {
			reached = p.Reach(variable)
		}
		variable.pure = true
		for d := range reached {
			for _, code := range d.Pieces() {
				facts := p.Facts(d, code)
				// A variable that is only declared here does nothing; one that holds a function might.
				if d.Kind >= Method || d == variable || code != &d.Code {
					variable.startWrites = append(variable.startWrites, facts.Writes...)
					variable.pure = variable.pure && facts.Effects&(Impure|Spawns) == 0 && len(facts.Writes)+len(facts.Mutable) == 0 && !facts.lends && !p.callsVariable(facts)
				}
			}
		}
	})
	return variable.pure
}

// callsVariable reports whether code names a variable that holds a function literal.
func (p *Program) callsVariable(facts *Facts) bool {
	for _, s := range facts.Symbols {
		if slices.ContainsFunc(s.Meaning, func(d *Declaration) bool { return d.Kind == Var && len(d.Blocks()) > 0 }) {
			return true
		}
	}
	return false
}

// Entrusted maps the variables that the start may have handed to a library to that library's
// keys. Tests can then change such a variable, or see it change, without naming it.
func (p *Program) Entrusted() map[string][]string {
	if p.entrusted != nil {
		return p.entrusted
	}
	p.entrusted = map[string][]string{}
	// A function may hand a variable over itself, or pass it to one that does.
	callers, changers := map[*Declaration][]*Declaration{}, map[string][]*Declaration{}
	for d := range p.Called(p.Start().Roots...) {
		for _, code := range d.Pieces() {
			facts := p.Facts(d, code)
			for _, key := range slices.Concat(facts.Changes, facts.trusts) {
				changers[key] = append(changers[key], d)
			}
		}
		for _, callee := range p.calls[d] {
			callers[callee] = append(callers[callee], d)
		}
	}
	for _, library := range slices.Sorted(maps.Keys(changers)) {
		for d := range spread(changers[library], func(d *Declaration) []*Declaration { return callers[d] }) {
			var variables []string
			if d.Kind == Var {
				variables = append(variables, VariableKey(d.File.Scope, d.Names[0]))
			}
			for _, code := range d.Pieces() {
				variables = append(append(variables, p.Facts(d, code).Mutable...), p.Facts(d, code).Writes...)
			}
			for _, key := range variables {
				if IsVariableKey(key) && !slices.Contains(p.entrusted[key], library) {
					p.entrusted[key] = append(p.entrusted[key], library)
				}
			}
		}
	}
	return p.entrusted
}

// Stores reports whether code assigns through a pointer, an index or a field.
func (c *Code) Stores() bool { return c.Traits&stores != 0 }

// Traceable reports whether [Program.Reach] can be trusted: no code is called behind the compiler's back.
func (p *Program) Traceable() bool {
	return !slices.ContainsFunc(p.Files(), func(f *File) bool { return f.Linknames != 0 || f.Exports })
}

// Linknames hashes the binary's go:linkname directives. It is zero if there are none.
func (p *Program) Linknames() digest.Sum {
	var sum digest.Sum
	for _, f := range p.Files() {
		if f.Linknames != 0 {
			sum = digest.Sums(sum, f.Linknames)
		}
	}
	return sum
}
