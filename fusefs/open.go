//go:build linux

package fusefs

import (
	"context"
	"syscall"
	"time"

	"github.com/hanwen/go-fuse/v2/fuse"
	"golang.org/x/sys/unix"

	"github.com/dshfs/dshfs/guard"
	"github.com/dshfs/dshfs/identity"
	"github.com/dshfs/dshfs/internal/guard/save"
)

// flagExec is set in an open's flags when the kernel opens a program in order to run it.
const flagExec = 0x20

// caller identifies who sent a request about n. It returns nil if the guard has no interest in n. No lock may be held.
func (f *filesystem) caller(in *fuse.InHeader, n *node, writing bool) (*guard.Writer, error) {
	paths := f.tree.paths(n)
	if len(paths) == 0 {
		last, _ := f.tree.path(n)
		paths = []string{last}
		if last == "" {
			return nil, nil
		}
	}
	return f.guard.Access(int(in.Pid), writing, paths...)
}

// Open serves open(2) of a file that exists, and execve(2). An open to read records an observation. An open with
// O_TRUNC begins a save, and may be refused; the kernel then retries once, so one refusal is two requests.
//
// Both first wait for any save by another writer, and a truncation also waits for those who have just opened the file
// to read. Staging alone would not keep them from a torn read, because the kernel has one size and one page cache for
// all the handles of a file.
func (f *filesystem) Open(_ <-chan struct{}, in *fuse.OpenIn, out *fuse.OpenOut) fuse.Status {
	f.gitGuard.Await()
	n := f.tree.node(in.NodeId)
	h := &handle{node: n, flags: int(in.Flags), opened: time.Now()}
	if h.flags&flagExec == 0 {
		var err error
		if h.writer, err = f.caller(&in.InHeader, n, h.writes()); err != nil {
			return f.status(err)
		}
	}
	f.lockNode(n)
	if queues := f.prepareToQueue(h); queues {
		if acquired := f.openQueue.TryAcquire(n); !acquired {
			f.unlockNode(n)
			f.transport.ensureReader()
			// Interrupts are ignored. Every wait in the queue is short, and most interrupts are only the SIGURG with
			// which a Go program preempts its goroutines.
			_ = f.openQueue.Acquire(context.Background(), n)
			f.lockNode(n)
		}
		defer f.openQueue.Release(n)
		_ = f.await(n, nil, func() time.Duration {
			timeout := n.open.waitBeforeOpen(h)
			if timeout > 0 {
				n.contendedAt = time.Now()
			}
			return timeout
		})
	}
	defer f.unlockNode(n)
	if err := f.open(h, out); err != nil {
		return f.status(err)
	}
	// Despite its name, go-fuse's Mode holds the request's FUSE flags.
	if in.Mode&fuse.OPEN_KILL_SUIDGID != 0 {
		f.dropPrivilegesOf(n)
	}
	return fuse.OK
}

// open is Open once h has had its turn. The node must be locked.
func (f *filesystem) open(h *handle, out *fuse.OpenOut) error {
	n := h.node
	if n.open != nil && (h.truncates() || n.open.hasStagedChmod(h)) {
		f.endSaveQuietly(n)
	}
	var st syscall.Stat_t
	fd, paths, err := f.openRealFile(h, &st)
	if err != nil {
		return err
	}
	ownerMayNotRun := daemonUID != 0 && st.Uid == daemonUID && st.Mode&syscall.S_IXUSR == 0
	if h.flags&flagExec != 0 && ownerMayNotRun {
		unix.Close(fd)
		return unix.EACCES // the kernel has checked only that some execute bit is set
	}
	if len(paths) == 0 && f.opensReplacedFile(h) {
		unix.Close(fd)
		last, _ := f.tree.path(n)
		if last == "" {
			return unix.ESTALE
		}
		return f.guard.RefuseReplaced(h.writer, last, true)
	}
	stat := identity.FromSyscall(&st)
	cacheIsCurrent := stat.Version == n.cached || n.open != nil && n.open.save != nil
	onlyHandle := n.open == nil
	f.attach(h, fd, h.reads(), h.writes())
	switch {
	case h.truncates():
		err = f.beginTruncation(h)
	case h.writer == nil:
	case h.reads():
		f.observe(h, paths, stat)
	case h.flags&unix.O_APPEND == 0 && len(paths) > 0 && n.open.save == nil:
		err = f.guard.JudgeOpen(f.withLocks(h.writer), paths[0])
	}
	if err != nil {
		f.detach(h)
		return err
	}
	if h.truncates() { // the kernel empties its cache itself
		n.cached = stat.Version
		cacheIsCurrent = true
	}
	keepCache := f.updatePageCache(h, &st, cacheIsCurrent, onlyHandle)
	n.hasPages = n.hasPages || !h.writes()
	f.fillOpen(h, keepCache, out)
	return nil
}

// openRealFile opens the real file for h, fills st, and returns the file's names. For a reader that the page cache can
// serve, the open is deferred and fd is noFD.
func (f *filesystem) openRealFile(h *handle, st *syscall.Stat_t) (fd int, paths []string, err error) {
	n := h.node
	paths = f.tree.paths(n)
	if !h.writes() {
		if cached := f.isCached(n, paths, st); cached {
			return noFD, paths, nil
		}
	}
	access := h.flags & unix.O_ACCMODE
	if h.writes() && h.reads() {
		access = unix.O_RDWR // O_RDONLY|O_TRUNC writes too
	}
	if fd, err = f.openNode(n, access, st); err != nil {
		return noFD, nil, err
	}
	if err := checkDescriptorLimit(fd); err != nil {
		unix.Close(fd)
		return noFD, nil, err
	}
	if len(paths) > 1 {
		paths = f.tree.paths(n) // openNode drops the names that no longer lead to the file
	}
	return fd, paths, nil
}

// opensReplacedFile reports whether h, whose file has no name, would write to it by accident. That happens when another
// program replaces the file after the kernel has looked its name up, for example while this open waits in the queue.
func (f *filesystem) opensReplacedFile(h *handle) bool {
	if h.writer == nil || !h.writes() {
		return false
	}
	// If nobody has the file open, this cannot be a deliberate open through /dev/fd.
	cameByName := h.node.open == nil && !h.writer.SameProcess(h.node.remover)
	return cameByName || f.lostRaceForName(h)
}

// updatePageCache makes sure that h reads the version in st, which is the one that its observation names. It reports
// whether the kernel may keep the pages that it has. If not, the kernel drops them as the open returns.
func (f *filesystem) updatePageCache(h *handle, st *syscall.Stat_t, isCurrent, onlyHandle bool) (keep bool) {
	n := h.node
	if isCurrent && (n.hasPages || h.writes()) {
		return true
	}
	stat := identity.FromSyscall(st)
	if onlyHandle && !h.writes() && n.kernelAttrs.Load() == attrDigest(st) {
		if loaded := f.preload(h, stat); loaded {
			n.cached = stat.Version
			return true
		}
	}
	if isCurrent {
		return true
	}
	h.nextCached = stat.Version
	if n.kernelAttrs.Load() != attrDigest(st) {
		f.invalidateAttrs(n) // the kernel would end reads at the old size
	}
	return false
}

// observe records that h's opener has read the file, under each of its names.
func (f *filesystem) observe(h *handle, paths []string, stat identity.Stat) {
	if stat.Links > 1 {
		h.node.linked.Store(true)
	}
	for _, path := range paths {
		f.guard.Observe(h.writer, path, stat)
	}
	if len(paths) > 0 {
		return
	}
	// The file has just lost its name, so the reader gets something other than what is there now. That does not matter
	// to a process which removed the file itself, and reads it through /dev/fd.
	if last, _ := f.tree.path(h.node); last != "" && !h.writer.SameProcess(h.node.remover) {
		f.guard.ObserveUnknown(h.writer, last)
	}
}

// fillOpen tells the kernel how to treat a new handle: whether to keep the cached pages, to send FLUSH, and to bypass
// the cache.
func (f *filesystem) fillOpen(h *handle, keepCache bool, out *fuse.OpenOut) {
	out.Fh = h.id
	if keepCache {
		out.OpenFlags |= fuse.FOPEN_KEEP_CACHE
	}
	// FLUSH costs a request at each close, so readers and saves that are not staged go without it, and their fcntl
	// locks end at RELEASE instead. A staged save needs it, to report a refusal and to learn whether its writer was
	// killed. Going without would make such saves up to a quarter faster, but a killed writer's half would be
	// published.
	plainSave := !h.reads() && h.flags&(unix.O_TRUNC|unix.O_CREAT) != 0 && !h.node.open.staged()
	h.noFlush = len(h.node.open.locks) == 0 && (!h.writes() || plainSave)
	if h.noFlush {
		out.OpenFlags |= fuse.FOPEN_NOFLUSH
	}
	// Writers bypass the page cache. So do the readers of a small file that writers are competing for, so that even one
	// that takes longer than readerGrace gets a single version. On a kernel that cannot map a direct handle, only
	// write-only handles can bypass it.
	contended := time.Since(h.node.contendedAt) < 2*save.LongestHold && h.node.cached.Size < maxTransfer
	h.direct = h.writer != nil && (h.writes() || contended) && (f.canMmapDirect || !h.reads())
	if h.direct {
		out.OpenFlags |= fuse.FOPEN_DIRECT_IO
	}
}
