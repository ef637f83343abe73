package identity

import (
	"errors"
	"fmt"
	"io/fs"
	"os"
	"path/filepath"
	"strings"
	"syscall"
	"unicode"
	"unicode/utf8"
)

// Target names a file twice: as the caller wrote it, and as the guard knows it.
type Target struct {
	// Display is the absolute path with symlinks left in place, for messages.
	Display string
	// Key is the path with symlinks resolved. It does not change when a missing file, or the folders above it, are
	// created.
	Key string
}

// ErrBlankPath is returned for a path that is empty or only white space.
var ErrBlankPath = errors.New("the path is blank")

// Resolve finds the target for path, which may be relative to dir. The key of a dangling symlink is the path of the
// link itself. A path that leads through a file fails with ENOTDIR.
func Resolve(dir, path string) (Target, error) {
	if strings.TrimSpace(path) == "" {
		return Target{}, ErrBlankPath
	}
	switch {
	case filepath.IsAbs(path):
	case os.IsPathSeparator(path[0]): // on Windows, the top of dir's drive
		path = filepath.VolumeName(dir) + path
	default:
		// filepath.Join would remove "link/.." from the path before the link has been followed.
		path = dir + string(filepath.Separator) + path
	}
	key, err := realpath(path)
	return Target{Display: filepath.Clean(path), Key: key}, err
}

// realpath resolves the symlinks in the part of path that exists, and appends the rest.
func realpath(path string) (string, error) {
	resolved, err := filepath.EvalSymlinks(path)
	if !errors.Is(err, fs.ErrNotExist) {
		return resolved, err
	}
	// Windows has one error for a missing folder and for a file in a folder's place.
	maybeFile := errors.Is(err, syscall.ENOTDIR)
	isSeparator := func(r rune) bool { return r == '/' || r == filepath.Separator }
	parent, name := filepath.Split(strings.TrimRightFunc(path, isSeparator))
	if parent == "" {
		return "", syscall.ENOENT
	}
	if parent, err = realpath(parent); err != nil {
		return "", err
	}
	if maybeFile {
		if info, err := os.Stat(parent); err == nil && !info.IsDir() {
			return "", syscall.ENOTDIR
		}
	}
	if name == ".." {
		return "", syscall.ENOENT // the kernel refuses "missing/.." too
	}
	return filepath.Join(parent, name), nil
}

// Within returns path relative to dir, with slashes, if it is dir or below it.
func Within(dir, path string) (string, bool) {
	rel, err := filepath.Rel(dir, path)
	if err != nil || !filepath.IsLocal(rel) {
		return "", false
	}
	return filepath.ToSlash(rel), true
}

// Quote makes a path safe to print and exact to read back. One with control
// characters or bad UTF-8 is put in double quotes, with octal escapes as in git.
func Quote(path string) string {
	var out strings.Builder
	for rest := path; rest != ""; {
		r, size := utf8.DecodeRuneInString(rest)
		switch i := strings.IndexRune("\"\\\n\t\r", r); {
		case i >= 0:
			out.WriteString(`\` + `"\ntr`[i:i+1])
		case r == utf8.RuneError && size == 1, !unicode.IsGraphic(r):
			for _, b := range []byte(rest[:size]) {
				fmt.Fprintf(&out, `\%03o`, b)
			}
		default:
			out.WriteString(rest[:size])
		}
		rest = rest[size:]
	}
	if out.Len() == len(path) {
		return path
	}
	return `"` + out.String() + `"`
}
