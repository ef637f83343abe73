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

// The kernel caches names, attributes, listings and content. This file tells it to drop them. Do not invalidate just
// to be safe: if an invalidation arrives while a GETATTR is under way, the kernel discards that request's reply and
// carries on with the attributes that it had before.

// kernel is how the daemon changes what the kernel has cached.
type kernel interface {
	InodeNotify(node uint64, offset, length int64) fuse.Status
	EntryNotify(parent uint64, name string) fuse.Status
	InodeNotifyStoreCache(node uint64, offset int64, data []byte) fuse.Status
}

// The special values of node.kernelAttrs. Any other value is an attrDigest.
const (
	// attrsNotCached means that the kernel will ask before it uses any attribute.
	attrsNotCached = iota
	// attrsOutdated means that the kernel has sent a write, or changed the folder's entries, since it got the
	// attributes. It will ask for the size and times again, but still trusts the mode and owner.
	attrsOutdated
)

var digestSeed = maphash.MakeSeed()

// attrDigest condenses a file's attributes, so that the daemon can tell whether the kernel has the current ones.
func attrDigest(st *syscall.Stat_t) uint64 {
	return maphash.Comparable(digestSeed, identity.FromSyscall(st))
}

// hasCachedAttrs reports whether the kernel would answer a stat of n without asking.
func (n *node) hasCachedAttrs() bool {
	attrs := n.kernelAttrs.Load()
	return attrs != attrsNotCached && attrs != attrsOutdated
}

// noteEntriesChanged is called when a request has added or removed a name in folder n. The kernel drops its listing by
// itself then.
func (n *node) noteEntriesChanged() {
	n.listed.Store(false)
	n.kernelAttrs.Store(attrsOutdated)
}

// invalidateAttrs makes the kernel ask for n's attributes again. It never waits, so it is safe inside any request.
func (f *filesystem) invalidateAttrs(n *node) {
	n.umask.Store(umaskUnknown)
	n.kernelAttrs.Store(attrsNotCached)
	f.notify(n, attrsOnly)
}

// invalidateContent also drops n's pages, or a folder's listing. The kernel keeps a page locked until its READ or WRITE
// is answered, so calling this inside a request could deadlock. A handler calls it on a new goroutine.
func (f *filesystem) invalidateContent(n *node) { f.notify(n, attrsAndContent) }

// The offsets for notify. The kernel drops the attributes, and the pages from the offset on unless that is negative.
const attrsOnly, attrsAndContent = -1, 0

func (f *filesystem) notify(n *node, offset int64) {
	// Just after a LOOKUP has been answered, the kernel may not have registered the node yet. It is about to cache what
	// that reply said, so try once more.
	if status := f.notifyOnce(n, offset); status == fuse.ENOENT {
		time.AfterFunc(watcherDelay, func() { f.notifyOnce(n, offset) })
	}
}

func (f *filesystem) notifyOnce(n *node, offset int64) fuse.Status {
	if offset != attrsOnly {
		f.notifyMu.RLock()
		defer f.notifyMu.RUnlock()
	}
	return f.kernel.InodeNotify(n.id, offset, 0)
}

// invalidateEntry makes the kernel look a name up again. That needs the folder's lock, which the kernel holds during a
// request such as CREATE, so a handler calls it on a new goroutine too.
func (f *filesystem) invalidateEntry(parent *node, base string) {
	f.notifyMu.RLock()
	defer f.notifyMu.RUnlock()
	f.kernel.EntryNotify(parent.id, base)
}

// invalidateFolder drops a folder's listing and names. Like invalidateContent, it must not run inside a request.
func (f *filesystem) invalidateFolder(n *node) {
	f.tree.mu.RLock()
	names := slices.Collect(maps.Keys(n.children))
	f.tree.mu.RUnlock()
	f.invalidateContent(n)
	for _, base := range names {
		f.invalidateEntry(n, base)
	}
}
