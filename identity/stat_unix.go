//go:build unix

package identity

import (
	"io/fs"
	"os"
	"syscall"
)

// Lstat describes a file without following a symlink.
func Lstat(path string) (Stat, error) {
	info, err := os.Lstat(path)
	if err != nil {
		return Stat{}, err
	}
	return statOf(info), nil
}

// StatFile describes an open file.
func StatFile(file *os.File) (Stat, error) {
	info, err := file.Stat()
	if err != nil {
		return Stat{}, err
	}
	return statOf(info), nil
}

// statOf converts the result of os.Stat, os.Lstat or File.Stat.
func statOf(info fs.FileInfo) Stat { return FromSyscall(info.Sys().(*syscall.Stat_t)) }

// FromSyscall converts the kernel's stat structure.
func FromSyscall(st *syscall.Stat_t) Stat {
	mode := fs.FileMode(st.Mode & 0o777)
	switch st.Mode & syscall.S_IFMT {
	case syscall.S_IFREG:
	case syscall.S_IFDIR:
		mode |= fs.ModeDir
	case syscall.S_IFLNK:
		mode |= fs.ModeSymlink
	default:
		mode |= fs.ModeIrregular
	}
	if st.Mode&syscall.S_ISUID != 0 {
		mode |= fs.ModeSetuid
	}
	if st.Mode&syscall.S_ISGID != 0 {
		mode |= fs.ModeSetgid
	}
	if st.Mode&syscall.S_ISVTX != 0 {
		mode |= fs.ModeSticky
	}
	mtime, ctime := changeTimes(st)
	return Stat{
		Version: Version{
			Dev: uint64(st.Dev), //nolint:unconvert // 32 bits on macOS
			Ino: st.Ino, Size: st.Size, MtimeNs: mtime, CtimeNs: ctime,
		},
		Mode:  mode,
		Links: uint64(st.Nlink), //nolint:unconvert // 32 bits on arm64
		UID:   st.Uid,
		GID:   st.Gid,
	}
}
