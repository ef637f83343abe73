package fusefs

import (
	"sync"
	"sync/atomic"

	"github.com/hanwen/go-fuse/v2/fuse"
	"golang.org/x/sys/unix"
)

// listings holds the entries of each open folder, because the real ones have no offsets to resume from.
type listings struct {
	lastHandle atomic.Uint64
	open       sync.Map // handle to []fuse.DirEntry
}

func (f *filesystem) OpenDir(_ <-chan struct{}, _ *fuse.OpenIn, out *fuse.OpenOut) fuse.Status {
	out.Fh = f.listings.lastHandle.Add(1)
	return fuse.OK
}

func (f *filesystem) ReleaseDir(in *fuse.ReleaseIn) { f.listings.open.Delete(in.Fh) }

func (l *listings) read(dir int, in *fuse.ReadIn, add func(fuse.DirEntry) bool) (err error) {
	known, _ := l.open.Load(in.Fh)
	entries, listed := known.([]fuse.DirEntry)
	if !listed || in.Offset == 0 {
		if entries, err = list(dir); err != nil {
			return err
		}
		l.open.Store(in.Fh, entries)
	}
	for _, entry := range entries[min(in.Offset, uint64(len(entries))):] {
		if !add(entry) {
			break
		}
	}
	return nil
}

func list(dir int) (entries []fuse.DirEntry, err error) {
	for buffer := make([]byte, 1<<20); ; {
		size, err := unix.ReadDirent(dir, buffer)
		if err != nil || size == 0 {
			return entries, err
		}
		for rest := buffer[:size]; len(rest) > 0; {
			var entry fuse.DirEntry
			rest = rest[entry.Parse(rest):]
			entry.Off = uint64(len(entries) + 1)
			entries = append(entries, entry)
		}
	}
}
