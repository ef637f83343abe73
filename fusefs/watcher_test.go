//go:build linux

package fusefs

import (
	"errors"
	"os"
	"path/filepath"
	"slices"
	"syscall"
	"testing"

	"github.com/fsnotify/fsnotify"

	"github.com/dshfs/dshfs/publish"
)

func TestWatchingAfreshInTheMiddleOfAFoldersRename(t *testing.T) {
	dir := t.TempDir()
	root, err := publish.OpenRoot(dir)
	if err != nil {
		t.Fatal(err)
	}
	defer root.Close()
	var st syscall.Stat_t
	f := &filesystem{root: root, tree: newTree(&st), warn: func(err error) { t.Fatal(err) }}
	w := newWatcher(f)
	defer w.notify.Close()
	f.tree.watches = w
	for _, base := range []string{"a", "b"} {
		if err := errors.Join(os.Mkdir(filepath.Join(dir, base), 0o755), root.Lstat(base, &st)); err != nil {
			t.Fatal(err)
		}
		f.tree.adopt(f.tree.root, base, &st)
	}
	// Nobody takes the first event, so fsnotify hears nothing of the rename.
	if err := errors.Join(os.WriteFile(dir+"/a/f", nil, 0o644), syscall.Rename(dir+"/a", dir+"/b")); err != nil {
		t.Fatal(err)
	}
	w.suspect([]*node{f.tree.find("b")}, map[string]fsnotify.Op{})
	f.tree.move(name{f.tree.root, "a"}, name{f.tree.root, "b"}, false)
	if got := w.notify.WatchList(); !slices.Equal(got, []string{filepath.Clean(root.Path("b"))}) {
		t.Errorf("watched: %q", got)
	}
}
