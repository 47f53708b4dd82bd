//go:build go1.26

package guest

import (
	"syscall"
	_ "unsafe" // for linkname
)

type handle = syscall.Handle

//go:linkname socketFunc net.wsaSocketFunc
var socketFunc func(int32, int32, int32, *syscall.WSAProtocolInfo, uint32, uint32) (syscall.Handle, error)

// hookNetwork reports only that a socket was made: on Windows, package net dials by a call that
// cannot be wrapped. A socket that nothing explains makes its test always run.
func hookNetwork() {
	socket := socketFunc
	socketFunc = func(family, kind, protocol int32, info *syscall.WSAProtocolInfo, group, flags uint32) (syscall.Handle, error) {
		emit(input(nil, 'K', ""))
		return socket(family, kind, protocol, info, group, flags)
	}
}
