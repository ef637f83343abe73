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
	// Tick is the longest that the clock behind file times stands still, in nanoseconds.
	Tick = 10e6
	// timeResolution is the least by which two file times can differ, in nanoseconds.
	timeResolution = 1
)

// link gives the staged file the name target, and fails if that name is taken.
func (p *Pending) link(target string) error {
	if p.name == "" {
		err := p.root.At(target, func(dir int, name string) error {
			return unix.Linkat(unix.AT_FDCWD, FDPath(int(p.file.Fd())), dir, name, unix.AT_SYMLINK_FOLLOW)
		})
		if err == nil {
			// The file was last synced with a link count of zero, so sync the new count. It is published even if
			// this fails.
			_ = p.file.Sync()
		}
		return err
	}
	return p.root.Link(p.name, target)
}

func (p *Pending) rename(target string) error { return p.root.Rename(p.name, target) }

// cannotRename reports whether a rename has failed for a reason that a copy avoids: the folder is read-only, the
// staged file is on another mount, or the target is a mountpoint.
func cannotRename(err error) bool {
	return errors.Is(err, fs.ErrPermission) || errors.Is(err, unix.EXDEV) || errors.Is(err, unix.EBUSY)
}

// SyncName syncs target's folder, so that a power cut cannot undo the last publication of target.
func (r *Root) SyncName(target string) error {
	return r.run(stepSyncName, func() error {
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
