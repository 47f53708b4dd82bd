package sandbox

import (
	"errors"
	"fmt"
	"os"
	"slices"
	"strings"
	"syscall"

	"golang.org/x/sys/unix"
)

// serverAttributes lists the ways to start the server, best first. In a session of its own it gets no Ctrl-C.
func serverAttributes(level string) []*syscall.SysProcAttr {
	own := syscall.SysProcAttr{Setsid: true}
	if level != namespaces {
		return []*syscall.SysProcAttr{&own}
	}
	own.Cloneflags = unix.CLONE_NEWUSER | unix.CLONE_NEWNS | unix.CLONE_NEWNET | unix.CLONE_NEWPID
	own.UidMappings = []syscall.SysProcIDMap{{ContainerID: os.Geteuid(), HostID: os.Geteuid(), Size: 1}}
	own.GidMappings = []syscall.SysProcIDMap{{ContainerID: os.Getegid(), HostID: os.Getegid(), Size: 1}}
	for capability := range uintptr(unix.CAP_SETFCAP + 1) {
		own.AmbientCaps = append(own.AmbientCaps, capability) // or any user but root would lose them in exec
	}
	if os.Geteuid() != 0 {
		return []*syscall.SysProcAttr{&own}
	}
	// Root's powers reach only the files whose owners are mapped.
	all := own
	all.UidMappings, all.GidMappings, all.GidMappingsEnableSetgroups = allIDs("uid_map"), allIDs("gid_map"), true
	return []*syscall.SysProcAttr{&all, &own}
}

// allIDs maps each id that this process knows to itself.
func allIDs(file string) []syscall.SysProcIDMap {
	ids := []syscall.SysProcIDMap{{Size: 1}}
	table, _ := os.ReadFile("/proc/self/" + file)
	for line := range strings.Lines(string(table)) {
		var first, outer, size int64
		if _, err := fmt.Sscan(line, &first, &outer, &size); err != nil {
			continue
		}
		if r := (syscall.SysProcIDMap{ContainerID: int(first), HostID: int(first), Size: int(min(size, 1<<31-1))}); first == 0 {
			ids[0] = r
		} else {
			ids = append(ids, r)
		}
	}
	return ids
}

// enterNamespaces furnishes the namespaces that the server was started in.
func enterNamespaces(s settings) (refresh func() error, err error) {
	if os.Getpid() != 1 {
		return nil, errors.New("the server is not in namespaces of its own")
	}
	if err := raiseLoopback(); err != nil {
		return nil, fmt.Errorf("setting up a network namespace: %w", err)
	}
	if err := freezeMounts(); err != nil {
		return nil, fmt.Errorf("making the file system read-only: %w", err)
	}
	if err := withholdCapabilities(); err != nil {
		return nil, fmt.Errorf("dropping capabilities: %w", err)
	}
	v, err := newView(s)
	if err != nil {
		return nil, err
	}
	return v.refresh, nil
}

func raiseLoopback() error {
	socket, err := unix.Socket(unix.AF_INET, unix.SOCK_DGRAM|unix.SOCK_CLOEXEC, 0)
	if err != nil {
		return err
	}
	defer closeAll(socket)
	lo, err := unix.NewIfreq("lo")
	if err != nil {
		return err
	}
	lo.SetUint16(unix.IFF_UP)
	// Closed connections would hold their ports into later runs. Containers forbid the setting.
	_ = os.WriteFile("/proc/sys/net/ipv4/tcp_max_tw_buckets", []byte("0"), 0)
	return unix.IoctlIfreq(socket, unix.SIOCSIFFLAGS, lo)
}

// freezeMounts makes every mount read-only. That does not cover writes to devices, so those are barred as well.
func freezeMounts() error {
	frozen := &unix.MountAttr{Attr_set: unix.MOUNT_ATTR_RDONLY | unix.MOUNT_ATTR_NODEV, Propagation: unix.MS_PRIVATE}
	if err := unix.MountSetattr(unix.AT_FDCWD, "/", unix.AT_RECURSIVE, frozen); err != nil {
		return err
	}
	for _, device := range devices {
		if err := bind(device, device, unix.MountAttr{Attr_clr: unix.MOUNT_ATTR_NODEV}); err != nil && !errors.Is(err, unix.ENOENT) {
			return err
		}
	}
	if unix.Mount("devpts", "/dev/pts", "devpts", 0, "newinstance,ptmxmode=0666") == nil {
		_ = bind("/dev/pts/ptmx", "/dev/ptmx", unix.MountAttr{}) // only tests that open a terminal will miss it
	}
	// The kernel refuses a new /proc where a container has masked parts of the old one, which then stays.
	if unix.Mount("proc", "/proc", "proc", unix.MS_NOSUID|unix.MS_NODEV|unix.MS_NOEXEC, "") != nil {
		return nil //nolint:nilerr // the old one is read-only already
	}
	for _, host := range []string{"/proc/sys", "/proc/sysrq-trigger", "/proc/irq", "/proc/bus"} {
		if err := bind(host, host, unix.MountAttr{Attr_set: unix.MOUNT_ATTR_RDONLY}); err != nil && !errors.Is(err, unix.ENOENT) {
			return err
		}
	}
	return nil
}

func bind(source, target string, attr unix.MountAttr) error {
	if err := unix.Mount(source, target, "", unix.MS_BIND, ""); err != nil {
		return err
	}
	return unix.MountSetattr(unix.AT_FDCWD, target, 0, &attr)
}

// withholdCapabilities keeps this thread's capabilities from the programs that it starts.
// Those of root keep the ones that cannot undo a mount, so that file modes mean what they do outside.
func withholdCapabilities() error {
	harmless := []uintptr{
		unix.CAP_CHOWN, unix.CAP_DAC_OVERRIDE, unix.CAP_FOWNER, unix.CAP_FSETID, unix.CAP_KILL,
		unix.CAP_SETGID, unix.CAP_SETUID, unix.CAP_SETFCAP, unix.CAP_NET_BIND_SERVICE, unix.CAP_NET_RAW,
	}
	for capability := range uintptr(64) {
		if slices.Contains(harmless, capability) {
			continue
		}
		if err := unix.Prctl(unix.PR_CAPBSET_DROP, capability, 0, 0, 0); err != nil && !errors.Is(err, unix.EINVAL) {
			return err
		}
	}
	header := unix.CapUserHeader{Version: unix.LINUX_CAPABILITY_VERSION_3}
	var sets [2]unix.CapUserData
	if err := unix.Capget(&header, &sets[0]); err != nil {
		return err
	}
	sets[0].Inheritable, sets[1].Inheritable = 0, 0 // which empties the ambient set too
	return errors.Join(unix.Capset(&header, &sets[0]), unix.Prctl(unix.PR_SET_NO_NEW_PRIVS, 1, 0, 0, 0))
}
