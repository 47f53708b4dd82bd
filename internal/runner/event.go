// Package runner runs test binaries as go test would, and turns their output into events.
package runner

import (
	"bytes"
	"strconv"
	"strings"
	"time"
)

// An Event is one entry of go test -json, less its time and package.
type Event struct {
	_       struct{} `cbor:",toarray"`
	Action  string
	Test    string
	Output  string
	Kind    string // of output: see [Frame]
	Elapsed float64

	Key, Value string // of an attribute; for a package that fails, Value may name the build that did
}

// The actions that winnow acts on.
const (
	Started = "start"
	Run     = "run"
	Paused  = "pause"
	Resumed = "cont"
	Output  = "output"
	Pass    = "pass"
	Fail    = "fail"
	Skip    = "skip"

	BuildOutput = "build-output" // its Key is the package being built
	BuildFail   = "build-fail"
)

// The kinds of output. The first three are go test's.
const (
	Frame         = "frame" // written by the testing package, such as "=== RUN"
	ErrorStart    = "error"
	ErrorContinue = "error-continue"
	Summary       = "summary"  // the line that closes a package
	Verbatim      = "verbatim" // what plain go test printed, in the format that the user asked for
)

// Top is the top-level test that the event belongs to, if any.
func (e Event) Top() string {
	top, _, _ := strings.Cut(e.Test, "/")
	return top
}

// IsVerdict reports whether the event ends a test or a package.
func (e Event) IsVerdict() bool { return e.Action == Pass || e.Action == Fail || e.Action == Skip }

// Closing returns the last events of a package: go test's line about it, and its verdict.
func Closing(verdict, path, rest string, elapsed time.Duration) []Event {
	line := map[string]string{Pass: "ok  ", Fail: "FAIL", Skip: "?   "}[verdict] + "\t" + path + "\t" + rest + "\n"
	return []Event{{Action: Output, Kind: Summary, Output: line}, {Action: verdict, Elapsed: elapsed.Round(time.Millisecond).Seconds()}}
}

// Control characters in the output of -test.v=test2json. All but the first came with Go 1.27.
const (
	markFrame    = '\x16'
	markError    = '\x0f'
	markErrorEnd = '\x0e'
	markEscape   = '\x1b'
)

// maxFrame is more than the length of any line of the testing package's own.
const maxFrame = 64 << 10

// A parser is an io.Writer that turns a binary's output into events.
type parser struct {
	emit    func(Event)
	marked  bool // the toolchain marks errors
	room    int  // for output other than frames
	pending []byte
	scanned int

	test    string
	verdict *Event // held back, since the output that follows it is still its test's
	inError bool
}

func (p *parser) Write(data []byte) (int, error) {
	p.pending = append(p.pending, data...)
	for ; p.scanned < len(p.pending); p.scanned++ {
		end := p.scanned
		switch c := p.pending[end]; {
		case c == '\n':
			end++
		case c == markFrame && end > 0 && !p.escaped(p.pending, end):
		default:
			continue
		}
		p.line(p.pending[:end])
		p.pending, p.scanned = p.pending[end:], -1
	}
	if keep := max(p.room, maxFrame); len(p.pending) > keep {
		p.pending, p.scanned = p.pending[:keep], keep
	}
	return len(data), nil
}

func (p *parser) escaped(text []byte, at int) bool {
	return p.marked && (at-len(bytes.TrimRight(text[:at], string(markEscape))))%2 == 1
}

func (p *parser) close() {
	if len(p.pending) > 0 {
		p.line(p.pending)
	}
	p.release()
}

func (p *parser) release() {
	if p.verdict != nil {
		p.emit(*p.verdict)
		p.verdict = nil
	}
}

func (p *parser) line(line []byte) {
	text, framed := strings.CutPrefix(string(line), string(markFrame))
	words := strings.Fields(text[:min(len(text), 64)])
	switch {
	case !framed || len(words) == 0:
		p.output(text)
	case words[0] == "PASS" || words[0] == "FAIL":
		p.release()
		p.test = ""
		p.emit(Event{Action: Output, Output: text, Kind: Frame})
	case words[0] == "===" && len(words) > 1:
		_, rest, _ := strings.Cut(text, words[1])
		p.update(strings.ToLower(words[1]), strings.TrimSpace(rest), text)
	case words[0] == "---" && len(words) > 2:
		_, rest, _ := strings.Cut(text, ": ")
		name, took, _ := strings.Cut(strings.TrimSpace(rest), " (")
		p.release()
		p.test, p.verdict = name, &Event{Action: strings.ToLower(strings.TrimSuffix(words[1], ":")), Test: name}
		p.verdict.Elapsed, _ = strconv.ParseFloat(strings.TrimSuffix(took, "s)"), 64) // zero if there is none
		p.emit(Event{Action: Output, Test: name, Output: text, Kind: Frame})
	default:
		p.output(text)
	}
}

func (p *parser) update(action, name, text string) {
	p.release()
	e := Event{Action: action, Test: name}
	if action == "attr" {
		e.Test, name, _ = strings.Cut(name, " ")
		e.Key, e.Value, _ = strings.Cut(name, " ")
	}
	p.test = e.Test
	switch frame := (Event{Action: Output, Test: e.Test, Output: text, Kind: Frame}); action {
	case "name":
	case "pause":
		p.emit(frame)
		p.emit(e)
	default:
		p.emit(e)
		p.emit(frame)
	}
}

func (p *parser) output(text string) {
	if p.room <= 0 {
		return
	}
	p.room -= len(text)
	e := Event{Action: Output, Test: p.test, Output: text}
	if p.inError {
		e.Kind = ErrorContinue
	}
	if p.marked && strings.ContainsAny(text, string([]rune{markError, markErrorEnd, markEscape})) {
		var plain []byte
		for i := 0; i < len(text); i++ {
			switch c := text[i]; {
			case c == markEscape && i+1 < len(text) && strings.ContainsRune(string([]rune{markFrame, markError, markErrorEnd, markEscape}), rune(text[i+1])):
				i++
				plain = append(plain, text[i])
			case c == markError:
				e.Kind, p.inError = ErrorStart, true
			case c == markErrorEnd:
				p.inError = false
			default:
				plain = append(plain, c)
			}
		}
		e.Output = string(plain)
	}
	p.emit(e)
}
