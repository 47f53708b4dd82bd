//go:build go1.26

// Package guest is compiled into a package's harness, where it makes the calls that winnow gen sends it.
// Winnow itself uses only the types of the messages.
package guest

// A Kind says how to read a [Value].
type Kind uint8

// The kinds of literal.
const (
	Zero    Kind = iota // nil, or any type's zero
	Scalar              // Bits, or Text for a string or a slice of bytes
	List                // elements, a struct's fields, or a map's keys and values in turn
	Pointer             // to the one element

	// For arguments only. The first three have a [Slot] in Bits.
	Variable
	Address
	Content
	Function // its results are the elements

	// For the result of such a function only.
	Echo // the argument whose number is Bits
	Less // this and the next three are of the first two arguments
	Equal
	Compare
	Sum
	Above // the first argument is more than the one element

	// For observations only.
	Hidden  // nothing can be said of it
	Opaque  // it is not nil
	Sized   // its length is Bits
	Failure // an error with this Text; Bits is the number, from one, of any that it wraps
	Same    // the pointer that a Slot holds
)

// A Value is an argument, or what is seen of a result. Floats are in Bits as float64s.
type Value struct {
	Kind  Kind
	Type  int // in the harness's table; of what is seen, only if an interface holds it
	Bits  uint64
	Text  string
	Elems []Value
}

// A Slot names one result of one step.
type Slot = uint64

// MaxResults is the most that a call may have.
const MaxResults = 8

// Make, in place of an operation, gives the step's one argument as its result.
const Make = -1

// A Step is one call.
type Step struct {
	ID    uint64 // unique in its sequence
	Op    int
	Args  []Value
	Check bool // it is there to show what the earlier steps did
}

// Slot names one of the step's results.
func (s Step) Slot(result int) Slot { return s.ID*MaxResults + uint64(result) }

// A Request is a sequence, and what to find out about it.
type Request struct {
	Steps   []Step
	Size    int    // if not zero, report features only if no sequence this small has had one of them
	Budget  int    // of blocks
	Observe bool   // report the results
	Repeat  int    // run it this many times more, and hide what varies
	Try     []byte // a bit for each mutant to run it with
	Trace   bool   // report the comparisons
	Force   []Comparison
	Careful bool // look for a change to package variables after each step, and not only after a batch
}

// An End is how a sequence ended.
type End uint8

// The ends.
const (
	Done      End = iota
	Panicked      // the package chose to
	Crashed       // the runtime or a library did
	Illegal       // it used a nil result, or one that came with an error
	Forbidden     // it reached what a test must not do
	Slow
	Endless
	Unsteady // it does not always end alike
	Dirty    // it changed a package variable, or left a goroutine behind
	Died     // the process did, or it stopped answering
)

// An Outcome is what came of a request.
type Outcome struct {
	End     End
	Step    int
	Message string
	File    string // with Line, the package's own innermost frame at a panic
	Line    int
	Culprit int // for winnow to fill in: the mutant that spoilt the harness, from one

	Features    []int32
	Seen        [][]Value // by step, then by result
	Infected    []int32   // the tried mutants that changed a value and were not killed
	Kills       []Kill
	Comparisons []Comparison
}

// Each block has a feature for each of these ranges of counts. After those, each comparison has one for each sign.
const (
	Buckets = 4
	Signs   = 3
)

// A Kill is a mutant with the results that show it. With none, it changes how the sequence ends.
type Kill struct {
	Mutant int32
	Where  []Slot
}

// A Comparison is one that was made, of numbers or of strings.
type Comparison struct {
	Site    int
	Outcome bool
	Numbers [2]float64
	Texts   [2]string
}
