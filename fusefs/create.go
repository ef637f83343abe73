//go:build linux

package fusefs

import (
	"errors"
	"io/fs"
	"syscall"
	"time"

	"github.com/hanwen/go-fuse/v2/fuse"
	"golang.org/x/sys/unix"

	"github.com/dshfs/dshfs/guard"
	"github.com/dshfs/dshfs/identity"
	"github.com/dshfs/dshfs/internal/guard/gitguard"
	"github.com/dshfs/dshfs/internal/guard/save"
	"github.com/dshfs/dshfs/publish"
)

// Create serves open(2) with O_CREAT, when the kernel has found no file of that name. The new file is visible, and
// empty, from now on. It needs a verdict too: its writer may be working from a copy of a file that someone has since
// deleted.
func (f *filesystem) Create(_ <-chan struct{}, in *fuse.CreateIn, base string, out *fuse.CreateOut) fuse.Status {
	h := &handle{flags: int(in.Flags) &^ unix.O_TRUNC}
	kind := save.Replace
	if h.flags&unix.O_APPEND != 0 {
		kind = save.Append
	}
	mode := f.applyUmask(in.NodeId, in.Mode, in.Umask)
	err := f.withName(&in.InHeader, base, func(at location) error {
		fd := noFD
		create := func() (created identity.Version, err error) {
			if fd, err = f.root.OpenFD(at.path, unix.O_RDWR|unix.O_CREAT|unix.O_EXCL, mode); err != nil {
				return created, err
			}
			if err = checkDescriptorLimit(fd); err != nil {
				return created, errors.Join(err, f.root.Remove(at.path))
			}
			keepingPrivileges(fd, mode, func() { f.chownToCaller(in.Owner, at) })
			return versionOf(fd), nil
		}
		var begun *guard.Save
		var err error
		h.writer = at.writer
		if h.writer == nil {
			_, err = create()
		} else {
			begun, err = f.guard.Create(f.withLocks(h.writer), at.path, kind, create)
		}
		if err != nil {
			if fd != noFD {
				unix.Close(fd)
				// The kernel has cached that the name is absent, but a failing disk may not have let us remove the file
				// again.
				go f.invalidateEntry(at.parent, base)
			}
			return err
		}
		if gitguard.IsRefLock(at.path) {
			h.refLock.Store(&at.path)
		}
		f.openNew(h, at.parent, base, fd, begun, out)
		return nil
	})
	if errors.Is(err, fs.ErrExist) && h.flags&unix.O_EXCL == 0 {
		// The file has just appeared underneath the mount. On ESTALE the kernel looks again, and opens it.
		return statusStale
	}
	return f.status(err)
}

// openNew makes h the first handle of a file that has just been created. parent is nil for O_TMPFILE. It needs pathsMu.
func (f *filesystem) openNew(h *handle, parent *node, base string, fd int, begun *guard.Save, out *fuse.CreateOut) {
	var st syscall.Stat_t
	_ = syscall.Fstat(fd, &st) // cannot fail on an open file
	f.deleted.noteCreation()
	n := f.tree.register(parent, base, &st)
	n.mu.Lock()
	defer n.mu.Unlock()
	h.node = n
	n.cached = identity.FromSyscall(&st).Version
	n.changedAt = time.Now().Unix()
	f.attach(h, fd, true, true)
	if begun != nil {
		h.failed = f.trackSave(h, begun, true)
	}
	if parent == nil {
		parent = f.tree.root
		f.pin(n)
	}
	f.fillEntry(n, parent, &st, &out.EntryOut)
	f.fillOpen(h, true, &out.OpenOut)
}

// Tmpfile serves open(2) with O_TMPFILE, which creates a file without a name.
func (f *filesystem) Tmpfile(_ <-chan struct{}, in *fuse.CreateIn, out *fuse.CreateOut) fuse.Status {
	parent := f.tree.node(in.NodeId)
	mode := f.applyUmask(in.NodeId, in.Mode, in.Umask)
	h := &handle{flags: int(in.Flags) &^ unix.O_TRUNC}
	// linkat(2) may give the file a name while it is still being written, so identify the writer now, as for any file
	// in this folder.
	path, err := f.tree.childPath(parent, "-")
	if err == nil {
		h.writer, err = f.guard.Access(int(in.Pid), true, path)
	}
	if err != nil {
		return f.status(err)
	}
	f.lockNode(parent)
	defer f.unlockNode(parent)
	return f.status(f.withFile(parent, func(dir int) error {
		flags := unix.O_TMPFILE | unix.O_RDWR | unix.O_CLOEXEC | int(in.Flags)&unix.O_EXCL
		fd, err := unix.Openat(dir, ".", flags, mode&0o7777)
		if err != nil {
			return err
		}
		if f.servesOthers {
			keepingPrivileges(fd, mode, func() { _ = unix.Fchown(fd, int(in.Uid), groupFor(in.Owner, dir)) })
		}
		f.openNew(h, nil, "", fd, nil, out)
		return nil
	}))
}

// makeEntry creates a name with create, and fills out for it. isFile is set for a regular file or a symlink, which
// needs a verdict.
func (f *filesystem) makeEntry(
	in *fuse.InHeader, base string, isFile bool, out *fuse.EntryOut, create func(dir int, base string) error,
) fuse.Status {
	return f.status(f.withName(in, base, func(at location) error {
		err := f.createIfAllowed(at, isFile, func() error {
			err := f.root.At(at.path, create)
			if err == nil {
				f.chownToCaller(in.Owner, at)
			}
			return err
		})
		if err != nil {
			return err
		}
		return f.lookUp(at.parent, base, out, func(st *syscall.Stat_t) error { return f.root.Lstat(at.path, st) })
	}))
}

func (f *filesystem) createIfAllowed(at location, isFile bool, create func() error) error {
	if at.writer == nil || !isFile {
		return create()
	}
	return f.guard.CreateLink(at.writer, at.path, create)
}

// Mkdir serves mkdir(2).
func (f *filesystem) Mkdir(_ <-chan struct{}, in *fuse.MkdirIn, base string, out *fuse.EntryOut) fuse.Status {
	mode := f.applyUmask(in.NodeId, in.Mode, in.Umask)
	return f.makeEntry(&in.InHeader, base, false, out, func(dir int, base string) error {
		return unix.Mkdirat(dir, base, mode)
	})
}

// Mknod serves mknod(2), mkfifo(3), and bind(2) on a Unix socket.
func (f *filesystem) Mknod(_ <-chan struct{}, in *fuse.MknodIn, base string, out *fuse.EntryOut) fuse.Status {
	mode := f.applyUmask(in.NodeId, in.Mode, in.Umask)
	isFile := mode&syscall.S_IFMT == syscall.S_IFREG
	return f.makeEntry(&in.InHeader, base, isFile, out, func(dir int, base string) error {
		return unix.Mknodat(dir, base, mode, int(in.Rdev))
	})
}

// Symlink serves symlink(2).
func (f *filesystem) Symlink(
	_ <-chan struct{}, in *fuse.InHeader, target, base string, out *fuse.EntryOut,
) fuse.Status {
	return f.makeEntry(in, base, true, out, func(dir int, base string) error {
		return unix.Symlinkat(target, dir, base)
	})
}

// Link serves link(2). It ends the file's open save first, so that the link is made to the published file and not to a
// staging file.
func (f *filesystem) Link(_ <-chan struct{}, in *fuse.LinkIn, base string, out *fuse.EntryOut) fuse.Status {
	n := f.tree.node(in.Oldnodeid)
	return f.status(f.withName(&in.InHeader, base, func(at location) error {
		n.mu.Lock()
		defer n.mu.Unlock()
		f.endSaveQuietly(n)
		var st syscall.Stat_t
		err := f.updateMetadata(n, at.writer, func(fd int) error {
			err := f.createIfAllowed(at, true, func() error {
				return f.root.At(at.path, func(dir int, base string) error {
					// This follows only the link in /proc, to the file that fd refers to, even if that is a symlink.
					return unix.Linkat(unix.AT_FDCWD, publish.FDPath(fd), dir, base, unix.AT_SYMLINK_FOLLOW)
				})
			})
			return errors.Join(err, syscall.Fstat(fd, &st))
		})
		if err == nil {
			linked := f.tree.register(at.parent, base, &st)
			f.fillEntry(linked, at.parent, &st, out)
		}
		return err
	}))
}
