package gen

import (
	"bufio"
	"bytes"
	"cmp"
	"context"
	"encoding/gob"
	"errors"
	"fmt"
	"net"
	"os"
	"os/exec"
	"path/filepath"
	"slices"
	"sync"
	"time"

	"github.com/winnow/winnow/internal/gen/guest"
	"github.com/winnow/winnow/internal/sandbox"
)

const (
	maxMemory = 1 << 30
	maxBlocks = 100_000 // that a sequence may run
	patience  = 250 * time.Millisecond
)

// An executor keeps a harness running in the sandbox, and starts it again whenever a sequence has spoilt it.
type executor struct {
	box      *sandbox.Box
	listener *net.UnixListener
	dir      string
	command  func() *exec.Cmd
	isLate   func() bool

	conn  net.Conn
	out   *gob.Encoder
	in    *gob.Decoder
	stop  func()
	wait  time.Duration // for one run
	words head
	err   error // once set, every sequence dies
}

// A head keeps the start of what a process prints, which is where a crash gives its cause.
type head struct {
	sync.Mutex
	text []byte
}

func (h *head) Write(p []byte) (int, error) {
	h.Lock()
	defer h.Unlock()
	h.text = append(h.text, p[:min(len(p), 4<<10-len(h.text))]...)
	return len(p), nil
}

func (g *generator) openBox(ctx context.Context) (box *sandbox.Box, dir string, err error) {
	// The path of a socket must be short.
	if dir, err = os.MkdirTemp("", "winnow"); err != nil {
		return nil, "", err
	}
	if box, err = sandbox.Open(ctx, sandbox.Options{Roots: g.tree.ModuleDirs(), Shared: dir, Memory: maxMemory, Off: g.Unboxed}); err != nil {
		return nil, "", errors.Join(err, os.RemoveAll(dir))
	}
	if weakness := box.Weakness(); weakness != "" && !slices.Contains(g.report.Notes, weakness) {
		g.report.Notes = append(g.report.Notes, weakness)
	}
	return box, dir, nil
}

// share puts a binary where a box can see it.
func share(binary, dir string) (string, error) {
	data, err := os.ReadFile(binary)
	binary = filepath.Join(dir, filepath.Base(binary))
	return binary, errors.Join(err, os.WriteFile(binary, data, 0o700))
}

func (g *generator) newExecutor(ctx context.Context, binary string) (e *executor, err error) {
	e = &executor{stop: func() {}, isLate: g.isLate}
	if e.box, e.dir, err = g.openBox(ctx); err != nil {
		return nil, err
	}
	socket := filepath.Join(e.dir, "socket")
	e.command = func() *exec.Cmd {
		cmd := exec.Command(binary, "-test.timeout=0")
		cmd.Dir, cmd.Stdout = g.Package.Dir, &e.words
		cmd.Env = append(g.tree.Tool.TestEnv(cmd.Dir), guest.SocketVariable+"="+socket, "GOMAXPROCS=1")
		return cmd
	}
	if binary, err = share(binary, e.dir); err == nil {
		e.listener, err = net.ListenUnix("unix", &net.UnixAddr{Name: socket})
	}
	if err == nil {
		err = e.start(ctx)
	}
	if err != nil {
		e.close()
		return nil, err
	}
	return e, nil
}

func (e *executor) start(ctx context.Context) (err error) {
	e.stop()
	e.words.text = nil
	running, cancel := context.WithCancel(ctx)
	var failure error
	ended := make(chan struct{})
	_ = e.listener.SetDeadline(time.Now().Add(time.Minute)) // Accept reports a closed listener
	go func() {
		failure = e.box.Run(running, e.command())
		_ = e.listener.SetDeadline(time.Now())
		close(ended)
	}()
	conn, err := e.listener.Accept()
	if err != nil {
		cancel()
		<-ended
		e.stop, err = func() {}, cmp.Or(failure, err)
		return fmt.Errorf("the package does not start (%w): %s %s", err, bytes.TrimSpace(e.words.text), e.box.Refused(string(e.words.text)))
	}
	e.conn, e.out, e.in = conn, gob.NewEncoder(conn), gob.NewDecoder(bufio.NewReaderSize(e, 64<<10))
	e.stop = sync.OnceFunc(func() {
		cancel()
		<-ended
		_ = conn.Close() // its other end is gone
	})
	return nil
}

func (e *executor) close() {
	if e == nil {
		return
	}
	if e.stop(); e.listener != nil {
		_ = e.listener.Close() // its folder goes next
	}
	_, _ = e.box.Close(), os.RemoveAll(e.dir) // the system clears its temporary folder
}

func (e *executor) one(ctx context.Context, r guest.Request) *guest.Outcome {
	return e.run(ctx, []guest.Request{r}, nil)[0]
}

// run gives each request an outcome that no other has affected. It calls meanwhile, if that is set, while the harness works.
// Once it is late, it gives outcomes for only the first requests, and for at least one.
func (e *executor) run(ctx context.Context, batch []guest.Request, meanwhile func()) (outcomes []*guest.Outcome) {
	for len(outcomes) < len(batch) && (outcomes == nil || !e.isLate()) {
		rest := batch[len(outcomes):]
		answers, dirty, overdue := e.exchange(rest, meanwhile)
		if meanwhile = nil; len(answers) == len(rest) && !dirty {
			return append(outcomes, answers...)
		} else if overdue {
			e.err = e.start(ctx)
			return append(outcomes, answers[0]) // any of the others may have been spoilt
		}
		e.stop()
		last := &guest.Outcome{End: guest.Died, Step: len(rest[min(len(answers), len(rest)-1)].Steps) - 1, Message: string(e.words.text)}
		_, culprit := e.beat()
		last.Culprit = max(culprit+1, 0)
		if e.err == nil {
			e.err = e.start(ctx)
		}
		switch {
		case !dirty || e.err != nil:
			outcomes = append(append(outcomes, answers[:min(len(answers), len(rest)-1)]...), last)
		case len(answers) > 0 && answers[len(answers)-1].End == guest.Dirty:
			answers[len(answers)-1].Culprit, outcomes = last.Culprit, append(outcomes, answers...)
		case len(rest) == 1 && rest[0].Careful:
			outcomes = append(outcomes, &guest.Outcome{End: guest.Dirty, Step: last.Step, Culprit: last.Culprit})
		default:
			// Any of them may have done it, and spoilt those after.
			for _, r := range rest {
				if r.Careful = true; outcomes == nil || !e.isLate() {
					outcomes = append(outcomes, e.one(ctx, r))
				}
			}
		}
	}
	return outcomes
}

// beat returns the guest's last word on which run it is at, and the mutant of that run.
func (e *executor) beat() (run, mutant int) {
	text, _ := os.ReadFile(e.listener.Addr().String() + guest.BeatSuffix) // without it there is no mutant to blame
	if _, err := fmt.Sscan(string(text), &run, &mutant); err != nil {
		return 0, -1
	}
	return run, mutant
}

// Read waits for as long as the guest goes on to further runs.
func (e *executor) Read(p []byte) (n int, err error) {
	for last, wait := -1, e.wait/4; ; wait = e.wait {
		if err = e.conn.SetReadDeadline(time.Now().Add(wait)); err != nil {
			return 0, err
		} else if n, err = e.conn.Read(p); !errors.Is(err, os.ErrDeadlineExceeded) {
			return n, err
		}
		run, _ := e.beat()
		if run == last {
			return n, err
		}
		last = run
	}
}

// exchange returns the answers as far as the harness gives them, and whether it has been spoilt.
// A batch is overdue, and left unfinished, if it is late and has already taken long.
func (e *executor) exchange(batch []guest.Request, meanwhile func()) (answers []*guest.Outcome, dirty, overdue bool) {
	if e.err != nil || e.conn.SetWriteDeadline(time.Now().Add(5*time.Second)) != nil || e.out.Encode(batch) != nil {
		return nil, false, false
	}
	if meanwhile != nil {
		meanwhile()
	}
	for began := time.Now(); ; {
		o := new(guest.Outcome)
		if e.wait = patience; batch[min(len(answers), len(batch)-1)].Budget > maxBlocks {
			e.wait = 3 * time.Second
		}
		if e.in.Decode(o) != nil {
			return answers, len(answers) == len(batch), false
		} else if len(answers) == len(batch) {
			return answers, o.End == guest.Dirty, false
		} else if answers = append(answers, o); o.End == guest.Dirty {
			return answers, true, false
		} else if len(answers) < len(batch) && time.Since(began) > patience && e.isLate() {
			return answers, false, true
		}
	}
}
