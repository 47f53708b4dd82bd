package gotool

import (
	"path/filepath"
	"slices"
	"strings"
	"testing"
)

func TestParseArgs(t *testing.T) {
	const timeout = "-test.timeout=10m0s"
	for _, c := range []struct{ goflags, line, patterns, build, binary string }{
		{"", "", "", "", timeout},
		{"", "-race ./a ./b -tags x", "./a ./b", "-race=true -tags=x", timeout},
		{"", "--run X -test.short .", ".", "", timeout + " -test.run=X -test.short=true"},
		{"", "-timeout=1s .", ".", "", "-test.timeout=1s"},
		{"", ". -colour red -short", ".", "", timeout + " -test.short=true -colour red"},
		{"", "-update ./a", "", "", timeout + " -update ./a"},
		{"", "./a -v ./b -race", "./a", "", timeout + " ./b -race"},
		{"", ". -args -race x", ".", "", timeout + " -race x"},
		{"", ". -- -race", ".", "", timeout + " -- -race"},
		{"-tags=x -short -u", "-tags=y .", ".", "-tags=x -tags=y", timeout + " -test.short=true"},
	} {
		a := ParseArgs(c.goflags, strings.Fields(c.line))
		got := [...]string{strings.Join(a.Patterns, " "), strings.Join(a.Build, " "), strings.Join(a.Binary, " "), a.HandOver}
		if want := [...]string{c.patterns, c.build, c.binary, ""}; got != want {
			t.Errorf("GOFLAGS=%q go test %s:\n got %q\nwant %q", c.goflags, c.line, got, want)
		}
	}
}

func TestQuotedGOFLAGS(t *testing.T) {
	if got := ParseArgs(`-v '-ldflags=-s -w'`, nil).BuildFlag("ldflags"); got != "-s -w" {
		t.Errorf("-ldflags is %q", got)
	}
}

func TestHandOver(t *testing.T) {
	for _, line := range []string{
		"-bench .", "-fuzz=F", "-c", "-cpuprofile=p", "-exec=x", "-count=2", "-count=0", "-cpu=1,2",
		"-p=0", "-timeout=soon", "-shuffle=maybe", "-v=loud", "-run", ". -args -test.run=X",
	} {
		if ParseArgs("", strings.Fields(line)).HandOver == "" {
			t.Errorf("go test %s is not handed over", line)
		}
	}
}

// Records are kept by Shape, so it must tell apart the runs in which a test can do different things.
func TestShape(t *testing.T) {
	for line, differs := range map[string]bool{
		"-v": false, "-json": false, "-run=A": false, "-skip=A": false, "-failfast": false, "-p=1": false,
		"-short": true, "-run=A/b": true, "-skip=A/b": true, "-parallel=1": true, "-args x": true, "-update": true,
	} {
		if shape := ParseArgs("", strings.Fields(line)).Shape; len(shape) > 0 != differs {
			t.Errorf("go test %s has the shape %q", line, shape)
		}
	}
}

func TestForKeepsFlagsInPlace(t *testing.T) {
	got := ParseArgs("", strings.Fields("-run X ./... -v -args y")).For([]string{"a", "b"})
	if want := strings.Fields("-run X a b -v -args y"); !slices.Equal(got, want) {
		t.Errorf("got %q, want %q", got, want)
	}
}

func TestFlagsThatWinnowServes(t *testing.T) {
	for line, holds := range map[string]func(*Args) bool{
		"-json":              func(a *Args) bool { return a.JSON && !a.Verbose },
		"-v -failfast":       func(a *Args) bool { return a.Verbose && a.FailFast },
		"-count=1 -p 1":      func(a *Args) bool { return a.Count == 1 && a.Parallel == 1 },
		"-vet=off -x=false":  func(a *Args) bool { return a.Vet == "off" },
		"-shuffle=on":        func(a *Args) bool { return a.Shuffle },
		"-shuffle=19":        func(a *Args) bool { return a.Shuffle },
		"-shuffle=off":       func(a *Args) bool { return !a.Shuffle },
		"-timeout=0 -cpu=2":  func(a *Args) bool { return a.Timeout == 0 && slices.Equal(a.Shape, []string{"-cpu=2"}) },
		"-race=1 -tags=x":    func(a *Args) bool { return a.BuildFlag("race") == "true" && a.BuildFlag("mod") == "" },
		"-buildvcs=auto":     func(a *Args) bool { return a.BuildFlag("buildvcs") == "auto" },
		". -colour=red -big": func(a *Args) bool { return a.Unknown == "-colour=red" },
	} {
		if a := ParseArgs("", strings.Fields(line)); a.HandOver != "" || !holds(a) {
			t.Errorf("go test %s is read as %+v", line, a)
		}
	}
}

func TestCoverageFlags(t *testing.T) {
	for line, want := range map[string]struct{ mode, scope, profile, handOver string }{
		"":                               {},
		"-cover":                         {mode: "set"},
		"-coverpkg=a,b":                  {mode: "set", scope: " in a, b"},
		"-coverpkg=a -coverpkg=":         {mode: "set"},
		"-coverpkg=a -cover=false":       {},
		"-coverprofile=c":                {mode: "set", profile: "c"},
		"-coverprofile=c -cover=false":   {handOver: "-cover=false"},
		"-coverprofile=c -outputdir=out": {mode: "set", profile: filepath.Join("out", "c"), handOver: "-outputdir"},
		"-covermode=count":               {mode: "count", handOver: Counting},
		"-cover -race":                   {mode: "atomic", handOver: Counting},
		"-cover -race -count=2":          {mode: "atomic", handOver: "-count=2"},
	} {
		a := ParseArgs("", strings.Fields(line))
		if got := [...]string{a.CoverMode, a.CoverScope(), a.CoverProfile, a.HandOver}; got != [...]string{want.mode, want.scope, want.profile, want.handOver} {
			t.Errorf("go test %s: got %q, want %q", line, got, want)
		}
	}
}
