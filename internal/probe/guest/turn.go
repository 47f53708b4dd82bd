//go:build go1.26

package guest

import (
	"bytes"
	"io"
	"reflect"
	"strconv"
	"time"
	"unsafe"
)

// takingTurns is set if the plan asks whose turn it is at each moment, down to subtests. They must then run one at a time.
var takingTurns bool

// listen follows what the testing package prints, which is the only sign of a pause, and the only one that every kind of subtest gives.
func listen(t any, name string) {
	printer := reflect.ValueOf(t).Elem().FieldByName("chatty")
	if !printer.IsValid() || printer.IsNil() {
		return
	}
	if takingTurns {
		beginTurn(name)
	}
	if field := printer.Elem().FieldByName("w"); field.IsValid() {
		w := (*io.Writer)(unsafe.Pointer(field.UnsafeAddr()))
		if _, already := (*w).(listener); !already {
			*w = listener{*w}
		}
	}
}

var (
	turn             string
	loop             uint32 // whose turns are rows, if the test is in one
	rows, rowsBefore int
)

// maxRows keeps a loop that only repeats from filling the log.
const maxRows = 30_000

func beginTurn(name string) { turn, loop, rowsBefore = name, 0, rows }

func passTurn(row string) {
	endWindow(false)
	emit(newEvent('t').text(turn + row))
}

// row is called as each turn of a test's loop begins, and after the loop.
//
//go:linkname row winnow.row
func row(id uint32, begins int) {
	if rows >= maxRows || rows-rowsBefore >= maxRows/10 {
		return
	}
	lock()
	if begins == 1 && (loop == 0 || loop == id) {
		loop, rows = id, rows+1
		passTurn("\x00" + strconv.Itoa(rows))
	} else if loop == id {
		loop = 0
		passTurn("")
	}
	unlock()
}

type listener struct{ io.Writer }

func (l listener) Write(line []byte) (int, error) {
	if takingTurns {
		followTurn(line)
	} else if bytes.HasPrefix(line, []byte("\x16=== PAUSE ")) && bytes.IndexByte(line, '/') < 0 {
		// What the test has swapped stays so for the tests after it, even if this run has none.
		lock()
		endWindow(true)
		unlock()
	}
	return l.Writer.Write(line)
}

func followTurn(line []byte) {
	if words := bytes.Fields(line[:min(len(line), 4<<10)]); len(words) > 1 && line[0] == '\x16' {
		var name []byte
		if len(words) > 2 {
			name = words[2]
		}
		switch string(words[1]) {
		case "PAUSE", "PASS:", "FAIL:", "SKIP:":
			name = name[:max(bytes.LastIndexByte(name, '/'), 0)]
			fallthrough
		case "RUN", "CONT", "NAME":
			lock()
			if string(name) != turn {
				beginTurn(string(name))
				passTurn("")
			}
			unlock()
		}
	} else if loop != 0 {
		lock()
		passTurn("\x00" + strconv.Itoa(rows) + "!")
		unlock()
	}
}

// keepReporting saves what a test has run, in case it never ends.
func keepReporting() {
	time.AfterFunc(200*time.Millisecond, func() {
		lock()
		endWindow(false)
		unlock()
		keepReporting()
	})
}
