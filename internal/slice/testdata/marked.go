// Each line marked "from" must be in the static and the dynamic slice of the line marked "to" in the same case.
package m

import (
	"bufio"
	"bytes"
	"container/heap"
	"context"
	"encoding/binary"
	"encoding/json"
	"errors"
	"fmt"
	"io"
	"iter"
	"log"
	"maps"
	"math/big"
	"slices"
	"sort"
	"strings"
	"sync"
	"sync/atomic"
	"testing"
)

type B bool
type P struct{ a, b int }
type E struct{ *P }

func (p *P) Set(n int) { p.a = n }
func (p P) Get() int   { return p.a }

type H []int

func (h H) Len() int           { return len(h) }
func (h H) Less(i, j int) bool { return h[i] < h[j] }
func (h H) Swap(i, j int)      { h[i], h[j] = h[j], h[i] }
func (h *H) Push(x any)        { *h = append(*h, x.(int)) }
func (h *H) Pop() any          { x := (*h)[len(*h)-1]; *h = (*h)[:len(*h)-1]; return x }

type MyErr struct{ n int }

func (e *MyErr) Error() string { return "e" }
func use(any)                  {}

func set[T any](p *T, v T) { *p = v }

func TestCases(*testing.T) {
	for _, c := range cases {
		c.run()
	}
}

var cases = []struct {
	name string
	run  func() any
}{
	{"a print into a buffer", func() any {
		n := 5 // from
		b := bytes.NewBuffer(make([]byte, 0, 8))
		fmt.Fprint(b, n)
		return b.String() // to
	}},
	{"a library fills a slice", func() any {
		buf := make([]byte, 8)
		big.NewInt(9).FillBytes(buf) // from
		return buf[7]                // to
	}},
	{"a method value", func() any {
		var p P
		f := p.Set
		f(3)       // from
		return p.a // to
	}},
	{"a method expression", func() any {
		p := &P{}
		(*P).Set(p, 4)   // from
		return P.Get(*p) // to
	}},
	{"an embedded pointer", func() any {
		e := E{&P{}}
		e.Set(3)   // from
		return e.a // to
	}},
	{"a slice of an array", func() any {
		var a [4]int
		s := a[:]
		s[1] = 3 // from
		return a // to
	}},
	{"a slice as an array", func() any {
		s := make([]int, 2)
		p := (*[2]int)(s)
		p[1] = 3    // from
		return s[1] // to
	}},
	{"an atomic value", func() any {
		var v atomic.Value
		v.Store(3)      // from
		return v.Load() // to
	}},
	{"a callback from a library's map", func() any {
		var m sync.Map
		m.Store(1, 2) // from
		r := 0
		m.Range(func(k, v any) bool { r = v.(int); return true })
		return r // to
	}},
	{"a function run once", func() any {
		x := 0
		var o sync.Once
		o.Do(func() { x = 2 }) // from
		return x               // to
	}},
	{"a pointer kept in a context", func() any {
		p := &P{}
		ctx := context.WithValue(context.Background(), 1, p)
		ctx.Value(1).(*P).a = 4 // from
		return p.a              // to
	}},
	{"a method that a library calls", func() any {
		h := &H{}
		heap.Push(h, 4) // from
		return (*h)[0]  // to
	}},
	{"decoding", func() any {
		var v struct{ N int }
		json.Unmarshal([]byte(`{"N":1}`), &v) // from
		return v.N                            // to
	}},
	{"an error that is unwrapped", func() any {
		var t *MyErr
		err := fmt.Errorf("%w", &MyErr{3}) // from
		errors.As(err, &t)
		return t.n // to
	}},
	{"a write to a buffer", func() any {
		var b bytes.Buffer
		binary.Write(&b, binary.BigEndian, int32(4)) // from
		return b.Len()                               // to
	}},
	{"copying a map", func() any {
		m := map[int]int{}
		maps.Copy(m, map[int]int{1: 2}) // from
		return m[1]                     // to
	}},
	{"a slice that a library hands back", func() any {
		s := []int{1}
		c := slices.Clip(s)
		c[0] = 4    // from
		return s[0] // to
	}},
	{"a pulled iterator", func() any {
		next, stop := iter.Pull(func(y func(int) bool) {
			y(4) // from
		})
		defer stop()
		v, _ := next()
		return v // to
	}},
	{"a recovered fault", func() (r any) {
		defer func() {
			r = recover() // to
		}()
		var m map[int]int // from
		m[1] = 2
		return
	}},
	{"a goto to a header with a first statement", func() any {
		x := 0
	L:
		switch y := x; y {
		case 0:
			x++ // from
			goto L
		}
		return x // to
	}},
	{"a named boolean", func() any {
		var ok B = 1 < len("ab") // from
		x := 0
		if y := x; ok && y == 0 {
			x = 1
		} else if z := 2; !ok {
			x = z
		}
		return x // to
	}},
	{"a buffered writer", func() any {
		var sb strings.Builder
		w := bufio.NewWriter(&sb)
		w.WriteString("x") // from
		w.Flush()
		return sb.String() // to
	}},
	{"copying a stream", func() any {
		var sb strings.Builder
		io.Copy(&sb, strings.NewReader("x")) // from
		return sb.String()                   // to
	}},
	{"a logger", func() any {
		var b bytes.Buffer
		l := log.New(&b, "", 0)
		l.Print("x")      // from
		return b.String() // to
	}},
	{"sorting", func() any {
		s := []int{2, 1}
		sort.Sort(H(s)) // from
		return s[0]     // to
	}},
	{"a deferred generic call", func() any {
		x := 1
		func() {
			defer set(&x, 4) // from
		}()
		return x // to
	}},
	{"a pointer in a map", func() any {
		m := map[string]*P{"a": {}}
		m["a"].a++      // from
		return m["a"].a // to
	}},
	{"updating an entry", func() any {
		m := map[string]int{}
		m["a"] += 2 // from
		for _, v := range m {
			return v // to
		}
		return 0
	}},
	{"a pointer to an element of a field", func() any {
		type pr struct{ x [2]P }
		var v pr
		w := &v.x[1]
		w.b = 3 // from
		u := v
		return u.x[1].b // to
	}},
	{"a function variable in parentheses", func() any {
		f := func() int { return 1 }
		(f) = func() int {
			return 2 // from
		}
		return f() // to
	}},
	{"a function in a library's field", func() any {
		pool := sync.Pool{New: func() any {
			return 4 // from
		}}
		return pool.Get() // to
	}},
	{"a library's second result", func() any {
		x := new(big.Int)
		r := new(big.Int)
		x.QuoRem(big.NewInt(7), big.NewInt(2), r) // from
		return r.Int64()                          // to
	}},
	{"scanning", func() any {
		var n int
		fmt.Sscan("4", &n) // from
		return n           // to
	}},
	{"a function in an array", func() any {
		var fs [1]func(int) int
		fs[0] = func(n int) int {
			return n + 1 // from
		}
		return fs[0](1) // to
	}},
	{"a select into a field", func() any {
		c := make(chan int, 1)
		var v struct{ n int }
		c <- 3 // from
		select {
		case v.n = <-c:
		default:
		}
		return v.n // to
	}},
	{"a type switch", func() any {
		var i any = P{1,
			2, // from
		}
		switch p := i.(type) {
		case P:
			return p.b // to
		}
		return 0
	}},
	{"a library's method writes to a stream", func() any {
		var sb strings.Builder
		r := strings.NewReplacer("a", "b")
		r.WriteString(&sb, "a") // from
		return sb.String()      // to
	}},
	{"a loop variable that is captured", func() any {
		n := 0
		for i, j := 0, 3; i < j; i, j = i+1, j-1 {
			defer func() { use(i) }()
			n += j // from
		}
		return n // to
	}},
	{"appending in place", func() any {
		s := []int{0, 0, 0}
		t := s[:1]
		_ = append(t, 7) // from
		return s[1]      // to
	}},
	{"a shifted constant", func() any {
		var shift uint = 2 // from
		var f float32 = 1.5
		x := int64(1) + 1<<shift
		_ = f
		return x // to
	}},
	{"compare and swap", func() any {
		var x int32
		atomic.CompareAndSwapInt32(&x, 0, 7) // from
		return x                             // to
	}},
	{"a function variable that a loop sets", func() any {
		f := func() int { return 1 }
		for _, f = range []func() int{func() int {
			return 2 // from
		}} {
		}
		return f() // to
	}},
	{"writing to a stream that is given", func() any {
		var b strings.Builder
		strings.NewReader("x").WriteTo(&b) // from
		return b.String()                  // to
	}},
	{"a goto to a loop that a break leaves", func() any {
		n, last := 0, 0
	L:
		for i := n; ; i++ {
			last = i
			for range 2 {
				if n == 0 {
					n = 5 // from
					goto L
				}
				break L
			}
		}
		return last // to
	}},
	{"a pipe whose writer is still waiting", func() any {
		r, w := io.Pipe()
		defer r.Close()
		go func() {
			w.Write([]byte("ab")) // from
		}()
		got := make([]byte, 1)
		r.Read(got)
		return got[0] // to
	}},
}
