//go:build linux

package fusefs

import (
	"sync"
	"syscall"
	"time"

	"golang.org/x/sys/unix"

	"github.com/dshfs/dshfs/guard"
)

// A deleted file is kept open, or pinned, until the kernel forgets its node, and is freed some time after that.

// withPin runs w's step that takes a name from n. If that was its last name, n stays pinned, and remembers who removed
// it.
func (f *filesystem) withPin(n *node, w *guard.Writer, step func() error) error {
	f.pin(n)
	err := step()
	if _, named := f.tree.path(n); named {
		f.unpin(n)
	} else {
		n.remover, n.removedAt = w, time.Now()
	}
	return err
}

// pin opens a descriptor that keeps n's file reachable after it loses its name. If `cat f` races with `rm f`, the OPEN
// can arrive after the UNLINK, and should succeed as on a plain disk. n must be locked.
func (f *filesystem) pin(n *node) {
	var st syscall.Stat_t
	if fd, err := f.openNode(n, unix.O_PATH, &st); err == nil {
		f.unpin(n)
		n.pin = fd
		n.held.Add(1)
	}
}

// unpin closes n's pin, if it has one. It needs n.mu.
func (f *filesystem) unpin(n *node) {
	if n.pin == noFD {
		return
	}
	var st syscall.Stat_t
	if err := syscall.Fstat(n.pin, &st); err == nil && st.Nlink == 0 {
		f.tree.mu.Lock()
		f.tree.numbers.release(inodeOf(&st))
		f.tree.mu.Unlock()
	}
	f.deleted.close(n.pin, &st)
	n.pin = noFD
	f.tree.releaseHold(n)
}

// Forget comes when the kernel drops a node from its cache: after a deleted file's last close, or when memory is short.
// No system call waits for it. A deleted file's pin is released now.
func (f *filesystem) Forget(id, lookups uint64) {
	n := f.tree.forget(id, lookups)
	if n == nil || n.held.Load() == 0 {
		return
	}
	f.runInBackground(func() {
		n.mu.Lock()
		defer n.mu.Unlock()
		// A lookup of another hard link may have made the kernel know the node again meanwhile.
		if forgotten := f.tree.forget(id, 0); forgotten != nil {
			f.unpin(n)
		}
	})
}

const (
	// freeDelay is the pause in a burst of removals after which the disk gets its space back.
	freeDelay                  = 100 * time.Millisecond
	maxHeldFiles, maxHeldBytes = 4096, 64 << 20
	// minFreeSpace is the free disk space below which deleted files are freed at once.
	minFreeSpace = 1 << 30
)

// deletedFiles holds deleted files open until a burst of removals, such as `rm -r`, is over. The disk frees a file at
// its last close, which takes longer than the rest of its removal.
//
// The files that saves replace are not held. That made saves a tenth faster, but among constant creations it made ext4
// without a journal take 740 µs for each creation. See lastCreation.
type deletedFiles struct {
	mu    sync.Mutex
	fds   []int
	bytes int64
	timer *time.Timer
	// lastCreation is when a file was last created. Nothing is held while files are being created, so that each inode
	// is reused as soon as it is free. Otherwise many are freed together, and ext4 without a journal checks every
	// recently freed inode at every creation.
	lastCreation time.Time
}

func (d *deletedFiles) noteCreation() {
	d.mu.Lock()
	defer d.mu.Unlock()
	d.lastCreation = time.Now()
}

// close closes fd, now or soon. st describes it.
func (d *deletedFiles) close(fd int, st *syscall.Stat_t) {
	if st.Nlink == 0 {
		if held := d.hold(fd, st.Blocks*512); held {
			return
		}
	}
	unix.Close(fd)
}

// hold takes over fd, and reports whether it has.
func (d *deletedFiles) hold(fd int, size int64) bool {
	d.mu.Lock()
	defer d.mu.Unlock()
	creating := time.Since(d.lastCreation) < freeDelay
	full := len(d.fds) == maxHeldFiles || d.bytes+size > maxHeldBytes
	if creating || full {
		return false
	}
	if err := checkDescriptorLimit(2 * fd); err != nil { // leave half of the descriptors for other uses
		return false
	}
	if len(d.fds) == 0 {
		var disk unix.Statfs_t
		if err := unix.Fstatfs(fd, &disk); err != nil || disk.Bavail*uint64(disk.Bsize) < minFreeSpace {
			return false
		}
		d.timer = time.AfterFunc(freeDelay, d.free)
	}
	d.fds = append(d.fds, fd)
	d.bytes += size
	d.timer.Reset(freeDelay)
	return true
}

func (d *deletedFiles) free() {
	d.mu.Lock()
	fds := d.fds
	d.fds, d.bytes = nil, 0
	d.mu.Unlock()
	for _, fd := range fds {
		unix.Close(fd)
	}
}
