package view

import (
	"errors"
	"fmt"
	"os"
	"path/filepath"
	"strings"
	"time"

	"github.com/dshfs/dshfs/internal/guard/remedy"
)

// The files that a base's entry holds beside its tree.
const (
	indexName = "index"
	// manifestName is followed by the id of the git tree. The manifest is written last, so a base without one is
	// unfinished.
	manifestName = "manifest."
)

// submoduleMode is how `git ls-files --stage` marks a submodule.
const submoduleMode = "160000"

// base is a checkout of one git tree. Views share it, and it changes only while none is using it.
type base struct {
	*entry
	manifest
}

// manifest lists what a base has checked out.
type manifest struct {
	Files []string
	// Times has each file's mtime, which is that of the checkout's file when the base was made.
	Times      []int64
	Submodules []string
}

// openBase returns a base of the tree, locked for reading. If there is none, it updates an unused base of another tree,
// which writes only the files that differ.
func (s *store) openBase(repo *remedy.Repository, tree string) (*base, error) {
	b := &base{}
	err := s.locked(func() (err error) {
		for _, e := range s.entries(s.checkout + "-" + baseKind) {
			if err := load(e.path(manifestName+tree), &b.manifest); err == nil {
				b.entry = e
				return b.lock.RLock()
			}
		}
		if b.entry, err = s.idleOrNew(baseKind); err != nil {
			return err
		}
		if err := b.checkOut(repo, tree); err != nil {
			b.remove()
			return fmt.Errorf("cannot check out HEAD for the view: %w", err)
		}
		b.measure()
		return errors.Join(b.lock.Unlock(), b.lock.RLock())
	})
	if err != nil {
		return nil, err
	}
	return b, nil
}

func (b *base) checkOut(repo *remedy.Repository, tree string) error {
	if err := b.markUnfinished(); err != nil {
		return err
	}
	git := repo.With("GIT_DIR="+repo.GitDir, "GIT_WORK_TREE="+b.path(treeName), "GIT_INDEX_FILE="+b.path(indexName))
	git.Dir = b.path(treeName)
	// The index is copied into each view, so it must not refer to other files, as a split index does. The user's hooks
	// are meant for the real checkout.
	git = git.Configured("core.splitIndex=false", "index.sparse=false", "core.fsmonitor=false",
		"core.untrackedCache=false", "core.hooksPath="+os.DevNull)
	if _, err := git.Run("", "read-tree", "--reset", "-u", "--no-recurse-submodules", tree); err != nil {
		return err
	}
	records, err := git.Records("ls-files", "--stage", "-z")
	if err != nil {
		return err
	}
	b.manifest = manifest{}
	for _, record := range records {
		_, path, _ := strings.Cut(record, "\t")
		if strings.HasPrefix(record, submoduleMode) {
			b.Submodules = append(b.Submodules, path)
		} else {
			b.add(path, filepath.Join(repo.Dir, path))
		}
	}
	if _, err := git.Run("", "update-index", "-q", "--refresh"); err != nil {
		return err
	}
	return save(b.path(manifestName+tree), b.manifest)
}

// markUnfinished removes the manifest before an update. If there is none, the base is new or a crash has interrupted
// its last update, so it is emptied.
func (b *base) markUnfinished() error {
	listing, err := os.ReadDir(b.dir)
	if err != nil {
		return err
	}
	for _, item := range listing {
		if strings.HasPrefix(item.Name(), manifestName) {
			return os.Remove(b.path(item.Name()))
		}
	}
	for _, name := range []string{treeName, indexName, indexName + ".lock"} {
		if err := removeAll(b.path(name)); err != nil {
			return err
		}
	}
	return os.Mkdir(b.path(treeName), 0o777)
}

// add lists a file in the manifest, and gives it the mtime of the original in the checkout. See makeWork for why.
func (b *base) add(path, original string) {
	name := b.path(treeName, path)
	info, err := os.Lstat(name)
	if err != nil {
		return // a sparse checkout leaves it out
	}
	mtime := info.ModTime()
	if theirs, err := os.Lstat(original); err == nil {
		mtime = theirs.ModTime()
	}
	if info.Mode().IsRegular() && !mtime.Equal(info.ModTime()) {
		if err := os.Chtimes(name, time.Time{}, mtime); err != nil {
			mtime = info.ModTime()
		}
	}
	b.Files = append(b.Files, path)
	b.Times = append(b.Times, mtime.UnixNano())
}

// changedTimes returns the files whose mtime in the checkout at top is not the base's, each with that time.
func (b *base) changedTimes(top string) map[string]time.Time {
	newTimes := map[string]time.Time{}
	for i, mtime := range mtimes(top, b.Files) {
		if mtime != b.Times[i] {
			newTimes[b.Files[i]] = time.Unix(0, mtime)
		}
	}
	return newTimes
}
