package gotool

import (
	"context"
	"io"
	"slices"
	"strings"
)

// Exports compiles packages and maps each import path to the file that holds its export data.
// A package that does not compile is left out.
func (t *Tool) Exports(ctx context.Context, args *Args, paths []string) (map[string]string, error) {
	files := map[string]string{}
	if len(paths) == 0 {
		return files, nil // go list would take the current folder
	}
	out, err := t.output(ctx, io.Discard, slices.Concat(
		[]string{"list", "-e", "-export", "-f", "{{.ImportPath}} {{.Export}}"}, args.Build, []string{"--"}, paths))
	for line := range strings.Lines(string(out)) {
		if path, file, _ := strings.Cut(strings.TrimSpace(line), " "); file != "" {
			files[path] = file
		}
	}
	return files, err
}
