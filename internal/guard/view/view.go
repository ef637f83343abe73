// Package view runs commands on HEAD plus one actor's share, while others go on editing the checkout. Start at
// View.build and View.Run.
//
// A view has three layers. The base is a checkout of HEAD, which all views share (base.go). The work layer has the
// files that differ from that (work.go). The upper layer takes what commands write. It starts with a .git of the view's
// own (gitdir.go), and with the checkout's ignored files (included.go).
//
// On Linux the layers are mounted over the checkout's path, in a private namespace (overlay_linux.go). Where that is
// forbidden, they are copied to another path (copy.go). store.go says where all this is kept.
package view

import (
	"errors"
	"fmt"
	"os"
	"path/filepath"
	"time"

	"golang.org/x/sync/errgroup"

	"github.com/dshfs/dshfs/guard/report"
	"github.com/dshfs/dshfs/identity"
	"github.com/dshfs/dshfs/internal/guard/history"
	"github.com/dshfs/dshfs/internal/guard/remedy"
)

// View is one state of a checkout, in which commands run one after another.
// Its paths are from the top of the repository, with slashes.
type View struct {
	// OnFallback, if set, is called when the view cannot be mounted, and is a copy at another path instead.
	OnFallback func(path string, cause error)

	repo    *remedy.Repository
	store   *store
	base    *base
	scratch *entry // this view's own layers
	copy    *entry // nil unless the view is at another path

	// files maps each tracked path to the folder of the layer that has it.
	files map[string]string
	// folders has every folder with a tracked file below it.
	folders map[string]bool
	// removed are the files and whole folders of the base that the view lacks.
	removed []string
	// included is what the view takes from the checkout unchanged, such as node_modules.
	included []inclusion
	// mounts is nil until the first command.
	mounts *plan
}

// Open returns a view of HEAD plus the actor's uncommitted work, or of HEAD alone if actor is empty. dir is a path in
// the workspace. If it is in a submodule or a worktree, the view is of that.
func Open(remedies remedy.Service, dir string, actor identity.Actor) (*View, error) {
	repo, err := remedies.Repository(dir)
	if err != nil {
		return nil, err
	}
	const tries = 10
	for range tries {
		v, err := openAtHead(remedies, repo, actor)
		if !errors.Is(err, errHeadMoved) {
			return v, err
		}
	}
	return nil, errHeadMoved
}

var errHeadMoved = errors.New("HEAD keeps moving: run this again")

func openAtHead(remedies remedy.Service, repo *remedy.Repository, actor identity.Actor) (*View, error) {
	head, err := repo.Head()
	if err != nil {
		return nil, err
	}
	return open(repo, head, func(dirty []string) (map[string]File, error) {
		var shares []report.Share
		if actor != "" {
			query := report.ShareQuery{Actor: actor, Use: report.ForCommit, Paths: inWorkspace(repo, dirty)}
			shares, err = remedies.SeparateShares(query)
		}
		// If HEAD has moved meanwhile, the shares may be relative to another commit than the view's base.
		if now, _ := repo.Head(); now != head {
			return nil, errHeadMoved
		}
		work := map[string]File{}
		for _, share := range shares {
			work[repo.InRepo(share.Path)] = File{share.Text.Exists, []byte(share.Text.Content), share.Mode}
		}
		return work, err
	})
}

// OpenWith returns a view of a commit in which these paths have other files, or none.
func OpenWith(repo *remedy.Repository, head remedy.Head, work map[string]File) (*View, error) {
	return open(repo, head, func([]string) (map[string]File, error) { return work, nil })
}

// workFunc returns the work to show, given the paths at which the checkout differs from HEAD.
type workFunc func(dirty []string) (map[string]File, error)

func open(repo *remedy.Repository, head remedy.Head, findWork workFunc) (*View, error) {
	v := &View{repo: repo}
	if err := v.build(head, findWork); err != nil {
		v.Close()
		return nil, err
	}
	return v, nil
}

// build makes the layers. The two slow steps, `git status` and the stat of every tracked file, run side by side.
func (v *View) build(head remedy.Head, findWork workFunc) (err error) {
	if v.store, err = openStore(v.repo.Dir); err != nil {
		return err
	}
	if v.scratch, err = v.store.take(scratchKind); err != nil {
		return err
	}
	var checkout status
	var work map[string]File
	var newTimes map[string]time.Time
	var steps errgroup.Group
	steps.Go(func() (err error) {
		if checkout, err = readStatus(v.repo); err != nil {
			return err
		}
		work, err = findWork(checkout.dirty)
		return err
	})
	steps.Go(func() (err error) {
		if v.base, err = v.store.openBase(v.repo, head.Tree); err != nil {
			return err
		}
		steps.Go(func() error { return v.makeGitDir(head) })
		newTimes = v.base.changedTimes(v.repo.Dir)
		return nil
	})
	if err := steps.Wait(); err != nil {
		return err
	}
	if err := v.makeWork(work, checkout.dirty, newTimes); err != nil {
		return fmt.Errorf("cannot make the view: %w", err)
	}
	v.included = v.listIncluded(checkout.ignored)
	return nil
}

// GitDir returns the view's .git, as it is reached from outside the view. A command may move it.
func (v *View) GitDir() string { return filepath.Join(v.writableDir(), ".git") }

// writableDir returns the folder that the commands' writes go to.
func (v *View) writableDir() string {
	if v.copy != nil {
		return v.copy.path(treeName)
	}
	return v.scratch.path(upperName)
}

// Close discards what the commands wrote.
func (v *View) Close() {
	if v.scratch != nil {
		v.scratch.remove()
	}
	if v.base != nil {
		v.base.release()
	}
	if v.copy != nil {
		v.copy.measure()
		v.copy.release()
	}
	if v.store != nil {
		v.store.sweep()
	}
}

// isState reports whether path is dshfs's state folder, or in it.
func (v *View) isState(path string) bool {
	_, inside := identity.Within(v.repo.InRepo(history.Dir), path)
	return inside
}

func exists(name string) bool {
	_, err := os.Lstat(name)
	return err == nil
}
