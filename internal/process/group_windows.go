package process

import (
	"os"
	"os/exec"
	"strconv"
)

// isolate leaves the child on the console, which sends Ctrl-C to every process on it.
func isolate(*exec.Cmd) {}

func signalGroup(p *os.Process, s os.Signal) {
	if s == os.Kill {
		_ = exec.Command("taskkill", "/T", "/F", "/PID", strconv.Itoa(p.Pid)).Run() // the tree may be gone already
	}
}

// Become runs cmd in place of this program and exits with its status. It returns only if cmd cannot start.
func Become(cmd *exec.Cmd) error {
	cmd.Stdin, cmd.Stdout, cmd.Stderr = os.Stdin, os.Stdout, os.Stderr
	err := cmd.Run()
	if code, ran := ExitCode(err); ran {
		os.Exit(code)
	}
	return err
}
