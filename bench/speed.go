package main

import (
	"errors"
	"fmt"
	"os"
	"regexp"
	"time"

	"github.com/winnow/winnow/internal/source"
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
	edits, err := b.candidates(func(src []byte, _ *source.Summary) []edit {
		return []edit{{span: source.Span{Start: len(src), End: len(src)}}}
	})
	if err != nil {
		return err
	}
	return b.alternate(func(_ int, program string) (time.Duration, error) {
		errs := []error{os.RemoveAll(b.store)}
		for _, e := range edits {
			e.text = fmt.Sprintf("\nconst _ = %d\n", time.Now().UnixNano()%1e9)
			errs = append(errs, e.apply())
		}
		took := b.command(program, "test", "-count=1").took
		for _, e := range edits {
			errs = append(errs, e.undo())
		}
		return took, errors.Join(errs...)
	})
}

func (b *bench) probes() error {
	closing := regexp.MustCompile(`(?m)^ok\s+\S+\s+([\d.]+s)`)
	return b.alternate(func(_ int, program string) (total time.Duration, _ error) {
		for _, match := range closing.FindAllSubmatch(b.command(program, "test", "-count=1", "-p=1").stdout, -1) {
			took, err := time.ParseDuration(string(match[1]))
			if err != nil {
				return 0, err
			}
			total += took
		}
		return total, nil
	})
}
