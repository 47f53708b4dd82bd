package source

import (
	"fmt"
	"slices"
	"strings"

	"github.com/winnow/winnow/internal/digest"
)

// A Unit is something that a test can depend on, with the hash that it had.
type Unit struct {
	_     struct{} `cbor:",toarray"`
	Kind  UnitKind
	Scope string // a package; empty for what belongs to the whole binary
	Name  string
	Part  uint32
	Hash  digest.Sum
}

// A UnitKind says what a unit stands for. The numbers are stored.
type UnitKind uint8

// The kinds of unit that come from source. Other packages number theirs from FirstInputKind.
const (
	BlockUnit UnitKind = iota + 1 // a block of the declaration Name
	NameUnit                      // what a package-level name means, or that there is no such name
	WholeUnit                     // all of a declaration, run or not
	LinesUnit                     // where a declaration's tokens stand
	StartUnit                     // one aspect of how the binary starts
	HomeUnit                      // which file a declaration stands in

	FirstInputKind UnitKind = 16
)

// The names of start units.
const (
	startCode    = "the code that runs before the tests"
	startLinked  = "a library or a setting of the build"
	startRisks   = "an initial value that could panic"
	startAnyByte = "the source"
)

// A Place is a position in a file.
type Place struct {
	Path         string
	Line, Column int
}

// Place returns where some code of the declaration starts.
func (d *Declaration) Place(code *Code) Place { return Place{d.File.Path, code.Line, code.Column} }

// BlockUnit returns the unit for one of the declaration's blocks.
func (d *Declaration) BlockUnit(b *Block) Unit {
	return Unit{Kind: BlockUnit, Scope: d.File.Scope, Name: d.Key, Part: b.Part, Hash: d.File.hash(b.Hash, &b.Code)}
}

// WholeUnit returns the unit for all of the declaration's code.
func (d *Declaration) WholeUnit() Unit {
	return Unit{Kind: WholeUnit, Scope: d.File.Scope, Name: d.Key, Hash: d.File.hash(d.Whole, d.Pieces()...)}
}

// LinesUnit returns the unit for the declaration's position, and for the numbering of its function literals.
func (d *Declaration) LinesUnit() Unit {
	return Unit{Kind: LinesUnit, Scope: d.File.Scope, Name: d.Key, Hash: digest.Sums(d.Lines, d.Whole)}
}

// HomeUnit returns the unit for the name of the declaration's file.
func (d *Declaration) HomeUnit() Unit {
	return Unit{Kind: HomeUnit, Scope: d.File.Scope, Name: d.Key, Hash: digest.Sum(d.File.ID)}
}

// SourceUnit returns the unit that any change to the binary's source breaks.
func (p *Program) SourceUnit() Unit {
	return Unit{Kind: StartUnit, Name: startAnyByte, Hash: p.Target.Source()}
}

// Declaration finds the declaration that a unit is part of. It is nil if there is none.
func (p *Program) Declaration(u Unit) *Declaration {
	index := p.index(u.Scope)
	if index == nil {
		return nil
	}
	if found := index.names[u.Name]; u.Kind == NameUnit && len(found) > 0 {
		return found[0]
	}
	return index.keys[u.Name]
}

// Holds reports whether a unit of source still has the hash that it had.
func (p *Program) Holds(u Unit) bool {
	switch d := p.Declaration(u); {
	case u.Kind == NameUnit:
		return p.symbol(u.Scope, u.Name).Unit == u
	case u.Kind == StartUnit && u.Name == startAnyByte:
		return p.SourceUnit() == u
	case u.Kind == StartUnit:
		return slices.Contains(p.Start().Units, u) || p.Start().Risks == u
	case d == nil:
		return false
	case u.Kind == WholeUnit:
		return d.WholeUnit() == u
	case u.Kind == LinesUnit:
		return d.LinesUnit() == u
	case u.Kind == HomeUnit:
		return d.HomeUnit() == u
	default:
		b := d.Block(u.Part)
		return b != nil && d.BlockUnit(b) == u
	}
}

// Block finds a block by its position in the function, or returns nil.
func (d *Declaration) Block(part uint32) *Block {
	blocks := d.Blocks()
	if i := slices.IndexFunc(blocks, func(b Block) bool { return b.Part == part }); i >= 0 {
		return &blocks[i]
	}
	return nil
}

// Describe says what happened to a unit that no longer holds, and where, if it is still there.
func (p *Program) Describe(u Unit) (string, Place) {
	d, name := p.Declaration(u), u.Name
	if method, ok := strings.CutPrefix(name, member); ok {
		name = "a method named " + method
	}
	switch {
	case u.Kind == StartUnit || u.Name == nativeName:
		return name + " changed", Place{}
	case d == nil:
		return fmt.Sprintf("%s is gone from %s", name, u.Scope), Place{}
	case u.Kind == NameUnit && u.Hash == 0:
		return name + " is new", d.Place(&d.Code)
	case u.Kind == NameUnit && d.Kind == Type:
		return "type " + name + " or its methods changed", d.Place(&d.Code)
	case u.Kind == NameUnit:
		return "the declaration of " + name + " changed", d.Place(&d.Code)
	case u.Kind == HomeUnit:
		return name + " is in another file, and a library may look at its name", d.Place(&d.Code)
	case u.Kind == LinesUnit:
		return name + " moved or changed, and the test looks at positions", d.Place(&d.Code)
	case u.Kind == BlockUnit && d.Block(u.Part) != nil:
		return name + " changed", d.Place(&d.Block(u.Part).Code)
	}
	return name + " changed", d.Place(&d.Code)
}
