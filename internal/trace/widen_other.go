//go:build !linux

package trace

import "os"

func widen(*os.File) {}
