package probe

import (
	"fmt"
	"strings"
)

// Finer are the probes that a command adds to a file. Their flags are numbered after the file's others.
type Finer struct {
	Insertions []Insertion
	Flags      []Flag
	Keys       []uint64 // sorted in stretches, which [Find] searches
	Alone      bool     // the file's statements need none
}

// An Insertion is text to put at an offset.
type Insertion struct {
	_       struct{} `cbor:",toarray"`
	At      int
	Text    string
	Closing bool // it belongs to what ends there, and goes before anything that starts there
}

// A Flag is named by its declaration, and its number there. It keeps that meaning for as long as the whole declaration does.
type Flag struct {
	_            struct{} `cbor:",toarray"`
	Decl, Number int
}

// What finer probes can call, by the letter that follows the file's [Prefix]. But for Less, all return True.
const (
	Hit  = "H" // (flag)
	Set  = "S" // (&register, number)
	Add  = "A" // (&register, number)
	Pick = "P" // (&register, least, count, flag) hits one of so many flags, by how far the register is above the least
	Find = "F" // (key, first key, count, flag) hits one of so many flags, by where the key is among as many
	Less = "L" // (a, b, number) is the number if a < b, and else zero

	True = "T" // an untyped constant
	Word = "R" // a type
)

// Prefix starts the names that a file's probes use.
func Prefix(file uint64) string { return fmt.Sprintf("_winnow%08x", uint32(file)) }

// The race detector must see neither the flags nor the registers, and //go:norace stops inlining only when it is on.
const finerSource = `const @T = 0 == 0
type @R = uint64
var @K = [...]@R{KEYS}
//go:norace
func @H(i int) bool { if !@[BASE+i] { @[BASE+i] = @T }; return @T }
//go:norace
func @S(r *@R, n @R) bool { *r = n; return @T }
//go:norace
func @A(r *@R, n @R) bool { *r += n; return @T }
//go:norace
func @P(r *@R, least, n, i @R) bool { if d := *r - least; d < n && !@[BASE+i+d] { @[BASE+i+d] = @T }; return @T }
func @L(a, b, n @R) @R { if a < b { return n }; return 0 }
func @F(key @R, first, n, i int) bool {
	for keys := @K[first:first+n]; n > 0; {
		if half := n / 2; keys[half] == key { return @H(i+half) } else if keys[half] < key { keys, i, n = keys[half+1:], i+half+1, n-half-1 } else { n = half }
	}
	return @T
}
`

// Source declares what a file's finer probes call, given the number of its other flags.
func (f *Finer) Source(file uint64, others int) string {
	var keys strings.Builder
	for _, key := range f.Keys {
		fmt.Fprintf(&keys, "%#x,", key)
	}
	return strings.NewReplacer("@", Prefix(file), "BASE", fmt.Sprint(others), "KEYS", keys.String()).Replace(finerSource)
}
