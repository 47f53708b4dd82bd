package record

import (
	"os"
	"time"
)

// changeTime returns when a file last changed.
func changeTime(path string) (time.Time, error) {
	info, err := os.Stat(path)
	if err != nil {
		return time.Time{}, err
	}
	return info.ModTime(), nil
}
