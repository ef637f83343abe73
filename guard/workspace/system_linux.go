package workspace

import "golang.org/x/sys/unix"

func isFUSE(dir string) bool {
	var filesystem unix.Statfs_t
	return unix.Statfs(dir, &filesystem) == nil && filesystem.Type == unix.FUSE_SUPER_MAGIC
}
