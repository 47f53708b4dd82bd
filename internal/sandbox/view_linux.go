package sandbox

import (
	"errors"
	"fmt"
	"maps"
	"os"
	"slices"
	"strconv"

	"golang.org/x/sys/unix"
)

// A view lays writable places over the frozen file system. It lives in mount and IPC namespaces that only the
// server's forking thread is in, so leaving them throws away whatever commands have done.
type view struct {
	settings
	places map[string]role
	frozen int   // the mount namespace to return to
	traces []int // folders that show any change: the tmpfs of all writes, the top of each place, the message queues
	clean  string
}

// A role decides what becomes of a place that cannot be overlaid, such as one with mounts below it.
type role int

const (
	optional  role = iota // stays read-only
	temporary             // starts empty
	required              // the level is unavailable
	shared                // is never overlaid
)

func newView(s settings) (*view, error) {
	v := &view{settings: s, places: map[string]role{}}
	add := func(r role, paths ...string) {
		for _, path := range paths {
			if dir, err := realPath(path); err == nil && path != "" && dir != "/" {
				v.places[dir] = r
			}
		}
	}
	add(optional, os.Getenv("HOME"), os.Getenv("XDG_CACHE_HOME"), os.Getenv("XDG_CONFIG_HOME"), goSettings()["GOCACHE"])
	add(temporary, "/tmp", "/var/tmp", "/dev/shm", os.TempDir(), os.Getenv("GOTMPDIR"))
	add(required, s.Roots...)
	add(shared, s.Shared)
	var err error
	if v.frozen, err = unix.Open("/proc/thread-self/ns/mnt", unix.O_RDONLY|unix.O_CLOEXEC, 0); err != nil {
		return nil, fmt.Errorf("opening the mount namespace: %w", err)
	}
	return v, v.build()
}

func (v *view) refresh() error {
	if v.state() == v.clean {
		return nil
	}
	closeAll(v.traces...)
	v.traces = nil
	if err := unix.Setns(v.frozen, unix.CLONE_NEWNS); err != nil {
		return fmt.Errorf("discarding what a test wrote: %w", err)
	}
	return v.build()
}

// state differs after any lasting change. To write, create or delete anything in an overlay takes an inode of the
// tmpfs, except for a change to the top folder itself.
func (v *view) state() string {
	var usage unix.Statfs_t
	err := unix.Fstatfs(v.traces[0], &usage)
	state := fmt.Append(nil, usage.Ffree, err)
	for _, fd := range v.traces[1:] {
		var info unix.Stat_t
		err := unix.Fstat(fd, &info)
		state = fmt.Append(state, info.Mode, info.Uid, info.Gid, info.Size, err)
	}
	for _, kind := range []string{"shm", "sem", "msg"} {
		objects, _ := os.ReadFile("/proc/sysvipc/" + kind) // absent from a kernel without them
		state = append(state, objects...)
	}
	return string(state)
}

func (v *view) build() error {
	if err := unix.Unshare(unix.CLONE_NEWNS | unix.CLONE_NEWIPC); err != nil {
		return fmt.Errorf("making a mount namespace: %w", err)
	}
	// Places are opened before any is covered. Their descriptors also spare quoting paths in mount options.
	lowers := map[string]int{}
	for path, role := range v.places {
		fd, err := openFolder(path)
		if err == nil {
			lowers[path] = fd
			defer closeAll(fd)
		} else if role >= required {
			return fmt.Errorf("opening %s: %w", path, err)
		}
	}
	// The tmpfs is the working folder from here on. It is mounted where the shared folder will hide it.
	options := fmt.Sprintf("size=%d,nr_inodes=%d", v.space(), 1000+v.space()/4096)
	if err := unix.Mount("tmpfs", v.Shared, "tmpfs", unix.MS_NODEV, options); err != nil {
		return fmt.Errorf("mounting a tmpfs: %w", err)
	}
	if err := errors.Join(unix.Chdir(v.Shared), v.trace("."), os.Mkdir("queues", 0o700)); err != nil {
		return err
	}
	if unix.Mount("mqueue", "queues", "mqueue", 0, "") == nil {
		if err := v.trace("queues"); err != nil {
			return err
		}
	}
	for _, path := range slices.Sorted(maps.Keys(lowers)) { // outer before inner
		if err := v.cover(path, lowers[path]); err != nil && v.places[path] >= required {
			return fmt.Errorf("cannot mount over %s: %w", path, err)
		}
	}
	v.clean = v.state()
	return nil
}

func (v *view) cover(path string, lower int) error {
	// The path is missing only below a place that started empty.
	if err := os.MkdirAll(path, 0o755); err != nil {
		return err
	}
	source := "/proc/self/fd/" + strconv.Itoa(lower)
	if v.places[path] == shared {
		return bind(source, path, unix.MountAttr{Attr_clr: unix.MOUNT_ATTR_RDONLY})
	}
	upper, work := fmt.Sprint("upper", lower), fmt.Sprint("work", lower)
	var info unix.Stat_t
	if err := errors.Join(unix.Fstat(lower, &info), os.Mkdir(upper, 0o700), os.Mkdir(work, 0o700)); err != nil {
		return err
	}
	_ = unix.Chown(upper, int(info.Uid), int(info.Gid)) // only root can; for others the place becomes their own
	if err := errors.Join(unix.Chmod(upper, info.Mode&0o7777), v.trace(upper)); err != nil {
		return err
	}
	err := unix.Mount("overlay", path, "overlay", unix.MS_NODEV, "userxattr,lowerdir="+source+",upperdir="+upper+",workdir="+work)
	if err != nil && v.places[path] == temporary {
		return bind(upper, path, unix.MountAttr{})
	}
	return err
}

func (v *view) trace(dir string) error {
	fd, err := openFolder(dir)
	if err == nil {
		v.traces = append(v.traces, fd)
	}
	return err
}

func openFolder(path string) (int, error) {
	return unix.Open(path, unix.O_PATH|unix.O_DIRECTORY|unix.O_CLOEXEC, 0)
}
