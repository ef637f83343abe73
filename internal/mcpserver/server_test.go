package mcpserver

import (
	"errors"
	"os"
	"path/filepath"
	"testing"

	"github.com/dshfs/dshfs/guard"
	"github.com/dshfs/dshfs/guard/text"
	"github.com/dshfs/dshfs/identity"
)

func newServer(t *testing.T) *server {
	dir, _ := filepath.EvalSymlinks(t.TempDir())
	files, err := text.Open(dir, "")
	if err != nil {
		t.Fatal(err)
	}
	t.Cleanup(files.Close)
	return &server{files: files, root: dir, marks: map[identity.Version]guard.Mark{}}
}

func TestWriteKeepsTheMarkThatReadHid(t *testing.T) {
	s := newServer(t)
	setUp := os.WriteFile(s.root+"/f", []byte("\ufeffold"), 0o644)
	_, seen, readErr := s.read(t.Context(), nil, readInput{"f"})
	_, _, writeErr := s.write(t.Context(), nil, writeInput{readInput{"f"}, "new", seen.Version})
	if got, err := os.ReadFile(s.root + "/f"); string(got) != "\ufeffnew" {
		t.Errorf("%q, %v", got, errors.Join(setUp, readErr, writeErr, err))
	}
}

func TestNothingOutsideTheProjectIsServed(t *testing.T) {
	s, outside := newServer(t), t.TempDir()
	if err := errors.Join(os.WriteFile(outside+"/f", nil, 0o644), os.Symlink(outside, s.root+"/link")); err != nil {
		t.Fatal(err)
	}
	_, _, readErr := s.read(t.Context(), nil, readInput{"link/f"})
	_, _, writeErr := s.write(t.Context(), nil, writeInput{readInput: readInput{outside + "/new"}})
	if readErr == nil || writeErr == nil {
		t.Errorf("read: %v; write: %v", readErr, writeErr)
	}
}

func TestStateFoldersAreNotChanged(t *testing.T) {
	s := newServer(t)
	if err := errors.Join(os.MkdirAll(s.root+"/.git/hooks", 0o755), os.Symlink(".git/hooks", s.root+"/link")); err != nil {
		t.Fatal(err)
	}
	for path, refused := range map[string]bool{
		".git/hooks/pre-commit": true, "link/post-commit": true, ".dshfs/new": true, "sub/.git": true, "sub/.GIT/config": true,
		".gitignore": false, ".github/ci.yml": false,
	} {
		if _, _, err := s.write(t.Context(), nil, writeInput{readInput: readInput{path}}); (err != nil) != refused {
			t.Errorf("%s: %v", path, err)
		}
	}
}
