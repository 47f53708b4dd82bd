//go:build go1.26

package guest

import (
	"bytes"
	"io"
	"reflect"
	"time"
	"unsafe"
)

// takingTurns is set if the plan asks whose turn it is at each moment, down to subtests. They must then run one at a time.
var takingTurns bool

// followTurns listens to what the testing package prints, which is the only sign that every kind of subtest gives.
func followTurns(t any) {
	printer := reflect.ValueOf(t).Elem().FieldByName("chatty")
	if !takingTurns || !printer.IsValid() || printer.IsNil() {
		return
	}
	if field := printer.Elem().FieldByName("w"); field.IsValid() {
		w := (*io.Writer)(unsafe.Pointer(field.UnsafeAddr()))
		if _, already := (*w).(listener); !already {
			*w = listener{*w}
		}
	}
}

type listener struct{ io.Writer }

func (l listener) Write(line []byte) (int, error) {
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
			endWindow(false)
			emit(newEvent('t').text(string(name)))
			unlock()
		}
	}
	return l.Writer.Write(line)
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
