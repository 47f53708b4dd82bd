package cli

import (
	"fmt"
	"math/rand/v2"
	"slices"
	"strconv"
	"strings"
	"unicode/utf8"

	"github.com/winnow/winnow/internal/design"
)

// A pictOption sets something from the text after its colon, which is empty if there is none.
type pictOption struct {
	takes string
	set   func(text string) bool
}

func (r *designRun) pictOptions() map[string]pictOption {
	character := func(p *string) pictOption {
		return pictOption{"one character, or space or tab", func(text string) bool {
			*p = strings.NewReplacer("space", " ", "tab", "\t").Replace(text)
			return utf8.RuneCountInString(*p) == 1
		}}
	}
	plain := func(p *bool) pictOption {
		return pictOption{"nothing", func(text string) bool { *p = true; return text == "" }}
	}
	return map[string]pictOption{
		"/d": character(&r.syntax.Separator), "/a": character(&r.syntax.Alias), "/n": character(&r.syntax.Negative),
		"/c": plain(&r.syntax.MatchCase), "/s": plain(&r.statistics),
		"/e": {"a file of seed rows", func(text string) bool { r.SeedRows = text; return text != "" }},
		"/f": {"text or json", func(text string) bool { r.asPICT = text == "json"; return r.asPICT || text == "text" }},
		"/o": {"an order from 1, or max", func(text string) bool {
			n, err := strconv.Atoi(text)
			if r.Strength = n; text == "max" {
				r.Strength, err = design.Exhaustive, nil
			}
			return err == nil && r.Strength > 0
		}},
		"/r": {"a whole number, or nothing", func(text string) bool {
			n, err := strconv.ParseUint(text, 10, 63)
			if r.Seed = n; text == "" {
				r.Seed, err = rand.Uint64N(1<<16), nil
			}
			return err == nil
		}},
	}
}

// takePICTOptions acts on the words that are written /x or /x:TEXT, with a slash or a dash and in either case, and returns the others.
func (r *designRun) takePICTOptions(words []string) (rest []string, err error) {
	options := r.pictOptions()
	for _, word := range words {
		name, text, _ := strings.Cut(word, ":")
		if len(name) != 2 || name[0] != '/' && name[0] != '-' {
			rest = append(rest, word)
			continue
		}
		name = "/" + strings.ToLower(name[1:])
		switch option, known := options[name]; {
		case !known:
			return nil, fmt.Errorf("unknown option %s; see winnow design -h", word)
		case slices.Contains(r.given, name):
			return nil, fmt.Errorf("%s is given twice", name)
		case !option.set(text):
			return nil, fmt.Errorf("%s takes %s after a colon, not %q; see winnow design -h", word[:2], option.takes, text)
		}
		r.given = append(r.given, name)
	}
	return rest, nil
}
