//go:build linux

package fusefs

import (
	"os"
	"syscall"
	"time"

	"golang.org/x/sys/unix"

	"github.com/dshfs/dshfs/identity"
)

// A reader of a cached file is served by the kernel, so its real file is opened
// only if that turns out to be needed.

// lazyLife is how long a handle may go without its real file. One that stays
// open must keep the file even if that is replaced underneath the mount.
const lazyLife = 50 * time.Millisecond

var daemonUID = uint32(os.Geteuid())

// isCached reports whether the kernel's cache is of the file that is there now,
// and that may be read. n must be entered.
func (f *filesystem) isCached(n *node, paths []string, st *syscall.Stat_t) bool {
	if !n.paged || !n.cached.Exists() || len(paths) == 0 || f.root.Peek(paths[0], st) != nil {
		return false
	}
	readable := daemonUID == 0 || st.Uid == daemonUID && st.Mode&syscall.S_IRUSR != 0
	if !readable || identity.FromSyscall(st).Version != n.cached {
		return false
	}
	if !f.sweeping.Load() && !f.sweeping.Swap(true) {
		time.AfterFunc(lazyLife, f.openLingering)
	}
	return true
}

func (f *filesystem) openLingering() {
	f.sweeping.Store(false)
	var readers []*node
	f.mu.RLock()
	for _, h := range f.handles {
		if h.lazy.Swap(false) {
			readers = append(readers, h.node)
		}
	}
	f.mu.RUnlock()
	for _, n := range readers {
		f.enter(n)
		_ = f.openReader(n) // a failure is reported to the read that needs it
		f.leave(n)
	}
}

// openReader opens the real file of n if a handle may read it. n must be entered.
func (f *filesystem) openReader(n *node) (err error) {
	if o := n.open; o != nil && o.reader == noFD && o.owesReader {
		var st syscall.Stat_t
		o.reader, err = f.openNode(n, unix.O_RDONLY, &st)
	}
	return err
}

// lockForReading locks n shared, with its real file open.
func (f *filesystem) lockForReading(n *node) error {
	n.mu.RLock()
	if n.open.reader != noFD || !n.open.owesReader {
		return nil
	}
	n.mu.RUnlock()
	f.enter(n)
	err := f.openReader(n)
	f.leave(n)
	if err == nil {
		n.mu.RLock()
	}
	return err
}

// preload puts a small file into the kernel's cache, which spares its reader a
// request. h must be its only handle, so that no request holds its pages.
func (f *filesystem) preload(h *handle, stat identity.Stat) bool {
	if stat.Size == 0 || stat.Size > scratchSize {
		return false
	}
	buffer := scratch.Get().(*[scratchSize]byte)
	defer scratch.Put(buffer)
	content, fd := buffer[:stat.Size], h.node.open.reader
	spareAccessTime(fd) // h may never read
	size, err := unix.Pread(fd, content, 0)
	return err == nil && f.readWhole(h, fd, stat, content[:size]) && f.kernel.InodeNotifyStoreCache(h.node.id, 0, content).Ok()
}
