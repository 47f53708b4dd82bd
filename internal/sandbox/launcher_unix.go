//go:build unix

package sandbox

import (
	"bytes"
	"context"
	"encoding/gob"
	"errors"
	"fmt"
	"io"
	"os"
	"os/exec"
	"syscall"
	"time"

	"golang.org/x/sys/unix"
)

// A launcher has commands started by a server, which is confined once and passes that on to each of them.
//
// The server reads settings and then requests from its input, and answers on its output. Each command gets a new
// pipe for what it prints, sent over a socket, so that no command can write into the output of a later one.
type launcher struct {
	server   *exec.Cmd
	input    io.Closer
	requests *gob.Encoder
	replies  *gob.Decoder
	pipes    *os.File
	stderr   bytes.Buffer
	buffer   [64 << 10]byte
	unbarred string // why the network is open under Landlock, if it is
}

// A request starts a program or, if it has none, kills the latest.
type request struct{ Program *program }

// A reply answers the settings, or a program once all its processes have ended.
type reply struct {
	Exit  *Exit
	Note  string // why the server killed the program or, at first, could not bar the network
	Fault string
}

func newLauncher(s settings) (l *launcher, err error) {
	for _, attr := range serverAttributes(s.Level) {
		if l, err = startServer(attr); err == nil {
			break
		}
	}
	if err != nil {
		return nil, err
	}
	var r reply
	if err := errors.Join(l.requests.Encode(s), l.replies.Decode(&r)); err != nil {
		return nil, l.broken(err)
	}
	if r.Fault != "" {
		return nil, errors.Join(errors.New(r.Fault), l.close())
	}
	l.unbarred = r.Note
	return l, nil
}

func startServer(attr *syscall.SysProcAttr) (*launcher, error) {
	self, err := os.Executable()
	if err != nil {
		return nil, err
	}
	syscall.ForkLock.RLock()
	pair, err := unix.Socketpair(unix.AF_UNIX, unix.SOCK_STREAM, 0)
	if err == nil {
		unix.CloseOnExec(pair[0])
		unix.CloseOnExec(pair[1])
	}
	syscall.ForkLock.RUnlock()
	if err != nil {
		return nil, err
	}
	theirs := os.NewFile(uintptr(pair[1]), "pipes")
	defer theirs.Close()

	l := &launcher{server: exec.Command(self, Command), pipes: os.NewFile(uintptr(pair[0]), "pipes")}
	l.server.Env = append(os.Environ(), "GOMAXPROCS=2") // fewer threads to start; commands do not inherit it
	l.server.SysProcAttr, l.server.ExtraFiles, l.server.Stderr = attr, []*os.File{theirs}, &l.stderr
	input, inErr := l.server.StdinPipe()
	output, outErr := l.server.StdoutPipe()
	if err = errors.Join(inErr, outErr); err == nil {
		err = l.server.Start()
	}
	if err != nil {
		return nil, errors.Join(fmt.Errorf("the system refused to start a confined process: %w", err), l.pipes.Close())
	}
	l.input, l.requests, l.replies = input, gob.NewEncoder(input), gob.NewDecoder(output)
	return l, nil
}

func (l *launcher) run(ctx context.Context, p program, out io.Writer) error {
	output, w, err := os.Pipe()
	if err != nil {
		return err
	}
	defer output.Close()
	err = unix.Sendmsg(int(l.pipes.Fd()), []byte{0}, unix.UnixRights(int(w.Fd())), nil, 0)
	defer w.Close() // some systems lose a descriptor that is closed while on its way
	if err == nil {
		err = l.requests.Encode(request{&p})
	}
	if err != nil {
		return l.broken(err)
	}

	drained, asked := make(chan error, 1), make(chan error, 1)
	go func() { drained <- l.drain(output, out) }()
	stop := context.AfterFunc(ctx, func() { asked <- l.requests.Encode(request{}) })
	var r reply
	err = l.replies.Decode(&r)
	if !stop() {
		<-asked //nolint:errcheck // only the wait matters: a late kill could hit the next command
	}
	outErr := errors.Join(output.SetReadDeadline(time.Now()), <-drained)
	if r.Note != "" {
		fmt.Fprintf(out, "\n%s\n", r.Note)
	}
	switch {
	case err != nil:
		return l.broken(err)
	case r.Fault != "":
		return errors.New(r.Fault)
	case r.Exit != nil:
		return r.Exit
	}
	return outErr
}

// drain copies from the pipe until its deadline, and then what is already in it.
// It reads on after a failed write, since a full pipe would stall the command.
func (l *launcher) drain(pipe *os.File, out io.Writer) (failed error) {
	write := func(n int) {
		if n > 0 && failed == nil {
			_, failed = out.Write(l.buffer[:n])
		}
	}
	for {
		n, err := pipe.Read(l.buffer[:])
		if write(n); err != nil {
			break
		}
	}
	raw, err := pipe.SyscallConn()
	if err == nil {
		err = raw.Control(func(fd uintptr) {
			for range 16 { // the most that a pipe holds
				n, _ := unix.Read(int(fd), l.buffer[:])
				if write(n); n < len(l.buffer) {
					break
				}
			}
		})
	}
	return errors.Join(failed, err)
}

// broken ends a server that no longer answers, and says what is known of why.
func (l *launcher) broken(cause error) error {
	if err := l.close(); err != nil {
		cause = err
	}
	return fmt.Errorf("the sandbox's server stopped: %w %s", cause, bytes.TrimSpace(l.stderr.Bytes()))
}

func (l *launcher) close() error {
	if l.server.ProcessState != nil {
		return nil
	}
	return errors.Join(l.input.Close(), l.pipes.Close(), l.server.Wait())
}
