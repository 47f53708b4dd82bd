package sandbox

import (
	"bytes"
	"os"
	"strconv"
	"strings"

	"golang.org/x/sys/unix"
)

// limitData lowers the limit for as long as it takes a child to inherit it. Set on the child, it would come late.
func limitData(size int64) (undo func()) {
	var old unix.Rlimit
	if size <= 0 || unix.Getrlimit(unix.RLIMIT_DATA, &old) != nil {
		return func() {}
	}
	// Neither call can fail, as both stay within the hard limit.
	_ = unix.Setrlimit(unix.RLIMIT_DATA, &unix.Rlimit{Cur: min(uint64(size), old.Cur), Max: old.Max})
	return func() { _ = unix.Setrlimit(unix.RLIMIT_DATA, &old) }
}

// processTable gives this process's number and every process by its parent's, as far as /proc shows them.
func processTable() (self int, children map[int][]process) {
	link, _ := os.Readlink("/proc/self")
	self, err := strconv.Atoi(link)
	if err != nil {
		return 0, nil
	}
	children = map[int][]process{}
	entries, _ := os.ReadDir("/proc")
	for _, e := range entries {
		pid, err := strconv.Atoi(e.Name())
		if err != nil {
			continue
		}
		stat, _ := os.ReadFile("/proc/" + e.Name() + "/stat")
		if fields := strings.Fields(string(stat[bytes.LastIndexByte(stat, ')')+1:])); len(fields) > 21 {
			parent, _ := strconv.Atoi(fields[1])
			pages, _ := strconv.ParseInt(fields[21], 10, 64)
			children[parent] = append(children[parent], process{pid, pages * int64(os.Getpagesize())})
		}
	}
	return self, children
}
