//go:build linux

package fusefs

import (
	"hash/maphash"
	"maps"
	"slices"
	"syscall"
	"time"

	"github.com/hanwen/go-fuse/v2/fuse"

	"github.com/dshfs/dshfs/identity"
)

// What the kernel has cached, and telling it to drop that. A needless notice is
// not harmless: the kernel discards an answer that crosses one, and carries on with what it had.

// kernel is how the daemon changes what the kernel has cached.
type kernel interface {
	InodeNotify(node uint64, offset, length int64) fuse.Status
	EntryNotify(parent uint64, name string) fuse.Status
	InodeNotifyStoreCache(node uint64, offset int64, data []byte) fuse.Status
}

// The values of node.told that are no digest.
const (
	// toldNothing means that the kernel will ask before it uses any attribute.
	toldNothing = iota
	// toldBeforeChange means that it has passed on a change of content since, so it will ask for the size and times.
	toldBeforeChange
)

var digestSeed = maphash.MakeSeed()

func digest(st *syscall.Stat_t) uint64 {
	return maphash.Comparable(digestSeed, identity.FromSyscall(st))
}

// changedEntries notes a change that the kernel has made to a folder, and for which it drops the listing itself.
func (n *node) changedEntries() {
	n.listed.Store(false)
	n.told.Store(toldBeforeChange)
}

// dropAttributes is safe inside any request. dropContent is not: it waits for
// the pages that requests hold, so it runs on its own.
func (f *filesystem) dropAttributes(n *node) {
	n.umask.Store(umaskUnknown)
	n.told.Store(toldNothing)
	f.notify(n, -1)
}

func (f *filesystem) dropContent(n *node) { f.notify(n, 0) }

func (f *filesystem) notify(n *node, offset int64) {
	// The kernel does not know a node until its caller has taken in the answer that names it.
	if f.notifyOnce(n, offset) == fuse.ENOENT {
		time.AfterFunc(watcherPause, func() { f.notifyOnce(n, offset) })
	}
}

func (f *filesystem) notifyOnce(n *node, offset int64) fuse.Status {
	if offset >= 0 {
		f.notices.RLock()
		defer f.notices.RUnlock()
	}
	return f.kernel.InodeNotify(n.id, offset, 0)
}

// dropName waits for the requests that hold the folder, so it too runs on its own.
func (f *filesystem) dropName(parent *node, base string) {
	f.notices.RLock()
	defer f.notices.RUnlock()
	f.kernel.EntryNotify(parent.id, base)
}

// dropFolder drops a folder's listing and names. Like dropContent, it must run on its own.
func (f *filesystem) dropFolder(n *node) {
	f.tree.mu.RLock()
	names := slices.Collect(maps.Keys(n.children))
	f.tree.mu.RUnlock()
	f.dropContent(n)
	for _, base := range names {
		f.dropName(n, base)
	}
}
