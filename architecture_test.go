package main

import (
	"os/exec"
	"regexp"
	"strings"
	"testing"
)

// TestImportsPointDown holds the code to the table of layers in ARCHITECTURE.md.
func TestImportsPointDown(t *testing.T) {
	t.Parallel()
	const prefix = "github.com/winnow/winnow/internal/"
	table, _, _ := strings.Cut(string(readFile(t, "ARCHITECTURE.md")), "\n## ")
	layers, layer, quoted := map[string]int{}, 0, regexp.MustCompile("`([a-z/]+)`")
	for line := range strings.Lines(table) {
		if cells := strings.Split(line, "|"); len(cells) > 3 {
			if strings.TrimSpace(cells[1]) != "" {
				layer++
			}
			for _, name := range quoted.FindAllStringSubmatch(cells[2], -1) {
				layers[prefix+name[1]] = layer
			}
		}
	}
	out, err := exec.Command("go", "list", "-f", `{{.ImportPath}} {{join .Imports " "}}`, "./internal/...").Output()
	if err != nil {
		t.Fatal(err)
	}
	for line := range strings.Lines(string(out)) {
		paths := strings.Fields(line)
		if layers[paths[0]] == 0 {
			t.Errorf("%s is not in the table", paths[0])
		}
		for _, imported := range paths[1:] {
			if strings.HasPrefix(imported, prefix) && layers[imported] < layers[paths[0]] {
				t.Errorf("%s imports %s, of a higher layer", paths[0], imported)
			}
		}
	}
}
