//go:build unix

package scan

import (
	"syscall"

	"golang.org/x/sys/unix"

	"github.com/dshfs/dshfs/identity"
	"github.com/dshfs/dshfs/publish"
)

// statEach stats the files of one folder. It asks from the folder's descriptor, so that the kernel resolves the
// folder's path only once.
func statEach(folder string, files []File, found func(name string, stat identity.Stat)) {
	dir, err := unix.Open(folder, unix.O_RDONLY|unix.O_DIRECTORY|unix.O_CLOEXEC, 0)
	if err != nil {
		return
	}
	defer unix.Close(dir)
	var st syscall.Stat_t
	for _, file := range files {
		if err := publish.LstatAt(dir, file.Name, &st); err == nil {
			found(file.Name, identity.FromSyscall(&st))
		}
	}
}
