package gotool

import (
	"cmp"
	"path/filepath"
	"runtime"
	"slices"
	"strconv"
	"strings"
	"time"
)

// Args is a go test command line, taken apart as the go command does it.
type Args struct {
	Flags    []string // the user's words before the packages
	Patterns []string // empty means the current folder, whose test output go test always shows
	Trailing []string // the user's words after the packages

	Build  []string // flags that shape the binary, as -name=value
	Vet    string
	Binary []string // the test binary's arguments, but for -test.v and -test.skip
	Shape  []string // those arguments that can change what a test does

	Run, Skip               string
	JSON, Verbose, FailFast bool
	Shuffle                 bool
	Count                   int // 0 if not given
	Parallel                int // packages at once
	Timeout                 time.Duration

	CoverMode     string   // empty without coverage
	CoverPackages []string // nil for each package's own
	CoverProfile  string

	Unknown string // the first flag before -args that go test does not know

	// HandOver, if not empty, is why only go test itself can serve this command line.
	HandOver string

	cover     bool
	outputDir string
	flagsEnd  int // in Trailing
}

type role int

const (
	builds  role = iota // passed to the go command
	shapes              // passed to the binary, and may change what tests do
	steers              // passed to the binary, and does not
	local               // acted on by winnow
	foreign             // a mode that is left to go test
)

type flagSpec struct {
	role    role
	boolean bool
}

var flagSpecs = func() map[string]flagSpec {
	specs := map[string]flagSpec{}
	for _, group := range []struct {
		role             role
		booleans, valued string
	}{
		{builds, "race trimpath modcacherw buildvcs", "tags ldflags gcflags asmflags mod modfile pgo installsuffix"},
		{shapes, "short fullpath", "parallel cpu"},
		{steers, "failfast benchmem", "run timeout shuffle count benchtime"},
		{local, "v json cover", "skip p vet covermode coverpkg coverprofile"},
		{foreign, "a n x c work asan msan linkshared artifacts h help",
			"o exec toolexec overlay pkgdir compiler buildmode gccgoflags " +
				"bench fuzz fuzztime fuzzminimizetime list outputdir trace cpuprofile memprofile memprofilerate " +
				"blockprofile blockprofilerate mutexprofile mutexprofilefraction " +
				"C debug-actiongraph debug-runtime-trace debug-trace"},
	} {
		for name := range strings.FieldsSeq(group.booleans) {
			specs[name] = flagSpec{group.role, true}
		}
		for name := range strings.FieldsSeq(group.valued) {
			specs[name] = flagSpec{group.role, false}
		}
	}
	return specs
}()

// FlagNames lists the flags of go test that winnow can serve, and perhaps also those that it hands over.
func FlagNames(handedOver bool) (names []string) {
	for name, spec := range flagSpecs {
		if spec.role != foreign || handedOver && name != "C" && !strings.HasPrefix(name, "debug-") {
			names = append(names, name)
		}
	}
	slices.Sort(names)
	return names
}

// ParseArgs reads go test's arguments on top of GOFLAGS. It never fails: what it cannot read,
// it marks for go test, which has the right error message.
func ParseArgs(goflags string, words []string) *Args {
	a := &Args{Parallel: runtime.GOMAXPROCS(0), Timeout: 10 * time.Minute}
	for _, word := range splitQuoted(goflags) {
		if name, value, hasValue := splitFlag(word); hasValue {
			a.set(name, value)
		} else if flagSpecs[name].boolean {
			a.set(name, "true")
		}
	}

	var passed []string // words that go test does not know, and passes on
	listOpen, listEnd, flagsEnd := true, len(words), len(words)
	mayBeValue := false
	for i := 0; i < len(words); i++ {
		word, afterUnknown := words[i], mayBeValue
		mayBeValue = false
		name, value, hasValue := splitFlag(word)
		if name == "" && word != "--" && listOpen {
			a.Patterns = append(a.Patterns, word)
			continue
		}
		spec, known := flagSpecs[name]
		if listOpen && (len(a.Patterns) > 0 || !known) {
			listOpen, listEnd = false, i
		}
		switch {
		case name == "args":
			passed, flagsEnd, i = append(passed, words[i+1:]...), i, len(words)
		case word == "--" || name == "" && !afterUnknown:
			passed, flagsEnd, i = append(passed, words[i:]...), i, len(words)
		case !known:
			a.Unknown = cmp.Or(a.Unknown, word)
			passed, mayBeValue = append(passed, word), name != "" && !hasValue
		case hasValue:
			a.set(name, value)
		case spec.boolean:
			a.set(name, "true")
		case i+1 < len(words):
			i++
			a.set(name, words[i])
		default:
			a.handOver(word)
		}
	}
	a.Flags, a.Trailing, a.flagsEnd = words[:listEnd-len(a.Patterns)], words[listEnd:], flagsEnd-listEnd
	a.settleCoverage()

	for _, word := range passed {
		if bare := strings.TrimLeft(word, "-"); bare != word && (strings.HasPrefix(bare, "test.") || bare == "h" || bare == "help") {
			a.handOver(word)
		}
	}
	if a.Timeout > 0 && !slices.ContainsFunc(a.Binary, func(s string) bool { return strings.HasPrefix(s, "-test.timeout=") }) {
		a.Binary = slices.Insert(a.Binary, 0, "-test.timeout="+a.Timeout.String())
	}
	a.Binary = append(a.Binary, passed...)
	a.Shape = append(a.Shape, passed...)
	if strings.Contains(a.Run+a.Skip, "/") {
		// Tests run in part, which says nothing of the whole.
		a.Shape = append(a.Shape, "-run="+a.Run, "-skip="+a.Skip)
	}
	return a
}

func (a *Args) settleCoverage() {
	switch {
	case !a.cover && a.CoverProfile != "":
		a.handOver("-cover=false")
		fallthrough
	case !a.cover:
		a.CoverMode, a.CoverPackages, a.CoverProfile = "", nil, ""
	case a.BuildFlag("race") == "true":
		a.CoverMode = cmp.Or(a.CoverMode, "atomic")
		a.handOver(Counting)
	case cmp.Or(a.CoverMode, "set") != "set":
		a.handOver(Counting)
	default:
		a.CoverMode = "set"
	}
	if a.CoverProfile != "" && !filepath.IsAbs(a.CoverProfile) {
		a.CoverProfile = filepath.Join(a.outputDir, a.CoverProfile)
	}
}

// Counting is why a run whose coverage counts each execution is handed over.
const Counting = "-covermode=count or atomic, which -race implies,"

// For returns the user's command line with other packages in it, and with flags that override the user's.
func (a *Args) For(packages []string, flags ...string) []string {
	if len(a.Patterns) == 0 {
		packages = nil
	}
	return slices.Concat(a.Flags, packages, a.Trailing[:a.flagsEnd], flags, a.Trailing[a.flagsEnd:])
}

// CoverScope is what follows a percentage of coverage.
func (a *Args) CoverScope() string {
	if a.CoverPackages == nil {
		return ""
	}
	return " in " + strings.Join(a.CoverPackages, ", ")
}

// BuildFlag returns the last value given to a build flag.
func (a *Args) BuildFlag(name string) string {
	for _, flag := range slices.Backward(a.Build) {
		if value, ok := strings.CutPrefix(flag, "-"+name+"="); ok {
			return value
		}
	}
	return ""
}

func (a *Args) handOver(why string) {
	if a.HandOver == "" {
		a.HandOver = why
	}
}

func (a *Args) set(name, value string) {
	spec, known := flagSpecs[name]
	if !known {
		return // GOFLAGS may hold the flags of other go commands
	}
	flag := "-" + name + "=" + value
	on := false
	if spec.boolean && name != "buildvcs" {
		var err error
		if on, err = strconv.ParseBool(value); err != nil {
			a.handOver(flag)
		}
		value = strconv.FormatBool(on)
	}
	switch spec.role {
	case builds:
		a.Build = append(a.Build, "-"+name+"="+value)
	case shapes:
		a.Shape = append(a.Shape, "-"+name+"="+value)
		fallthrough
	case steers:
		a.Binary = append(a.Binary, "-test."+name+"="+value)
	case foreign:
		if on || !spec.boolean {
			a.handOver("-" + name)
		}
	}
	if !a.interpret(name, value, on) {
		a.handOver(flag)
	}
}

// interpret takes note of the flags that winnow acts on, and reports whether it can honour the value.
func (a *Args) interpret(name, value string, on bool) bool {
	var err error
	switch name {
	case "json":
		a.JSON = on
	case "v":
		a.Verbose = on
	case "cover":
		a.cover = on
	case "covermode":
		a.cover, a.CoverMode = true, value
	case "coverpkg":
		if a.cover, a.CoverPackages = true, nil; value != "" {
			a.CoverPackages = strings.Split(value, ",")
		}
	case "coverprofile":
		a.cover, a.CoverProfile = true, value
	case "outputdir":
		a.outputDir = value
	case "failfast":
		a.FailFast = on
	case "run":
		a.Run = value
	case "skip":
		a.Skip = value
	case "vet":
		a.Vet = value
	case "timeout":
		a.Timeout, err = time.ParseDuration(value)
	case "parallel":
		_, err = strconv.Atoi(value)
	case "cpu":
		return !strings.Contains(value, ",")
	case "shuffle":
		if a.Shuffle = value != "off"; a.Shuffle && value != "on" {
			_, err = strconv.ParseInt(value, 10, 64)
		}
	case "count":
		a.Count, err = strconv.Atoi(value)
		return err == nil && a.Count == 1
	case "p":
		a.Parallel, err = strconv.Atoi(value)
		return err == nil && a.Parallel > 0
	}
	return err == nil
}

// splitFlag takes -name=value apart. The name is empty if word is no flag.
func splitFlag(word string) (name, value string, hasValue bool) {
	bare, ok := strings.CutPrefix(word, "-")
	if !ok {
		return "", "", false
	}
	name, value, hasValue = strings.Cut(strings.TrimPrefix(bare, "-"), "=")
	if short, ok := strings.CutPrefix(name, "test."); ok {
		if spec, known := flagSpecs[short]; known && spec.role != builds {
			name = short
		}
	}
	return name, value, hasValue
}

// splitQuoted splits GOFLAGS, in which a whole word may stand in quotes.
func splitQuoted(s string) []string {
	var words []string
	for s = strings.TrimSpace(s); s != ""; s = strings.TrimSpace(s) {
		ends := " \t\r\n"
		if s[0] == '"' || s[0] == '\'' {
			ends, s = s[:1], s[1:]
		}
		end := strings.IndexAny(s, ends)
		if end < 0 {
			return append(words, s)
		}
		words, s = append(words, s[:end]), s[end+1:]
	}
	return words
}
