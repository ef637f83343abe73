package text

import (
	"bytes"
	"context"
	"errors"
	"os"
	"path/filepath"
	"strings"
	"unicode/utf8"

	"golang.org/x/text/unicode/norm"

	"github.com/dshfs/dshfs/guard"
	"github.com/dshfs/dshfs/identity"
	"github.com/dshfs/dshfs/internal/guard/config"
	"github.com/dshfs/dshfs/internal/guard/workspace"
	"github.com/dshfs/dshfs/internal/plain"
)

// MaxText is the size of the largest file that is read or edited as text.
const MaxText = 256 << 20

// Resolve returns the target that a path names. If a name is missing, and its
// folder has exactly one that differs only in Unicode normalisation, that one is used.
func (s *Service) Resolve(path string) (identity.Target, error) {
	target, err := workspace.Resolve(s.dir, path)
	if err == nil && strings.ContainsFunc(target.Key, func(r rune) bool { return r >= utf8.RuneSelf }) {
		if twin := normalisedTwin(target.Key); twin != target.Key {
			var onDisk identity.Target
			onDisk, err = workspace.Resolve(s.dir, twin)
			target.Key = onDisk.Key
		}
	}
	return target, guard.Classify(path, err)
}

// normalisedTwin returns path with each missing name replaced by the one on disk that differs only in normalisation.
func normalisedTwin(path string) string {
	if _, err := os.Lstat(path); err == nil || path == filepath.Dir(path) {
		return path
	}
	dir, name := normalisedTwin(filepath.Dir(path)), filepath.Base(path)
	entries, _ := os.ReadDir(dir)
	var twins []string
	for _, entry := range entries {
		if norm.NFC.String(entry.Name()) == norm.NFC.String(name) {
			twins = append(twins, entry.Name())
		}
	}
	if len(twins) == 1 {
		name = twins[0]
	}
	return filepath.Join(dir, name)
}

// Stat describes a file, following symlinks. A missing file is the zero Stat, and no error.
func (s *Service) Stat(path string) (identity.Stat, error) {
	f, err := s.locate(path)
	if err != nil {
		return identity.Stat{}, err
	}
	stat, err := f.ws.Stat(f.path)
	return stat, f.classify(err)
}

// Entry is one name in a folder.
type Entry struct {
	Name string
	// Stat follows symlinks. It is zero for one that cannot be followed.
	Stat identity.Stat
}

// List returns a folder's entries, sorted by name.
func (s *Service) List(path string) ([]Entry, error) {
	f, err := s.locate(path)
	if err != nil {
		return nil, err
	}
	if info, err := os.Stat(f.Key); err == nil && !info.IsDir() {
		return nil, &guard.Error{Code: guard.NotDirectory, Path: f.Display, Message: "not a folder"}
	}
	names, err := os.ReadDir(f.Key)
	entries := make([]Entry, len(names))
	for i, name := range names {
		entries[i].Name = name.Name()
		if name.Type().IsRegular() {
			entries[i].Stat, _ = f.ws.Stat(filepath.Join(f.path, name.Name()))
		} else {
			entries[i].Stat, _ = s.Stat(filepath.Join(f.Key, name.Name()))
		}
	}
	return entries, f.classify(err)
}

// File is a text file as it was read.
type File struct {
	Target identity.Target
	// Text keeps the file's line endings, and lacks its byte order mark.
	Text string
	Mark guard.Mark
	// HasBOM is set if the file begins with a byte order mark.
	HasBOM bool
}

// Read returns a UTF-8 file. On a mount, that is an observation.
func (s *Service) Read(ctx context.Context, path string) (File, error) {
	f, content, mark, err := s.read(ctx, path, MaxText)
	if err == nil {
		err = checkText(f, content)
	}
	if err != nil {
		return File{Target: f.Target}, err
	}
	s.remember(mark, content)
	text, hasBOM := plain.CutBOM(string(content))
	return File{f.Target, text, mark, hasBOM}, nil
}

// ReadBytes returns any file of at most limit bytes. On a mount, that is an observation.
func (s *Service) ReadBytes(ctx context.Context, path string, limit int64) ([]byte, guard.Mark, error) {
	_, content, mark, err := s.read(ctx, path, limit)
	return content, mark, err
}

func (s *Service) read(
	ctx context.Context, path string, limit int64,
) (f file, content []byte, mark guard.Mark, err error) {
	if f, err = s.locate(path); err != nil {
		return f, nil, mark, err
	}
	if err = ctx.Err(); err != nil {
		return f, nil, mark, f.classify(err)
	}
	content, mark, err = f.read(limit, true)
	return f, content, mark, err
}

func (f file) read(limit int64, shown bool) ([]byte, guard.Mark, error) {
	content, mark, err := f.ws.Read(f.path, limit, shown)
	err = f.classify(err)
	if errors.Is(err, guard.TooLarge) {
		message := "file too large: the limit is " + config.Size(limit).String()
		err = &guard.Error{Code: guard.TooLarge, Path: f.Display, Message: message}
	}
	return content, mark, err
}

func checkText(f file, content []byte) error {
	switch {
	case bytes.IndexByte(content, 0) >= 0:
		return &guard.Error{Code: guard.NotText, Path: f.Display, Message: "it has NUL bytes: it is binary, or UTF-16"}
	case !utf8.Valid(content):
		return &guard.Error{Code: guard.NotText, Path: f.Display, Message: "it is not valid UTF-8"}
	}
	return nil
}
