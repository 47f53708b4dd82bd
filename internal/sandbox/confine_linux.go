package sandbox

import (
	"errors"
	"fmt"
	"math"

	"github.com/landlock-lsm/go-landlock/landlock"
	ll "github.com/landlock-lsm/go-landlock/landlock/syscall"
	"golang.org/x/sys/unix"
)

// devices are those that a command may open for writing.
var devices = []string{"/dev/null", "/dev/zero", "/dev/full", "/dev/random", "/dev/urandom", "/dev/tty"}

func supported(level string) error {
	if level != landlocked {
		return nil
	}
	// The first version forbids every move between folders.
	if version, err := ll.LandlockGetABIVersion(); err != nil || version < 2 {
		return errors.New("it needs Linux 5.19 or later with Landlock enabled")
	}
	return nil
}

// confine restricts the commands that this thread will start. The server calls refresh after each.
func confine(s settings) (refresh func() error, err error) {
	// A file that winnow inherited open would stay writable. Every kernel that can confine has this call.
	_ = unix.CloseRange(3, math.MaxInt32, unix.CLOSE_RANGE_CLOEXEC)
	if s.Level == namespaces {
		return enterNamespaces(s)
	}
	// Orphans come to the server, which can then find those that left their process group.
	err = unix.Prctl(unix.PR_SET_CHILD_SUBREAPER, 1, 0, 0, 0)
	if err == nil && s.Level == landlocked {
		err = restrictWrites(s.Shared)
	}
	return func() error { return nil }, err
}

// restrictWrites allows writes only in dir and, where the kernel can, signals only within the box.
func restrictWrites(dir string) error {
	config := landlock.V3.BestEffort()
	config.Scoped = landlock.V6.Scoped
	ruleset, flags, err := config.NewRulesetFD(
		landlock.RODirs("/"),
		landlock.RWDirs(dir).WithRefer(),
		landlock.RWFiles(devices...).IgnoreIfMissing(),
		landlock.RWFiles("/dev/ptmx", "/dev/pts").IgnoreIfMissing(),
	)
	if err == nil {
		defer closeAll(ruleset)
		err = errors.Join(unix.Prctl(unix.PR_SET_NO_NEW_PRIVS, 1, 0, 0, 0), ll.LandlockRestrictSelf(ruleset, flags))
	}
	if err != nil {
		return fmt.Errorf("applying Landlock: %w", err)
	}
	return nil
}
