// Package config reads what the user has set up: profiles, patches and keys.
//
// Settings come from the environment, the command line and $DSH_HOME, and never
// from the workspace. Starting dsh writes none of these files, so several can start at once.
//
// Start with [Compose], which turns layers of patches into rows, and with [FindKey].
package config

import (
	"bytes"
	"errors"
	"fmt"
	"io"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"unicode/utf8"

	"golang.org/x/text/encoding/unicode"
	"golang.org/x/text/transform"

	"github.com/dshfs/dshfs/identity"
)

const maxFileBytes = 1 << 20

// Decoded gives text as UTF-8, without a byte order mark. Text that has the mark of UTF-16 is converted.
func Decoded(r io.Reader) io.Reader {
	return transform.NewReader(r, unicode.BOMOverride(transform.Nop))
}

var lineEndings = strings.NewReplacer("\r\n", "\n", "\r", "\n")

// ReadText reads a small text file, decoded and with LF line endings.
func ReadText(path string) ([]byte, error) {
	f, err := os.Open(path)
	if err != nil {
		return nil, err
	}
	defer f.Close()
	text, err := io.ReadAll(io.LimitReader(Decoded(f), maxFileBytes+1))
	if err != nil {
		return nil, err
	}
	if len(text) > maxFileBytes {
		return nil, fmt.Errorf("%s is over %d MiB", path, maxFileBytes>>20)
	}
	return []byte(lineEndings.Replace(string(text))), nil
}

// ReadProse reads text that is meant for the model. Unless project is empty, the file may not link out
// of that folder: otherwise cloning a repository could send any of the user's files to the provider.
func ReadProse(path, project string) (string, error) {
	if real, err := filepath.EvalSymlinks(path); err == nil && project != "" {
		if _, inside := identity.Within(project, real); !inside {
			return "", fmt.Errorf("it links to %s, outside the project", real)
		}
	}
	if info, err := os.Stat(path); err == nil && info.Size() > maxFileBytes {
		return "", fmt.Errorf("it is over %d MiB", maxFileBytes>>20)
	}
	content, err := ReadText(path)
	if err == nil && (!utf8.Valid(content) || bytes.IndexByte(content, 0) >= 0) {
		return "", errors.New("it is not UTF-8 text")
	}
	return string(bytes.TrimSpace(content)), err
}

// InAnyCase joins a name to a folder, in the letter case in which the folder has it.
func InAnyCase(dir, name string) string {
	if _, err := os.Lstat(filepath.Join(dir, name)); err != nil {
		entries, _ := os.ReadDir(dir) // the caller finds out that there is no such file
		at := slices.IndexFunc(entries, func(e os.DirEntry) bool { return strings.EqualFold(e.Name(), name) })
		if at >= 0 {
			name = entries[at].Name()
		}
	}
	return filepath.Join(dir, name)
}

// ProjectPath returns the folders from the root of dir's repository down to dir. Outside a repository that is dir
// alone.
func ProjectPath(dir string) []string {
	var dirs []string
	for at := dir; ; at = filepath.Dir(at) {
		dirs = slices.Insert(dirs, 0, at)
		if _, err := os.Lstat(filepath.Join(at, ".git")); err == nil {
			return dirs
		}
		if at == filepath.Dir(at) {
			return []string{dir}
		}
	}
}
