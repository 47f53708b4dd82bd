// Each "want" lists the mutants that start on its line, as operator:replacement. A star marks one without a switch.
package p

import (
	"errors"
	"fmt"
	"log"
	"log/slog"
	"strconv"
	"strings"
)

const (
	first = iota + 1 // want *arithmetic:- | *constant:2
	second
)

const (
	narrow uint8 = 255 // want *constant:254
	three        = 3   // 2 and 4 are taken in cases
	table        = "" +
		"ab" + // want *constant:""
		"cd"
)

var limit = 0x0f // want constant:0x10 | constant:0x0e

type buffer struct {
	free  [4]byte `tag:"x"` // want *constant:5
	whole [8]byte
}

func whole(b buffer) [8]byte {
	return b.whole // want return:[8]byte{}
}

func operators(a, b, c int, p, q bool) (x int, r bool) {
	x = a + b       // want statement: | arithmetic:-
	x = a + b&c     // want statement: | arithmetic:- | bitwise:(b | c)
	x = a + -b      // want statement: | arithmetic:-
	x <<= b         // want statement: | assignment:>>=
	x++             // want statement: | assignment:--
	r = a < b       // want statement: | relational:>= | boundary:<=
	r = !p          // want statement: | logical:
	r = p || q || r // want statement: | logical:(p || q) && r | logical:&&
	return
}

func equivalents(s []int, a int) (x int, r bool) {
	x = a * 1            // want statement: | constant:2 | constant:0
	x = a + 0            // want statement: | constant:1
	r = len(s) > 0       // want statement: | relational:<= | constant:1
	r = a < 5            // want statement: | relational:>= | boundary:<= | constant:4
	r = a == 1 || a == 2 // want statement: | relational:!= | constant:0 | relational:!= | constant:3
	if a > x {           // want condition:true | relational:<=
		x = a // want statement:
	}
	if r {
	}
	var zero int
	return zero, false // want constant:true
}

func unused(s string) int {
	t := s
	u := s
	if v := s; v == t { // want condition:true || v == t | condition:false && v == t | relational:!=
		return len(u) // want return:_ = u; return 0
	}
	strconv.Itoa(len(s)) // want statement:if false { strconv.Itoa(len(s)) }
	panic("the end")
}

func failures(err error) (int, error) {
	if err != nil { // want condition:true | condition:false | relational:==
		return 0, fmt.Errorf("in %d: %w", 1+1, err) // want error:if false { _ = fmt.Errorf("in %d: %w", 1+1, err) }; return 0, nil | constant:1
	}
	return 1, errors.New("no") // want error:if false { _ = errors.New("no") }; return 1, nil | constant:2 | constant:0
}

func quiet(n int, b *strings.Builder) (s []int) {
	log.Printf("%d", n+1)
	if n > 3 {
		slog.Info("large", "n", n*2)
	}
	b.Grow(n * 2)
	s = make([]int, n, 2*n) // want statement:
	return
}

type catalog struct{}

func (catalog) Print() {}

func notLogging(c catalog) {
	c.Print() // want statement:
}

func loops(c chan int, p bool) int {
	for p { // want condition:false
		switch <-c {
		case 2, three, 4: // want constant:1 | constant:5
			continue
		default:
			<-c // want case: | statement:
			<-c // want statement:
		}
	}
	for range c {
		break // want loop:continue
	}
	for {
		continue
	}
}

func ignored(a int) (x int) {
	x = a + 1 //winnow:ignore
	x = a - a //winnow:ignore statement, constant // want arithmetic:+
	//winnow:ignore a reason
	if a > 0 {
		x++
	}
	return
}

// hidden is left alone.
//
//winnow:ignore
func hidden() int { return 3 }

func broken() int { return missing + 1 }
