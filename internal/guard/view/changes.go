package view

import (
	"bytes"
	"io/fs"
	"os"
	"path/filepath"
	"slices"
)

// File is a file or symlink in a view. The zero File is none.
type File struct {
	Exists  bool
	Content []byte
	Mode    fs.FileMode
}

// Changed returns the tracked files that the commands have changed or removed, in order.
func (v *View) Changed() (changed []string) {
	touched := v.touchedInCopy
	if v.copy == nil {
		touched = v.touchedInUpper()
	}
	for file := range v.files {
		if touched(file) && !v.Before(file).same(v.After(file)) {
			changed = append(changed, file)
		}
	}
	slices.Sort(changed)
	return changed
}

// Before returns a tracked file as the view began with it.
func (v *View) Before(file string) File {
	if v.files[file] == "" {
		return File{}
	}
	return readFile(filepath.Join(v.files[file], file))
}

// After returns a file that the commands have changed or made, as they left it.
func (v *View) After(file string) File { return readFile(filepath.Join(v.writableDir(), file)) }

func readFile(name string) File {
	info, err := os.Lstat(name)
	if err != nil || info.Mode().Type()&^fs.ModeSymlink != 0 {
		return File{}
	}
	content, err := readContent(item{name, info})
	return File{Exists: err == nil, Content: content, Mode: info.Mode()}
}

// same compares what git would: the content, the type, and whether it is executable.
func (f File) same(other File) bool {
	const tracked = fs.ModeType | 0o100
	return f.Exists == other.Exists && f.Mode&tracked == other.Mode&tracked && bytes.Equal(f.Content, other.Content)
}

func (v *View) touchedInCopy(file string) bool {
	from, to := filepath.Join(v.files[file], file), filepath.Join(v.writableDir(), file)
	original, err := os.Lstat(from)
	if err != nil {
		return true
	}
	copied, err := os.Lstat(to)
	return err != nil || !item{from, original}.isCopiedAs(item{to, copied})
}

// touchedInUpper returns a test for whether commands may have changed a file of a mounted view. The upper layer has
// only what was written, so listing it spares a stat of every tracked file.
func (v *View) touchedInUpper() func(file string) bool {
	upper := v.writableDir()
	// hides has each path in the layer, and whether it hides all that the layers below have under it.
	hides := map[string]bool{}
	_ = filepath.WalkDir(upper, func(name string, entry fs.DirEntry, err error) error {
		if err == nil && name != upper {
			hides[filepath.ToSlash(name[len(upper)+1:])] = !entry.IsDir() || isOpaque(name)
		}
		return nil
	})
	return func(file string) bool {
		_, touched := hides[file]
		for dir := parent(file); !touched && dir != "."; dir = parent(dir) {
			touched = hides[dir]
		}
		return touched
	}
}
