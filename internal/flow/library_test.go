package flow

import (
	"go/types"
	"testing"
)

func TestOnlyStandardNamesAreReliedOn(t *testing.T) {
	b := &builder{standard: map[string]bool{"bytes": true, "sync/atomic": true}}
	for fn, want := range map[callee]bool{
		{"bytes", "Compare"}:                   false,
		{"sync/atomic", "CompareAndSwapInt32"}: true,
		{"example.com/lib", "Printf"}:          false,
		{"example.com/lib", "Load"}:            true,
		{"example.com/lib", "HashInto"}:        true,
	} {
		signature := types.NewSignatureType(nil, nil, nil, nil, nil, false)
		c := &Call{static: types.NewFunc(0, types.NewPackage(fn.path, "p"), fn.name, signature), signature: signature, operands: make([]operand, 2)}
		if got := b.changes(c, 1); got != want {
			t.Errorf("%s.%s changes its argument: got %t, want %t", fn.path, fn.name, got, want)
		}
	}
}
