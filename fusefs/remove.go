//go:build linux

package fusefs

import (
	"slices"
	"syscall"

	"github.com/hanwen/go-fuse/v2/fuse"
	"golang.org/x/sys/unix"

	"github.com/dshfs/dshfs/internal/guard/policy"
	"github.com/dshfs/dshfs/internal/guard/scope"
)

// Unlink serves unlink(2). Removing a guarded file needs a verdict, and its content goes to history.
func (f *filesystem) Unlink(_ <-chan struct{}, in *fuse.InHeader, base string) fuse.Status {
	return f.status(f.remove(in, base, 0))
}

// Rmdir serves rmdir(2). The folder is empty, so there is no verdict, but its mode is recorded for a restore.
func (f *filesystem) Rmdir(_ <-chan struct{}, in *fuse.InHeader, base string) fuse.Status {
	return f.status(f.remove(in, base, unix.AT_REMOVEDIR))
}

func (f *filesystem) remove(in *fuse.InHeader, base string, flags int) error {
	at, err := f.locate(in, base)
	if err != nil {
		return err
	}
	f.noteGitRemoval(in.Pid, at.path)
	// Files in .git are not guarded, but the guard does hear of an unusual removal there, as by `rm -r .git`.
	inRepository := at.writer == nil && f.guard.Scope.InRepository(at.path)
	if inRepository {
		at.writer = f.guard.RepositoryRemover(int(in.Pid))
	}
	n := f.nodeAt(at.name)
	f.lockNode(n)
	defer f.unlockNode(n)
	if err := f.endOrYieldToSave(n, at.writer, policy.Remove); err != nil {
		return err
	}
	if at.path, err = f.tree.childPath(at.parent, base); err != nil {
		return err
	}
	defer f.guard.Scope.Changed(at.path)
	remove := func() error {
		return f.withPin(n, at.writer, func() error {
			err := f.root.At(at.path, func(dir int, base string) error { return unix.Unlinkat(dir, base, flags) })
			if err == nil {
				f.tree.remove(at.parent, base)
				at.parent.noteEntriesChanged()
			}
			return err
		})
	}
	switch {
	case at.writer == nil:
		return remove()
	case flags == 0:
		err = f.updateMetadataAt(f.otherNames(n, at.path), at.writer, func() error {
			return f.guard.Remove(f.withLocks(at.writer), at.path, remove)
		})
		f.packIfOpen(n)
		f.refuseOpenSave(n, at.writer, err)
		return err
	}
	stat, _ := f.root.Stat(at.path)
	if err := remove(); err != nil {
		return err
	}
	// A folder counts as guarded if a file in it would be, here one named "-".
	if inRepository || f.guard.Scope.Classify(at.path+"/-") == scope.Guarded {
		f.guard.RemovedFolder(at.writer, at.path, stat)
	} else {
		f.guard.Scope.Removed(at.path)
	}
	return nil
}

// packIfOpen is called after n has been removed or replaced. The guard may have kept it by moving the file itself into
// history, where a program that still has it open to write could change it. In that case history copies the content
// now.
func (f *filesystem) packIfOpen(n *node) {
	if n.open == nil {
		return
	}
	if _, named := f.tree.path(n); named {
		return
	}
	var st syscall.Stat_t
	err := syscall.Fstat(n.open.realFD(), &st)
	inHistory := err == nil && st.Nlink > 0 // it has no name in the workspace, but still has a link
	if inHistory && slices.ContainsFunc(n.open.handles, (*handle).writes) {
		if err := f.guard.History.PackMoved(); err != nil {
			f.warn(err)
		}
	}
}
