package mutate

import (
	"maps"
	"os"
	"path/filepath"
	"strings"
	"testing"

	"github.com/winnow/winnow/internal/mutant"
)

const cleanBaseline = "# Accepted.\nwinnow baseline 1\nf3721c7fef93 m/a constant in Of\n278b08a57227 m/b\n"

func readText(t *testing.T, text string) (*Baseline, error) {
	t.Helper()
	path := filepath.Join(t.TempDir(), "mutants.txt")
	if err := os.WriteFile(path, []byte(text), 0o600); err != nil {
		t.Fatal(err)
	}
	return ReadBaseline(path, false)
}

func TestBaselineAsEditorsSaveIt(t *testing.T) {
	want := map[string]string{"f3721c7fef93": "m/a", "278b08a57227": "m/b"}
	for _, text := range []string{
		cleanBaseline,
		"\uFEFF" + cleanBaseline,
		strings.TrimSpace(cleanBaseline),
		strings.ReplaceAll(cleanBaseline, "\n", "\r\n"),
		strings.ReplaceAll(cleanBaseline, "\n", "\r"),
		strings.ReplaceAll(cleanBaseline, "\n", " \n\n\t"),
		strings.ReplaceAll(cleanBaseline, " ", "\u00a0"),
	} {
		if b, err := readText(t, text); err != nil {
			t.Errorf("%q: %v", text, err)
		} else if !maps.Equal(b.ids, want) {
			t.Errorf("%q lists %v, want %v", text, b.ids, want)
		}
	}
}

func TestAcceptLosesNothing(t *testing.T) {
	const dropped = `00000000000a m gone (linux/amd64)
00000000000b m gone (linux/amd64 go1.26)
00000000000c m killed
`
	const kept = `winnow baseline 1
# 00000000000c
000000000001 m not judged (linux/amd64)
000000000002 m (linux/amd64 -logging)
000000000003 m (windows/amd64)
000000000004 m (linux/amd64 go1.27)
000000000005 m added by its owner
000000000006 m/other (linux/amd64)
`
	b, err := readText(t, baselineHeader)
	if err == nil {
		err = os.WriteFile(b.path, []byte(kept+dropped), 0o600) // while the mutants are judged
	}
	if err != nil {
		t.Fatal(err)
	}
	result := func(id string, status Status) *Result {
		return &Result{Mutant: &mutant.Mutant{ID: id, Operator: "loop", Decls: []string{"F"}}, Status: status}
	}
	if err := b.Accept(&Report{
		Files: []*File{
			{Package: "m", Results: []*Result{result("00000000000c", Killed), result("000000000007", Survived)}},
			{Package: "m", Results: []*Result{result("000000000008", NoCoverage)}, Text: []byte("//go:build !go1.27\n")},
		},
		known:    map[string]map[string]bool{"m": {"000000000001": true, "000000000007": true, "000000000008": true, "00000000000c": true}},
		settings: "linux/amd64", release: "go1.26",
	}); err != nil {
		t.Fatal(err)
	}
	const want = kept + "000000000007 m loop in F (linux/amd64)\n000000000008 m loop in F (linux/amd64 go1.26)\n"
	if got, err := os.ReadFile(b.path); string(got) != want {
		t.Errorf("got\n%s\nwith error %v, want\n%s", got, err, want)
	}
}

func TestBaselineErrorsNameTheCause(t *testing.T) {
	for text, want := range map[string]string{
		"winnow baseline 2\n":                       `:1: this is "winnow baseline 2"`,
		"winnow baseline 1 # ours\n":                ":1: a baseline is UTF-8 text that starts with",
		"\xff\xfew\x00i\x00":                        ":1: a baseline is UTF-8 text",
		"winnow baseline 1\r\n\r\nf3721c7fef93\r\n": ":3: want a mutant's identifier and its package",
		cleanBaseline + "<<<<<<< HEAD\n":            ":5: want a mutant's identifier",
	} {
		if _, err := readText(t, text); err == nil || !strings.Contains(err.Error(), want) {
			t.Errorf("%q: got %v, want %q", text, err, want)
		}
	}
}
