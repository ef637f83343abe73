package publish

import (
	"errors"
	"io/fs"
	"os"
	"path/filepath"
	"syscall"
	"unsafe"

	"golang.org/x/sys/unix"
)

const (
	folderFlags  = unix.O_RDONLY | unix.O_DIRECTORY
	noAccessTime = 0  // there is no such flag
	omitTime     = -2 // UTIME_OMIT
)

// openBeneath is openat(2) for a path that must not leave dir. O_NOFOLLOW_ANY refuses every symlink, so it is enough
// to check the path's text.
func openBeneath(dir int, rel string, flags int, mode uint32) (int, error) {
	if !filepath.IsLocal(rel) {
		return -1, unix.EXDEV
	}
	return unix.Openat(dir, rel, flags|unix.O_NOFOLLOW_ANY, mode)
}

// Path returns a name for rel that ordinary calls accept. Unlike the other
// methods, such calls follow symlinks, and lead into any mount on top of r.
func (r *Root) Path(rel string) string { return FDPath(r.fd) + "/" + rel }

// FDPath returns the name of the file that fd refers to.
func FDPath(fd int) string {
	var name [unix.PathMax]byte
	_, _, _ = syscall.Syscall(syscall.SYS_FCNTL, uintptr(fd), unix.F_GETPATH, uintptr(unsafe.Pointer(&name)))
	return unix.ByteSliceToString(name[:])
}

// Lstat fills st with the kernel's view of rel.
func (r *Root) Lstat(rel string, st *syscall.Stat_t) error {
	if !filepath.IsLocal(rel) {
		return unix.EXDEV
	}
	return r.At(rel, func(dir int, name string) error { return LstatAt(dir, name, st) })
}

// BirthTime returns when rel was created, in Unix nanoseconds, or 0 if the disk does not say.
func (r *Root) BirthTime(rel string) int64 {
	var st syscall.Stat_t
	_ = r.Lstat(rel, &st)
	return max(st.Birthtimespec.Nano(), 0)
}

func (*Root) openUnnamed(string, fs.FileMode) (*os.File, error) { return nil, errors.ErrUnsupported }
