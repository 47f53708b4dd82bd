package main

import (
	"bytes"
	"encoding/json"
	"fmt"
	"maps"
	"slices"
	"strings"
)

func (b *bench) share() error {
	edits, err := b.candidates(blockEdits)
	if err != nil {
		return err
	}
	selected := func() int { return bytes.Count(b.command(b.winnow, "select").stdout, []byte("\n")) }
	total, sum := selected(), 0
	b.command(b.winnow, "test")
	always := selected()
	for range b.n {
		if err := b.pick(edits).harmless().during(func() { sum += selected() }); err != nil {
			return err
		}
	}
	fmt.Printf("%d tests, %d selected with no edit; mean of %d edits: %.1f%% selected\n", total, always, b.n, 100*float64(sum)/float64(total*b.n))
	return nil
}

func (b *bench) faults() error {
	edits, err := b.candidates(faultEdits)
	if err != nil {
		return err
	}
	differing, failing := 0, 0
	check := func(what string) {
		want, got := b.command("go", "test", "-count=1", "-json"), b.command(b.winnow, "test", "-json")
		wrong := differences(verdicts(want), verdicts(got))
		for again := 0; again < 3 && len(wrong) > 0; again++ {
			// A fault can make a test's verdict a matter of chance.
			other := differences(verdicts(b.command("go", "test", "-count=1", "-json")), verdicts(got))
			wrong = slices.DeleteFunc(wrong, func(difference string) bool { return !slices.Contains(other, difference) })
		}
		remarks := strings.Split(strings.TrimSpace(string(got.stderr)), "\n")
		fmt.Printf("%s: exit %d, %s\n", what, want.status, remarks[len(remarks)-1])
		if len(wrong) > 0 || want.status != got.status {
			differing++
			fmt.Printf("DIFFERS: exit %d, %d verdicts, such as %q\n", got.status, len(wrong), wrong[:min(len(wrong), 4)])
		}
		if len(remarks) > 1 {
			fmt.Println("  ", strings.Join(remarks[:min(len(remarks)-1, 6)], "\n   "))
		}
		failing += min(want.status, 1)
	}
	check("empty store")
	check("unchanged")
	for range b.n {
		e := b.pick(edits)
		if err := e.during(func() { check(e.String()) }); err != nil {
			return err
		}
	}
	fmt.Printf("%d faults and 2 clean runs: go test failed %d, winnow differed in %d\n", b.n, failing, differing)
	return nil
}

// verdicts maps each package, test and subtest to how it ended, or to "pause" if it is parallel and did not.
func verdicts(o outcome) map[string]string {
	found := map[string]string{}
	for line := range bytes.Lines(o.stdout) {
		var e struct{ Action, Package, Test string }
		if json.Unmarshal(line, &e) == nil && slices.Contains([]string{"pause", "pass", "fail", "skip"}, e.Action) {
			found[e.Package+" "+e.Test] = e.Action
		}
	}
	return found
}

// differences compares verdicts. Two kinds are passed over if only one side has them: a subtest's, since names
// may be random, and a parallel test's in a package that fails on both, since a panic ends whichever are running.
func differences(want, got map[string]string) (wrong []string) {
	both := maps.Clone(want)
	maps.Copy(both, got)
	for _, name := range slices.Sorted(maps.Keys(both)) {
		pkg, test, _ := strings.Cut(name, " ")
		lone := want[name] == "" || got[name] == ""
		cut := (want[name] == "pause" || got[name] == "pause") && want[pkg+" "] == "fail" && got[pkg+" "] == "fail"
		if want[name] != got[name] && !cut && (!lone || !strings.Contains(test, "/")) {
			wrong = append(wrong, fmt.Sprintf("%s: %s, not %s", name, got[name], want[name]))
		}
	}
	return wrong
}
