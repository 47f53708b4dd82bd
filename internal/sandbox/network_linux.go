package sandbox

import (
	"encoding/binary"
	"errors"
	"fmt"
	"net/netip"
	"os"
	"runtime"
	"strings"
	"unsafe"

	"golang.org/x/sys/unix"
)

// Landlock's own rules know ports and not addresses, so they cannot spare the loopback. Instead the kernel holds each
// call that names an address until the server has read it. Only code written to escape would change it afterwards.

// architectures are those on which each socket call has a number of its own, and the low half of a word comes first.
var architectures = map[string]uint32{
	"amd64": unix.AUDIT_ARCH_X86_64, "arm64": unix.AUDIT_ARCH_AARCH64, "riscv64": unix.AUDIT_ARCH_RISCV64, "loong64": unix.AUDIT_ARCH_LOONGARCH64,
}

// A heldCall is the kernel's seccomp_notif, and a ruling its seccomp_notif_resp.
type (
	heldCall struct {
		id        uint64
		thread, _ uint32
		data      callData
	}
	callData struct {
		number, architecture uint32
		_                    uint64
		args                 [6]uint64
	}
	ruling struct {
		id, _ uint64
		errno int32
		flags uint32
	}
)

// barNetwork keeps the commands that this thread will start from connecting or sending beyond the loopback.
// The thread must have given up new privileges.
func barNetwork() error {
	architecture, known := architectures[runtime.GOARCH]
	if !known {
		return errors.New("winnow has no filter for " + runtime.GOARCH)
	}
	scope, _ := os.ReadFile("/proc/sys/kernel/yama/ptrace_scope") // absent from a kernel without it
	var word [1]byte
	if strings.ContainsAny(string(scope), "23") || !peek(uint32(os.Getpid()), uint64(uintptr(unsafe.Pointer(&architectures))), word[:]) {
		return errors.New("a process may not read its children's memory")
	}

	const load, ifEqual, decide = unix.BPF_LD | unix.BPF_W | unix.BPF_ABS, unix.BPF_JMP | unix.BPF_JEQ | unix.BPF_K, unix.BPF_RET | unix.BPF_K
	var data callData
	filter := []unix.SockFilter{ // a jump counts the steps that it passes over
		{Code: load, K: uint32(unsafe.Offsetof(data.architecture))},
		{Code: ifEqual, K: architecture, Jf: 8},
		{Code: load, K: uint32(unsafe.Offsetof(data.number))},
		{Code: ifEqual, K: unix.SYS_CONNECT, Jt: 5},
		{Code: ifEqual, K: unix.SYS_SENDMSG, Jt: 4},
		{Code: ifEqual, K: unix.SYS_SENDMMSG, Jt: 3},
		{Code: ifEqual, K: unix.SYS_SENDTO, Jf: 3},
		{Code: load, K: uint32(unsafe.Offsetof(data.args)) + 5*8}, // the size of its address
		{Code: ifEqual, K: 0, Jt: 1},
		{Code: decide, K: unix.SECCOMP_RET_USER_NOTIF},
		{Code: decide, K: unix.SECCOMP_RET_ALLOW},
	}
	const flags = unix.SECCOMP_FILTER_FLAG_NEW_LISTENER | unix.SECCOMP_FILTER_FLAG_WAIT_KILLABLE_RECV | unix.SECCOMP_FILTER_FLAG_SPEC_ALLOW
	listener, _, errno := unix.Syscall(unix.SYS_SECCOMP, unix.SECCOMP_SET_MODE_FILTER, flags, uintptr(unsafe.Pointer(&unix.SockFprog{Len: uint16(len(filter)), Filter: &filter[0]})))
	if errno != 0 {
		return fmt.Errorf("seccomp: %w", errno)
	}
	go rule(listener)
	return nil
}

// rule answers for as long as the server lives. Once the listener is closed, every held call fails.
func rule(listener uintptr) {
	defer closeAll(int(listener))
	for {
		var call heldCall
		if _, _, errno := unix.Syscall(unix.SYS_IOCTL, listener, unix.SECCOMP_IOCTL_NOTIF_RECV, uintptr(unsafe.Pointer(&call))); errno == unix.EINTR || errno == unix.ENOENT {
			continue
		} else if errno != 0 {
			return
		}
		answer := ruling{id: call.id, errno: -int32(unix.ENETUNREACH)}
		if call.staysHere() {
			answer = ruling{id: call.id, flags: unix.SECCOMP_USER_NOTIF_FLAG_CONTINUE}
		}
		_, _, _ = unix.Syscall(unix.SYS_IOCTL, listener, unix.SECCOMP_IOCTL_NOTIF_SEND, uintptr(unsafe.Pointer(&answer))) // the caller may have been killed
	}
}

// staysHere is false too if the caller's memory cannot be read.
func (c *heldCall) staysHere() bool {
	const maxMessages, messageSize = 1024, 64 // the kernel's UIO_MAXIOV, and its mmsghdr
	args, messages := c.data.args, uint32(1)
	switch c.data.number {
	case unix.SYS_CONNECT:
		return c.isLocal(args[1], uint32(args[2]))
	case unix.SYS_SENDTO:
		return c.isLocal(args[4], uint32(args[5]))
	case unix.SYS_SENDMMSG:
		messages = min(uint32(args[2]), maxMessages)
	}
	for i := range uint64(messages) {
		var header [12]byte // where the address is, and its size
		if !peek(c.thread, args[1]+i*messageSize, header[:]) || !c.isLocal(binary.NativeEndian.Uint64(header[:]), binary.NativeEndian.Uint32(header[8:])) {
			return false
		}
	}
	return true
}

// isLocal reports whether a socket address in the caller's memory is absent, is not of the internet, or means the loopback.
func (c *heldCall) isLocal(at uint64, size uint32) bool {
	var raw [unix.SizeofSockaddrInet6]byte
	if at == 0 || size == 0 {
		return true
	} else if !peek(c.thread, at, raw[:min(size, unix.SizeofSockaddrInet6)]) {
		return false
	}
	var address netip.Addr
	switch binary.NativeEndian.Uint16(raw[:]) {
	case unix.AF_INET:
		address = netip.AddrFrom4([4]byte(raw[4:]))
	case unix.AF_INET6:
		address = netip.AddrFrom16([16]byte(raw[8:])).Unmap()
	default:
		return true
	}
	return address.IsLoopback() || address.IsUnspecified()
}

func peek(thread uint32, at uint64, into []byte) bool {
	local := []unix.Iovec{{Base: &into[0]}}
	local[0].SetLen(len(into))
	n, err := unix.ProcessVMReadv(int(thread), local, []unix.RemoteIovec{{Base: uintptr(at), Len: len(into)}}, 0)
	return err == nil && n == len(into)
}
