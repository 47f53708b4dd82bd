package gotool

import (
	"os"
	"path/filepath"

	"golang.org/x/mod/modfile"
)

// Modules lists the folders of the main modules.
func (t *Tool) Modules() (dirs []string) {
	if path := t.Env["GOWORK"]; path == "" || path == "off" {
		return []string{filepath.Dir(t.Env["GOMOD"])}
	}
	for _, use := range t.workspace().Use {
		dirs = append(dirs, Absolute(filepath.Dir(t.Env["GOWORK"]), use.Path))
	}
	return dirs
}

// Replacements lists the folders that the workspace and the main modules put in the place of other modules.
func (t *Tool) Replacements() (dirs []string) {
	add := func(base string, all []*modfile.Replace) {
		for _, r := range all {
			if r.New.Version == "" {
				dirs = append(dirs, Absolute(base, r.New.Path))
			}
		}
	}
	add(filepath.Dir(t.Env["GOWORK"]), t.workspace().Replace)
	for _, dir := range t.Modules() {
		data, _ := os.ReadFile(filepath.Join(dir, "go.mod")) // the go command reports one that cannot be read
		if module, err := modfile.Parse("go.mod", data, nil); err == nil {
			add(dir, module.Replace)
		}
	}
	return dirs
}

// workspace is empty if there is none, or if it cannot be read, which the go command reports.
func (t *Tool) workspace() *modfile.WorkFile {
	if path := t.Env["GOWORK"]; filepath.IsAbs(path) {
		data, _ := os.ReadFile(path)
		if work, err := modfile.ParseWork(path, data, nil); err == nil {
			return work
		}
	}
	return new(modfile.WorkFile)
}

// Absolute cleans a path that may be relative to dir.
func Absolute(dir, path string) string {
	if filepath.IsAbs(path) {
		return filepath.Clean(path)
	}
	return filepath.Join(dir, path)
}
