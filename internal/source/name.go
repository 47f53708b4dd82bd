package source

import (
	"path/filepath"
	"slices"
)

// IsBuildInput reports whether the go command may read a file of this name, other than to embed it.
func IsBuildInput(name string) bool {
	return slices.Contains([]string{"go.mod", "go.sum", "go.work", "go.work.sum", "modules.txt", "default.pgo"}, name) ||
		slices.Contains(sourceExtensions, filepath.Ext(name)) && !isHidden(name)
}
