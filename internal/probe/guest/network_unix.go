//go:build go1.26 && unix

package guest

import (
	"strconv"
	"syscall"
	_ "unsafe" // for linkname
)

type handle = int

// Package net calls the system through these variables. They are nil in a binary that does not link it.
var (
	//go:linkname socketFunc net.socketFunc
	socketFunc func(int, int, int) (int, error)
	//go:linkname connectFunc net.connectFunc
	connectFunc func(int, syscall.Sockaddr) error
	//go:linkname listenFunc net.listenFunc
	listenFunc func(int, int) error
)

func hookNetwork() {
	socket, connect, listen := socketFunc, connectFunc, listenFunc
	socketFunc = func(family, kind, protocol int) (int, error) {
		fd, err := socket(family, kind, protocol)
		if err == nil && calledFrom("net.socket", 6) && !sortingAddresses() {
			name := ""
			if kind&0xff == syscall.SOCK_STREAM {
				name = "stream"
			}
			emit(input(nil, 'K', name))
		}
		return fd, err
	}
	connectFunc = func(fd int, to syscall.Sockaddr) error {
		if !sortingAddresses() {
			emit(input(nil, 'D', address(to)))
		}
		return connect(fd, to)
	}
	listenFunc = func(fd, backlog int) error {
		err := listen(fd, backlog)
		if at, nameErr := syscall.Getsockname(fd); err == nil && nameErr == nil {
			emit(input(nil, 'L', address(at)))
		}
		return err
	}
}

// sortingAddresses reports whether the resolver is asking the kernel for a route, which sends nothing.
func sortingAddresses() bool { return calledFrom("net.srcAddrs", 16) }

// address names an endpoint so that a dial and the local listener that serves it get the same name.
func address(a syscall.Sockaddr) string {
	host, port := "another host", 0
	switch a := a.(type) {
	case *syscall.SockaddrUnix:
		return a.Name
	case *syscall.SockaddrInet4:
		if port = a.Port; a.Addr[0] == 127 || a.Addr == [4]byte{} {
			host = "localhost"
		}
	case *syscall.SockaddrInet6:
		if port = a.Port; [15]byte(a.Addr[:]) == [15]byte{} && a.Addr[15] <= 1 {
			host = "localhost"
		}
	}
	return host + ":" + strconv.Itoa(port)
}
