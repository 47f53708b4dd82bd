//go:build unix && !linux

package sandbox

import (
	"errors"
	"fmt"
	"os"
	"os/exec"
	"strings"
	"syscall"
)

func serverAttributes(string) []*syscall.SysProcAttr { return []*syscall.SysProcAttr{{Setsid: true}} }

func confine(settings) (refresh func() error, err error) { return func() error { return nil }, nil }

func barNetwork() error { return errors.ErrUnsupported }

// limitData does nothing: here that limit either misses the Go heap or counts its unused reservations.
func limitData(int64) (undo func()) { return func() {} }

// processTable gives this process's number and every process by its parent's.
func processTable() (self int, children map[int][]process) {
	children = map[int][]process{}
	table, _ := exec.Command("ps", "-A", "-o", "pid=", "-o", "ppid=", "-o", "rss=").Output() // the server may reap it first
	for line := range strings.Lines(string(table)) {
		var pid, parent int
		var kib int64
		if _, err := fmt.Sscan(line, &pid, &parent, &kib); err == nil {
			children[parent] = append(children[parent], process{pid, kib << 10})
		}
	}
	return os.Getpid(), children
}
