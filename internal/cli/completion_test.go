package cli

import (
	"regexp"
	"strings"
	"testing"

	"github.com/urfave/cli/v3"
)

func TestComplete(t *testing.T) {
	for line, want := range map[string]string{
		"re":                   "replay reduce report",
		"-C api sel":           "select",
		"cache p":              "pull push",
		"cache trim -j":        "-json",
		"completion ":          "bash zsh fish",
		"locate ./... -f":      "-formula -failfast -fullpath",
		"locate -sa":           "-sandbox=false",
		"select --j":           "--json",
		"test -fuzzt":          "-fuzztime",
		"merge -ra":            "",
		"test -v ":             "",
		"test ./... -args -ju": "",
	} {
		var out strings.Builder
		err := complete(&out, rootCommand(), strings.Split(line, " "))
		if got := strings.Fields(regexp.MustCompile(`\t.*`).ReplaceAllString(out.String(), "")); err != nil || strings.Join(got, " ") != want {
			t.Errorf("%q completes to %q, %v; want %q", line, got, err, want)
		}
	}
}

func TestEveryCommandHasAnExample(t *testing.T) {
	_ = rootCommand().Walk(func(c *cli.Command) error { // the function cannot fail
		if !c.Hidden && !regexp.MustCompile(`winnow (\w+ )?`+strings.TrimPrefix(c.Name, "winnow")).MatchString(c.Description) {
			t.Errorf("the help of %s has no example", c.Name)
		}
		return nil
	})
}
