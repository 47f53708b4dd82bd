// Each function in Cases is run on several inputs, switched and replaced. A variable or method
// has no mutants, or is used only by the function that has its name in upper case.
package p

import (
	"fmt"
	"math"
	"os"
	"runtime"
	"time"
)

//winnow:ignore
var Cases = map[string]func(a, b int) interface{}{
	"Precedence": Precedence, "Lazy": Lazy, "Floats": Floats, "Shifts": Shifts, "Named": Named, "Targets": Targets,
	"Order": Order, "Panics": Panics, "Loops": Loops, "Clauses": Clauses, "Constants": Constants, "Results": Results,
	"Tight": Tight, "Shadows": Shadows, "Deferred": Deferred, "Lines": Lines, "Sizes": Sizes, "Global": Global,
}

var trace []interface{}

// Run returns all that a case did.
//
//winnow:ignore
func Run(name string, a, b int) (did string) {
	trace = nil
	defer func() { did = fmt.Sprintf("%v %v", trace, recover()) }()
	note(fmt.Sprintf("%#v", Cases[name](a, b)))
	return
}

//winnow:ignore
func note(v interface{}) bool {
	if trace = append(trace, v); len(trace) > 50 {
		panic("endless")
	}
	return len(trace)%2 == 0
}

//winnow:ignore
func bump(p *int) int { *p += 10; return *p }

type (
	truth bool
	level uint8
	pair  struct {
		n    int
		next *pair
	}
)

func Precedence(a, b int) interface{} {
	return []int{a - b&3 - a, a | b ^ a, a*b%3 +
		a/2}
}

func Lazy(a, b int) interface{} {
	return note(a) || a > 0 && !note(b) || b == 1
}

func Floats(a, b int) interface{} {
	x, y := float64(a)/float64(b), math.Copysign(0, float64(b))
	return []interface{}{x < 1.5, y + y, complex(x, y) * 2i}
}

func Shifts(a, b int) interface{} {
	var small level = 1<<uint(a&7) - 1
	return uint64(small) | 1<<b>>1
}

func Named(a, b int) interface{} {
	var t truth = a < b
	u := t && a != 1
	if u {
		return !t
	}
	return t || u
}

func Targets(a, b int) interface{} {
	s, m := []int{4, 5}, map[bool]int{}
	s[a&1] *= b
	m[note(a)]++
	m[a > b] -= a
	return []interface{}{s, m}
}

func Order(a, b int) interface{} {
	s := []int{b}
	s = append(s, a+b, bump(&a))
	b += bump(&b)
	return func() (int, int) { return a, bump(&a) } == nil || note(fmt.Sprint(s, b))
}

func Panics(a, b int) interface{} {
	var p *pair
	if a > 0 {
		p = &pair{n: b}
	}
	if s := "ab"; s[b] > 'a' || p.n > 0 {
		return a
	}
	return func() int { return p.n }()
}

func Loops(a, b int) interface{} {
outer:
	for i := 0; note(i) || i < 3; i++ {
		for range "ab" {
			switch i {
			case a:
				continue outer
			case b:
				break
			}
			if note(nil) {
				continue
			}
			break outer
		}
	}
	return nil
}

func Clauses(a, b int) interface{} {
	switch c := a; {
	case a > b:
		note(c)
		fallthrough
	case a == 0, b == 0:
		note(a)
		goto end
	}
	switch v := interface{}(a).(type) {
	case int:
		note(v)
		note(b)
	}
end:
	note(nil)
	return nil
}

func Constants(a, b int) interface{} {
	type local int8
	var l local = 127
	note(-128 + l)
	note(os.FileMode(a) & 0755)
	note(2 * time.Second / 3)
	note(float32(b) * (1 / 2.0))
	return [...]string{1: "$0", 0: `
`}[a&1]
}

func Results(a, b int) interface{} {
	return fmt.Sprint(func() (pair, float64, bool, error) {
		p, zero := pair{n: a}, math.Copysign(0, -1)
		if a > b {
			return p, zero, note(`$
`), fmt.Errorf("%d", a)
		}
		return pair{
			n: b,
		}, zero, a < b, nil
	}())
}

func Tight(a, b int) interface{} {
	p := &b
	if !note(a**p + -b) {
		a++
		b--
	}
	switch a {
	case 1:
		note(a >= -b)
		return "x"
	}
	return -a
}

func Shadows(a, b int) interface{} {
	true, len, int := a, b, []uint8{7}
	if int[a] > 1 {
		return true + len
	}
	return int
}

func Deferred(a, b int) (r interface{}) {
	c := make(chan int, 1)
	defer func() {
		if recover() != nil {
			note(len(c))
		}
	}()
	select {
	case c <- a / b:
		note(a)
		r = b
	default:
	}
	return
}

func Lines(a, b int) interface{} {
	_, _, line, _ := runtime.Caller(0) //winnow:ignore
	return line + a
}

func Sizes(a, b int) interface{} {
	s := make([]byte, 2)
	return append(s[1:], "ab"[a&1:]...)[:cap(s)]
}

//winnow:ignore
func Global(a, b int) interface{} { return global }

var global = map[level]int{1: 2 + 3, 2: -1}[1] * 4
