//go:build linux

package scenarios

import (
	"os"
	"sync"
	"syscall"

	"github.com/hanwen/go-fuse/v2/fs"
	"github.com/hanwen/go-fuse/v2/fuse"

	"github.com/dshfs/dshfs/test/support/mounttest"
)

// fault is how a disk fails.
type fault struct {
	name  string
	errno syscall.Errno
	// short makes a write store half of its bytes, and fails the step after it.
	short bool
	// lasts fails every later step too.
	lasts bool
}

// badDisk is a filesystem to put under a workspace. It fails the nth step that
// changes something, whichever process takes it and by whichever system call.
type badDisk struct {
	fuse.RawFileSystem

	mu     sync.Mutex
	fault  fault
	ahead  int    // steps until the fault; negative if there is none to come
	struck string // the first step that failed
}

// onBadDisk moves a workspace to a badDisk. The test's own process serves it,
// so it must not use it, not even as the folder in which a command starts.
func onBadDisk(w *mounttest.Workspace) *badDisk {
	backing := w.Path("../backing")
	check(w.T, os.Rename(w.Dir, backing))
	check(w.T, os.Mkdir(w.Dir, 0o755))
	root, err := fs.NewLoopbackRoot(backing)
	check(w.T, err)
	disk := &badDisk{RawFileSystem: fs.NewNodeFS(root, &fs.Options{NullPermissions: true}), ahead: -1}
	server, err := fuse.NewServer(disk, w.Dir, &fuse.MountOptions{
		Name: "baddisk", DirectMountStrict: true, DisabledCapabilities: fuse.CAP_PASSTHROUGH, DisableSplice: true,
	})
	check(w.T, err)
	go server.Serve()
	check(w.T, server.WaitMount())
	w.T.Cleanup(func() {
		w.Unmount()
		check(w.T, syscall.Unmount(w.Dir, syscall.MNT_DETACH))
	})
	return disk
}

func (d *badDisk) arm(fault fault, ahead int) {
	d.mu.Lock()
	defer d.mu.Unlock()
	d.fault, d.ahead, d.struck = fault, ahead, ""
}

// repair ends the fault, and returns the step at which it struck, if it did.
func (d *badDisk) repair() string {
	d.mu.Lock()
	defer d.mu.Unlock()
	d.ahead = -1
	return d.struck
}

// take counts a step. It returns its outcome, and whether it is a write that is cut short.
func (d *badDisk) take(step string) (status fuse.Status, short bool) {
	d.mu.Lock()
	defer d.mu.Unlock()
	if d.ahead != 0 {
		d.ahead--
		return fuse.OK, false
	}
	if d.struck == "" {
		d.struck = step
		if d.fault.short && step == "write" {
			return fuse.OK, true
		}
	}
	if !d.fault.lasts {
		d.ahead--
	}
	return fuse.Status(d.fault.errno), false
}

func (d *badDisk) step(name string, do func() fuse.Status) fuse.Status {
	if status, _ := d.take(name); !status.Ok() {
		return status
	}
	return do()
}

// Writev's ENOSYS leads to Write.
func (d *badDisk) Writev(<-chan struct{}, *fuse.WriteIn, [][]byte) (uint32, fuse.Status) {
	return 0, fuse.ENOSYS
}

func (d *badDisk) Write(cancel <-chan struct{}, in *fuse.WriteIn, data []byte) (uint32, fuse.Status) {
	status, short := d.take("write")
	if !status.Ok() {
		return 0, status
	}
	if short {
		data = data[:(len(data)+1)/2]
	}
	return d.RawFileSystem.Write(cancel, in, data)
}

func (d *badDisk) Create(cancel <-chan struct{}, in *fuse.CreateIn, name string, out *fuse.CreateOut) fuse.Status {
	return d.step("create", func() fuse.Status { return d.RawFileSystem.Create(cancel, in, name, out) })
}

func (d *badDisk) Mkdir(cancel <-chan struct{}, in *fuse.MkdirIn, name string, out *fuse.EntryOut) fuse.Status {
	return d.step("mkdir", func() fuse.Status { return d.RawFileSystem.Mkdir(cancel, in, name, out) })
}

func (d *badDisk) Link(cancel <-chan struct{}, in *fuse.LinkIn, name string, out *fuse.EntryOut) fuse.Status {
	return d.step("link", func() fuse.Status { return d.RawFileSystem.Link(cancel, in, name, out) })
}

func (d *badDisk) Rename(cancel <-chan struct{}, in *fuse.RenameIn, from, to string) fuse.Status {
	return d.step("rename", func() fuse.Status { return d.RawFileSystem.Rename(cancel, in, from, to) })
}

func (d *badDisk) Unlink(cancel <-chan struct{}, in *fuse.InHeader, name string) fuse.Status {
	return d.step("unlink", func() fuse.Status { return d.RawFileSystem.Unlink(cancel, in, name) })
}

func (d *badDisk) SetAttr(cancel <-chan struct{}, in *fuse.SetAttrIn, out *fuse.AttrOut) fuse.Status {
	return d.step("setattr", func() fuse.Status { return d.RawFileSystem.SetAttr(cancel, in, out) })
}

func (d *badDisk) Fsync(cancel <-chan struct{}, in *fuse.FsyncIn) fuse.Status {
	return d.step("fsync", func() fuse.Status { return d.RawFileSystem.Fsync(cancel, in) })
}

func (d *badDisk) Fallocate(cancel <-chan struct{}, in *fuse.FallocateIn) fuse.Status {
	return d.step("fallocate", func() fuse.Status { return d.RawFileSystem.Fallocate(cancel, in) })
}
