package sandbox

import (
	"fmt"
	"regexp"
	"strings"

	"github.com/dustin/go-humanize"
)

// The lines that the server adds to the output of a command that it kills.
const (
	overMemory    = "winnow: killed for passing the memory cap"
	overProcesses = "winnow: killed for starting too many processes"
)

// runtimeStarved is how Go's runtime dies where it does not check that it got the memory that it asked for.
const runtimeStarved = `SIGSEGV.*\nPC=.* addr=0x[0-9a-f]{1,4}\n\ngoroutine 0 .*\nruntime\.`

const maxProcesses = 1000

// Refused says what the sandbox refused, judging by a failed test's output. It is empty if nothing points there.
func (b *Box) Refused(output string) string {
	const turnOff = "-sandbox=false turns the sandbox off"
	refusals := []struct {
		applies            bool
		sign, what, remedy string
	}{
		{b.Memory > 0, overMemory + `|out of memory|cannot allocate memory|ThreadSanitizer.* failed to allocate|pthread_create failed|` + runtimeStarved,
			"more than " + humanize.IBytes(uint64(b.Memory)) + " of memory", "-memory raises the cap"},
		{true, overProcesses,
			fmt.Sprintf("more than %d processes at once", maxProcesses), "start fewer"},
		{b.Level == namespaces, `read-only file system`,
			"a write outside the module, the home folder and the temporary folders", turnOff},
		{b.Level == namespaces, `network is unreachable|(dial|lookup) .*(no such host|cannot assign requested address|name resolution|:53: )`,
			"the network", turnOff},
		{b.Level == landlocked && b.launcher.unbarred == "", `network is unreachable`,
			"the network", turnOff},
		{b.Level == namespaces, `dial .*connection refused`,
			"a connection to a server that the test did not start", "WINNOW_SANDBOX=landlock allows that"},
		{b.Level == namespaces, `no space left on device`,
			"more than " + humanize.IBytes(uint64(b.space())) + " of written files", "-memory raises the cap"},
		{b.Level == namespaces, `invalid cross-device link`,
			"to move a folder that was there before the test, or a file between its writable places", "WINNOW_SANDBOX=landlock allows that"},
		{b.Level == namespaces, `value too large for defined data type`,
			"a change to a file of another user or group", "WINNOW_SANDBOX=landlock allows that"},
		{b.Level == namespaces, `/dev/\S+ permission denied`,
			"a device", turnOff},
		{b.Level == landlocked, `permission denied`,
			"a write outside its copy of the module, $HOME and $TMPDIR", turnOff},
	}
	for _, r := range refusals {
		if !r.applies {
			continue
		}
		if at := regexp.MustCompile("(?i)" + r.sign).FindStringIndex(output); at != nil {
			line, _, _ := strings.Cut(output[strings.LastIndex(output[:at[0]], "\n")+1:], "\n")
			return fmt.Sprintf("The sandbox refused %s (%q); %s.", r.what, strings.TrimSpace(line), r.remedy)
		}
	}
	return ""
}

// space is how many bytes a command may write over the user's files. They are held in memory.
func (s settings) space() int64 {
	if s.Memory > 0 {
		return s.Memory
	}
	return 2 << 30
}

// Weakness says what the box does not stop, if it is at a weaker level than namespaces and was not turned off.
func (b *Box) Weakness() string {
	why := "WINNOW_SANDBOX=" + b.Level
	if b.passed != nil {
		why = b.passed.Error()
	}
	switch b.Level {
	case landlocked:
		open := "connections to this machine's servers"
		if b.launcher.unbarred != "" {
			open = "the network (" + b.launcher.unbarred + ")"
		}
		return "Tests run in a copy of the module under Landlock (" + why + "), which does not stop " + open + " or changes to files' modes and times."
	case copied:
		return "Tests run in a copy of the module (" + why + "), which does not stop the network or a write to your files by absolute path."
	}
	return ""
}
