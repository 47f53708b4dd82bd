package cli

import (
	"context"
	"fmt"
	"io"
	"regexp"
	"slices"
	"strings"

	"github.com/urfave/cli/v3"

	"github.com/winnow/winnow/internal/gotool"
)

// completeCommand is what the scripts call, with the words up to the cursor. If it prints nothing, they offer files.
const completeCommand = "__complete"

// The library's scripts will not do: its bash one needs another package and evaluates the line, and its fish one offers no files.
var completionScripts = []struct{ shell, setUp, script string }{
	{"bash", "source <(winnow completion bash)    # in ~/.bashrc", `_winnow() {
	local word rest
	COMPREPLY=()
	while read -r word rest; do
		COMPREPLY+=("$word")
	done < <("$1" ` + completeCommand + ` "${COMP_WORDS[@]:1:COMP_CWORD}" 2>/dev/null)
}
complete -o default -F _winnow winnow
`},
	{"zsh", "source <(winnow completion zsh)     # in ~/.zshrc, after compinit", `#compdef winnow
_winnow() {
	local -a offers
	offers=(${(f)"$(${(Q)words[1]} ` + completeCommand + ` "${(@)words[2,CURRENT]}" 2>/dev/null)"})
	offers=("${(@)offers/$'\t'/:}")
	_describe winnow offers || _files
}
if [[ $funcstack[1] == _winnow ]]; then _winnow; else compdef _winnow winnow; fi
`},
	{"fish", "winnow completion fish > ~/.config/fish/completions/winnow.fish", `function __winnow
	set -l words (commandline -opc)
	set -l current (commandline -ct)
	$words[1] ` + completeCommand + ` $words[2..] "$current" 2>/dev/null | string match '*'
	or __fish_complete_path "$current"
end
complete -c winnow -f -a '(__winnow)'
`},
}

func completionCommand() *cli.Command {
	c := &cli.Command{
		Name:        "completion",
		Usage:       "print the script that completes commands and flags in a shell",
		UsageText:   "winnow completion bash|zsh|fish",
		Description: "To turn it on:\n",
		Action:      needSubcommand,
	}
	for _, s := range completionScripts {
		c.Description += "\n   " + s.setUp
		c.Commands = append(c.Commands, &cli.Command{
			Name: s.shell, Usage: "the script for " + s.shell, Description: s.setUp,
			Action: func(context.Context, *cli.Command) error {
				_, err := fmt.Print(s.script)
				return err
			},
		})
	}
	return c
}

// flagInHelp matches a line of a command's help that gives a flag, perhaps what it takes, and what it does.
var flagInHelp = regexp.MustCompile(`(?m)^   (-[\w=-]+)(?: \S+)? +(.*)$`)

// complete prints what the last word could become, one a line, with any description after a tab.
// The flags come from the help, because a command that shares its line with go test declares them only as it runs.
func complete(w io.Writer, c *cli.Command, words []string) error {
	before, current := words[:len(words)-1], words[len(words)-1]
	for len(before) > 0 {
		if sub := c.Command(before[0]); sub != nil {
			c, before = sub, before[1:]
		} else if before[0] == "-C" && len(before) > 1 {
			before = before[2:]
		} else {
			break
		}
	}
	var offers []string
	offer := func(word, description string) {
		if strings.HasPrefix(word, current) && !slices.ContainsFunc(offers, func(line string) bool { return strings.Split(line, "\t")[0] == word }) {
			offers = append(offers, strings.TrimSpace(word+"\t"+description))
		}
	}
	switch {
	case slices.ContainsFunc(before, isArgs):
	case strings.HasPrefix(current, "-"):
		dash := ""
		if strings.HasPrefix(current, "--") {
			dash = "-"
		}
		for _, parts := range flagInHelp.FindAllStringSubmatch(c.Description, -1) {
			offer(dash+parts[1], strings.TrimRight(parts[2], ",;"))
		}
		for _, f := range c.Flags {
			offer(dash+"-"+f.Names()[0], "")
		}
		if len(before) == 0 {
			offer(dash+"-C", "change to this folder first")
		}
		offer(dash+"-help", "show help")
		if strings.Contains(c.UsageText, "go test flags") || strings.Contains(c.UsageText, "go build flags") {
			for _, name := range gotool.FlagNames(c.Name == "test" || c.Name == "watch") {
				offer(dash+"-"+name, "as for go test")
			}
		}
	case len(before) == 0:
		for _, sub := range c.VisibleCommands() {
			offer(sub.Name, sub.Usage)
		}
	}
	for _, line := range offers {
		if _, err := fmt.Fprintln(w, line); err != nil {
			return err
		}
	}
	return nil
}
