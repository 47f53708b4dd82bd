package cli

import (
	"context"
	"os"
	"path/filepath"
	"strconv"

	"github.com/google/renameio/v2/maybe"

	"github.com/winnow/winnow/internal/impact"
)

// switchedOff reads WINNOW_OFF. Any value that does not plainly say no means yes.
func switchedOff() bool {
	value := os.Getenv("WINNOW_OFF")
	off, err := strconv.ParseBool(value)
	return off || err != nil && value != ""
}

// openSession fills in the options that come from the environment.
func openSession(ctx context.Context, o impact.Options) (_ *impact.Session, err error) {
	if o.Store, err = openStore(); err != nil {
		return nil, err
	}
	if o.Dir, err = os.Getwd(); err != nil {
		return nil, err
	}
	o.Stderr = os.Stderr
	return impact.Open(ctx, o)
}

// writeFile replaces a file all at once. Anything else, such as /dev/stdout or a link, is written through.
func writeFile(path string, data []byte) error {
	if info, err := os.Lstat(path); err == nil && !info.Mode().IsRegular() {
		return os.WriteFile(path, data, 0o666)
	}
	if err := os.MkdirAll(filepath.Dir(path), 0o777); err != nil {
		return err
	}
	return maybe.WriteFile(path, data, 0o666)
}
