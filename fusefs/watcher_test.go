//go:build linux

package fusefs

import (
	"errors"
	"os"
	"path/filepath"
	"syscall"
	"testing"

	"github.com/dshfs/dshfs/publish"
)

func TestRescanDuringAFolderRenameKeepsItsWatch(t *testing.T) {
	dir := t.TempDir()
	root, err := publish.OpenRoot(dir)
	if err != nil {
		t.Fatal(err)
	}
	defer root.Close()
	var st syscall.Stat_t
	f := &filesystem{root: root, tree: newTree(&st), warn: func(err error) { t.Fatal(err) }}
	w := newWatcher(f)
	defer syscall.Close(w.notify.fd)
	f.tree.watches = w
	for _, base := range []string{"a", "b"} {
		if err := errors.Join(os.Mkdir(filepath.Join(dir, base), 0o755), root.Lstat(base, &st)); err != nil {
			t.Fatal(err)
		}
		f.tree.register(f.tree.root, base, &st)
	}
	if err := syscall.Rename(dir+"/a", dir+"/b"); err != nil {
		t.Fatal(err)
	}
	w.rescan([]*node{f.tree.find("b")}, map[string]eventMask{})
	f.tree.move(name{f.tree.root, "a"}, name{f.tree.root, "b"}, false)
	w.notify.read(map[string]eventMask{})

	if err := os.WriteFile(dir+"/b/f", []byte("new"), 0o644); err != nil {
		t.Fatal(err)
	}
	events := map[string]eventMask{}
	w.notify.read(events)
	if len(events) != 1 || !events["b/f"].hasAny(nameAppeared) || !events["b/f"].hasAny(contentChanged) {
		t.Errorf("a new b/f gave the events %v", events)
	}
}
