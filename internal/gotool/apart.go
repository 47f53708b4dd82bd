package gotool

import (
	"context"
	"os/exec"
	"slices"

	"github.com/winnow/winnow/internal/process"
)

// TestCommand returns plain go test, for a caller that gives it a folder and an environment of its own.
func TestCommand(words []string) *exec.Cmd {
	return new(Tool).command(append([]string{"test"}, words...))
}

// Download fetches the toolchain and the modules that testing some packages in dir needs, and builds nothing.
// It leaves it to the build to report what is missing.
func Download(ctx context.Context, dir string, env []string, args *Args) {
	cmd := (&Tool{Dir: dir}).command(slices.Concat([]string{"list", "-e", "-deps", "-test"}, args.Build, []string{"--"}, args.Patterns))
	cmd.Env = env
	_ = process.Run(ctx, cmd)
}
