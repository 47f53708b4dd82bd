//go:build unix

package record

import (
	"time"

	"golang.org/x/sys/unix"
)

// changeTime returns when a file last changed, by a stamp that programs cannot set back.
func changeTime(path string) (time.Time, error) {
	var stat unix.Stat_t
	err := unix.Stat(path, &stat)
	return time.Unix(stat.Ctim.Unix()), err
}
