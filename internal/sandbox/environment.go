package sandbox

import (
	"cmp"
	"maps"
	"os"
	"path/filepath"
	"slices"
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

// redirect moves a program into the copy.
func (c *workCopy) redirect(p program) program {
	p.Dir = c.inside(p.Dir)
	moved := map[string]string{
		"PWD": p.Dir, "TMPDIR": c.temp, "TMP": c.temp, "TEMP": c.temp, "HOME": c.home, "USERPROFILE": c.home,
	}
	kept := maps.Clone(c.goEnv)
	var env []string
	for _, pair := range p.Env {
		switch name, value, _ := strings.Cut(pair, "="); strings.ToUpper(name) {
		case "XDG_CACHE_HOME", "XDG_CONFIG_HOME", "XDG_DATA_HOME", "XDG_STATE_HOME", "APPDATA", "LOCALAPPDATA":
			moved[name] = c.home
		case "GOTMPDIR":
			moved[name] = c.temp
		case "GOENV", "GOCACHE", "GOPATH":
			if value != "" {
				kept[name] = value
			}
		default:
			if _, ok := moved[name]; !ok {
				env = append(env, pair)
			}
		}
	}
	maps.Copy(moved, kept)
	for _, name := range slices.Sorted(maps.Keys(moved)) {
		env = append(env, name+"="+moved[name])
	}
	p.Env = env
	return p
}
