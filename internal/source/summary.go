// Package source reads Go source into units, each with a hash of what it means.
//
// A unit is a block of a function, a package-level name, or a fact about how a test binary
// starts. If every unit that a test ran or named still has its hash, the test runs the same
// code on the same values. Comments, layout and the file that a declaration stands in are
// not part of a hash.
//
// The package works on syntax alone, so that it needs no build and no export data. It stays
// sound without types because a block's meaning is fixed by the blocks before it, which the
// test also ran, and by the package-level names that those blocks spell, followed transitively.
//
// The layers, each built from the one before: a [Summary] of one file, cached by content;
// a [Tree] of the packages that a command names; a [Program], which is one test binary with
// its names resolved.
package source

import "github.com/winnow/winnow/internal/digest"

// Revision changes whenever the same source would give other units, hashes or dependencies.
const Revision = "2"

// A Summary is all that winnow needs to know of one Go file. It depends on nothing but the file's bytes.
type Summary struct {
	_         struct{} `cbor:",toarray"`
	Package   string
	Language  string
	Tokens    digest.Sum // the code, and the comments that the compiler or vet reads
	Preamble  digest.Sum // cgo's
	Linknames digest.Sum // zero if there are none
	Exports   bool       // C code may call into the file

	Imports []Import
	Refs    []Ref
	Decls   []Decl
	Blocks  []Block
	Probes  []Probe

	Turns   []int  // where a statement is run by each call of a function and each turn of a loop
	Verbose []Span // calls of testing.Verbose
	Shared  []Ref  // variables of other packages that the file assigns to, or takes the address of
}

// A Span is a range of byte offsets.
type Span struct {
	_          struct{} `cbor:",toarray"`
	Start, End int
}

// An Import is one import declaration. Its span holds the local name, and is empty if there is none.
type Import struct {
	_          struct{} `cbor:",toarray"`
	Name, Path string
	NameAt     Span
}

// A Ref is a name that no enclosing function declares. Qualifier is the identifier before
// its dot, which may or may not be an import, or "." for a field or method of any value.
type Ref struct {
	_               struct{} `cbor:",toarray"`
	Qualifier, Name string
}

const member = "."

// A Use is an index into [Summary.Refs], with the ways that a piece of code uses that name.
type Use uint32

const (
	useCall    Use = 1 << iota // it is called
	useAssign                  // it, or a part of it, is assigned to
	useMutate                  // its address is passed on, or a method that sounds like a change is called on it
	useMethod                  // some method is called on it
	useAddress                 // its address is taken
	useBits    = iota
)

// Ref is the index of the name.
func (u Use) Ref() int { return int(u >> useBits) }

// Code is a stretch of source without the blocks nested in it.
type Code struct {
	Hash         digest.Sum
	Uses         []Use
	Line, Column int
	Traits       Trait
}

// A Trait is a fact about the syntax of some code.
type Trait uint8

const (
	spawns      Trait = 1 << iota // has a go statement
	callsMethod                   // calls something other than a package-level name
	stores                        // assigns through a pointer, index or field
	mayPanic                      // has an operation that can fail
	inert                         // declares a variable that only an assignment can change
	printfLike                    // has a signature that vet may take for a printf wrapper's
)

// A Block is code that runs from start to end unless it panics.
type Block struct {
	_ struct{} `cbor:",toarray"`
	Code
	Part  uint32 // hash of its position in the function's tree of blocks
	Probe int    // fires whenever the block runs
}

// A Probe is a place where a statement can note that control got there.
type Probe struct {
	_    struct{} `cbor:",toarray"`
	Form ProbeForm
	At   Span
}

// A ProbeForm says what must be written around a probe's statement.
type ProbeForm uint8

// The forms of a probe.
const (
	Statement ProbeForm = iota // goes in at At.Start
	Else                       // At spans an "if" after an "else", which needs braces
	Default                    // At.Start is just inside a switch that has no default
)

// A DeclKind is what a declaration declares.
type DeclKind uint8

// The kinds of declaration. Those from Test on are functions that go test looks for.
const (
	Const DeclKind = iota
	Type
	Var
	Method
	Func
	Benchmark
	Test
	Fuzz
	Example
)

// A Decl is a package-level declaration. Its code is the header: all but function bodies.
type Decl struct {
	_ struct{} `cbor:",toarray"`
	Code
	Kind     DeclKind
	Names    []string
	Receiver string // a method's type, or the type that an alias stands for
	Embeds   []string

	Whole      digest.Sum // header and bodies
	Lines      digest.Sum // the line of every token
	FirstBlock int
	EndBlock   int

	// For functions only.
	At, NameAt, Body Span
	Param            string // a test's parameter, if it has a usable name
	ParamAt          Span   // where a name for it can go otherwise
	Runs             bool   // go test runs it
	Subtests         []Subtest
	Always           bool // it is marked //winnow:always
}
