package design

import (
	"go/constant"
	"go/token"
	"go/types"
	"testing"
)

func TestEveryCaseOfALongSwitchIsProposed(t *testing.T) {
	in := Input{Formal: types.NewParam(token.NoPos, nil, "code", types.Typ[types.Int])}
	u := &uses{tests: map[Input][]test{}}
	for n := range int64(60) {
		u.tests[in] = append(u.tests[in], test{op: token.EQL, value: constant.MakeInt64(n)})
	}
	if values := u.propose(in); len(values) != 61 {
		t.Errorf("got %v, want the 60 cases and one more", values)
	}
}
