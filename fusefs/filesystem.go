//go:build linux

// Package fusefs serves a workspace over FUSE. It mirrors the real files, and
// asks the guard before each step that could destroy something.
//
// Lock order: a node's turn, filesystem.moves, node.mu, the guard's locks,
// tree.mu. Nothing waits for another request while it holds moves or node.mu.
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

// From firstInternal up, errnos are meant to stay inside Linux, but NFS lets some out.
// The kernel rejects a reply with one, and its caller then waits for good.
const firstInternal, internalUnsupported = 512, 524

const scratchSize = 64 << 10

var scratch = sync.Pool{New: func() any { return new([scratchSize]byte) }}

// filesystem implements fuse.RawFileSystem.
type filesystem struct {
	fuse.RawFileSystem // answers ENOSYS

	guard     *guard.Guard
	keeper    *gitguard.Keeper
	root      *publish.Root
	tree      *tree
	watcher   *watcher
	kernel    kernel
	transport *transport
	// rootAttributes are how clients find the daemon.
	rootAttributes map[string]string
	// forOthers is set if other users' requests arrive, and root must act as them.
	forOthers bool
	// mapsDirect is set if the kernel can map a file that bypasses its cache.
	mapsDirect bool
	warn       func(error)

	// moves keeps paths valid: it is held shared by any step that uses one, and
	// exclusively to rename a folder.
	moves sync.RWMutex
	// notices is held shared while the kernel is told something for which it may wait on a request.
	notices sync.RWMutex
	turns   save.Queue[*node]
	// sweeping is set while openLingering is due.
	sweeping atomic.Bool
	// chores is work that no request is waiting for.
	chores chan func()
	dead   deadFiles

	listings listings

	mu         sync.RWMutex
	handles    map[uint64]*handle
	lastHandle uint64
	saving     map[*node]*openSave
	locks      map[*heldLock]bool
}

func (f *filesystem) String() string { return "dshfs" }

func (f *filesystem) Init(server *fuse.Server) { f.kernel = server }

// enter locks n, and keeps its path from moving.
func (f *filesystem) enter(n *node) {
	f.moves.RLock()
	n.mu.Lock()
}

func (f *filesystem) leave(n *node) {
	n.mu.Unlock()
	f.moves.RUnlock()
}

// status is the one place where an error becomes an errno. A refusal is ESTALE,
// because most others make programs fall back to writing in place.
func (f *filesystem) status(err error) fuse.Status {
	if err == nil {
		return fuse.OK
	}
	if errno, ok := errors.AsType[syscall.Errno](err); ok {
		switch {
		case errno < firstInternal:
			return fuse.Status(errno)
		case errno == internalUnsupported:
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

func (f *filesystem) StatFs(_ <-chan struct{}, _ *fuse.InHeader, out *fuse.StatfsOut) fuse.Status {
	var st syscall.Statfs_t
	err := syscall.Statfs(f.root.Path("."), &st)
	out.FromStatfsT(&st)
	return f.status(err)
}

// withFile calls do with a descriptor for n, which may only refer to it. n must be entered.
func (f *filesystem) withFile(n *node, do func(fd int) error) error {
	if n.open != nil && n.open.view() != noFD {
		return do(n.open.view())
	}
	var st syscall.Stat_t
	fd, err := f.openNode(n, referOnly, &st)
	if err != nil {
		return err
	}
	defer unix.Close(fd)
	return do(fd)
}

// openNode opens the real file of n. If its name now leads elsewhere, the error
// is ESTALE, which makes the kernel look the name up again. n must be entered.
func (f *filesystem) openNode(n *node, flags int, st *syscall.Stat_t) (fd int, err error) {
	path, named := f.tree.path(n)
	switch {
	case named:
		fd, err = openNamed(f.root, path, flags)
	case n.pin != noFD:
		fd, err = reopen(n.pin, flags)
	case n.open != nil && n.open.real() != noFD:
		fd, err = reopen(n.open.real(), flags)
	default:
		err = unix.ESTALE
	}
	if err == nil {
		if err = syscall.Fstat(fd, st); err == nil && !f.tree.is(n, st) {
			err = unix.ESTALE
		}
		if err != nil {
			unix.Close(fd)
		}
	}
	if err == nil {
		return fd, nil
	}
	if errors.Is(err, unix.ENOENT) || errors.Is(err, unix.ELOOP) || errors.Is(err, unix.ENOTDIR) || errors.Is(err, unix.ESTALE) {
		if named && f.tree.dropFirstName(n) {
			return f.openNode(n, flags, st) // it has another
		}
		err = unix.ESTALE
	}
	return noFD, err
}

func duplicate(fd int) (int, error) { return unix.FcntlInt(uintptr(fd), unix.F_DUPFD_CLOEXEC, 0) }

// spareDescriptors are kept from new opens, so that the saves under way can end.
const spareDescriptors = 32

// affordable fails if fd is one of the spare ones: the kernel gives out the lowest that is free.
func affordable(fd int) error {
	var limit unix.Rlimit
	if unix.Getrlimit(unix.RLIMIT_NOFILE, &limit) == nil && uint64(fd+spareDescriptors) >= limit.Cur {
		return unix.ENFILE
	}
	return nil
}
