//go:build go1.26 && unix

package guest

import (
	"syscall"
	"unsafe"
)

type handle = int

// write does not tell the scheduler, which must not take the processor from a pinned goroutine.
func write(fd handle, data []byte) (int, error) {
	n, _, errno := syscall.RawSyscall(syscall.SYS_WRITE, uintptr(fd), uintptr(unsafe.Pointer(&data[0])), uintptr(len(data)))
	if errno != 0 {
		return 0, errno
	}
	return int(n), nil
}
