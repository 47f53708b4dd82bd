package trace

import (
	"os"

	"golang.org/x/sys/unix"
)

// widen lets a program go on writing while what it wrote is compressed.
func widen(pipe *os.File) {
	_, _ = unix.FcntlInt(pipe.Fd(), unix.F_SETPIPE_SZ, 1<<20) // a narrow one is only slower
}
