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

// lockPoll is how often a waiter tries again. Nothing tells the daemon when a holder outside the mount unlocks.
const lockPoll = 20 * time.Millisecond

// heldLock is the locks of one owner on one file. They are taken on the real file, through a descriptor of their own,
// so the kernel does the range arithmetic, and processes outside the mount are excluded too.
type heldLock struct {
	owner uint64
	// flock is set for flock(2), and clear for fcntl(2).
	flock bool
	fd    int
	pid   uint32
	// handle is the one through which the owner last locked. Changing it needs both node.mu and filesystem.mu.
	handle *handle
}

// SetLk serves fcntl(2) with F_SETLK, and flock(2) with LOCK_NB.
func (f *filesystem) SetLk(_ <-chan struct{}, in *fuse.LkIn) fuse.Status {
	return f.setLock(nil, in, false)
}

// SetLkw serves the calls that wait: F_SETLKW, and flock(2) without LOCK_NB. It gives up when its caller gets a signal.
// The kernel restarts the call if the signal's handler allows.
func (f *filesystem) SetLkw(cancel <-chan struct{}, in *fuse.LkIn) fuse.Status {
	return f.setLock(cancel, in, true)
}

func (f *filesystem) setLock(cancel <-chan struct{}, in *fuse.LkIn, wait bool) fuse.Status {
	h := f.handle(in.Fh)
	n := h.node
	f.lockNode(n)
	defer f.unlockNode(n)
	err := f.openReader(n)
	if err != nil {
		return f.status(err)
	}
	try := func() time.Duration {
		err = f.tryLock(h, in)
		if wait && errors.Is(err, unix.EAGAIN) {
			return lockPoll
		}
		return 0
	}
	interrupted := f.await(n, cancel, try)
	if interrupted == nil && errors.Is(err, unix.EAGAIN) {
		// In `flock f true; flock -n f true`, the second request can arrive before the first lock's RELEASE is handled.
		if waited := f.awaitCloses(n); waited {
			interrupted = f.await(n, cancel, try)
		}
	}
	if interrupted != nil {
		return fuse.EINTR
	}
	return f.status(err)
}

// endsAtRelease reports whether closing the file ends l only at RELEASE, after close(2) has returned. Other locks end
// at FLUSH.
func (l *heldLock) endsAtRelease() bool { return l.flock || l.handle.noFlush }

// ownerExited reports whether the owner of an fcntl lock has exited unnoticed. That happens if the handle gets no
// FLUSH, and a child that has inherited it holds back its RELEASE.
func (l *heldLock) ownerExited() bool {
	return !l.flock && l.handle.noFlush && l.pid != 0 && errors.Is(unix.Kill(int(l.pid), 0), unix.ESRCH)
}

// tryLock takes, changes or releases a lock without waiting. It returns EAGAIN if the caller would have to wait. The
// node must be locked.
func (f *filesystem) tryLock(h *handle, in *fuse.LkIn) error {
	n := h.node
	flock := in.LkFlags&fuse.LK_FLOCK != 0
	// A flock's owner is derived from the address of the kernel's open file. A new open can get the same address before
	// the old one's RELEASE is handled, so compare the handles too.
	isOwn := func(lock *heldLock) bool {
		return lock.owner == in.Owner && lock.flock == flock && (!flock || lock.handle == h)
	}
	f.dropLocks(n, (*heldLock).ownerExited)
	at := slices.IndexFunc(n.open.locks, isOwn)
	wholeFile := flock || in.Lk.Start == 0 && in.Lk.End == math.MaxInt64
	if in.Lk.Typ == unix.F_UNLCK && (at < 0 || wholeFile) {
		f.dropLocks(n, isOwn)
		return nil
	}
	if at >= 0 {
		err := n.open.locks[at].set(in)
		if err == nil {
			f.mu.Lock()
			// The owner may have closed the earlier handle long ago, while a child kept it open. That handle's RELEASE
			// must not end this lock.
			n.open.locks[at].handle = h
			f.mu.Unlock()
			n.open.wake()
		}
		return err
	}
	if s := n.open.save; s != nil && (s.Timed() || s.Holds()) {
		if !s.includes(h) && s.Holds() {
			// The save is about to put a new inode here, and the lock would be left on the old one.
			return unix.EAGAIN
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
	file := h.node.open.realFD()
	if fd, err = reopen(file, unix.O_RDWR); err != nil {
		fd, err = reopen(file, h.flags&unix.O_ACCMODE)
	}
	var st syscall.Stat_t
	if !errors.Is(err, unix.EACCES) {
		return fd, err
	}
	if statErr := syscall.Fstat(file, &st); statErr != nil {
		return fd, err
	}
	// An open with O_CREAT and mode 0444 may write to its new file and lock it, but the file cannot be opened for that
	// again. Allow it for a moment.
	_ = f.updateMetadata(h.node, h.writer, func(int) error {
		mode := st.Mode & 0o7777
		if chmodErr := changeMode(file, mode|0o600); chmodErr == nil {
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
	// An ordinary fcntl lock would belong to the daemon's process, and so be shared by all owners. This kind belongs to
	// its descriptor.
	return syscall.FcntlFlock(uintptr(l.fd), unix.F_OFD_SETLK, &region)
}

// dropLocks releases those of n's locks that match. n must be locked.
func (f *filesystem) dropLocks(n *node, matches func(*heldLock) bool) {
	n.open.locks = slices.DeleteFunc(n.open.locks, func(lock *heldLock) bool {
		if !matches(lock) {
			return false
		}
		// Closing alone is not enough: a child of the daemon, such as git, has a copy of the descriptor between fork
		// and exec.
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

// GetLk serves fcntl(2) with F_GETLK, which asks whether a lock would be granted.
func (f *filesystem) GetLk(_ <-chan struct{}, in *fuse.LkIn, out *fuse.LkOut) fuse.Status {
	n := f.handle(in.Fh).node
	f.lockNode(n)
	defer f.unlockNode(n)
	if err := f.openReader(n); err != nil {
		return f.status(err)
	}
	f.awaitCloses(n)
	fd := n.open.realFD()
	var holder uint32
	for _, lock := range n.open.locks {
		if !lock.flock && lock.owner == in.Owner {
			fd = lock.fd // asking through the owner's descriptor leaves its own locks out
		} else if !lock.flock {
			holder = lock.pid
		}
	}
	var region syscall.Flock_t
	in.Lk.ToFlockT(&region)
	err := syscall.FcntlFlock(uintptr(fd), unix.F_OFD_GETLK, &region)
	out.Lk.FromFlockT(&region)
	if region.Pid < 0 { // an open file description lock has no pid
		out.Lk.Pid = holder
	}
	return f.status(err)
}

// withLocks returns w with the locks that it or an ancestor holds, for a verdict: in `flock f sh -c 'echo x > f'`, the
// shell writes under its parent's lock.
func (f *filesystem) withLocks(w *guard.Writer) *guard.Writer {
	f.mu.RLock()
	defer f.mu.RUnlock()
	for lock := range f.locks {
		if !w.IsOrDescendsFrom(lock.handle.writer) {
			continue
		}
		if path, named := f.tree.path(lock.handle.node); named {
			w = w.WithLock(path)
		}
	}
	return w
}
