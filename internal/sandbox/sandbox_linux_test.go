package sandbox

import (
	"bufio"
	"context"
	"errors"
	"fmt"
	"io"
	"net"
	"net/netip"
	"os"
	"os/exec"
	"path/filepath"
	"strings"
	"syscall"
	"testing"
	"time"

	"golang.org/x/net/ipv4"
	"golang.org/x/sys/unix"
)

func init() {
	acts["unmount"] = func(path string) error { return unix.Unmount(path, unix.MNT_DETACH) }
	acts["fill"] = func(path string) error {
		fd, err := unix.Open(path, unix.O_CREAT|unix.O_WRONLY, 0o600)
		if err != nil {
			return err
		}
		return unix.Fallocate(fd, 0, 0, 3<<30)
	}
	acts["share"] = func(string) error {
		_, err := unix.SysvShmGet(unix.IPC_PRIVATE, 4096, 0o600)
		return err
	}
	acts["frozen"] = func(path string) error {
		var fs unix.Statfs_t
		err := unix.Statfs(path, &fs)
		return show(fs.Flags&(unix.ST_RDONLY|unix.ST_NODEV) == unix.ST_RDONLY|unix.ST_NODEV, err)
	}
	acts["self"] = func(string) error {
		var core unix.Rlimit
		err := unix.Getrlimit(unix.RLIMIT_CORE, &core)
		return show(fmt.Sprint(os.Getuid(), os.Getgid(), core.Max), err)
	}
	// Where there is IPv6, a socket for "udp" is of that family, and its addresses are mapped.
	send := func(network string, by func(*net.UDPConn, *net.UDPAddr) (int, error)) func(string) error {
		return func(address string) error {
			conn, err := net.ListenUDP(network, nil)
			if err == nil {
				_, err = by(conn, net.UDPAddrFromAddrPort(netip.MustParseAddrPort(address)))
			}
			return err
		}
	}
	acts["sendto"] = send("udp", func(c *net.UDPConn, to *net.UDPAddr) (int, error) { return c.WriteTo([]byte{1}, to) })
	acts["sendmsg"] = send("udp4", func(c *net.UDPConn, to *net.UDPAddr) (int, error) {
		n, _, err := c.WriteMsgUDP([]byte{1}, nil, to)
		return n, err
	})
	acts["sendmmsg"] = send("udp4", func(c *net.UDPConn, to *net.UDPAddr) (int, error) {
		data := [][]byte{{1}}
		return ipv4.NewPacketConn(c).WriteBatch([]ipv4.Message{{Buffers: data, Addr: &net.UDPAddr{IP: net.IP{127, 0, 0, 1}, Port: to.Port}}, {Buffers: data, Addr: to}}, 0)
	})
	// daemon leaves a process in a session of its own, holding the output and a lock on the file.
	acts["daemon"] = func(path string) error {
		file, err := os.Create(path)
		if err != nil {
			return err
		}
		cmd := exec.Command(os.Args[0], "act", "hang")
		cmd.Stdout, cmd.ExtraFiles, cmd.SysProcAttr = os.Stdout, []*os.File{file}, &syscall.SysProcAttr{Setsid: true}
		return errors.Join(unix.Flock(int(file.Fd()), unix.LOCK_EX), cmd.Start())
	}
	// host is a winnow whose mutant never ends.
	acts["host"] = func(shared string) error {
		ctx := context.Background()
		b, err := Open(ctx, Options{Shared: shared})
		if err != nil {
			return err
		}
		cmd := exec.Command(os.Args[0], "act", "daemon "+shared+"/lock", "say ready", "hang")
		cmd.Stdout = os.Stdout
		return b.Run(ctx, cmd)
	}
}

func unlocked(t *testing.T, path string) bool {
	file, err := os.Open(path)
	must(t, err)
	defer file.Close()
	return unix.Flock(int(file.Fd()), unix.LOCK_EX|unix.LOCK_NB) == nil
}

func TestNothingOutlivesARun(t *testing.T) {
	each(t, allLevels, func(t *testing.T, level string) {
		s := newSite(t).open(level, Options{})
		lock, began := filepath.Join(s.shared, "lock"), time.Now()
		s.expect(fmt.Sprint(os.Getuid(), os.Getgid(), 0), "daemon "+lock, "self")
		if !unlocked(t, lock) || time.Since(began) > 5*time.Second {
			t.Error("the daemon was not killed")
		}
	})
}

func TestNothingOutlivesWinnow(t *testing.T) {
	each(t, confined, func(t *testing.T, level string) {
		s := newSite(t).open(level, Options{})
		host := s.command("host " + s.shared)
		out, err := host.StdoutPipe()
		must(t, errors.Join(err, host.Start()))
		_, err = bufio.NewReader(out).ReadString('\n')
		must(t, errors.Join(err, host.Process.Kill()))
		_ = host.Wait() // killed
		for began := time.Now(); !unlocked(t, filepath.Join(s.shared, "lock")); time.Sleep(time.Millisecond) {
			if time.Since(began) > 5*time.Second {
				t.Fatal("the daemon lives on")
			}
		}
	})
}

func TestDeadServerIsNoVerdict(t *testing.T) {
	s := newSite(t)
	b, err := Open(t.Context(), Options{Off: true})
	must(t, err)
	must(t, b.launcher.server.Process.Kill())
	for range 2 {
		if err := b.Run(t.Context(), s.command()); err == nil || !strings.Contains(err.Error(), "server stopped") {
			t.Errorf("got %#v", err)
		}
	}
	must(t, b.Close())
}

func TestTooManyProcesses(t *testing.T) {
	s := newSite(t).open(namespaces, Options{})
	out, err := s.output(exec.Command("sh", "-c", "i=0; while [ $i -lt 1010 ]; do sleep 20 & i=$((i+1)); done; wait"))
	if !strings.Contains(s.Refused(out), "more than 1000 processes") {
		t.Errorf("printed %q with error %v", out, err)
	}
	s.expect("fine", "say fine")
}

func TestNamespacesConfine(t *testing.T) {
	s := newSite(t).open(namespaces, Options{})
	s.expect("true\ntrue\ntrue", "frozen /", "frozen /dev", "frozen /proc/sys", "write /dev/null")
	if out, err := s.output(s.command("unmount " + s.root)); err == nil || out != "operation not permitted" {
		t.Errorf("unmounting printed %q with error %v", out, err)
	}
	s.expect("", "write "+filepath.Join(s.root, "a.txt"))
	holds(t, filepath.Join(s.root, "a.txt"), "user's")
	s.expectRefusal("more than 2.0 GiB of written files", "fill big")

	none, err := s.output(s.command("read /proc/sysvipc/shm"))
	must(t, err)
	s.expect("", "share")
	s.expect(none, "read /proc/sysvipc/shm")

	l, err := net.Listen("tcp", "127.0.0.1:0")
	must(t, err)
	defer l.Close()
	s.expectRefusal("a server that the test did not start", "dial "+l.Addr().String())
	for range 2 {
		s.expect("", "listen "+l.Addr().String(), "dial "+l.Addr().String())
	}
}

func TestCleanRunKeepsItsMounts(t *testing.T) {
	s := newSite(t).open(namespaces, Options{})
	// The time of a folder is the one trace that a run which tidies up may leave.
	first, err := s.output(exec.Command("sh", "-c", `touch "$HOME/x" && rm "$HOME/x" && stat -c %y "$HOME"`))
	must(t, err)
	time.Sleep(20 * time.Millisecond)
	if second, err := s.output(exec.Command("stat", "-c", "%y", s.home)); err != nil || first != second {
		t.Errorf("the folder's time went from %s to %s, with error %v", first, second, err)
	}
}

func TestRootStillIgnoresModes(t *testing.T) {
	if os.Getuid() != 0 {
		t.Skip("not root")
	}
	s := newSite(t)
	file := filepath.Join(s.root, "a.txt")
	if err := errors.Join(os.Chmod(file, 0), os.Chown(file, 1234, 1234)); err != nil {
		t.Skip("this root has no other users:", err)
	}
	s.open(namespaces, Options{}).expect("user's\nmutant", "read a.txt", "write a.txt", "read a.txt")
}

func TestLandlockConfines(t *testing.T) {
	s := newSite(t)
	s.put(filepath.Join(s.top, ".git", "HEAD"), "main")
	s.put(filepath.Join(s.top, "fixtures", "x"), "fixture")
	s.open(landlocked, Options{})
	s.expect("main\nfixture", "read ../.git/HEAD", "read ../fixtures/x", "write /dev/null")
	s.expectRefusal("a write outside its copy", "write ../.git/HEAD")
	s.expectRefusal("a write outside its copy", "remove "+s.root)
	holds(t, filepath.Join(s.root, "a.txt"), "user's")
}

func TestGoBuildWorks(t *testing.T) {
	cache, err := exec.Command("go", "env", "GOCACHE", "GOPATH").Output()
	must(t, err)
	for i, name := range []string{"GOCACHE", "GOPATH"} {
		t.Setenv(name, strings.Split(string(cache), "\n")[i]) // a site has a home of its own
	}
	each(t, []string{namespaces, landlocked}, func(t *testing.T, level string) {
		s := newSite(t)
		s.root = filepath.Join(s.top, "m")
		s.put(filepath.Join(s.root, "go.mod"), "module m\n")
		s.put(filepath.Join(s.root, "m.go"), "package main\n\nfunc main() { println(`built`) }\n")
		s.open(level, Options{Memory: 2 << 30})
		cmd := exec.Command("sh", "-c", "go build -buildvcs=false && ./m")
		cmd.Dir = s.root
		if out, err := s.output(cmd); err != nil || !strings.HasSuffix(out, "built") {
			t.Errorf("printed %q with error %v", out, err)
		}
	})
}

// rerun runs some of these tests in a new process, and skips if that cannot start.
func rerun(t *testing.T, binary string, attr *syscall.SysProcAttr, args ...string) {
	cmd := exec.Command(binary, append(args, "-test.v")...)
	cmd.SysProcAttr, cmd.Dir = attr, "/"
	out, err := cmd.CombinedOutput()
	if _, ran := errors.AsType[*exec.ExitError](err); ran {
		t.Fatalf("%s", out)
	} else if err != nil {
		lacking(t, true, err)
	}
	t.Logf("%s", out)
}

func TestUnprivileged(t *testing.T) {
	const nobody = 65534
	dir := t.TempDir()
	if os.Getuid() != 0 || os.Chown(dir, nobody, nobody) != nil {
		t.Skip("cannot change user")
	}
	binary := filepath.Join(dir, "sandbox.test")
	must(t, errors.Join(os.Chmod(filepath.Dir(dir), 0o755), copyFile("/proc/self/exe", binary), os.Chmod(binary, 0o755)))
	for _, name := range []string{"TMPDIR", "GOTMPDIR", "GOCOVERDIR"} {
		t.Setenv(name, dir)
	}
	rerun(t, binary, &syscall.SysProcAttr{Credential: &syscall.Credential{Uid: nobody, Gid: nobody}}, "-test.skip=TooMany|GoBuild|MemoryCap|ContextKills")
}

// inOwnNamespace reports whether the test has a namespace of some kind to itself. If not, it runs the test again in one.
func (s *site) inOwnNamespace(kind string, flag uintptr) bool {
	current, err := os.Readlink("/proc/self/ns/" + kind)
	must(s.t, err)
	if outer := os.Getenv("WINNOW_TEST_OUTER_NAMESPACE"); strings.HasPrefix(outer, kind) && outer != current {
		return true
	}
	s.open(namespaces, Options{})
	s.t.Setenv("WINNOW_TEST_OUTER_NAMESPACE", current)
	rerun(s.t, s.self, &syscall.SysProcAttr{
		Cloneflags: unix.CLONE_NEWUSER, Unshareflags: flag,
		UidMappings: []syscall.SysProcIDMap{{HostID: os.Getuid(), Size: 1}},
		GidMappings: []syscall.SysProcIDMap{{HostID: os.Getgid(), Size: 1}},
	}, "-test.run=^"+s.t.Name()+"$")
	return false
}

// The other host is a second address in a network of the test's own, from which nothing leads out.
func TestLandlockBarsTheNetwork(t *testing.T) {
	s := newSite(t)
	if !s.inOwnNamespace("net", unix.CLONE_NEWNET) {
		return
	}
	socket, err := unix.Socket(unix.AF_INET, unix.SOCK_DGRAM|unix.SOCK_CLOEXEC, 0)
	must(t, err)
	defer closeAll(socket)
	alias, err := unix.NewIfreq("lo:1")
	must(t, err)
	must(t, errors.Join(raiseLoopback(), alias.SetInet4Addr([]byte{192, 0, 2, 1}), unix.IoctlIfreq(socket, unix.SIOCSIFADDR, alias)))
	stream, err := net.Listen("tcp", ":8000")
	must(t, err)
	defer stream.Close()
	packets, err := net.ListenPacket("udp", ":8000")
	must(t, err)
	defer packets.Close()

	verbs := []string{"dial ", "sendto ", "sendmsg ", "sendmmsg "}
	s.open(copied, Options{})
	for _, verb := range verbs {
		s.expect("", verb+"192.0.2.1:8000")
	}
	if s.open(landlocked, Options{}); s.launcher.unbarred != "" {
		t.Skip(s.launcher.unbarred)
	}
	for _, verb := range verbs {
		s.expect("", verb+"127.0.0.1:8000", verb+"0.0.0.0:8000")
		s.expectRefusal("the network", verb+"192.0.2.1:8000")
	}
}

// The kernel refuses to overlay a folder with mounts below it. The test makes such folders in a namespace of its own.
func TestPlacesWithMountsBelow(t *testing.T) {
	s := newSite(t)
	if !s.inOwnNamespace("mnt", unix.CLONE_NEWNS) {
		return
	}
	mount := func(dir string) {
		must(t, errors.Join(os.MkdirAll(dir, 0o755), unix.Mount("tmpfs", dir, "tmpfs", 0, "")))
	}
	// These lie outside the usual temporary folders, and exist only in this namespace.
	mount("/run")
	t.Setenv("HOME", "/run/home")
	t.Setenv("TMPDIR", "/run/temp")
	mount("/run/home/volume")
	mount("/run/temp/volume")
	s.root, s.shared = "/run/temp/in/root", "/run/temp/in/shared"
	s.put(s.root+"/a.txt", "user's")
	s.put(s.shared+"/log", "")
	s.put("/run/elsewhere", "user's")

	s.open(namespaces, Options{})
	s.expectRefusal("a write outside the module", "write $HOME/x")
	s.expectRefusal("a write outside the module", "remove /run/elsewhere")
	for range 2 {
		s.expect("[root shared]\nuser's", "list $TMPDIR/in", "read a.txt", "write $TMPDIR/in/x", "write a.txt", "write ../shared/log")
	}
	holds(t, s.shared+"/log", "mutant")

	mount(s.root + "/volume")
	if _, err := Open(t.Context(), Options{Roots: []string{s.root}, Shared: s.shared}); err == nil || !strings.Contains(err.Error(), "namespaces is unavailable") {
		t.Errorf("forcing the level gave %v", err)
	}
	if s.open("", Options{}); s.Private() || !strings.Contains(s.Weakness(), s.root) {
		t.Errorf("fell back to %s, saying %q", s.Confinement(), s.Weakness())
	}
	s.expect("", "write volume/x", "write a.txt")
	holds(t, s.root+"/a.txt", "user's")
}

func BenchmarkBox(b *testing.B) {
	b.Run("bare", func(b *testing.B) {
		for b.Loop() {
			cmd := exec.Command("/bin/true")
			cmd.Stdout, cmd.Stderr = io.Discard, io.Discard
			must(b, cmd.Run())
		}
	})
	for _, level := range confined {
		b.Setenv("WINNOW_SANDBOX", level)
		o := Options{Roots: []string{b.TempDir()}, Shared: b.TempDir(), Memory: 2 << 30}
		b.Run(level+"/open", func(b *testing.B) {
			for b.Loop() {
				box, err := Open(b.Context(), o)
				must(b, err)
				b.StopTimer()
				must(b, box.Close())
				b.StartTimer()
			}
		})
		for _, c := range [][]string{{"clean", "/bin/true"}, {"dirty", "/bin/touch", "x"}} {
			b.Run(level+"/"+c[0], func(b *testing.B) {
				box, err := Open(b.Context(), o)
				must(b, err)
				defer box.Close()
				for b.Loop() {
					cmd := exec.Command(c[1], c[2:]...)
					cmd.Dir = o.Roots[0]
					must(b, box.Run(b.Context(), cmd))
				}
			})
		}
	}
}
