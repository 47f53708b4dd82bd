package results

import (
	"bytes"
	"compress/gzip"
	"encoding/json"
	"errors"
	"fmt"
	"io"
	"io/fs"
	"os"
	"path/filepath"
	"strings"

	"github.com/winnow/winnow/internal/digest"
	"github.com/winnow/winnow/internal/mutate"
	"github.com/winnow/winnow/internal/shard"
)

const (
	format = "winnow results 1"

	// Extension marks the files to read in a folder.
	Extension = ".winnow"

	maxPart = 2 << 30
)

// A Part is what one shard saves: gzipped JSON.
type Part struct {
	Format string
	Shard  shard.Shard
	Run    digest.Sum `json:",string"` // the same in every part of a run

	// One of these.
	Tests   *Tests         `json:",omitempty"`
	Mutants *mutate.Report `json:",omitempty"`

	path string
}

// Encode returns the part's file. Paths in it are relative to dir.
func (p Part) Encode(dir string) ([]byte, error) {
	if p.Format = format; p.Shard.N == 0 {
		p.Shard = shard.Shard{K: 1, N: 1}
	}
	if p.Mutants != nil {
		report := *p.Mutants
		report.Files = nil
		for _, f := range p.Mutants.Files {
			moved := *f
			if short, err := filepath.Rel(dir, f.Path); err == nil {
				moved.Path = filepath.ToSlash(short)
			}
			report.Files = append(report.Files, &moved)
		}
		p.Mutants = &report
	}
	var data bytes.Buffer
	zipped := gzip.NewWriter(&data)
	err := errors.Join(json.NewEncoder(zipped).Encode(p), zipped.Close())
	return data.Bytes(), err
}

// Read reads some files, and those with the extension anywhere under some folders. Paths in them are taken from dir.
func Read(paths []string, dir string) (parts []*Part, err error) {
	for _, root := range paths {
		if info, err := os.Stat(root); err == nil && info.IsDir() {
			root += string(filepath.Separator) // so that a link to a folder is followed
		}
		if err := filepath.WalkDir(root, func(path string, entry fs.DirEntry, err error) error {
			if err != nil || entry.IsDir() || path != root && !strings.HasSuffix(path, Extension) {
				return err
			}
			p, err := readPart(path, dir)
			parts = append(parts, p)
			return err
		}); err != nil {
			return nil, err
		}
	}
	if len(parts) == 0 {
		return nil, fmt.Errorf("every shard is missing: there is no %s file in %s", Extension, strings.Join(paths, ", "))
	}
	return parts, nil
}

func readPart(path, dir string) (*Part, error) {
	f, err := os.Open(path)
	if err != nil {
		return nil, err
	}
	defer f.Close()
	p := &Part{path: path}
	var data []byte
	unzipped, err := gzip.NewReader(f)
	if err == nil {
		data, err = io.ReadAll(io.LimitReader(unzipped, maxPart))
	}
	if err == nil {
		err = json.Unmarshal(data, p)
	}
	switch {
	case p.Format != "" && p.Format != format:
		return nil, fmt.Errorf("%s has the format %q, and this winnow reads %q", path, p.Format, format)
	case err != nil:
		return nil, fmt.Errorf("%s is damaged, or is not a file from -save: %w", path, err)
	case p.Format == "" || (p.Tests == nil) == (p.Mutants == nil) || p.Shard.K < 1 || p.Shard.K > p.Shard.N || p.Shard.N > shard.Max:
		return nil, fmt.Errorf("%s is not a file from -save", path)
	case p.Mutants != nil:
		for _, f := range p.Mutants.Files {
			f.Path = filepath.Join(dir, filepath.FromSlash(f.Path))
		}
	}
	return p, nil
}
