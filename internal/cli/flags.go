package cli

import (
	"errors"
	"flag"
	"fmt"
	"io/fs"
	"math"
	"os"
	"slices"
	"strconv"
	"strings"
	"time"

	"github.com/dustin/go-humanize"

	"github.com/winnow/winnow/internal/gotool"
	"github.com/winnow/winnow/internal/shard"
	"github.com/winnow/winnow/internal/trace"
)

// takeKnown is take for a command that refuses a flag which go test would pass on to the tests.
func (own ownFlags) takeKnown(words []string) ([]string, error) {
	rest, err := own.take(words)
	if unknown := gotool.ParseArgs("", rest).Unknown; unknown != "" {
		return nil, fmt.Errorf("unknown flag %s; see %s -h, or put a flag of the tests' own after -args", unknown, own.Name())
	}
	return rest, err
}

// takeForTest is take for a command that must read winnow test's words as that does, and runs no test that would refuse a slip.
func (own ownFlags) takeForTest(words []string) ([]string, error) {
	rest, err := own.take(words)
	if unknown := gotool.ParseArgs("", rest).Unknown; unknown != "" {
		warn(fmt.Errorf("%s is no flag of %s or go test, so it and any packages after it are taken for the tests' own arguments", unknown, own.Name()))
	}
	return rest, err
}

// orPackages adds a pattern to go test's words if they name no package.
func orPackages(words []string, pattern string) []string {
	if gotool.ParseArgs("", words).Patterns == nil {
		return append([]string{pattern}, words...)
	}
	return words
}

func orEverything(words []string) []string { return orPackages(words, "./...") }

func isArgs(word string) bool { return word == "-args" || word == "--args" }

// take sets the command's own flags from among go test's words, and returns the other words.
func (own ownFlags) take(words []string) (rest []string, err error) {
	for i := 0; i < len(words); i++ {
		name, value, joined := strings.Cut(strings.TrimPrefix(strings.TrimPrefix(words[i], "-"), "-"), "=")
		f := own.Lookup(name)
		switch {
		case isArgs(words[i]):
			return append(rest, words[i:]...), nil
		case f == nil || !strings.HasPrefix(words[i], "-"):
			rest = append(rest, words[i])
			continue
		case joined:
		case isBoolean(f):
			value = "true"
		case i+1 == len(words):
			return nil, fmt.Errorf("-%s takes %s; see %s -h", name, f.Usage, own.Name())
		default:
			i++
			value = words[i]
		}
		if own.Set(name, value) != nil {
			return nil, fmt.Errorf("-%s takes %s, not %q; see %s -h", name, f.Usage, value, own.Name())
		}
	}
	return rest, nil
}

// takeAll is take for a command that has no flags but its own.
func (own ownFlags) takeAll(words []string) ([]string, error) {
	rest, err := own.take(words)
	if i := slices.IndexFunc(rest, func(word string) bool { return strings.HasPrefix(word, "-") }); i >= 0 {
		return nil, fmt.Errorf("unknown flag %s; see %s -h", rest[i], own.Name())
	}
	return rest, err
}

func isBoolean(f *flag.Flag) bool {
	b, ok := f.Value.(interface{ IsBoolFlag() bool })
	return ok && b.IsBoolFlag()
}

// ownFlags are a command's flags. The usage of each says what it takes.
type ownFlags struct{ *flag.FlagSet }

var errBadValue = errors.New("bad value")

func newFlags(command string) ownFlags {
	return ownFlags{flag.NewFlagSet("winnow "+command, flag.ContinueOnError)}
}

func (own ownFlags) boolean(p *bool, name string) { own.BoolVar(p, name, *p, "true or false") }

// negated adds a flag that is on unless the user says otherwise, for an option that says it is off.
func (own ownFlags) negated(off *bool, name string) {
	own.BoolFunc(name, "true or false", func(text string) error {
		on, err := strconv.ParseBool(text)
		*off = !on
		return err
	})
}

// value adds a flag whose value set accepts or refuses.
func (own ownFlags) value(name, takes string, set func(string) bool) {
	own.Func(name, takes, func(text string) error {
		if !set(text) {
			return errBadValue
		}
		return nil
	})
}

// output adds a flag for a file to write. It is looked at before the work, and its folder is made after.
func (own ownFlags) output(p *string, name string) {
	own.value(name, "the name of a file to write", func(text string) bool {
		info, err := os.Stat(text)
		*p = text
		return text != "" && !strings.HasPrefix(text, "-") && !strings.HasSuffix(text, "...") && !strings.HasSuffix(text, ".go") &&
			(errors.Is(err, fs.ErrNotExist) || err == nil && !info.IsDir())
	})
}

// tracing adds the flags of the commands that trace.
func (own ownFlags) tracing(limits *trace.Limits) {
	limits.Size = trace.DefaultSize
	own.size(&limits.Size, "max-trace", 1<<10)
	own.negated(&limits.Unboxed, "sandbox")
}

// shard adds -shard, and perhaps -plan. The function that it returns reads the plan, once the flags are set.
func (own ownFlags) shard(p *shard.Shard, planned bool) (settle func() error) {
	own.value("shard", fmt.Sprintf("K/N, with K from 1 to N and N up to %d", shard.Max), func(text string) (ok bool) {
		*p, ok = shard.Parse(text)
		return ok
	})
	path := ""
	if planned {
		own.text(&path, "plan", "a file from winnow plan")
	}
	return func() (err error) {
		if path != "" && p.N == 0 {
			return errors.New("-plan needs -shard K/N")
		} else if path != "" {
			p.Plan, err = shard.ReadPlan(path, p.N)
		}
		return err
	}
}

func (own ownFlags) text(p *string, name, takes string) {
	own.value(name, takes, func(text string) bool { *p = text; return text != "" })
}

// list adds a flag that takes words with commas between, and may be repeated.
func (own ownFlags) list(p *[]string, name, takes string) {
	own.value(name, takes, func(text string) bool {
		words := strings.FieldsFunc(text, func(r rune) bool { return r == ',' || r == ' ' })
		*p = append(*p, words...)
		return len(words) > 0
	})
}

func (own ownFlags) percent(p *float64, name string) {
	own.value(name, "a percentage from 0 to 100", func(text string) bool {
		var err error
		*p, err = strconv.ParseFloat(strings.TrimSuffix(text, "%"), 64)
		return err == nil && *p >= 0 && *p <= 100
	})
}

func (own ownFlags) size(p *int64, name string, least uint64) {
	own.value(name, "a size such as 4GiB, at least "+humanize.IBytes(least), func(text string) bool {
		size, err := humanize.ParseBytes(text)
		*p = int64(size)
		return err == nil && size >= least && size <= math.MaxInt64
	})
}

func (own ownFlags) count(p *int, name, takes string) {
	own.value(name, takes+", 1 or more", func(text string) bool {
		var err error
		*p, err = strconv.Atoi(text)
		return err == nil && *p >= 1 && *p < math.MaxInt32
	})
}

func (own ownFlags) duration(p *time.Duration, name string) {
	own.value(name, "a time such as 30s", func(text string) bool {
		var err error
		*p, err = time.ParseDuration(text)
		return err == nil && *p >= 0
	})
}

// choice adds a flag that takes one of some words, in any case.
func (own ownFlags) choice(p *string, name string, words []string) {
	own.value(name, "one of "+strings.Join(words, ", "), func(text string) bool {
		*p = strings.ToLower(text)
		return slices.Contains(words, *p)
	})
}

func (own ownFlags) seed(p *uint64) {
	own.value("seed", "a whole number", func(text string) bool {
		n, err := strconv.ParseInt(text, 10, 64)
		*p = uint64(n)
		return err == nil
	})
}

// isWhole reports whether go test's words take in every test of whole packages.
func isWhole(words []string) bool {
	args := gotool.ParseArgs("", words)
	return args.Run == "" && args.Skip == "" && !slices.ContainsFunc(args.Patterns, func(pattern string) bool { return strings.HasSuffix(pattern, ".go") })
}
