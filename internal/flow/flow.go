// Package flow turns typed source into nodes, each one step of a statement, with the dependences between them.
//
// One set of nodes serves both kinds of slice. A static slice follows every dependence that could hold (graph.go).
// A trace says which nodes ran and on what addresses, and is replayed over the same nodes, so whatever it finds is among those.
//
// A value passes between the nodes of a function in a slot: a variable that nothing else can reach, or a temporary.
// All other storage is memory. Statically, memory is divided into classes by field and by type (memory.go).
// What was in memory before any statement stored there is charged to the pointer by which it is reached.
// A call may run any function that fits it (callees.go).
// Code without source is summarised by the classes that it could read and write (library.go).
package flow

import (
	"go/ast"
	"go/token"
	"go/types"

	"github.com/winnow/winnow/internal/source"
)

// A Program is the nodes of some packages.
type Program struct {
	Packages []*source.Typed
	Fset     *token.FileSet
	Funcs    []*Func
	Stmts    []*Stmt
	Nodes    []*Node
	Classes  int

	Lines []Line // a node's are positions in this
	Notes []Note

	Edits map[*source.File][]*Edit // those that make each file report to a trace
}

// A Line is a line of a file, with the column where its code starts.
type Line struct {
	File         *source.TypedFile
	Number       int
	Column, Text int // Text is the offset of that column
}

// A Note marks a node at which the analysis assumes the worst, or cannot.
type Note struct {
	Node *Node
	Why  string
}

// An Edit replaces a span of a file.
type Edit struct {
	source.Span
	Text string
}

// A Func is a function, a function literal, or the initialisation of a package's variables.
type Func struct {
	ID      int
	Name    string
	Package *source.Typed
	Decl    *source.Declaration // that holds it; nil for an initialisation
	Outer   *Func               // of a literal

	Stmts []*Stmt
	Nodes []*Node
	Slots int

	Entry   *Node
	Formals []*Node // first the receiver or the function's own value, then the parameters
	Exit    *Stmt
	Results []*Node

	Exposed  bool    // a library may keep it, and call it at any time
	Receiver []Class // what is read when a call through an interface copies its receiver

	signature *types.Signature
	recovers  bool
	deferred  []*Call
}

// A Stmt is nodes that run one after another: a simple statement, or the header of a compound one.
type Stmt struct {
	ID       int32
	line     int32
	Func     *Func
	Nodes    []*Node // the first does nothing
	Pos, End token.Pos
	Kind     StmtKind
	Initial  []Class // for a package's variables, where their first values are kept
}

// A StmtKind says what a statement is for.
type StmtKind uint8

// The kinds of statement.
const (
	Simple    StmtKind = iota
	Condition          // it decides what runs next
	Jump
	Return
	Implicit // it has no text of its own
)

// A Slot holds a value within one call of a function. Zero is none.
type Slot int32

// A Class is a part of memory.
type Class int32

// A Node is one step.
type Node struct {
	ID    int32
	Index int // in its statement
	Stmt  *Stmt
	Op    Op
	Event Event
	Lines []int32

	Uses []Slot
	Copy Slot // a struct or array whose parts keep their own dependences
	Def  Slot

	Temporary bool      // Def is no variable
	Argument  bool      // its value is for a call
	Unsigned  bool      // its value is a number without a sign
	Constant  *Constant // its value, if values are wanted and no event need say it
	Detail    *Detail   // it only shows something, and nothing depends on it

	// For memory that is reached by address.
	At, From, After Slot // hold the place, a source for it, and a span whose length is passed over
	Offset, Size    int64
	Element         int // from one, if the place is one element of a span
	Aggregate, Weak bool
	Drains          bool // it takes from a channel, which changes what comes next and gives no value
	Where           Slot // what decided the address
	Access          []Class

	// For memory that is known only by class. Implied are read statically, for what a trace follows part by part.
	Reads, Writes, Implied []Class
	Initial                Class // the first value of the package-level variable that it reaches

	Call  *Call
	Saved []Slot // by a Save, for its Restore
	Skip  int    // for a Guard, the first node that does not depend on it

	Control   []*Node // the branches that decide whether it runs
	Criterion bool
	Panics    bool // it can, and some function would recover
	Output    bool // it has an effect outside the program
	Emits     bool // that effect is to print or to write to a stream
	Opens     bool // it may read a file by its name
	Unsteady  bool // what it gives may vary from run to run

	next, fallen []*Node // fallen are where a jump would have gone on to
	position     int     // in its function
	risky        bool    // it can panic
}

// A Constant is a value as a trace would give it: a number, or else a text.
type Constant struct {
	Number uint64
	Text   []byte
	Truth  bool // the number is one or zero
}

// An Op is what a node does.
type Op uint8

// The operations.
const (
	Begin   Op = iota
	Compute    // Def from Uses
	Branch     // the same, and other nodes depend on it for control
	Guard      // the right side of && or || was reached
	Address    // Def is a place, as the event says
	Load       // Def from the place At
	Next       // the same for the next element of a span
	Store      // the place At from Uses
	Part       // a part of Def from Uses
	Move       // the place At from the span From
	Invoke     // a call begins
	Summary    // what the call does if the callee has no source
	Result     // Def is one of the call's results
	Save       // a deferred call's operands are put aside,
	Restore    // and taken up again
)

// An Event is what a trace holds for a node, besides its ID.
type Event uint8

// The events.
const (
	Silent    Event = iota // it is never in a trace
	Reached                // nothing more
	Pointed                // an address and a size
	Spanned                // an address, a length and an element's size
	Referred               // the address of a map or a channel
	Keyed                  // a key's hash
	Counted                // a value that is a number
	Decided                // one that is true or false
	Described              // any other value, as a text
	Spawned                // a token that the goroutines which it starts will show
	Unwound                // whether the function is panicking
)

// A Call is one call, with all that it may run.
type Call struct {
	Args    []Slot // as a function's Formals
	Results []*Node
	Invoke  *Node
	Summary *Node // nil unless the callee may have no source

	Callees   []*Func
	Callbacks []*Func // that such a callee may call
	Dynamic   bool
	Wrapped   bool // a callee with source may be reached by way of one without
	Go        bool

	syntax    *ast.CallExpr
	static    *types.Func
	method    *types.Func // of an interface
	signature *types.Signature
	operands  []operand
}

// Static returns the function or method that the call names, if it is no value's and no interface's.
func (c *Call) Static() *types.Func { return c.static }

// An operand is an argument as a library would see it.
type operand struct {
	types.Type
	function *Func // if it is known to be this one
}

// Options say what to build.
type Options struct {
	Trace   bool // queue the edits that make the code report what it does,
	Values  bool // and the values that it computes,
	Details bool // and what those leave out

	Criteria []Criterion
}

// A Criterion is a line, or one variable on it.
type Criterion struct {
	Path     string
	Line     int
	Variable string

	Nodes []*Node // filled in by Build
	Defs  []*Node // those of Nodes that give the variable a value
	Reads []*Node // those by which its value goes on from the line
}

// HasValue reports whether a trace gives the node's value.
func (n *Node) HasValue() bool {
	return n.Event == Counted || n.Event == Decided || n.Event == Described || n.Constant != nil
}

// IsObserved reports whether a test's verdict or output may show the node's value: it is printed, or a test's own code decides by it or hands it to a library.
func (n *Node) IsObserved() bool {
	d := n.Stmt.Func.Decl
	return n.Output || d != nil && d.File.IsTest() && (n.Op == Branch && n.Stmt.Kind == Condition || n.Op == Summary)
}

// IsStarted reports whether the runtime or the testing package calls the function.
func (f *Func) IsStarted() bool {
	return f.Decl == nil || f.Outer == nil && (f.Decl.Kind > source.Func || f.Decl.Names[0] == "init" || f.Name == "TestMain")
}

// LineOf returns the line that a statement starts on, or -1 if it has no place.
func (*Program) LineOf(s *Stmt) int32 { return s.line }

// IsIn reports whether a line holds some of a statement's own text.
func (p *Program) IsIn(line int32, s *Stmt) bool {
	l := p.Lines[line]
	return s.line >= 0 && l.File == p.Lines[s.line].File && l.Number >= p.Lines[s.line].Number &&
		(s.Kind == Condition || l.Number <= p.Fset.PositionFor(s.End, false).Line)
}

// Place returns where a line's code starts.
func (l Line) Place() source.Place {
	return source.Place{Path: l.File.Path, Line: l.Number, Column: l.Column}
}

// Code returns a line's text.
func (l Line) Code() string {
	text := l.File.Text[l.Text:]
	for i, c := range text {
		if c == '\n' || c == '\r' {
			return string(text[:i])
		}
	}
	return string(text)
}
