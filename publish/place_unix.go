//go:build unix

package publish

import (
	"errors"
	"io/fs"
	"os"
	"path"

	"golang.org/x/sys/unix"
)

const (
	// RenameIsAtomic reports whether a reader always finds a file that is being replaced.
	RenameIsAtomic = true
	// Tick is the longest that the clock of file times stands still, and
	// timeGrain the least by which those times can differ, in nanoseconds.
	Tick, timeGrain = 10e6, 1
)

func (p *Pending) link(target string) error {
	if p.name == "" {
		err := p.root.At(target, func(dir int, name string) error {
			return unix.Linkat(unix.AT_FDCWD, FDPath(int(p.file.Fd())), dir, name, unix.AT_SYMLINK_FOLLOW)
		})
		if err == nil {
			_ = p.file.Sync() // its count of links was zero; the write has happened either way
		}
		return err
	}
	return p.root.Between(p.name, target, func(fromDir int, fromName string, toDir int, toName string) error {
		return unix.Linkat(fromDir, fromName, toDir, toName, 0)
	})
}

func (p *Pending) rename(target string) error { return p.root.Rename(p.name, target) }

// cannotRename reports whether err leaves copying as the way to replace a file.
func cannotRename(err error) bool {
	return errors.Is(err, fs.ErrPermission) || errors.Is(err, unix.EXDEV) || errors.Is(err, unix.EBUSY)
}

// SyncName makes it durable that target is the file which was last published there.
func (r *Root) SyncName(target string) error {
	return r.step(StepSyncName, func() error {
		folder, err := r.Open(path.Dir(target), os.O_RDONLY, 0)
		if err == nil {
			defer folder.Close()
			err = folder.Sync()
		}
		// Not every folder may be read, and not every filesystem syncs one.
		if errors.Is(err, fs.ErrPermission) || errors.Is(err, unix.EINVAL) || errors.Is(err, errors.ErrUnsupported) {
			return nil
		}
		return err
	})
}
