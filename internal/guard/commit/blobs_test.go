//go:build unix

package commit

import (
	"io/fs"
	"os"
	"path/filepath"
	"testing"

	"github.com/dshfs/dshfs/guard/report"
	"github.com/dshfs/dshfs/identity"
	"github.com/dshfs/dshfs/internal/guard/authorship"
	"github.com/dshfs/dshfs/internal/guard/remedy"
	"github.com/dshfs/dshfs/internal/guard/workspace"
)

// newCommitter returns one for an empty repository, which converts line endings and stores *.up in capitals.
func newCommitter(t *testing.T) *committer {
	t.Setenv("GIT_CONFIG_GLOBAL", os.DevNull)
	dir := t.TempDir()
	if _, err := (&remedy.Git{Dir: dir}).Run("", "init", "-q", "--template="); err != nil {
		t.Fatal(err)
	}
	if err := os.WriteFile(filepath.Join(dir, ".gitattributes"), []byte("* text=auto\n*.up filter=up\n"), 0o644); err != nil {
		t.Fatal(err)
	}
	remedies := remedy.Service{Workspace: workspace.Open(workspace.Place{Root: dir}, identity.Label{})}
	repo, err := remedies.Repository(".")
	if err != nil {
		t.Fatal(err)
	}
	repo.Git = repo.Configured("filter.up.clean=tr a-z A-Z", "filter.up.smudge=tr A-Z a-z")
	return &committer{remedies: remedies, repo: repo, scratch: t.TempDir()}
}

func TestTextsAreConvertedAsGitConvertsFiles(t *testing.T) {
	files := []struct {
		path                     string
		mode                     fs.FileMode
		text, stored, checkedOut string
	}{
		{"plain", 0o644, "one\n", "one\n", "one\n"},
		{"empty", 0o644, "", "", ""},
		{"d/line\nbreak", 0o755, "done\nget-mark :1", "done\nget-mark :1", "done\nget-mark :1"},
		{"windows", 0o644, "one\r\n", "one\n", "one\n"},
		{"binary", 0o644, "\x00\r\n", "\x00\r\n", "\x00\r\n"},
		{"filtered.up", 0o644, "one\n", "ONE\n", "one\n"},
		{"link.up", fs.ModeSymlink, "Target", "Target", "Target"},
	}
	var shares []report.Share
	for _, f := range files {
		text := authorship.Text{Content: f.text, Exists: true}
		shares = append(shares, report.Share{Content: report.Content{Path: f.path, Mode: f.mode, Text: text}})
	}
	c := newCommitter(t)
	head, err := c.repo.Head()
	if err != nil {
		t.Fatal(err)
	}
	tree, err := c.writeTree(head, shares)
	if err != nil {
		t.Fatal(err)
	}
	changes, err := diff(c.repo.Git, "diff-tree", head.Tree, tree)
	if err != nil {
		t.Fatal(err)
	}
	checkedOut, err := c.readFiles(changes)
	if err != nil {
		t.Fatal(err)
	}
	for _, f := range files {
		if stored, err := c.repo.Run("", "cat-file", "blob", tree+":"+f.path); stored != f.stored || err != nil {
			t.Errorf("%q is stored as %q (%v), want %q", f.path, stored, err, f.stored)
		}
		if got := checkedOut[f.path]; !got.Exists || got.Mode != f.mode || string(got.Content) != f.checkedOut {
			t.Errorf("%q is checked out as %q with mode %v, want %q", f.path, got.Content, got.Mode, f.checkedOut)
		}
	}
}
