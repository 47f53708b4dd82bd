// Package process starts child processes that do not outlive an interrupt.
package process

import (
	"context"
	"errors"
	"fmt"
	"os"
	"os/exec"
	"os/signal"
	"strings"
	"syscall"
	"time"
)

// grace is how long a signalled process has to end by itself.
const grace = 2 * time.Second

// A Signal is the cause of a context that a signal ended. Children receive the same signal.
type Signal struct{ os.Signal }

func (s Signal) Error() string { return "signal: " + s.String() }

// Interruptible returns a context that ends, with a [Signal] as its cause, when the user stops the program.
func Interruptible(parent context.Context) (context.Context, func()) {
	ctx, cancel := context.WithCancelCause(parent)
	signals := make(chan os.Signal, 1)
	signal.Notify(signals, os.Interrupt, syscall.SIGTERM, syscall.SIGHUP, syscall.SIGQUIT)
	// A closed pipe is then an error from Write, and not a death that skips all cleaning up.
	signal.Notify(make(chan os.Signal, 1), syscall.SIGPIPE)
	go func() {
		select {
		case s := <-signals:
			cancel(Signal{s})
		case <-ctx.Done():
		}
	}()
	return ctx, func() { signal.Stop(signals); cancel(nil) }
}

// Run runs cmd in a process group of its own, and ends the whole group when ctx ends.
func Run(ctx context.Context, cmd *exec.Cmd) error {
	if err := context.Cause(ctx); err != nil {
		return err
	}
	isolate(cmd)
	if err := cmd.Start(); err != nil {
		return err
	}
	done := make(chan error, 1)
	go func() { done <- cmd.Wait() }()
	select {
	case err := <-done:
		return err
	case <-ctx.Done():
	}

	cause, ok := errors.AsType[Signal](context.Cause(ctx))
	if !ok {
		cause.Signal = os.Interrupt
	}
	signalGroup(cmd.Process, cause.Signal)
	select {
	case err := <-done:
		signalGroup(cmd.Process, os.Kill)
		return err
	case <-time.After(grace):
		signalGroup(cmd.Process, os.Kill)
		return <-done
	}
}

// Explained adds what a process said to the error that it ended with.
func Explained(err error, remarks string) error {
	if remarks = strings.TrimSpace(remarks); remarks != "" {
		return fmt.Errorf("%s (%w)", remarks, err)
	}
	return err
}

// ExitCode gives the status that a process ended with, or false if err is not about a process that ran.
func ExitCode(err error) (int, bool) {
	if exit, ok := errors.AsType[*exec.ExitError](err); ok {
		return max(exit.ExitCode(), 1), true
	}
	return 0, err == nil
}
