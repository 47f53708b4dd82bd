//go:build unix

package sandbox

import (
	"context"
	"encoding/gob"
	"errors"
	"fmt"
	"os"
	"os/signal"
	"runtime"
	"syscall"
	"time"

	"golang.org/x/sys/unix"
)

// pipeSocket is the descriptor on which the server receives each command's output pipe.
const pipeSocket = 3

type server struct {
	settings
	refresh func() error // undoes what the last command did
	null    *os.File
}

// Serve is the far side of a [Box]. It returns when its input closes, as it does however the box's program ends.
func Serve(args []string) error {
	requests, replies := gob.NewDecoder(os.Stdin), gob.NewEncoder(os.Stdout)
	var s server
	if _, err := unix.Getsockname(pipeSocket); err != nil || len(args) > 0 || requests.Decode(&s.settings) != nil {
		return errors.New(Command + " is for winnow's own use")
	}
	// Confinement belongs to a thread, and children inherit that of the thread that forks them.
	runtime.LockOSThread()
	if err := s.prepare(); err != nil {
		return replies.Encode(reply{Fault: err.Error()})
	}

	var ready reply
	if s.Level == landlocked {
		if err := barNetwork(); err != nil {
			ready.Note = err.Error()
		}
	}

	type job struct {
		ctx context.Context
		*program
	}
	jobs := make(chan job)
	go func() {
		defer close(jobs)
		kill := func() {}
		for {
			var r request
			err := requests.Decode(&r)
			if kill(); err != nil {
				return
			}
			if r.Program != nil {
				ctx, cancel := context.WithCancel(context.Background())
				kill = cancel
				jobs <- job{ctx, r.Program}
			}
		}
	}()
	if err := replies.Encode(ready); err != nil {
		return err
	}
	for j := range jobs {
		if err := replies.Encode(s.run(j.ctx, j.program)); err != nil {
			return err
		}
		if err := s.refresh(); err != nil {
			return err
		}
	}
	return nil
}

func (s *server) prepare() (err error) {
	unix.CloseOnExec(pipeSocket)
	// A command may signal its parent. Ignoring would be inherited; catching is not.
	signal.Notify(make(chan os.Signal, 1), unix.SIGINT, unix.SIGTERM, unix.SIGHUP, unix.SIGQUIT, unix.SIGABRT)
	if err := unix.Setrlimit(unix.RLIMIT_CORE, &unix.Rlimit{}); err != nil {
		return fmt.Errorf("turning off core dumps: %w", err)
	}
	if s.refresh, err = confine(s.settings); err != nil {
		return err
	}
	s.null, err = os.Open(os.DevNull)
	return err
}

func (s *server) run(ctx context.Context, p *program) (r reply) {
	pid, err := s.start(p)
	if err != nil {
		return reply{Fault: fmt.Sprintf("cannot start %s in %s: %v", p.Path, p.Dir, err)}
	}
	ctx, ended := context.WithCancel(ctx)
	note := make(chan string)
	go func() {
		why := s.watch(ctx)
		s.kill(pid)
		note <- why
	}()
	var status unix.WaitStatus
	for got := 0; got != pid && (err == nil || errors.Is(err, unix.EINTR)); {
		got, err = unix.Wait4(-1, &status, 0, nil) // orphans too, or they would pile up
	}
	ended()
	r.Note = <-note
	reap()
	switch {
	case err != nil:
		r.Fault = fmt.Sprintf("waiting for %s: %v", p.Path, err)
	case status.Signaled():
		r.Exit = &Exit{Code: -1, Signal: status.Signal().String()}
	case status.ExitStatus() != 0:
		r.Exit = &Exit{Code: status.ExitStatus()}
	}
	return r
}

func (s *server) start(p *program) (int, error) {
	control := make([]byte, unix.CmsgSpace(4))
	_, n, _, _, err := unix.Recvmsg(pipeSocket, []byte{0}, control, 0)
	if err != nil {
		return 0, err
	}
	messages, err := unix.ParseSocketControlMessage(control[:n])
	if err != nil || len(messages) != 1 {
		return 0, errors.New("no pipe came for its output")
	}
	fds, err := unix.ParseUnixRights(&messages[0])
	if err != nil {
		return 0, err
	}
	defer closeAll(fds[0])
	unix.CloseOnExec(fds[0])
	defer limitData(s.Memory)()
	return syscall.ForkExec(p.Path, p.Args, &syscall.ProcAttr{
		Dir: p.Dir, Env: p.Env, Files: []uintptr{s.null.Fd(), uintptr(fds[0]), uintptr(fds[0])},
		Sys: &syscall.SysProcAttr{Setpgid: true},
	})
}

// watch returns when ctx ends, or with the reason once the command passes a limit.
//
// The kernel's limit on data is not enough. It notices a huge block of the Go heap only at the allocation after,
// by when the block may have been filled.
func (s *server) watch(ctx context.Context) string {
	for pause := 25 * time.Millisecond; ; {
		select {
		case <-ctx.Done():
			return ""
		case <-time.After(pause):
		}
		began := time.Now()
		family := descendants()
		if len(family) > maxProcesses {
			return overProcesses
		}
		for _, p := range family {
			if s.Memory > 0 && p.resident > s.Memory {
				return overMemory
			}
		}
		pause = min(25*time.Millisecond+20*time.Since(began), 250*time.Millisecond)
	}
}

func (s *server) kill(group int) {
	if s.Level == namespaces && os.Getpid() == 1 {
		group = 1 // every other process in the namespace
	}
	_ = unix.Kill(-group, unix.SIGKILL) // there may be none left
}

// reap waits for the orphans that the server has adopted, and kills those that had left the process group.
// It gives up on any that it may not kill.
func reap() {
	for began := time.Now(); time.Since(began) < 10*time.Second; {
		pid, err := unix.Wait4(-1, nil, unix.WNOHANG, nil)
		if errors.Is(err, unix.ECHILD) {
			return
		}
		if pid > 0 {
			continue
		}
		if os.Getpid() != 1 { // else all are dying, and /proc may number them as the host does
			for _, p := range descendants() {
				_ = unix.Kill(p.pid, unix.SIGKILL) // it may be gone already
			}
		}
		time.Sleep(200 * time.Microsecond)
	}
}

type process struct {
	pid      int
	resident int64 // bytes
}

func descendants() []process {
	self, children := processTable()
	family := children[self]
	for i := 0; i < len(family); i++ {
		pid := family[i].pid
		family = append(family, children[pid]...)
		delete(children, pid) // the table is no snapshot, and so may hold a cycle
	}
	return family
}

func closeAll(fds ...int) {
	for _, fd := range fds {
		_ = unix.Close(fd) // nothing was written through it
	}
}
