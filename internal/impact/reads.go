package impact

import (
	"path"
	"path/filepath"
	"slices"
	"strings"

	"github.com/winnow/winnow/internal/record"
)

// Reads returns, after a run, a function that says whether a file other than source may matter to
// a test: it is embedded, or a test looked at it or listed its folder, or there is no telling.
func (s *Session) Reads() func(file string) bool {
	opened, looked := map[string]bool{}, map[string]bool{}
	embeds := map[string][]string{} // by folder
	seen := map[*record.Suite]bool{}
	for _, st := range s.suites {
		if st.plain != "" {
			return func(string) bool { return true }
		}
		for _, t := range st.tests {
			r := t.best()
			if !t.allowed || !st.pkg.HasTests() || r != nil && r.Units != nil && r.Always == "" && seen[r.Suite] {
				continue
			} else if r == nil || r.Units == nil || r.Always != "" {
				return func(string) bool { return true }
			}
			seen[r.Suite] = true
			for _, u := range r.Suite.Units {
				if u.Kind == record.FileUnit || u.Kind == record.StatUnit {
					file := filepath.Clean(s.inputs.Path(u))
					looked[file], opened[file] = true, opened[file] || u.Kind == record.FileUnit
				}
			}
		}
		for _, p := range st.pkg.Linked() {
			if patterns := slices.Concat(p.EmbedPatterns, p.TestEmbedPatterns, p.XTestEmbedPatterns); p.Local && len(patterns) > 0 {
				embeds[p.Dir] = patterns
			}
		}
	}
	return func(file string) bool {
		// A new file may also have brought new folders with it.
		for at := file; at != filepath.Dir(at); at = filepath.Dir(at) {
			if opened[at] || at == file && looked[at] || mayEmbed(embeds[at], filepath.ToSlash(file[len(at):])) {
				return true
			}
		}
		return false
	}
}

// mayEmbed reports whether a go:embed pattern matches a file, named from the package's folder, or a folder above it.
func mayEmbed(patterns []string, file string) bool {
	for _, pattern := range patterns {
		for at := strings.TrimPrefix(file, "/"); at != "."; at = path.Dir(at) {
			if matches, _ := path.Match(strings.TrimPrefix(pattern, "all:"), at); matches {
				return true
			}
		}
	}
	return false
}
