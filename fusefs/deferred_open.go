//go:build linux

package fusefs

import (
	"os"
	"syscall"
	"time"

	"golang.org/x/sys/unix"

	"github.com/dshfs/dshfs/identity"
)

// When `cat` reads a file that is in the page cache, the daemon gets OPEN and RELEASE, but no READ. So Open does not
// open the real file of such a reader. That is deferred until a request needs it, or deferredOpenDelay has passed.

// deferredOpenDelay is how long a handle may go without its real file. A handle that stays open needs a descriptor, to
// keep its file even if that is replaced underneath the mount.
const deferredOpenDelay = 50 * time.Millisecond

var daemonUID = uint32(os.Geteuid())

// isCached fills st, and reports whether the page cache has that very version, and the daemon may read the file. n must
// be locked.
//
// This costs a stat at every open. Trusting inotify instead would miss changes that raise no event, such as a write
// through a hard link outside the workspace.
func (f *filesystem) isCached(n *node, paths []string, st *syscall.Stat_t) bool {
	if !n.hasPages || !n.cached.Exists() || len(paths) == 0 {
		return false
	}
	if err := f.root.LstatUnconfined(paths[0], st); err != nil {
		return false
	}
	readable := daemonUID == 0 || st.Uid == daemonUID && st.Mode&syscall.S_IRUSR != 0
	return readable && identity.FromSyscall(st).Version == n.cached
}

// scheduleDeferredOpens makes sure that openDeferredFiles will run. One timer serves all handles.
func (f *filesystem) scheduleDeferredOpens() {
	if !f.deferredOpensDue.Load() && f.deferredOpensDue.CompareAndSwap(false, true) {
		time.AfterFunc(deferredOpenDelay, f.openDeferredFiles)
	}
}

// openDeferredFiles opens the real files of the handles that are still without one.
func (f *filesystem) openDeferredFiles() {
	f.deferredOpensDue.Store(false)
	var readers []*node
	f.mu.RLock()
	for _, h := range f.handles {
		if h.openDeferred.CompareAndSwap(true, false) {
			readers = append(readers, h.node)
		}
	}
	f.mu.RUnlock()
	for _, n := range readers {
		f.lockNode(n)
		_ = f.openReader(n) // a failure is reported to the read that needs it
		f.unlockNode(n)
	}
}

// openReader makes the deferred open of n, if it has one. n must be locked.
func (f *filesystem) openReader(n *node) (err error) {
	if o := n.open; o != nil && o.reader == noFD && o.needsReader {
		var st syscall.Stat_t
		o.reader, err = f.openNode(n, unix.O_RDONLY, &st)
	}
	return err
}

// lockForReading takes n.mu shared, with n's real file open. If it fails, n.mu is not held.
func (f *filesystem) lockForReading(n *node) error {
	n.mu.RLock()
	if n.open.reader != noFD || !n.open.needsReader {
		return nil
	}
	n.mu.RUnlock()
	f.lockNode(n)
	err := f.openReader(n)
	f.unlockNode(n)
	if err == nil {
		n.mu.RLock()
	}
	return err
}

// preload puts a small file into the page cache as it is opened, and reports whether it has. That spares a cold read
// one request of four. h must be the file's only handle, because the kernel would wait for any page that another's READ
// has locked.
func (f *filesystem) preload(h *handle, stat identity.Stat) bool {
	if stat.Size == 0 || stat.Size > scratchSize {
		return false
	}
	buffer := scratch.Get().(*[scratchSize]byte)
	defer scratch.Put(buffer)
	content := buffer[:stat.Size]
	fd := h.node.open.reader
	// An open alone must not count as an access, and h may never read.
	setNoAtime(fd)
	size, err := unix.Pread(fd, content, 0)
	if err != nil {
		return false
	}
	if whole := f.noteWholeRead(h, fd, stat, content[:size]); !whole {
		return false
	}
	return f.kernel.InodeNotifyStoreCache(h.node.id, 0, content).Ok()
}
