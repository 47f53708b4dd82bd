//go:build go1.26 && (amd64 || arm64)

package guest

import (
	"runtime"
	"syscall"
	"unsafe"
)

// confine has the kernel end the process at any call that would change a file, start a program or use the network.
// The guards see only what the source spells out, and the sandbox would let such a call seem to work.
func confine() {
	const (
		load, jumpIfEqual, jumpIfAny, answer = 0x20, 0x15, 0x45, 0x06
		allow, trap                          = 0x7fff0000, 0x30000
		numberAt, thirdArgumentAt            = 0, 32
		noNewPrivileges, filter, allThreads  = 38, 1, 1
		renameAt2, chmodAt2                  = 316, 452
	)
	seccomp, rename := uintptr(317), uint32(renameAt2)
	if runtime.GOARCH == "arm64" {
		seccomp, rename = 277, 276
	}
	program := []syscall.SockFilter{{Code: load, K: numberAt}}
	for _, call := range []uint32{
		syscall.SYS_MKDIRAT, syscall.SYS_MKNODAT, syscall.SYS_UNLINKAT, syscall.SYS_RENAMEAT, rename, syscall.SYS_LINKAT, syscall.SYS_SYMLINKAT,
		syscall.SYS_FCHOWNAT, syscall.SYS_FCHMODAT, chmodAt2, syscall.SYS_UTIMENSAT, syscall.SYS_TRUNCATE, syscall.SYS_CHDIR,
		syscall.SYS_SOCKET, syscall.SYS_EXECVE, syscall.SYS_KILL, syscall.SYS_WAIT4, syscall.SYS_WAITID,
	} {
		program = append(program, syscall.SockFilter{Code: jumpIfEqual, K: call, Jf: 1}, syscall.SockFilter{Code: answer, K: trap})
	}
	program = append(program,
		syscall.SockFilter{Code: jumpIfEqual, K: syscall.SYS_OPENAT, Jf: 3}, syscall.SockFilter{Code: load, K: thirdArgumentAt},
		syscall.SockFilter{Code: jumpIfAny, K: syscall.O_WRONLY | syscall.O_RDWR | syscall.O_CREAT | syscall.O_TRUNC, Jf: 1},
		syscall.SockFilter{Code: answer, K: trap}, syscall.SockFilter{Code: answer, K: allow})
	runtime.LockOSThread()
	defer runtime.UnlockOSThread()
	// A kernel that refuses leaves the guards alone on duty, as on other systems.
	_, _, _ = syscall.RawSyscall6(syscall.SYS_PRCTL, noNewPrivileges, 1, 0, 0, 0, 0)
	_, _, _ = syscall.RawSyscall(seccomp, filter, allThreads, uintptr(unsafe.Pointer(&syscall.SockFprog{Len: uint16(len(program)), Filter: &program[0]})))
}
