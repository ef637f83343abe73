package fusefs

import (
	"github.com/hanwen/go-fuse/v2/fuse"
	"golang.org/x/sys/unix"
)

// OpenDir's ENOSYS makes the kernel stop asking, and cache listings.
func (f *filesystem) OpenDir(<-chan struct{}, *fuse.OpenIn, *fuse.OpenOut) fuse.Status {
	return fuse.ENOSYS
}

// listings keeps no state: the offsets are the real folder's own.
type listings struct{}

func (*listings) read(dir int, in *fuse.ReadIn, add func(fuse.DirEntry) bool) error {
	if _, err := unix.Seek(dir, int64(in.Offset), unix.SEEK_SET); err != nil {
		return err
	}
	space := scratch.Get().(*[scratchSize]byte)
	defer scratch.Put(space)
	buffer := space[:min(max(in.Size/4, 1024), 16<<10)]
	for {
		size, err := unix.Getdents(dir, buffer)
		if err != nil || size == 0 {
			return err
		}
		for rest := buffer[:size]; len(rest) > 0; {
			var entry fuse.DirEntry
			rest = rest[entry.Parse(rest):]
			if !add(entry) {
				return nil
			}
		}
	}
}
