//go:build linux

package fusefs

import (
	"errors"
	"math"
	"slices"
	"syscall"
	"time"

	"github.com/hanwen/go-fuse/v2/fuse"
	"golang.org/x/sys/unix"

	"github.com/dshfs/dshfs/guard"
)

// lockPoll is how often a waiter looks whether a holder outside the mount has let go.
const lockPoll = 20 * time.Millisecond

// heldLock is the locks of one owner on one file. They are taken on a
// descriptor of their own, so the kernel does the range arithmetic, and
// processes outside the mount are excluded too.
type heldLock struct {
	owner  uint64
	flock  bool
	fd     int
	pid    uint32
	handle *handle // changing it takes both its node and filesystem.mu
}

func (f *filesystem) SetLk(_ <-chan struct{}, in *fuse.LkIn) fuse.Status {
	return f.setLock(nil, in, false)
}

// SetLkw gives up when interrupted. The kernel restarts the call if the signal allows.
func (f *filesystem) SetLkw(cancel <-chan struct{}, in *fuse.LkIn) fuse.Status {
	return f.setLock(cancel, in, true)
}

func (f *filesystem) setLock(cancel <-chan struct{}, in *fuse.LkIn, wait bool) fuse.Status {
	h := f.handle(in.Fh)
	n := h.node
	f.enter(n)
	defer f.leave(n)
	err := f.openReader(n)
	if err != nil {
		return f.status(err)
	}
	try := func() time.Duration {
		if err = f.tryLock(h, in); wait && errors.Is(err, unix.EAGAIN) {
			return lockPoll
		}
		return 0
	}
	interrupted := f.await(n, cancel, try)
	if interrupted == nil && errors.Is(err, unix.EAGAIN) && f.awaitCloses(n) {
		interrupted = f.await(n, cancel, try)
	}
	if interrupted != nil {
		return fuse.EINTR
	}
	return f.status(err)
}

func (l *heldLock) endsAtRelease() bool { return l.flock || l.handle.unflushed }

// abandoned reports whether the owner of an fcntl lock has exited unnoticed, because a child still has the handle.
func (l *heldLock) abandoned() bool {
	return !l.flock && l.handle.unflushed && l.pid != 0 && errors.Is(unix.Kill(int(l.pid), 0), unix.ESRCH)
}

func (f *filesystem) tryLock(h *handle, in *fuse.LkIn) error {
	n := h.node
	flock := in.LkFlags&fuse.LK_FLOCK != 0
	// A flock's owner is the address of the kernel's file, which can be reused before its RELEASE is handled.
	isOwn := func(lock *heldLock) bool {
		return lock.owner == in.Owner && lock.flock == flock && (!flock || lock.handle == h)
	}
	f.dropLocks(n, (*heldLock).abandoned)
	at := slices.IndexFunc(n.open.locks, isOwn)
	if in.Lk.Typ == unix.F_UNLCK && (at < 0 || flock || in.Lk.Start == 0 && in.Lk.End == math.MaxInt64) {
		f.dropLocks(n, isOwn)
		return nil
	}
	if at >= 0 {
		err := n.open.locks[at].set(in)
		if err == nil {
			f.mu.Lock()
			n.open.locks[at].handle = h // the RELEASE of one that its owner closed long ago must not end it
			f.mu.Unlock()
			n.open.wake()
		}
		return err
	}
	if s := n.open.save; s != nil && (s.Timed() || s.Holds()) {
		if !s.shares(h) && s.Holds() {
			return unix.EAGAIN // its writer is about to put a new inode here
		}
		f.endSaveQuietly(n)
	}
	fd, err := f.openForLocks(h)
	if err != nil {
		return unix.ENOLCK
	}
	lock := &heldLock{owner: in.Owner, flock: flock, fd: fd, pid: in.Lk.Pid, handle: h}
	if err := lock.set(in); err != nil {
		unix.Close(fd)
		return err
	}
	n.open.locks = append(n.open.locks, lock)
	f.mu.Lock()
	defer f.mu.Unlock()
	f.locks[lock] = true
	return nil
}

// openForLocks opens h's file anew, for at least what h may do.
func (f *filesystem) openForLocks(h *handle) (fd int, err error) {
	file := h.node.open.real()
	if fd, err = reopen(file, unix.O_RDWR); err != nil {
		fd, err = reopen(file, h.flags&unix.O_ACCMODE)
	}
	var st syscall.Stat_t
	if !errors.Is(err, unix.EACCES) || syscall.Fstat(file, &st) != nil {
		return fd, err
	}
	// A lock file is often made read-only by the very open that locks it.
	_ = f.retouch(h.node, h.writer, func(int) error {
		mode := st.Mode & 0o7777
		if changeMode(file, mode|0o600) == nil {
			fd, err = reopen(file, h.flags&unix.O_ACCMODE)
		}
		return changeMode(file, mode)
	})
	return fd, err
}

func (l *heldLock) set(in *fuse.LkIn) error {
	if l.flock {
		how := unix.LOCK_EX
		if in.Lk.Typ == unix.F_RDLCK {
			how = unix.LOCK_SH
		}
		return unix.Flock(l.fd, how|unix.LOCK_NB)
	}
	var region syscall.Flock_t
	in.Lk.ToFlockT(&region)
	// Such a lock belongs to its descriptor, not to the daemon.
	return syscall.FcntlFlock(uintptr(l.fd), unix.F_OFD_SETLK, &region)
}

func (f *filesystem) dropLocks(n *node, matches func(*heldLock) bool) {
	n.open.locks = slices.DeleteFunc(n.open.locks, func(lock *heldLock) bool {
		if !matches(lock) {
			return false
		}
		// Closing alone is not enough while a child of ours is between fork and exec.
		_ = unix.Flock(lock.fd, unix.LOCK_UN)
		_ = syscall.FcntlFlock(uintptr(lock.fd), unix.F_OFD_SETLK, &syscall.Flock_t{Type: unix.F_UNLCK})
		unix.Close(lock.fd)
		n.open.wake()
		f.mu.Lock()
		defer f.mu.Unlock()
		delete(f.locks, lock)
		return true
	})
}

func (f *filesystem) GetLk(_ <-chan struct{}, in *fuse.LkIn, out *fuse.LkOut) fuse.Status {
	n := f.handle(in.Fh).node
	f.enter(n)
	defer f.leave(n)
	if err := f.openReader(n); err != nil {
		return f.status(err)
	}
	f.awaitCloses(n)
	fd, holder := n.open.real(), uint32(0)
	for _, lock := range n.open.locks {
		if !lock.flock && lock.owner == in.Owner {
			fd = lock.fd // an owner's own locks are no obstacle
		} else if !lock.flock {
			holder = lock.pid
		}
	}
	var region syscall.Flock_t
	in.Lk.ToFlockT(&region)
	err := syscall.FcntlFlock(uintptr(fd), unix.F_OFD_GETLK, &region)
	out.Lk.FromFlockT(&region)
	if region.Pid < 0 {
		out.Lk.Pid = holder
	}
	return f.status(err)
}

// withLocks returns w with the locks that it or an ancestor holds.
func (f *filesystem) withLocks(w *guard.Writer) *guard.Writer {
	f.mu.RLock()
	defer f.mu.RUnlock()
	for lock := range f.locks {
		if !w.Under(lock.handle.writer) {
			continue
		}
		if path, named := f.tree.path(lock.handle.node); named {
			w = w.Holding(path)
		}
	}
	return w
}
