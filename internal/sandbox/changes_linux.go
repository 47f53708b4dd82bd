package sandbox

import "golang.org/x/sys/unix"

// changes spares a walk of the copy after a command that left it alone. The kernel queues each event before
// the call that caused it returns, so none is still on its way once the command has ended.
type changes struct {
	fd       int
	watching bool
}

// watch starts afresh on the folders. If the system's limits forbid that, everything counts as changed.
func (c *changes) watch(dirs []string) {
	if !c.watching {
		var err error
		if c.fd, err = unix.InotifyInit1(unix.IN_CLOEXEC | unix.IN_NONBLOCK); err != nil {
			return
		}
		c.watching = true
	}
	for _, dir := range dirs {
		const writes = unix.IN_ALL_EVENTS &^ (unix.IN_ACCESS | unix.IN_OPEN | unix.IN_CLOSE_NOWRITE)
		if _, err := unix.InotifyAddWatch(c.fd, dir, writes); err != nil {
			c.close()
			return
		}
	}
	for events := make([]byte, 4096); ; {
		if n, _ := unix.Read(c.fd, events); n <= 0 {
			return
		}
	}
}

func (c *changes) none() bool {
	if !c.watching {
		return false
	}
	queued, err := unix.IoctlGetUint32(c.fd, unix.TIOCINQ)
	return err == nil && queued == 0
}

func (c *changes) close() {
	if c.watching {
		closeAll(c.fd)
	}
	c.watching = false
}
