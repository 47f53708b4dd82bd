package sandbox

import (
	"bytes"
	"errors"
	"fmt"
	"net"
	"os"
	"os/exec"
	"path/filepath"
	"runtime"
	"strconv"
	"strings"
	"testing"
	"time"
)

func TestMain(m *testing.M) {
	var err error
	switch {
	case len(os.Args) > 1 && os.Args[1] == Command:
		err = Serve(os.Args[2:])
	case len(os.Args) > 1 && os.Args[1] == "act":
		for _, step := range os.Args[2:] {
			verb, object, _ := strings.Cut(step, " ")
			if err = acts[verb](os.ExpandEnv(object)); err != nil {
				break
			}
		}
	default:
		m.Run()
		return
	}
	if err != nil {
		fmt.Fprintln(os.Stderr, err)
		os.Exit(1)
	}
	os.Exit(0)
}

// acts are what the test binary can be told to do inside a box, as "verb object".
var acts = map[string]func(string) error{
	"say":    func(text string) error { return show(text, nil) },
	"write":  func(path string) error { return os.WriteFile(path, []byte("mutant"), 0o644) },
	"mkdir":  func(path string) error { return os.MkdirAll(path, 0o755) },
	"lock":   func(path string) error { return os.Chmod(path, 0o500) },
	"remove": os.RemoveAll,
	"pwd":    func(string) error { return show(os.Getwd()) },
	"hang":   func(string) error { time.Sleep(30 * time.Second); return nil },
	"exit":   func(code string) error { os.Exit(number(code)); return nil },
	"shout":  func(size string) error { return show(strings.Repeat("x", number(size)), nil) },
	"read": func(path string) error {
		text, err := os.ReadFile(path)
		return show(string(text), err)
	},
	"list": func(dir string) error {
		entries, err := os.ReadDir(dir)
		var names []string
		for _, e := range entries {
			names = append(names, e.Name())
		}
		return show(names, err)
	},
	"mode": func(path string) error {
		info, err := os.Stat(path)
		if err != nil {
			return err
		}
		return show(info.Mode(), nil)
	},
	"listen": func(address string) error {
		l, err := net.Listen("tcp", address)
		if err == nil {
			held = append(held, l)
		}
		return err
	},
	"dial": func(address string) error {
		_, err := net.Dial("tcp", address)
		return err
	},
	"nibble": func(mib string) error {
		for range number(mib) {
			held = append(held, bytes.Repeat([]byte{1}, 1<<20))
		}
		return nil
	},
	"gulp": func(mib string) error {
		held = append(held, bytes.Repeat([]byte{1}, number(mib)<<20))
		time.Sleep(5 * time.Second)
		return nil
	},
}

var held []any

func show(value any, err error) error {
	if err == nil {
		fmt.Println(value)
	}
	return err
}

func number(text string) int {
	n, _ := strconv.Atoi(text)
	return n
}

// A site is a user's files, all in one temporary folder, and a box over them.
type site struct {
	*Box
	t                       *testing.T
	top, root, shared, home string
	self                    string
}

func newSite(t *testing.T) *site {
	top, err := realPath(t.TempDir())
	must(t, err)
	s := &site{t: t, top: top, root: filepath.Join(top, "my mod,v=1"), shared: filepath.Join(top, "shared"), home: filepath.Join(top, "home")}
	if runtime.GOOS != "windows" {
		s.root += `:\a`
	}
	s.self, err = os.Executable()
	must(t, errors.Join(err, os.Mkdir(s.shared, 0o755), os.Mkdir(s.home, 0o755)))
	t.Setenv("HOME", s.home)
	t.Setenv("GORACE", "atexit_sleep_ms=0")
	s.put(filepath.Join(s.root, "a.txt"), "user's")
	s.put(filepath.Join(s.root, "sub", "b.txt"), "deeper")
	return s
}

func (s *site) put(path, text string) {
	must(s.t, errors.Join(os.MkdirAll(filepath.Dir(path), 0o755), os.WriteFile(path, []byte(text), 0o644)))
}

func (s *site) open(level string, o Options) *site {
	s.t.Helper()
	s.t.Setenv("WINNOW_SANDBOX", level)
	if o.Roots == nil {
		o.Roots = []string{s.root}
	}
	o.Shared, o.Off = s.shared, level == off
	var err error
	if s.Box, err = Open(s.t.Context(), o); err != nil {
		lacking(s.t, level == namespaces || level == landlocked, err)
	}
	box := s.Box
	s.t.Cleanup(func() { must(s.t, box.Close()) })
	return s
}

// lacking skips for want of something that a machine may be without. A CI machine must have all that Linux offers.
func lacking(t *testing.T, excusable bool, err error) {
	t.Helper()
	if excusable && (os.Getenv("CI") == "" || runtime.GOOS != "linux") {
		t.Skip(err)
	}
	t.Fatal(err)
}

func (s *site) command(steps ...string) *exec.Cmd {
	cmd := exec.Command(s.self, append([]string{"act"}, steps...)...)
	cmd.Dir = s.root
	return cmd
}

func (s *site) output(cmd *exec.Cmd) (string, error) {
	var out strings.Builder
	cmd.Stdout, cmd.Stderr = &out, &out
	err := s.Run(s.t.Context(), cmd)
	return strings.TrimSpace(out.String()), err
}

// expect runs steps that must succeed and print want.
func (s *site) expect(want string, steps ...string) {
	s.t.Helper()
	if got, err := s.output(s.command(steps...)); err != nil || got != want {
		s.t.Fatalf("%q printed %.300q with error %v, want %.300q", steps, got, err, want)
	}
}

// expectRefusal runs steps that must fail, and be explained with the given words.
func (s *site) expectRefusal(want string, steps ...string) {
	s.t.Helper()
	out, err := s.output(s.command(steps...))
	if _, ok := errors.AsType[*Exit](err); !ok || !strings.Contains(s.Refused(out), want) {
		s.t.Fatalf("%q printed %.300q with error %v, explained as %q, want %q", steps, out, err, s.Refused(out), want)
	}
}

func holds(t *testing.T, path, want string) {
	t.Helper()
	if got, err := os.ReadFile(path); err != nil || string(got) != want {
		t.Errorf("%s holds %q with error %v, want %q", path, got, err, want)
	}
}

func must(t testing.TB, err error) {
	t.Helper()
	if err != nil {
		t.Fatal(err)
	}
}

var (
	confined  = []string{namespaces, landlocked, copied}
	allLevels = []string{namespaces, landlocked, copied, off}
)

func each(t *testing.T, levels []string, test func(t *testing.T, level string)) {
	for _, level := range levels {
		t.Run(level, func(t *testing.T) { test(t, level) })
	}
}
