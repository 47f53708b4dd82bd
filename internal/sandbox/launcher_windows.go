package sandbox

import (
	"context"
	"errors"
	"fmt"
	"io"
	"os"
	"os/exec"
	"unsafe"

	"golang.org/x/sys/windows"
)

// A launcher puts each command in a job object, which caps its memory and ends with this program.
type launcher struct {
	memory   int64
	unbarred string // only Landlock has a reason to give
}

// Serve is never needed on Windows.
func Serve([]string) error { return errors.New(Command + " is for winnow's own use") }

func newLauncher(s settings) (*launcher, error) { return &launcher{memory: s.Memory}, nil }

func (*launcher) close() error { return nil }

func (l *launcher) run(ctx context.Context, p program, out io.Writer) error {
	job, err := l.newJob()
	if err != nil {
		return fmt.Errorf("making a job object: %w", err)
	}
	defer func() { _ = windows.CloseHandle(job) }()
	output, w, err := os.Pipe()
	if err != nil {
		return err
	}
	defer output.Close()
	cmd := exec.CommandContext(ctx, p.Path)
	cmd.Args, cmd.Dir, cmd.Env, cmd.Stdout, cmd.Stderr = p.Args, p.Dir, p.Env, w, w
	if err := errors.Join(cmd.Start(), w.Close()); ctx.Err() != nil && cmd.Process == nil {
		return killed()
	} else if err != nil {
		return fmt.Errorf("cannot start %s in %s: %w", p.Path, p.Dir, err)
	}
	// This fails for a process that has already ended, whose status is still wanted.
	_ = cmd.Process.WithHandle(func(process uintptr) { _ = windows.AssignProcessToJobObject(job, windows.Handle(process)) })
	drained := make(chan error, 1)
	go func() {
		_, err := io.Copy(out, output)
		_, _ = io.Copy(io.Discard, output) // a full pipe would stall the command
		drained <- err
	}()
	err = cmd.Wait()
	after := errors.Join(windows.TerminateJobObject(job, 1), <-drained)
	if err != nil && ctx.Err() != nil {
		return killed()
	}
	if exit, ok := errors.AsType[*exec.ExitError](err); ok {
		return &Exit{Code: exit.ExitCode()}
	}
	return errors.Join(err, after)
}

func (l *launcher) newJob() (windows.Handle, error) {
	job, err := windows.CreateJobObject(nil, nil)
	if err != nil {
		return 0, err
	}
	limits := windows.JOBOBJECT_EXTENDED_LIMIT_INFORMATION{ProcessMemoryLimit: uintptr(l.memory)}
	flags := &limits.BasicLimitInformation.LimitFlags
	*flags = windows.JOB_OBJECT_LIMIT_KILL_ON_JOB_CLOSE | windows.JOB_OBJECT_LIMIT_DIE_ON_UNHANDLED_EXCEPTION
	if l.memory > 0 {
		*flags |= windows.JOB_OBJECT_LIMIT_PROCESS_MEMORY
	}
	if _, err := windows.SetInformationJobObject(job, windows.JobObjectExtendedLimitInformation, uintptr(unsafe.Pointer(&limits)), uint32(unsafe.Sizeof(limits))); err != nil {
		return 0, errors.Join(err, windows.CloseHandle(job))
	}
	return job, nil
}
