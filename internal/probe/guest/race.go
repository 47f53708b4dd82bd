//go:build go1.26 && race

package guest

import "runtime"

// hideSync keeps the race detector from taking the guest's system calls for synchronisation between goroutines.
func hideSync() { runtime.RaceDisable() }

func showSync() { runtime.RaceEnable() }
