// Package config reads what the user has set up: profiles, patches and keys.
//
// Settings come from the environment, the command line and $DSH_HOME, and never
// from the workspace. A launch writes no file here, so launches cannot collide.
package config

import (
	"bytes"
	"errors"
	"fmt"
	"io"
	"os"
	"path/filepath"
	"slices"
	"unicode/utf8"

	"github.com/dshfs/dshfs/identity"
)

const maxFileBytes = 1 << 20

// ReadText reads a small text file, without a byte order mark and with LF line endings.
func ReadText(path string) ([]byte, error) {
	f, err := os.Open(path)
	if err != nil {
		return nil, err
	}
	defer f.Close()
	text, err := io.ReadAll(io.LimitReader(f, maxFileBytes+1))
	switch {
	case err != nil:
		return nil, err
	case len(text) > maxFileBytes:
		return nil, fmt.Errorf("%s is over %d MiB", path, maxFileBytes>>20)
	case bytes.HasPrefix(text, []byte{0xff, 0xfe}) || bytes.HasPrefix(text, []byte{0xfe, 0xff}):
		return nil, fmt.Errorf("%s is UTF-16: save it as UTF-8", path)
	}
	return bytes.ReplaceAll(bytes.TrimPrefix(text, []byte("\ufeff")), []byte("\r\n"), []byte("\n")), nil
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

// ProjectPath returns the folders from the root of dir's repository down to dir. Outside a repository that is dir alone.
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
