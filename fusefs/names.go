//go:build linux

package fusefs

import (
	"errors"
	"path"
	"slices"
	"strings"
	"syscall"
	"time"

	"github.com/hanwen/go-fuse/v2/fuse"
	"golang.org/x/sys/unix"

	"github.com/dshfs/dshfs/guard"
	"github.com/dshfs/dshfs/identity"
	"github.com/dshfs/dshfs/internal/guard/policy"
	"github.com/dshfs/dshfs/internal/guard/scope"
	"github.com/dshfs/dshfs/publish"
)

// place is a name that a request creates or removes.
type place struct {
	name
	path string
	// writer is nil if the guard has no interest in the path.
	writer *guard.Writer
}

// locate finds a name, and who is asking. No lock may be held.
func (f *filesystem) locate(in *fuse.InHeader, base string) (at place, err error) {
	at.name = name{f.tree.node(in.NodeId), base}
	if f.hidden(at.parent, base) {
		return at, unix.EPERM
	}
	if at.path, err = f.tree.childPath(at.parent, base); err == nil {
		at.writer, err = f.guard.Access(int(in.Pid), true, at.path)
	}
	return at, err
}

// withName runs do while the path of a name cannot move.
func (f *filesystem) withName(in *fuse.InHeader, base string, do func(place) error) error {
	at, err := f.locate(in, base)
	if err != nil {
		return err
	}
	f.moves.RLock()
	defer f.moves.RUnlock()
	if at.path, err = f.tree.childPath(at.parent, base); err != nil {
		return err
	}
	defer f.guard.Scope.Changed(at.path)
	if err = do(at); err == nil {
		at.parent.changedEntries()
	}
	return err
}

// giveTo makes a new file its creator's, when root serves another user.
func (f *filesystem) giveTo(owner fuse.Owner, at place) {
	if f.forOthers && owner != (fuse.Owner{}) {
		_ = f.root.At(at.path, func(dir int, base string) error {
			return unix.Fchownat(dir, base, int(owner.Uid), groupFor(owner, dir), unix.AT_SYMLINK_NOFOLLOW)
		})
	}
}

// groupFor returns -1, no change, if the folder hands down its own group.
func groupFor(owner fuse.Owner, dir int) int {
	var st syscall.Stat_t
	if syscall.Fstat(dir, &st) == nil && st.Mode&syscall.S_ISGID != 0 {
		return -1
	}
	return int(owner.Gid)
}

// makeEntry creates a name with create, and fills out for it. A file is judged first.
func (f *filesystem) makeEntry(in *fuse.InHeader, base string, isFile bool, out *fuse.EntryOut, create func(dir int, base string) error) fuse.Status {
	return f.status(f.withName(in, base, func(at place) error {
		err := f.arrive(at, isFile, func() error {
			err := f.root.At(at.path, create)
			if err == nil {
				f.giveTo(in.Owner, at)
			}
			return err
		})
		if err != nil {
			return err
		}
		return f.lookUp(at.parent, base, out, func(st *syscall.Stat_t) error { return f.root.Lstat(at.path, st) })
	}))
}

func (f *filesystem) arrive(at place, isFile bool, create func() error) error {
	if at.writer == nil || !isFile {
		return create()
	}
	return f.guard.Arrive(at.writer, at.path, create)
}

func (f *filesystem) Mkdir(_ <-chan struct{}, in *fuse.MkdirIn, base string, out *fuse.EntryOut) fuse.Status {
	mode := f.masked(in.NodeId, in.Mode, in.Umask)
	return f.makeEntry(&in.InHeader, base, false, out, func(dir int, base string) error { return unix.Mkdirat(dir, base, mode) })
}

func (f *filesystem) Mknod(_ <-chan struct{}, in *fuse.MknodIn, base string, out *fuse.EntryOut) fuse.Status {
	mode := f.masked(in.NodeId, in.Mode, in.Umask)
	return f.makeEntry(&in.InHeader, base, mode&syscall.S_IFMT == syscall.S_IFREG, out, func(dir int, base string) error {
		return makeNode(dir, base, mode, int(in.Rdev))
	})
}

func (f *filesystem) Symlink(_ <-chan struct{}, in *fuse.InHeader, target, base string, out *fuse.EntryOut) fuse.Status {
	return f.makeEntry(in, base, true, out, func(dir int, base string) error { return unix.Symlinkat(target, dir, base) })
}

func (f *filesystem) Link(_ <-chan struct{}, in *fuse.LinkIn, base string, out *fuse.EntryOut) fuse.Status {
	n := f.tree.node(in.Oldnodeid)
	return f.status(f.withName(&in.InHeader, base, func(at place) error {
		n.mu.Lock()
		defer n.mu.Unlock()
		f.endSaveQuietly(n)
		var st syscall.Stat_t
		err := f.retouch(n, at.writer, func(fd int) error {
			err := f.arrive(at, true, func() error {
				return f.root.At(at.path, func(dir int, base string) error {
					return unix.Linkat(unix.AT_FDCWD, publish.FDPath(fd), dir, base, linkReferent)
				})
			})
			return errors.Join(err, syscall.Fstat(fd, &st))
		})
		if err == nil {
			f.fillEntry(f.tree.adopt(at.parent, base, &st), at.parent, &st, out)
		}
		return err
	}))
}

func (f *filesystem) Unlink(_ <-chan struct{}, in *fuse.InHeader, base string) fuse.Status {
	return f.status(f.remove(in, base, 0))
}

func (f *filesystem) Rmdir(_ <-chan struct{}, in *fuse.InHeader, base string) fuse.Status {
	return f.status(f.remove(in, base, unix.AT_REMOVEDIR))
}

func (f *filesystem) remove(in *fuse.InHeader, base string, flags int) error {
	at, err := f.locate(in, base)
	if err != nil {
		return err
	}
	f.removingGit(in.Pid, at.path)
	inRepository := at.writer == nil && f.guard.Scope.InRepository(at.path)
	if inRepository {
		at.writer = f.guard.RepositoryRemover(int(in.Pid))
	}
	n := f.nodeAt(at.name)
	f.enter(n)
	defer f.leave(n)
	if err := f.makeWay(n, at.writer, policy.Remove); err != nil {
		return err
	}
	if at.path, err = f.tree.childPath(at.parent, base); err != nil {
		return err
	}
	defer f.guard.Scope.Changed(at.path)
	remove := func() error {
		return f.unlink(n, at.writer, func() error {
			err := f.root.At(at.path, func(dir int, base string) error { return unix.Unlinkat(dir, base, flags) })
			if err == nil {
				f.tree.remove(at.parent, base)
				at.parent.changedEntries()
			}
			return err
		})
	}
	switch {
	case at.writer == nil:
		return remove()
	case flags == 0:
		err = f.retouchAt(f.otherNames(n, at.path), at.writer, func() error {
			return f.guard.Remove(f.withLocks(at.writer), at.path, remove)
		})
		f.packIfOpen(n)
		f.overtake(n, at.writer, err)
		return err
	}
	stat, _ := f.root.Stat(at.path)
	if err = remove(); err == nil && (inRepository || f.guard.Scope.Classify(at.path+"/-") == scope.Guarded) {
		f.guard.RemovedFolder(at.writer, at.path, stat)
	} else if err == nil {
		f.guard.Scope.Removed(at.path)
	}
	return err
}

// packIfOpen comes after n may have been moved into history. A program that has it open could go on to change it there.
func (f *filesystem) packIfOpen(n *node) {
	if n.open == nil {
		return
	}
	var st syscall.Stat_t
	if _, named := f.tree.path(n); !named && syscall.Fstat(n.open.real(), &st) == nil && st.Nlink > 0 &&
		slices.ContainsFunc(n.open.handles, (*handle).writes) {
		if err := f.guard.History.PackMoved(); err != nil {
			f.warn(err)
		}
	}
}

// nodeAt returns the node at a name, or a stand-in that can be locked if there is none.
func (f *filesystem) nodeAt(at name) *node {
	if n := f.tree.child(at.parent, at.base); n != nil {
		return n
	}
	return &node{pin: noFD}
}

func (f *filesystem) Rename(_ <-chan struct{}, in *fuse.RenameIn, fromBase, toBase string) fuse.Status {
	from, to := name{f.tree.node(in.NodeId), fromBase}, name{f.tree.node(in.Newdir), toBase}
	if f.hidden(to.parent, toBase) {
		return fuse.EPERM
	}
	r := renaming{f: f, from: from, to: to, flags: uint(in.Flags), source: f.nodeAt(from), target: f.nodeAt(to)}
	err := r.findPaths()
	if err == nil {
		r.writer, err = f.guard.Access(int(in.Pid), true, r.fromPath, r.toPath)
	}
	switch {
	case err != nil:
	case r.source.kind == syscall.S_IFDIR || r.target.kind == syscall.S_IFDIR:
		err = r.folder()
	case r.source != r.target:
		err = r.file()
	}
	f.guard.Scope.Changed(r.fromPath)
	f.guard.Scope.Changed(r.toPath)
	return f.status(err)
}

type renaming struct {
	f                *filesystem
	from, to         name
	fromPath, toPath string
	source, target   *node
	flags            uint
	writer           *guard.Writer
}

func (r *renaming) exchanges() bool { return r.flags&renameExchange != 0 }

func (r *renaming) findPaths() (err error) {
	if r.fromPath, err = r.f.tree.childPath(r.from.parent, r.from.base); err == nil {
		r.toPath, err = r.f.tree.childPath(r.to.parent, r.to.base)
	}
	return err
}

func (r *renaming) rename() error {
	return r.f.unlink(r.target, r.writer, func() error {
		err := r.f.root.Between(r.fromPath, r.toPath, func(fromDir int, fromBase string, toDir int, toBase string) error {
			return renameAt(fromDir, fromBase, toDir, toBase, r.flags)
		})
		if err == nil {
			r.f.tree.move(r.from, r.to, r.exchanges())
			r.from.parent.changedEntries()
			r.to.parent.changedEntries()
		}
		return err
	})
}

func (r *renaming) file() error {
	f := r.f
	f.enter(r.target)
	defer f.leave(r.target)
	if err := f.makeWay(r.target, r.writer, policy.Replace); err != nil {
		return err
	}
	// The kernel has locked both files, so no other rename can want them in another order.
	r.source.mu.Lock()
	defer r.source.mu.Unlock()
	if err := f.endSaveBeforeMove(r.source, r.writer); err != nil {
		return err
	}
	if err := r.findPaths(); err != nil {
		return err
	}
	r.source.touched = time.Now().Unix()
	if r.writer == nil {
		return r.rename()
	}
	merged := false
	err := f.retouchAt(append(f.otherNames(r.source, r.fromPath), f.otherNames(r.target, r.toPath)...), r.writer, func() (err error) {
		merged, err = f.guard.Rename(f.withLocks(r.writer), r.fromPath, r.toPath, r.exchanges(), r.rename)
		return err
	})
	f.packIfOpen(r.target)
	if err == nil && r.target.id != 0 {
		r.source.contended = time.Now()
	}
	f.overtake(r.target, r.writer, err)
	if merged {
		r.source.cached = identity.Version{}
		f.dropAttributes(r.source)
	}
	return err
}

func (r *renaming) folder() error {
	f := r.f
	f.moves.Lock()
	defer f.moves.Unlock()
	if err := r.findPaths(); err != nil {
		return err
	}
	for _, n := range f.savingNodes() {
		if at, _ := f.tree.path(n); below(r.fromPath, at) || below(r.toPath, at) {
			n.mu.Lock()
			f.endSaveQuietly(n)
			n.mu.Unlock()
		}
	}
	r.target.mu.Lock()
	defer r.target.mu.Unlock()
	if r.writer == nil {
		return r.rename()
	}
	return f.guard.RenameFolder(r.writer, r.fromPath, r.toPath, r.exchanges(), r.rename)
}

func below(dir, file string) bool { return strings.HasPrefix(path.Clean(file)+"/", dir+"/") }
