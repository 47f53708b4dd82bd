package mutate

import (
	"maps"
	"os"
	"path/filepath"
	"strings"
	"testing"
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
