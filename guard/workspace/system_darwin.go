package workspace

import (
	"strings"

	"golang.org/x/sys/unix"
)

func isFUSE(dir string) bool {
	var filesystem unix.Statfs_t
	return unix.Statfs(dir, &filesystem) == nil && strings.Contains(unix.ByteSliceToString(filesystem.Fstypename[:]), "fuse")
}
