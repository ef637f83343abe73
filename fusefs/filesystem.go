//go:build linux

package fusefs

import (
	"errors"
	"io/fs"
	"sync"
	"sync/atomic"
	"syscall"

	"github.com/hanwen/go-fuse/v2/fuse"
	"golang.org/x/sys/unix"

	"github.com/dshfs/dshfs/guard"
	"github.com/dshfs/dshfs/internal/guard/gitguard"
	"github.com/dshfs/dshfs/internal/guard/save"
	"github.com/dshfs/dshfs/publish"
)

const statusStale = fuse.Status(syscall.ESTALE)

// Errnos from 512 up are meant to stay inside Linux, but NFS lets some out, such as ENOTSUPP. The kernel rejects a
// reply that has one, and the calling program then waits forever.
const firstInternalErrno, errnoENOTSUPP = 512, 524

const scratchSize = 64 << 10

// scratch holds buffers for listing folders and preloading files.
var scratch = sync.Pool{New: func() any { return new([scratchSize]byte) }}

// filesystem implements fuse.RawFileSystem.
type filesystem struct {
	fuse.RawFileSystem // answers ENOSYS

	guard     *guard.Guard
	gitGuard  *gitguard.Service
	root      *publish.Root
	tree      *tree
	watcher   *watcher
	kernel    kernel
	transport *transport
	// rootXattrs are the extended attributes of the mount's root through which commands find the daemon.
	rootXattrs map[string]string
	// servesOthers is set if the daemon runs as root with --allow-other. It must then give new files to their creators.
	servesOthers bool
	// canMmapDirect is set if the kernel allows mmap(2) on a handle that bypasses the page cache.
	canMmapDirect bool
	warn          func(error)

	// pathsMu keeps paths valid. Any step that uses a path holds it shared, and renaming a folder holds it exclusively.
	pathsMu sync.RWMutex
	// notifyMu is held shared during each invalidation that may wait for a request, so that Close can stop them.
	notifyMu sync.RWMutex
	// openQueue makes the opens of one file take turns, in their order of arrival.
	openQueue save.Queue[*node]
	// deferredOpensDue is set while a call of openDeferredFiles is scheduled.
	deferredOpensDue atomic.Bool
	// tasks is the queue of runInBackground.
	tasks   chan func()
	deleted deletedFiles

	// mu guards the tables below.
	mu         sync.RWMutex
	handles    map[uint64]*handle
	lastHandle uint64
	saving     map[*node]*openSave
	locks      map[*heldLock]bool
}

func (f *filesystem) String() string { return "dshfs" }

func (f *filesystem) Init(server *fuse.Server) { f.kernel = server }

// lockNode locks n, and keeps its path from changing.
func (f *filesystem) lockNode(n *node) {
	f.pathsMu.RLock()
	n.mu.Lock()
}

func (f *filesystem) unlockNode(n *node) {
	n.mu.Unlock()
	f.pathsMu.RUnlock()
}

// status is the one place where an error becomes an errno. A refusal is ESTALE, because most other errnos make programs
// fall back to writing in place.
func (f *filesystem) status(err error) fuse.Status {
	if err == nil {
		return fuse.OK
	}
	if errno, ok := errors.AsType[syscall.Errno](err); ok {
		switch {
		case errno < firstInternalErrno:
			return fuse.Status(errno)
		case errno == errnoENOTSUPP:
			return fuse.ENOTSUP
		}
		return fuse.EIO
	}
	if guard.IsRefusal(err) {
		return statusStale
	}
	if errors.Is(err, fs.ErrExist) {
		return fuse.Status(syscall.EEXIST)
	}
	if !errors.Is(err, guard.IOError) {
		f.warn(err)
	}
	return fuse.EIO
}

// StatFs serves statfs(2), as for `df`, with the figures of the real disk.
func (f *filesystem) StatFs(_ <-chan struct{}, _ *fuse.InHeader, out *fuse.StatfsOut) fuse.Status {
	var st syscall.Statfs_t
	err := syscall.Statfs(f.root.Path("."), &st)
	out.FromStatfsT(&st)
	return f.status(err)
}

// withFile calls do with a descriptor for n, which may be an O_PATH one. n must be locked.
func (f *filesystem) withFile(n *node, do func(fd int) error) error {
	if n.open != nil && n.open.visibleFD() != noFD {
		return do(n.open.visibleFD())
	}
	var st syscall.Stat_t
	fd, err := f.openNode(n, unix.O_PATH, &st)
	if err != nil {
		return err
	}
	defer unix.Close(fd)
	return do(fd)
}

// openNode opens the real file of n, and fills st. If n's name now leads to another file or to none, the error is
// ESTALE, on which the kernel looks the name up again and retries once. n must be locked.
func (f *filesystem) openNode(n *node, flags int, st *syscall.Stat_t) (fd int, err error) {
	path, named := f.tree.path(n)
	switch {
	case named:
		fd, err = openNamed(f.root, path, flags)
	case n.pin != noFD:
		fd, err = reopen(n.pin, flags)
	case n.open != nil && n.open.realFD() != noFD:
		fd, err = reopen(n.open.realFD(), flags)
	default:
		err = unix.ESTALE
	}
	if err == nil {
		err = syscall.Fstat(fd, st)
		if err == nil && !f.tree.is(n, st) {
			err = unix.ESTALE
		}
		if err != nil {
			unix.Close(fd)
		}
	}
	if err == nil {
		return fd, nil
	}
	wrongName := errors.Is(err, unix.ENOENT) || errors.Is(err, unix.ELOOP) ||
		errors.Is(err, unix.ENOTDIR) || errors.Is(err, unix.ESTALE)
	if !wrongName {
		return noFD, err
	}
	if named {
		if hasAnother := f.tree.removeFirstName(n); hasAnother {
			return f.openNode(n, flags, st) // try the next hard link
		}
	}
	return noFD, unix.ESTALE
}

func duplicate(fd int) (int, error) { return unix.FcntlInt(uintptr(fd), unix.F_DUPFD_CLOEXEC, 0) }

// spareDescriptors is how many descriptors new opens must leave free, so that the saves under way can end.
const spareDescriptors = 32

// checkDescriptorLimit fails if fd, which has just been opened, is one of the spare ones. The kernel gives out the
// lowest free number, so fd shows how many are in use.
func checkDescriptorLimit(fd int) error {
	var limit unix.Rlimit
	if err := unix.Getrlimit(unix.RLIMIT_NOFILE, &limit); err == nil && uint64(fd+spareDescriptors) >= limit.Cur {
		return unix.ENFILE
	}
	return nil
}
