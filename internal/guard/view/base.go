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

// What a base holds beside its tree.
const (
	indexName = "index"
	// manifestName is followed by the id of the git tree. It is written last, so a base without one is unfinished.
	manifestName = "manifest."
)

// base is a checkout of one git tree. Views share it, and it changes only while none is using it.
type base struct {
	*entry
	manifest
}

type manifest struct {
	Files []string
	// Times has each file's mtime, which is that of the checkout's file when the base was made.
	Times      []int64
	Submodules []string
}

// openBase returns a base of the tree. If there is none, it brings an idle one up to date.
func (s *store) openBase(repo *remedy.Repository, tree string) (*base, error) {
	b := &base{}
	err := s.locked(func() (err error) {
		for _, b.entry = range s.entries(s.checkout + "-" + baseKind) {
			if load(b.path(manifestName+tree), &b.manifest) == nil {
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
	// The index is copied into each view, so it must stand alone. No hook is about this checkout.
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
		if strings.HasPrefix(record, "160000") {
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

// markUnfinished removes the manifest. If a crash has left none, nothing else can be trusted either.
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

// add lists a file, and gives it the time of the checkout's.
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
	if info.Mode().IsRegular() && !mtime.Equal(info.ModTime()) && os.Chtimes(name, time.Time{}, mtime) != nil {
		mtime = info.ModTime()
	}
	b.Files = append(b.Files, path)
	b.Times = append(b.Times, mtime.UnixNano())
}

// retimedIn returns the files that have another mtime in the checkout, with that time.
func (b *base) retimedIn(top string) map[string]time.Time {
	retimed := map[string]time.Time{}
	for i, mtime := range mtimes(top, b.Files) {
		if mtime != b.Times[i] {
			retimed[b.Files[i]] = time.Unix(0, mtime)
		}
	}
	return retimed
}
