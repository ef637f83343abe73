package publish

import (
	"errors"
	"io/fs"
	"os"
	"strconv"
	"syscall"

	"golang.org/x/sys/unix"
)

const (
	folderFlags = unix.O_PATH | unix.O_DIRECTORY
	// noAccessTime keeps the guard's reading of a file from showing in its times.
	noAccessTime = unix.O_NOATIME
	omitTime     = unix.UTIME_OMIT
)

func openBeneath(dir int, rel string, flags int, mode uint32) (int, error) {
	return unix.Openat2(dir, rel, &unix.OpenHow{
		Flags:   uint64(flags | unix.O_NOFOLLOW),
		Mode:    uint64(mode),
		Resolve: unix.RESOLVE_BENEATH | unix.RESOLVE_NO_SYMLINKS,
	})
}

// Path returns a name for rel that ordinary calls accept, and that leads under
// any mount on top of r. Unlike the other methods, such calls follow symlinks.
func (r *Root) Path(rel string) string { return FDPath(r.fd) + "/" + rel }

// FDPath returns a name for the file that fd refers to, deleted or not.
func FDPath(fd int) string { return "/proc/self/fd/" + strconv.Itoa(fd) }

// Lstat fills st with the kernel's view of rel.
func (r *Root) Lstat(rel string, st *syscall.Stat_t) error {
	fd, err := r.OpenFD(rel, unix.O_PATH, 0)
	if err != nil {
		return err
	}
	defer unix.Close(fd)
	return syscall.Fstat(fd, st)
}

// Born returns when rel was created, in Unix nanoseconds, or 0 if the disk does not say.
func (r *Root) Born(rel string) (ns int64) {
	_ = r.At(rel, func(dir int, name string) error {
		var st unix.Statx_t
		err := unix.Statx(dir, name, unix.AT_SYMLINK_NOFOLLOW, unix.STATX_BTIME, &st)
		ns = st.Btime.Sec*1e9 + int64(st.Btime.Nsec)
		return err
	})
	return ns
}

func (r *Root) openUnnamed(dir string, perm fs.FileMode) (*os.File, error) {
	var disk unix.Statfs_t
	if unix.Fstatfs(r.fd, &disk) == nil && disk.Type == unix.FUSE_SUPER_MAGIC {
		return nil, errors.ErrUnsupported // some make such a file, but cannot name it afterwards
	}
	return r.Open(dir, os.O_RDWR|unix.O_TMPFILE|noAccessTime, perm)
}
