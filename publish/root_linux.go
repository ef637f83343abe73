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
	// noAccessTime keeps the guard's own reads from updating a file's access time.
	noAccessTime = unix.O_NOATIME
	omitTime     = unix.UTIME_OMIT
)

// openBeneath is openat(2), but has the kernel refuse any symlink, and any path that leaves dir.
func openBeneath(dir int, rel string, flags int, mode uint32) (int, error) {
	return unix.Openat2(dir, rel, &unix.OpenHow{
		Flags:   uint64(flags | unix.O_NOFOLLOW),
		Mode:    uint64(mode),
		Resolve: unix.RESOLVE_BENEATH | unix.RESOLVE_NO_SYMLINKS,
	})
}

// Path returns a name for rel that ordinary calls such as os.Open accept. It reaches the real file even if a
// filesystem is mounted over r. Unlike the methods of r, such calls follow symlinks.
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

// BirthTime returns when rel was created, in Unix nanoseconds, or 0 if the disk does not say.
func (r *Root) BirthTime(rel string) (ns int64) {
	_ = r.At(rel, func(dir int, name string) error {
		var st unix.Statx_t
		err := unix.Statx(dir, name, unix.AT_SYMLINK_NOFOLLOW, unix.STATX_BTIME, &st)
		ns = st.Btime.Sec*1e9 + int64(st.Btime.Nsec)
		return err
	})
	return ns
}

// openUnnamed creates a file in dir that has no name until it is linked.
func (r *Root) openUnnamed(dir string, perm fs.FileMode) (*os.File, error) {
	var disk unix.Statfs_t
	if err := unix.Fstatfs(r.fd, &disk); err == nil && disk.Type == unix.FUSE_SUPER_MAGIC {
		return nil, errors.ErrUnsupported // some FUSE filesystems create such a file, but cannot link it
	}
	return r.Open(dir, os.O_RDWR|unix.O_TMPFILE|noAccessTime, perm)
}
