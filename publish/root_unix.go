//go:build unix

package publish

import (
	"errors"
	"io/fs"
	"os"
	"path"
	"strings"
	"syscall"
	"unsafe"

	"golang.org/x/sys/unix"

	"github.com/dshfs/dshfs/identity"
)

// handle is what a Root holds of its folder.
type handle struct{ fd int }

// OpenRoot opens the folder dir.
func OpenRoot(dir string) (*Root, error) {
	fd, err := unix.Open(dir, folderFlags|unix.O_CLOEXEC, 0)
	if err != nil {
		return nil, &fs.PathError{Op: "open", Path: dir, Err: err}
	}
	return &Root{handle: handle{fd}}, nil
}

// Sub opens a folder below r.
func (r *Root) Sub(dir string) (*Root, error) {
	fd, err := r.OpenFD(dir, folderFlags, 0)
	if err != nil {
		return nil, &fs.PathError{Op: "open", Path: dir, Err: err}
	}
	return &Root{handle: handle{fd}}, nil
}

// Close releases the folder.
func (r *Root) Close() error { return unix.Close(r.fd) }

// OpenFD is open(2). With Linux's O_PATH it opens a symlink itself.
func (r *Root) OpenFD(rel string, flags int, mode uint32) (int, error) {
	if len(rel) >= unix.PathMax { // too long for one call, so open a folder on the way first
		cut := strings.LastIndexByte(rel[:unix.PathMax], '/')
		if cut < 0 {
			return -1, unix.ENAMETOOLONG
		}
		sub, err := r.Sub(rel[:cut])
		if err != nil {
			return -1, errors.Unwrap(err)
		}
		defer sub.Close()
		return sub.OpenFD(rel[cut+1:], flags, mode)
	}
	for {
		fd, err := openBeneath(r.fd, rel, flags|unix.O_CLOEXEC, mode&0o7777)
		if !errors.Is(err, unix.EINTR) {
			return fd, err
		}
	}
}

// Open is os.OpenFile. It does not block on a named pipe.
func (r *Root) Open(rel string, flags int, perm fs.FileMode) (*os.File, error) {
	if flags&unix.O_EXCL == 0 {
		flags |= unix.O_NONBLOCK
	}
	fd, err := r.OpenFD(rel, flags, uint32(perm.Perm()))
	if err != nil {
		return nil, &fs.PathError{Op: "open", Path: rel, Err: err}
	}
	if flags&unix.O_NONBLOCK != 0 {
		// Clear O_NONBLOCK again, or os.NewFile would try to add the file to Go's poller.
		_, _ = unix.FcntlInt(uintptr(fd), unix.F_SETFL, flags&unix.O_APPEND)
	}
	return os.NewFile(uintptr(fd), rel), nil
}

// At calls do with the folder that holds rel, and the last element of rel.
func (r *Root) At(rel string, do func(dir int, name string) error) error {
	parent, name := path.Split(rel)
	if parent == "" {
		return do(r.fd, name)
	}
	dir, err := r.OpenFD(parent[:len(parent)-1], folderFlags, 0)
	if err != nil {
		return err
	}
	defer unix.Close(dir)
	return do(dir, name)
}

// Between is At for two paths.
func (r *Root) Between(from, to string, do func(fromDir int, fromName string, toDir int, toName string) error) error {
	return r.At(from, func(fromDir int, fromName string) error {
		if parent, toName := path.Split(to); parent+fromName == from { // both are in one folder
			return do(fromDir, fromName, fromDir, toName)
		}
		return r.At(to, func(toDir int, toName string) error { return do(fromDir, fromName, toDir, toName) })
	})
}

// Stat describes rel without following a symlink. A missing file is the zero Stat.
func (r *Root) Stat(rel string) (identity.Stat, error) {
	var st syscall.Stat_t
	switch err := r.Lstat(rel, &st); {
	case err == nil:
		return identity.FromSyscall(&st), nil
	case errors.Is(err, unix.ENOENT), errors.Is(err, unix.ENOTDIR), errors.Is(err, unix.ELOOP):
		return identity.Stat{}, nil
	default:
		return identity.Stat{}, &fs.PathError{Op: "stat", Path: rel, Err: err}
	}
}

// LstatUnconfined is a faster Lstat that takes one system call. It follows symlinks on the way to rel, so it may
// describe a file outside r. Use the result only to compare with a file that is known to be inside.
func (r *Root) LstatUnconfined(rel string, st *syscall.Stat_t) error { return LstatAt(r.fd, rel, st) }

// LstatAt is lstat(2) from the open folder dir.
func LstatAt(dir int, rel string, st *syscall.Stat_t) error {
	// Both types are the kernel's struct stat.
	return unix.Fstatat(dir, rel, (*unix.Stat_t)(unsafe.Pointer(st)), unix.AT_SYMLINK_NOFOLLOW)
}

// Restat is Stat for a file that had the version known. It is faster if rel is still that inode.
func (r *Root) Restat(rel string, known identity.Version) (identity.Stat, error) {
	var st syscall.Stat_t
	if known.Exists() {
		err := r.LstatUnconfined(rel, &st)
		if stat := identity.FromSyscall(&st); err == nil && stat.SameInode(known) {
			return stat, nil
		}
	}
	return r.Stat(rel)
}

// ReadFile returns the content of rel, or ErrTooLarge if it is over limit bytes.
func (r *Root) ReadFile(rel string, limit int64) ([]byte, error) {
	fd, err := r.OpenFD(rel, unix.O_RDONLY|unix.O_NONBLOCK|noAccessTime, 0)
	if errors.Is(err, unix.EPERM) { // only a file's owner may leave its access time alone
		fd, err = r.OpenFD(rel, unix.O_RDONLY|unix.O_NONBLOCK, 0)
	}
	if err != nil {
		return nil, &fs.PathError{Op: "open", Path: rel, Err: err}
	}
	defer unix.Close(fd)
	return readAll(fd, limit)
}

// ReadAll returns the content of an open file, or ErrTooLarge if it is over limit bytes.
func ReadAll(file *os.File, limit int64) ([]byte, error) { return readAll(int(file.Fd()), limit) }

func readAll(fd int, limit int64) ([]byte, error) {
	var st unix.Stat_t
	if err := unix.Fstat(fd, &st); err != nil {
		return nil, err
	}
	if st.Size > limit {
		return nil, ErrTooLarge
	}
	data := make([]byte, st.Size)
	for size := 0; size < len(data); {
		n, err := unix.Pread(fd, data[size:], int64(size))
		if err != nil || n == 0 {
			return data[:size], err
		}
		size += n
	}
	return data, nil
}

// Readlink returns the target of the symlink rel.
func (r *Root) Readlink(rel string) (target []byte, err error) {
	err = r.At(rel, func(dir int, name string) error {
		target = make([]byte, unix.PathMax)
		n, err := unix.Readlinkat(dir, name, target)
		target = target[:max(n, 0)]
		return err
	})
	return target, err
}

// ReadDir lists the folder rel. Only names and types are valid in the result.
func (r *Root) ReadDir(rel string) ([]fs.DirEntry, error) {
	dir, err := r.Open(rel, os.O_RDONLY|unix.O_DIRECTORY, 0)
	if err != nil {
		return nil, err
	}
	defer dir.Close()
	return dir.ReadDir(-1)
}

// MkdirAll creates the folder rel and those above it.
func (r *Root) MkdirAll(rel string, perm fs.FileMode) error {
	mkdir := func(dir int, name string) error { return unix.Mkdirat(dir, name, uint32(perm)) }
	err := r.At(rel, mkdir)
	if errors.Is(err, unix.ENOENT) && path.Dir(rel) != "." {
		err = r.MkdirAll(path.Dir(rel), perm)
		if err == nil {
			err = r.At(rel, mkdir)
		}
	}
	if errors.Is(err, unix.EEXIST) {
		return nil
	}
	return err
}

// Remove unlinks the file rel.
func (r *Root) Remove(rel string) error {
	return r.At(rel, func(dir int, name string) error { return unix.Unlinkat(dir, name, 0) })
}

// Rename moves from over to.
func (r *Root) Rename(from, to string) error { return r.Between(from, to, unix.Renameat) }

// Link gives a file, or a symlink itself, another name.
func (r *Root) Link(from, to string) error {
	return r.Between(from, to, func(fromDir int, fromName string, toDir int, toName string) error {
		return unix.Linkat(fromDir, fromName, toDir, toName, 0)
	})
}

// SetMtime sets the modification time of rel, and leaves the access time.
func (r *Root) SetMtime(rel string, ns int64) error {
	return r.At(rel, func(dir int, name string) error {
		times := []unix.Timespec{{Nsec: omitTime}, unix.NsecToTimespec(ns)}
		return unix.UtimesNanoAt(dir, name, times, unix.AT_SYMLINK_NOFOLLOW)
	})
}
