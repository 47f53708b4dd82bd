// Package gotool is the only package that runs the go command.
package gotool

import (
	"bytes"
	"cmp"
	"context"
	"encoding/json"
	"fmt"
	"go/version"
	"io"
	"os"
	"os/exec"
	"path/filepath"
	"runtime"
	"slices"
	"strings"

	"github.com/winnow/winnow/internal/digest"
	"github.com/winnow/winnow/internal/process"
	"github.com/winnow/winnow/internal/store"
)

// A Tool is the go command as it behaves in one folder.
type Tool struct {
	Dir string
	Env map[string]string // as go env reports it

	// Setup changes whenever the toolchain, its settings or the module's requirements may have.
	// It is particular to this machine and folder.
	Setup digest.Sum
}

// targetSettings are the settings that shape a binary.
var targetSettings = strings.Fields(`GOVERSION GOOS GOARCH GOEXPERIMENT GOFIPS140 GO386 GOAMD64 GOARM GOARM64
	GOMIPS GOMIPS64 GOPPC64 GORISCV64 CGO_ENABLED CC CXX CGO_CFLAGS CGO_CPPFLAGS CGO_CXXFLAGS CGO_FFLAGS CGO_LDFLAGS`)

// Find locates the go command for dir. It runs go env only if st has no current answer.
func Find(ctx context.Context, dir string, st *store.Store) (*Tool, error) {
	path, err := exec.LookPath("go")
	if err != nil {
		return nil, fmt.Errorf("winnow needs the go command: %w", err)
	}
	t := &Tool{Dir: dir}
	key := setupKey(path, dir)
	var known struct {
		Env     map[string]string
		Version digest.Sum
	}
	// A version manager's shim can stay the same while the toolchain behind it changes.
	trusted := st.Get(key, &known) && known.Version == contentOf(filepath.Join(known.Env["GOROOT"], "VERSION")) &&
		(sameFile(path, filepath.Join(known.Env["GOROOT"], "bin", filepath.Base(path))) || isToolchain(path))
	if !trusted {
		names := append([]string{"GOROOT", "GOMOD", "GOWORK", "GOMODCACHE", "GOFLAGS", "GOTMPDIR"}, targetSettings...)
		out, err := t.output(ctx, io.Discard, append([]string{"env", "-json"}, names...))
		if err != nil {
			return nil, err
		}
		known.Env = nil
		if err := json.Unmarshal(out, &known.Env); err != nil {
			return nil, fmt.Errorf("reading go env: %w", err)
		}
		known.Version = contentOf(filepath.Join(known.Env["GOROOT"], "VERSION"))
		st.Put(key, known)
	}
	t.Env = known.Env
	t.Setup = new(digest.Builder).Sums(key, t.Target()).Strings(t.Env["GOROOT"], t.Env["GOFLAGS"]).Sum()
	return t, nil
}

// Open is Find, and reads go test's words on top of the folder's GOFLAGS. Where only go test can serve
// them, it returns a [HandOver] with the other results.
func Open(ctx context.Context, dir string, words []string, st *store.Store) (*Tool, *Args, error) {
	t, err := Find(ctx, dir, st)
	if err != nil {
		return nil, nil, err
	}
	args := ParseArgs(t.Env["GOFLAGS"], words)
	if why := cmp.Or(args.HandOver, t.Unsupported()); why != "" {
		return t, args, &HandOver{Why: why}
	}
	return t, args, nil
}

// setupKey hashes everything that go env's answer comes from.
func setupKey(goPath, dir string) digest.Sum {
	b := new(digest.Builder).Strings("go env", goPath, dir)
	if info, err := os.Stat(goPath); err == nil {
		b.Strings(info.ModTime().UTC().String()).Int(int(info.Size()))
	}
	for _, setting := range slices.Sorted(slices.Values(os.Environ())) {
		name, _, _ := strings.Cut(setting, "=")
		if strings.HasPrefix(name, "GO") || strings.HasPrefix(name, "CGO_") || slices.Contains([]string{"CC", "CXX", "PATH", "HOME"}, name) {
			b.Strings(setting)
		}
	}
	settings := os.Getenv("GOENV")
	if config, err := os.UserConfigDir(); settings == "" && err == nil {
		settings = filepath.Join(config, "go", "env")
	}
	b.Sums(contentOf(settings), contentOf(os.Getenv("GOWORK")))
	for previous := ""; dir != previous; previous, dir = dir, filepath.Dir(dir) {
		b.Sums(contentOf(filepath.Join(dir, "go.mod")), contentOf(filepath.Join(dir, "go.work")))
	}
	return b.Sum()
}

// isToolchain reports whether path is a real go command, which picks another toolchain only by go.mod and its settings.
func isToolchain(path string) bool {
	path, err := filepath.EvalSymlinks(path)
	return err == nil && contentOf(filepath.Join(path, "..", "..", "VERSION")) != 0
}

func sameFile(a, b string) bool {
	infoA, errA := os.Stat(a)
	infoB, errB := os.Stat(b)
	return errA == nil && errB == nil && os.SameFile(infoA, infoB)
}

func contentOf(path string) digest.Sum {
	sum, _ := digest.File(path) // zero for a file that is not there
	return sum
}

// Target hashes the settings that shape a binary. It is the same on any machine with the same toolchain.
func (t *Tool) Target() digest.Sum {
	var b digest.Builder
	for _, name := range targetSettings {
		b.Strings(t.Env[name])
	}
	return b.Sum()
}

// Language is the toolchain's release without its patch number, such as go1.26.
func (t *Tool) Language() string {
	release, _, _ := strings.Cut(t.Env["GOVERSION"], " ")
	return version.Lang(release)
}

// MarksErrors reports whether test binaries mark their error messages, and go test -json gives output a type.
func (t *Tool) MarksErrors() bool { return version.Compare(t.Language(), "go1.27") >= 0 }

// A HandOver is the error for a command line or a module that only go test itself can serve.
type HandOver struct{ Why string }

func (h *HandOver) Error() string { return h.Why }

// NoModule is why a run outside any module is handed over.
const NoModule = "this folder is in no module"

// Unsupported says why winnow cannot record tests here, or is empty.
func (t *Tool) Unsupported() string {
	switch {
	case t.Language() != "go1.26" && t.Language() != "go1.27":
		// The probes rely on the runtime's insides, which are checked release by release.
		return "this winnow knows Go 1.26 and 1.27, not " + t.Env["GOVERSION"]
	case t.Env["GOOS"] != runtime.GOOS:
		return "the tests are built for another system"
	case (t.Env["GOMOD"] == "" || t.Env["GOMOD"] == os.DevNull) && t.Env["GOWORK"] == "":
		return NoModule
	}
	return ""
}

// TestEnv is the environment that go test gives a test binary running in dir.
func (t *Tool) TestEnv(dir string) []string {
	path := filepath.Join(t.Env["GOROOT"], "bin")
	if old := os.Getenv("PATH"); old != "" {
		path += string(os.PathListSeparator) + old
	}
	return append(os.Environ(), "PATH="+path, "PWD="+dir)
}

// Test runs plain go test and returns its exit status.
func (t *Tool) Test(ctx context.Context, args []string, stdout, stderr io.Writer) (int, error) {
	cmd := t.command(append([]string{"test"}, args...))
	cmd.Stdout, cmd.Stderr = stdout, stderr
	err := process.Run(ctx, cmd)
	if code, ran := process.ExitCode(err); ran {
		return code, nil
	}
	return 0, err
}

// BecomeTest replaces this program with plain go test. It returns only if that fails.
func BecomeTest(args []string) error {
	return process.Become(exec.Command("go", append([]string{"test"}, args...)...))
}

func (t *Tool) command(args []string) *exec.Cmd {
	cmd := exec.Command("go", args...)
	cmd.Dir = t.Dir
	return cmd
}

// A Refusal is the go command's own complaint about a module or a command line.
type Refusal struct{ Message string }

func (r *Refusal) Error() string { return r.Message }

// output runs go and returns what it printed. Its remarks go to stderr, unless it fails.
func (t *Tool) output(ctx context.Context, stderr io.Writer, args []string) ([]byte, error) {
	var out, remarks bytes.Buffer
	cmd := t.command(args)
	cmd.Stdout, cmd.Stderr = &out, &remarks
	err := process.Run(ctx, cmd)
	if code, ran := process.ExitCode(err); !ran || ctx.Err() != nil {
		return nil, fmt.Errorf("go %s: %w", args[0], err)
	} else if code != 0 {
		return nil, &Refusal{strings.TrimSpace(remarks.String())}
	}
	_, err = remarks.WriteTo(stderr)
	return out.Bytes(), err
}

// Scratch makes a folder where the go command makes its own temporary ones. The caller removes it.
func (t *Tool) Scratch() (string, error) {
	return os.MkdirTemp(t.Env["GOTMPDIR"], "winnow")
}
