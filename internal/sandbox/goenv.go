package sandbox

import (
	"cmp"
	"os"
	"path/filepath"
	"strings"
)

// goSettings gives the go command's settings whose defaults hang on the home folder.
// Asking the go command would take longer than opening a box.
func goSettings() map[string]string {
	below := func(base func() (string, error), name string) string {
		dir, err := base()
		if err != nil {
			return ""
		}
		return filepath.Join(dir, name)
	}
	file := cmp.Or(os.Getenv("GOENV"), below(os.UserConfigDir, "go/env"))
	text, _ := os.ReadFile(file) // most users have none
	written := map[string]string{}
	for line := range strings.Lines(string(text)) {
		name, value, _ := strings.Cut(strings.TrimSpace(line), "=")
		written[name] = value
	}
	return map[string]string{
		"GOENV":   file,
		"GOCACHE": cmp.Or(os.Getenv("GOCACHE"), written["GOCACHE"], below(os.UserCacheDir, "go-build")),
		"GOPATH":  cmp.Or(os.Getenv("GOPATH"), written["GOPATH"], below(os.UserHomeDir, "go")), // and so GOMODCACHE
	}
}
