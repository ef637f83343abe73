package view

import (
	"bytes"
	"encoding/gob"
	"errors"
	"io"
	"io/fs"
	"iter"
	"os"
	"path/filepath"
	"strings"
	"time"
)

// copyFile copies a file or a symlink to a free name, and makes its folders. A file gets this mtime.
func copyFile(from, to string, mtime time.Time) error {
	info, err := os.Lstat(from)
	if err != nil {
		return err
	}
	if err := os.MkdirAll(filepath.Dir(to), 0o777); err != nil {
		return err
	}
	if info.Mode()&fs.ModeSymlink != 0 {
		target, err := os.Readlink(from)
		if err != nil {
			return err
		}
		return os.Symlink(target, to)
	}
	source, err := os.Open(from)
	if err != nil {
		return err
	}
	defer source.Close()
	return writeFile(to, source, info.Mode(), mtime)
}

func writeFile(name string, content io.Reader, mode fs.FileMode, mtime time.Time) error {
	file, err := os.OpenFile(name, os.O_WRONLY|os.O_CREATE|os.O_EXCL, 0o600)
	if err != nil {
		return err
	}
	_, err = io.Copy(file, content) // between two files, this shares blocks where the disk can
	return errors.Join(err, file.Chmod(mode.Perm()), file.Close(), os.Chtimes(name, time.Time{}, mtime))
}

// unavailable reports whether err says only that the checkout's file has gone, or that this process may not read it.
// dsh's sandbox hides a .env that has its API key, for example. The view then lacks that file.
func unavailable(err error, name string) bool {
	failure, ok := errors.AsType[*fs.PathError](err)
	return ok && failure.Path == name && (errors.Is(err, fs.ErrNotExist) || errors.Is(err, fs.ErrPermission))
}

// item is a file, symlink or folder that is to be copied.
type item struct {
	from string
	info fs.FileInfo
}

// walk yields what is at or below dir, parents first, by its path from dir. It leaves
// out what cannot be read, and sockets and pipes.
func walk(dir string) iter.Seq2[string, item] {
	return func(yield func(string, item) bool) {
		_ = filepath.WalkDir(dir, func(name string, entry fs.DirEntry, err error) error {
			if err != nil || entry.Type()&^(fs.ModeDir|fs.ModeSymlink) != 0 {
				return nil
			}
			info, err := entry.Info()
			if err != nil {
				return nil
			}
			if !yield(filepath.ToSlash(name[len(dir):]), item{name, info}) {
				return fs.SkipAll
			}
			return nil
		})
	}
}

// copyTo copies the item, but not what is in it.
func (i item) copyTo(name string) error {
	if i.info.IsDir() {
		return os.MkdirAll(name, i.info.Mode().Perm()|0o700)
	}
	if err := copyFile(i.from, name, i.info.ModTime()); !unavailable(err, i.from) {
		return err
	}
	return nil
}

func save(name string, value any) error {
	var data bytes.Buffer
	if err := gob.NewEncoder(&data).Encode(value); err != nil {
		return err
	}
	return os.WriteFile(name, data.Bytes(), 0o600)
}

func load(name string, value any) error {
	data, err := os.ReadFile(name)
	if err != nil {
		return err
	}
	return gob.NewDecoder(bytes.NewReader(data)).Decode(value)
}

// readContent returns what git would store: a file's bytes, or a symlink's target.
func readContent(i item) ([]byte, error) {
	if i.info.Mode()&fs.ModeSymlink == 0 {
		return os.ReadFile(i.from)
	}
	target, err := os.Readlink(i.from)
	return []byte(target), err
}

// parent is a faster path.Dir, for a path that is clean already. A view's start calls it for every tracked file.
func parent(file string) string {
	if end := strings.LastIndexByte(file, '/'); end >= 0 {
		return file[:end]
	}
	return "."
}
