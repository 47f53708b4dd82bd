package main

import (
	"fmt"
	"regexp"
	"time"
)

// alternate times each side n times, taking turns to go first. Each has its own edits, so neither warms the other's builds.
func (b *bench) alternate(side func(round int, program string) (time.Duration, error)) error {
	total := map[string]time.Duration{}
	programs := []string{"go", b.winnow}
	for _, program := range programs {
		b.command(program, "test")
	}
	for round := range b.n {
		for i := range programs {
			program := programs[(round+i)%2]
			took, err := side(round, program)
			if err != nil {
				return err
			}
			total[program] += took
		}
	}
	b.compare(total["go"], total[b.winnow])
	return nil
}

func (b *bench) unchanged() error {
	time.Sleep(2 * time.Second) // until go test will cache
	return b.alternate(func(_ int, program string) (time.Duration, error) { return b.command(program, "test").took, nil })
}

func (b *bench) edits() error {
	edits, err := b.candidates(blockEdits)
	if err != nil {
		return err
	}
	chosen := make([]edit, b.n)
	for i := range chosen {
		chosen[i] = b.pick(edits)
	}
	return b.alternate(func(round int, program string) (took time.Duration, err error) {
		err = chosen[round].harmless().during(func() { took = b.command(program, "test").took })
		b.command(program, "test") // back to where the next edit starts from
		return took, err
	})
}

// first has both sides build and run all of the module, with its dependencies built already.
func (b *bench) first() error {
	return b.alternate(func(_ int, program string) (took time.Duration, err error) {
		err = b.unbuilt(func() error {
			took = b.command(program, "test", "-count=1").took
			return nil
		})
		return took, err
	})
}

func (b *bench) probes() error {
	return b.alternate(func(_ int, program string) (time.Duration, error) {
		return testTime(b.command(program, "test", "-count=1", "-p=1"))
	})
}

// covers has both sides run every test, first with their builds cached and then with the module's own to do.
func (b *bench) covers() error {
	for _, criterion := range []string{"condition", "all-uses"} {
		for _, cached := range []bool{true, false} {
			run := func(program string) time.Duration {
				if program == "go" {
					return b.command(program, "test", "-count=1").took
				}
				return b.command(program, "cover", "-count=1", "-criterion", criterion).took
			}
			run(b.winnow)
			run(b.winnow) // tests that are known to compile are cut down further, and built once more
			fmt.Printf("%s, builds cached: %t; ", criterion, cached)
			if err := b.alternate(func(_ int, program string) (took time.Duration, err error) {
				if cached {
					return run(program), nil
				}
				err = b.unbuilt(func() error { took = run(program); return nil })
				return took, err
			}); err != nil {
				return err
			}
		}
	}
	return nil
}

var closing = regexp.MustCompile(`(?m)^ok\s+\S+\s+([\d.]+s)`)

// testTime adds up the times of the packages that passed.
func testTime(out outcome) (total time.Duration, _ error) {
	for _, match := range closing.FindAllSubmatch(out.stdout, -1) {
		took, err := time.ParseDuration(string(match[1]))
		if err != nil {
			return 0, err
		}
		total += took
	}
	return total, nil
}
