//go:build go1.26

package guest

import "syscall"

type handle = syscall.Handle

var write = syscall.Write
