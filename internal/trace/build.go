// Package trace runs tests so that they report each step that they take, and follows dependences through the report.
//
// The source is instrumented and compiled; nothing is interpreted. A trace is a stream of varints, in the order
// of time across all goroutines. Each event is a number, then its fields:
//
//	0 frame                         the events that follow are this frame's
//	1 function frame parent [token] a function begins; one without a parent shows its goroutine's token
//	2 unwinding                     the present frame ends
//	3+ID ...                        a node was reached: see [flow.Event] for its fields
//
// A value that is a number, and an address, is given as its difference from the node's last.
package trace

import (
	"context"
	"embed"
	"errors"
	"fmt"
	"io/fs"
	"path/filepath"
	"slices"

	"github.com/winnow/winnow/internal/flow"
	"github.com/winnow/winnow/internal/gotool"
	"github.com/winnow/winnow/internal/rewrite"
	"github.com/winnow/winnow/internal/source"
)

//go:embed guest/*.go
var guest embed.FS

const guestFolder = "winnow_trace"

// Everything wants every function traced.
func Everything(*source.Declaration) bool { return true }

// Build builds traced test binaries in dir, and returns their paths. The program must have been lowered for tracing.
// A function that is not wanted leaves no trace, and such a test is left out, which makes the build quicker.
func Build(ctx context.Context, tool *gotool.Tool, args *gotool.Args, p *flow.Program, targets []*source.Package, wanted func(*source.Declaration) bool, dir string) (map[*source.Package]string, error) {
	typed := map[*source.File]*source.Typed{}
	for _, pkg := range p.Packages {
		for _, f := range pkg.Files {
			typed[f.File] = pkg
		}
	}
	overlay := rewrite.NewOverlay(dir, rewrite.Options{Quiet: true, Edit: func(f *source.File, _ []byte, b *rewrite.Buffer) {
		if edits := p.Edits[f]; len(edits) > 0 {
			b.Raise(typed[f].Raising(f))
			untraced := slices.DeleteFunc(slices.Clone(f.Declarations), func(d *source.Declaration) bool { return d.Kind < source.Method || wanted(d) })
			for _, e := range edits {
				if i, _ := slices.BinarySearchFunc(untraced, e.Start, func(d *source.Declaration, at int) int { return d.At.End - at }); i == len(untraced) || e.Start < untraced[i].At.Start {
					b.Replace(e.Span, e.Text)
				}
			}
		}
	}})
	unvetted := *args
	unvetted.Vet = "off"
	var errs []error
	for _, f := range p.Funcs {
		if name := "0+winnow_trace.go"; f.Decl == nil && len(f.Package.Files) > 0 {
			if f.Package.Types.Path() != f.Package.Package.ImportPath {
				name = "0+winnow_trace_external_test.go"
			}
			errs = append(errs, overlay.Put(filepath.Join(f.Package.Package.Dir, name), fmt.Appendf(nil, companion, f.Package.Types.Name(), f.ID)))
		}
	}
	var guests []string
	for _, target := range targets {
		path, program := target.Module.Path+"/"+guestFolder, target.Program()
		errs = append(errs, overlay.AddBinary(program, rewrite.CutTo(program, wanted, true)),
			overlay.Put(filepath.Join(target.Dir, "0+winnow_trace_test.go"), fmt.Appendf(nil, "package %s\n\nimport _ %q\n", target.Name, path)))
		if !slices.Contains(guests, path) {
			files, _ := fs.Sub(guest, "guest") // the name is valid
			guests, errs = append(guests, path), append(errs, overlay.PutAll(filepath.Join(target.Module.Dir, guestFolder), files))
		}
	}
	if err := errors.Join(errs...); err != nil {
		return nil, err
	}
	outcomes, err := overlay.Build(ctx, tool, &unvetted, guests...)
	binaries := map[*source.Package]string{}
	for _, target := range targets {
		if binaries[target] = outcomes[target].Binary; !outcomes[target].OK && err == nil {
			err = fmt.Errorf("the tests of %s do not build with tracing: %s", target.ImportPath, outcomes[target].Problem)
		}
	}
	return binaries, err
}

// companion declares what traced code calls. It imports what the guest does, so that those are ready first.
// Its name sorts before the user's files, so the frame of the package's variables is made before any of them.
const companion = `//go:build go1.21

package %s

import (
	_ "hash/crc32"
	_ "hash/maphash"
	_ "os"
	_ "reflect"
	_ "strings"
	_ "time"
	_winnowUnsafe "unsafe"
)

type _winnowCall = _winnowUnsafe.Pointer

const _winnowTrue = 0 == 0

var _winnowFrame = _winnowEnter(%d)

//go:linkname _winnowEnter winnow.trace.enter
func _winnowEnter(uint64) _winnowCall

//go:linkname _winnowExit winnow.trace.exit
func _winnowExit(_winnowCall)

//go:linkname _winnowAt winnow.trace.reached
func _winnowAt(_winnowCall, uint64) bool

//go:linkname _winnowSpawn winnow.trace.spawn
func _winnowSpawn(_winnowCall, uint64)

//go:linkname _winnowUnwind winnow.trace.unwind
func _winnowUnwind(_winnowCall, uint64)

//go:linkname _winnowNumber winnow.trace.count
func _winnowNumber(_winnowCall, uint64, uint64)

//go:linkname _winnowPlace winnow.trace.place
func _winnowPlace(_winnowCall, uint64, _winnowUnsafe.Pointer, uintptr, uintptr)

//go:linkname _winnowHash winnow.trace.key
func _winnowHash(_winnowCall, uint64, interface{})

//go:linkname _winnowText winnow.trace.describe
func _winnowText(_winnowCall, uint64, interface{}, int)

func _winnowDone[T interface{}](T) bool { return _winnowTrue }

func _winnowPass[T interface{}](v T, f _winnowCall, node uint64) T {
	_winnowAt(f, node)
	return v
}

func _winnowPoint[T interface{}](p *T, f _winnowCall, node uint64) *T {
	_winnowPlace(f, node, _winnowUnsafe.Pointer(p), _winnowUnsafe.Sizeof(*p), 0)
	return p
}

func _winnowSpan[S ~[]E, E interface{}](s S, f _winnowCall, node uint64) S {
	header := (*struct {
		p *E
		n uintptr
	})(_winnowUnsafe.Pointer(&s))
	_winnowPlace(f, node, _winnowUnsafe.Pointer(header.p), header.n, _winnowUnsafe.Sizeof(*header.p))
	return s
}

func _winnowRefer[T interface{}](v T, f _winnowCall, node uint64) T {
	_winnowPlace(f, node, *(*_winnowUnsafe.Pointer)(_winnowUnsafe.Pointer(&v)), 0, 0)
	return v
}

func _winnowKey[T interface{}](v T, f _winnowCall, node uint64) T {
	_winnowHash(f, node, v)
	return v
}

func _winnowCount[T ~int | ~int8 | ~int16 | ~int32 | ~int64 | ~uint | ~uint8 | ~uint16 | ~uint32 | ~uint64](v T, f _winnowCall, node uint64) T {
	_winnowNumber(f, node, uint64(v))
	return v
}

func _winnowTruth(v bool, f _winnowCall, node uint64) bool {
	if v {
		_winnowNumber(f, node, 1)
	} else {
		_winnowNumber(f, node, 0)
	}
	return v
}

func _winnowDescribe[T interface{}](v T, f _winnowCall, node uint64) T {
	_winnowText(f, node, v, 0)
	return v
}

func _winnowContents[T interface{}](levels int, v T, f _winnowCall, node uint64) T {
	_winnowText(f, node, v, levels)
	return v
}
`
