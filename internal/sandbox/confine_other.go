//go:build !linux

package sandbox

import "errors"

func supported(level string) error {
	if level == namespaces || level == landlocked {
		return errors.New("only Linux can confine them")
	}
	return nil
}

// changes cannot tell here, so the copy is compared before every run.
type changes struct{}

func (*changes) watch([]string) {}
func (*changes) none() bool     { return false }
func (*changes) close()         {}
