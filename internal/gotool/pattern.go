package gotool

import (
	"path/filepath"
	"regexp"
	"strings"
)

// Matcher returns a test of whether a package matches a pattern of import paths, or of folders relative to dir.
func Matcher(pattern, dir string) func(*Package) bool {
	byFolder := pattern == "." || pattern == ".." || strings.HasPrefix(pattern, "./") || strings.HasPrefix(pattern, "../")
	if byFolder {
		pattern = filepath.Join(dir, pattern)
	}
	if byFolder = filepath.IsAbs(pattern); byFolder {
		pattern = filepath.ToSlash(pattern)
	}
	text := regexp.QuoteMeta(pattern)
	if base, ok := strings.CutSuffix(text, `/\.\.\.`); ok {
		text = base + "(/.*)?"
	}
	re, err := regexp.Compile("^" + strings.ReplaceAll(text, `\.\.\.`, ".*") + "$") // it fails only on bytes that are not UTF-8
	return func(p *Package) bool {
		name := p.ImportPath
		if byFolder {
			name = filepath.ToSlash(p.Dir)
		}
		// A wildcard does not reach into a vendor folder.
		return pattern == "all" || pattern == "std" && p.Standard ||
			err == nil && re.MatchString(name) && strings.Count(name, "/vendor/") <= strings.Count(pattern, "/vendor/")
	}
}
