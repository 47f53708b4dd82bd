//go:build go1.26

package guest

import (
	"math"
	"syscall"
	_ "unsafe" // for linkname
)

// In place of a mutant's number.
const (
	noMutant = -1
	survey   = -2
)

var (
	inTrial       bool
	mutantPackage uint64
	mutant        = noMutant

	// Goroutines share the count without a lock. A lost step only makes an endless loop last a little longer.
	steps  int64
	budget int64 = math.MaxInt64

	patientUntil              int64
	reportedSteps, reportedAt int64
)

//go:linkname nanotime runtime.nanotime
func nanotime() int64

func beginTrial() {
	inTrial, reportedAt = true, nanotime()
	mutantPackage, mutant = next(), int(next())+survey
	if limit := next(); limit > 0 {
		budget = int64(limit)
	}
	patientUntil = reportedAt + int64(next())
}

// mutants tells a package, before any of its code runs, which of its mutants is on.
//
//go:linkname mutants winnow.mutants
func mutants(id uint64, seen []bool) int {
	start()
	if mutant == survey {
		register(id, seen, nil)
	} else if id != mutantPackage {
		return noMutant
	}
	return mutant
}

//go:linkname step winnow.step
func step() {
	if steps++; steps > budget {
		overrun()
	}
}

// overrun ends the process in a way that no code can recover from, once the log has what ran.
func overrun() {
	if nanotime() < patientUntil {
		budget += 1 << 12
		return
	}
	lock()
	endWindow(false)
	emit(newEvent('Z'))
	syscall.Exit(3)
}

func reportSpending() {
	if inTrial {
		now := nanotime()
		emit(newEvent('T').number(uint64(max(steps-reportedSteps, 0))).number(uint64(now - reportedAt)))
		reportedSteps, reportedAt = steps, now
	}
}
