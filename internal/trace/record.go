package trace

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"io"
	"math"
	"os"
	"os/exec"
	"path/filepath"
	"strings"

	"github.com/dustin/go-humanize"
	"github.com/klauspost/compress/s2"

	"github.com/winnow/winnow/internal/gotool"
	"github.com/winnow/winnow/internal/runner"
	"github.com/winnow/winnow/internal/sandbox"
	"github.com/winnow/winnow/internal/source"
)

// Limits say how tests are traced.
type Limits struct {
	Start   int64 // if not zero, a test is ended after this many bytes of events, and its trace is those
	Size    int64 // of one trace on disk
	Unboxed bool  // without the sandbox
}

// DefaultSize is the usual limit of a trace.
const DefaultSize = 2 << 30

// A Recorder runs the traced tests of one tree, one at a time.
type Recorder struct {
	Limits
	tree *source.Tree
	args *gotool.Args
	dir  string
	box  *sandbox.Box

	potential potential
}

// NewRecorder returns a recorder that keeps its files in dir.
func NewRecorder(ctx context.Context, tree *source.Tree, args *gotool.Args, dir string, limits Limits) (r *Recorder, err error) {
	r = &Recorder{Limits: limits, tree: tree, args: args, dir: dir, potential: newPotential()}
	shared := filepath.Join(dir, "box")
	if err := errors.Join(os.Mkdir(shared, 0o700), makePipe(filepath.Join(shared, "trace"))); err != nil {
		return nil, err
	}
	r.box, err = sandbox.Open(ctx, sandbox.Options{Roots: tree.ModuleDirs(), Shared: shared, Off: limits.Unboxed})
	return r, err
}

// Close ends the sandbox.
func (r *Recorder) Close() { _ = r.box.Close() } // its files go with the folder

// A Recording is a trace on disk, with how its test ended.
type Recording struct {
	Cut     bool   // it is only the start
	Refused string // what the sandbox refused, if the test failed and its output points there
	*runner.Result
	Size int64 // before it was compressed

	path      string
	potential potential
}

// Remove deletes the trace.
func (r *Recording) Remove() { _ = os.Remove(r.path) } // it goes with its folder otherwise

// blockSize is how much of a trace is compressed at once.
const blockSize = 256 << 10

// Record runs a package's traced binary: the named tests, or if there are none, those that the flags allow, less some to skip.
func (r *Recorder) Record(ctx context.Context, pkg *source.Package, binary string, only []string, skip ...string) (*Recording, error) {
	pipe := filepath.Join(r.dir, "box", "trace")
	// While a writer of our own is open, reading neither blocks on a binary that never opens the pipe nor ends before one does.
	own, err := os.OpenFile(pipe, os.O_RDWR, 0)
	if err != nil {
		return nil, err
	}
	defer own.Close()
	widen(own)
	events, err := os.Open(pipe)
	if err != nil {
		return nil, err
	}
	defer events.Close()
	file, err := os.CreateTemp(r.dir, "trace")
	if err != nil {
		return nil, err
	}
	limited, cancel := context.WithCancelCause(ctx)
	defer cancel(nil)
	recording, stored := &Recording{path: file.Name(), potential: r.potential}, make(chan error, 1)
	go func() {
		packed := s2.NewWriter(&capped{file, r.Size, r.Size}, s2.WriterConcurrency(1), s2.WriterBlockSize(blockSize))
		size, err := io.CopyBuffer(struct{ io.Writer }{packed}, io.LimitReader(events, cmp.Or(r.Start, math.MaxInt64)), make([]byte, 256<<10))
		if recording.Size, err = size, cmp.Or(err, packed.Close()); err != nil || size == r.Start && size > 0 {
			recording.Cut = err == nil
			cancel(err)
		}
		stored <- err
	}()

	// One processor makes tracing cheap and scheduling steady. Until memory runs short no address is used twice.
	settings := []string{"WINNOW_TRACE=" + pipe, "WINNOW_TRACE_ROOT=" + pkg.Module.Dir, "WINNOW_TRACE_HOME=" + filepath.Dir(binary),
		"WINNOW_TRACE_TIMEOUT=" + r.args.Timeout.String(), "GOMAXPROCS=1", "GOGC=off", "GOMEMLIMIT=1GiB",
		"GODEBUG=" + strings.TrimPrefix(os.Getenv("GODEBUG")+",asyncpreemptoff=1", ",")}
	job := runner.Job{Tool: r.tree.Tool, Args: r.args, Binary: binary, Dir: pkg.Dir, Only: only, Skip: skip, MaxOutput: 64 << 10,
		Run: func(ctx context.Context, cmd *exec.Cmd) error {
			cmd.Env = append(cmd.Env, settings...)
			return r.box.Run(ctx, cmd)
		}}
	recording.Result = job.Execute(limited)
	if recording.Failed {
		recording.Refused = r.box.Refused(runner.Text(recording.Events))
	}
	err = errors.Join(own.Close(), <-stored, file.Close(), context.Cause(ctx))
	if _, ended := errors.AsType[*sandbox.Exit](recording.Err); err == nil && !ended && !recording.Cut {
		err = recording.Err
	}
	return recording, err
}

// TooLarge is the error for a trace that passes its limit.
type TooLarge int64

func (limit TooLarge) Error() string {
	return fmt.Sprintf("the trace is larger than %s, compressed; choose a shorter test with -run, or raise -max-trace", humanize.IBytes(uint64(limit)))
}

// A capped is a writer that refuses to pass a limit.
type capped struct {
	io.Writer
	room, limit int64
}

func (c *capped) Write(data []byte) (int, error) {
	if c.room -= int64(len(data)); c.room < 0 {
		return 0, TooLarge(c.limit)
	}
	return c.Writer.Write(data)
}
