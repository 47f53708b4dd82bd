package sandbox

import (
	"context"
	"errors"
	"io/fs"
	"os"
	"os/exec"
	"path/filepath"
	"runtime"
	"runtime/debug"
	"slices"
	"strings"
	"testing"
	"time"
)

func TestStatusAndOutput(t *testing.T) {
	each(t, allLevels, func(t *testing.T, level string) {
		s := newSite(t).open(level, Options{Memory: 2 << 30})
		if weak := level == landlocked || level == copied; s.Confinement() != level || s.Private() != (level == namespaces) || (s.Weakness() != "") != weak {
			t.Errorf("the box says it is %s, private %v, weakness %q", s.Confinement(), s.Private(), s.Weakness())
		}
		s.expect(strings.Repeat("x", 300_000), "shout 300000")
		cmd := s.command("say $WORD", "exit 3")
		cmd.Env = append(os.Environ(), "WORD=hello")
		out, err := s.output(cmd)
		if exit, ok := errors.AsType[*Exit](err); !ok || *exit != (Exit{Code: 3}) || err.Error() != "exit status 3" || out != "hello" {
			t.Errorf("printed %q with error %#v", out, err)
		}
		_, err = s.output(exec.Command(filepath.Join(s.shared, "absent.exe")))
		if _, ran := errors.AsType[*Exit](err); ran || err == nil || !strings.Contains(err.Error(), "absent") {
			t.Errorf("an absent program gave %#v", err)
		}
		s.expect("", "say $WORD")
	})
}

func TestEveryRunStartsPristine(t *testing.T) {
	each(t, confined, func(t *testing.T, level string) {
		s := newSite(t).open(level, Options{})
		look := []string{"list .", "list sub", "read a.txt", "mode .", "mode sub", "mode a.txt", "list $HOME"}
		before, err := s.output(s.command(look...))
		if err != nil || !strings.HasPrefix(before, "[a.txt sub]\n[b.txt]\nuser's\n") {
			t.Fatalf("saw %q with error %v", before, err)
		}
		for _, damage := range [][]string{
			{"write a.txt"}, {"write new.txt"}, {"remove sub"}, {"write sub/c.txt"}, {"remove sub", "write sub"}, {"write $HOME/.rc"},
			{"remove a.txt", "mkdir a.txt/x/y", "lock a.txt/x"}, {"lock ."}, {"lock sub"}, {"lock a.txt"},
		} {
			s.expect("", damage...)
			s.expect(before, look...)
		}
		s.expect("mutant", "write a.txt", "read a.txt", "remove sub")
		holds(t, filepath.Join(s.root, "a.txt"), "user's")
		holds(t, filepath.Join(s.root, "sub", "b.txt"), "deeper")
	})
}

func TestTemporaryFilesVanishAndSharedOnesStay(t *testing.T) {
	each(t, confined, func(t *testing.T, level string) {
		s := newSite(t)
		temp := filepath.Join(s.top, "temp")
		must(t, os.Mkdir(temp, 0o755))
		t.Setenv("TMPDIR", temp)
		s.open(level, Options{})
		log, late := filepath.Join(s.shared, "log"), filepath.Join(s.shared, "late")
		s.expect("[x]", "write $TMPDIR/x", "list $TMPDIR", "write "+log)
		s.put(late, "built later")
		s.expect("[]\nbuilt later", "list $TMPDIR", "read "+late)
		holds(t, log, "mutant")
		must(t, errors.Join(s.Close(), os.Remove(log), os.Remove(late), os.Remove(s.shared), os.Remove(temp)))
	})
}

func TestOffWritesForReal(t *testing.T) {
	s := newSite(t).open(off, Options{})
	s.expect("", "write a.txt")
	holds(t, filepath.Join(s.root, "a.txt"), "mutant")
}

func TestRootsThatNestAndLink(t *testing.T) {
	each(t, confined, func(t *testing.T, level string) {
		s := newSite(t)
		actual, other, alias := s.root, filepath.Join(s.home, "other"), filepath.Join(s.top, "alias")
		s.put(filepath.Join(other, "c.txt"), "other's")
		s.shared = filepath.Join(actual, "sub", "shared")
		if err := os.Symlink(actual, alias); err != nil {
			lacking(t, runtime.GOOS == "windows", err)
		}
		must(t, errors.Join(os.Symlink(filepath.Join(actual, "a.txt"), filepath.Join(other, "link")), os.Mkdir(s.shared, 0o755)))
		s.root = alias
		s.open(level, Options{Roots: []string{filepath.Join(alias, "sub"), alias, other}})
		s.expect("other's\nmutant", "read ../home/other/c.txt", "write ../home/other/link", "read a.txt", "write sub/b.txt", "write "+filepath.Join(s.shared, "log"))
		holds(t, filepath.Join(actual, "a.txt"), "user's")
		holds(t, filepath.Join(actual, "sub", "b.txt"), "deeper")
		holds(t, filepath.Join(s.shared, "log"), "mutant")

		dir, err := s.output(s.command("pwd"))
		if got, want := s.Outside(filepath.Join(dir, "a.txt")), filepath.Join(alias, "a.txt"); err != nil || got != want {
			t.Errorf("a file in %s is %s outside, with error %v, want %s", dir, got, err, want)
		}
		if got := s.Outside(s.self); got != s.self {
			t.Errorf("%s became %s", s.self, got)
		}
	})
}

type writerFunc func()

func (f writerFunc) Write(p []byte) (int, error) { f(); return len(p), nil }

func TestContextKills(t *testing.T) {
	each(t, allLevels, func(t *testing.T, level string) {
		s := newSite(t).open(level, Options{})
		ctx, cancel := context.WithCancel(t.Context())
		cmd, began := s.command("say ready", "hang"), time.Now()
		cmd.Stdout = writerFunc(cancel)
		for range 2 { // the second time it has ended already
			err := s.Run(ctx, cmd)
			if _, ok := errors.AsType[*Exit](err); !ok || err.Error() != "signal: killed" || time.Since(began) > 10*time.Second {
				t.Fatalf("got %#v after %v", err, time.Since(began))
			}
		}
		// A kill that comes too late for one run must not hit the next.
		for step := range 8 {
			ctx, cancel := context.WithTimeout(t.Context(), time.Duration(step)*700*time.Microsecond)
			err := s.Run(ctx, s.command())
			if cancel(); err != nil && err.Error() != "signal: killed" {
				t.Fatal(err)
			}
			s.expect("fine", "say fine")
		}
	})
}

func TestMemoryCap(t *testing.T) {
	if info, _ := debug.ReadBuildInfo(); slices.Contains(info.Settings, debug.BuildSetting{Key: "-race", Value: "true"}) {
		t.Skip("the race detector needs more than this cap to start")
	}
	each(t, []string{namespaces, off}, func(t *testing.T, level string) {
		s := newSite(t).open(level, Options{Memory: 160 << 20})
		s.expect("", "nibble 8")
		s.expectRefusal("more than 160 MiB of memory", "nibble 400", "hang")
		s.expectRefusal("more than 160 MiB of memory", "gulp 400")
		s.expect("fine", "say fine")
	})
}

func TestOpenSaysWhatIsWrong(t *testing.T) {
	s := newSite(t)
	if _, err := Open(t.Context(), Options{Roots: []string{filepath.Join(s.top, "absent")}, Shared: s.shared}); !errors.Is(err, fs.ErrNotExist) {
		t.Errorf("an absent root gave %v", err)
	}
	t.Setenv("WINNOW_SANDBOX", "jail")
	for want, shared := range map[string]string{"jail is unknown: use namespaces": s.shared, "where writes are real": s.top, "does not exist": ""} {
		if _, err := Open(t.Context(), Options{Roots: []string{s.root}, Shared: shared}); err == nil || !strings.Contains(err.Error(), want) {
			t.Errorf("got %v, want %q", err, want)
		}
	}
	if out, err := exec.Command(s.self, Command).CombinedOutput(); err == nil || !strings.Contains(string(out), "own use") {
		t.Errorf("run by hand, the server printed %q with error %v", out, err)
	}
}

func TestRefused(t *testing.T) {
	for _, c := range []struct{ level, line, want string }{
		{namespaces, "dial tcp 192.0.2.1:80: connect: network is unreachable", "the network"},
		{namespaces, "dial tcp: lookup db.test on [::1]:53: read udp [::1]:1->[::1]:53: read: connection refused", "the network"},
		{namespaces, "touch: cannot touch '/opt/x': Read-only file system", "a write outside"},
		{namespaces, "rename a b: invalid cross-device link", "to move a folder"},
		{namespaces, "open /dev/kvm: permission denied", "a device"},
		{namespaces, "open x: permission denied", ""},
		{landlocked, "connect: network is unreachable", "the network"},
		{copied, "connect: network is unreachable", ""},
		{off, "open /opt/x: read-only file system", ""},
		{off, "fatal error: runtime: out of memory", "more than 2.0 GiB of memory"},
		{off, "SIGSEGV: segmentation violation\nPC=0x43627d m=4 sigcode=1 addr=0x0\n\ngoroutine 0 gp=0x3fe229a03860 m=4 [idle]:\nruntime.(*spanQueue).tryDrain()", "more than 2.0 GiB of memory"},
		{off, "SIGSEGV: segmentation violation\nPC=0x43627d m=4 sigcode=1 addr=0x0\nsignal arrived during cgo execution\n\ngoroutine 1 [syscall]:\nruntime.cgocall()", ""},
	} {
		b := &Box{settings: settings{Level: c.level, Memory: 2 << 30}, launcher: new(launcher)}
		got := b.Refused("=== RUN   TestX\n    " + c.line + "\nFAIL\n")
		if c.want == "" && got != "" || c.want != "" && (!strings.Contains(got, c.want) || !strings.Contains(got, `"`+strings.Split(c.line, "\n")[0]+`"`)) {
			t.Errorf("at level %s, %q is explained as %q, want %q", c.level, c.line, got, c.want)
		}
	}
}
