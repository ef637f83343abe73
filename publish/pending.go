package publish

import (
	"crypto/rand"
	"errors"
	"io/fs"
	"os"
	"path"
	"syscall"
)

var (
	// ErrExists means that Create found a file at the target. That file may have been removed again since.
	ErrExists = errors.New("the file exists")
	// ErrNotRegular means that something other than a file is there.
	ErrNotRegular = errors.New("not a regular file")
)

// Pending is a staged file. It is published at most once, and Discard may
// always be deferred.
type Pending struct {
	// Displace, if set, is given the rename that replaces the old file, and must call it. The guard uses this to
	// move the old file into history first, and to undo that if the rename fails.
	Displace func(rename func() error) error

	root    *Root
	name    string   // empty for an unnamed file, and once it is published or removed
	file    *os.File // open for reading and writing
	old     *os.File // the file to be replaced, or nil
	inPlace bool     // a rename would lose old's other names, owner or attributes
}

// Replacement stages new content for the file target, with its owner, mode and
// extended attributes. The staged file goes in the folder staging, or beside
// target if that is on another disk.
func Replacement(root *Root, target, staging string) (*Pending, error) {
	// A rename needs only the right to write to the folder, so it would replace a read-only file. Opening the file
	// for writing has the system check that right as well.
	old, err := root.Open(target, os.O_WRONLY, 0)
	if err != nil {
		return nil, err
	}
	oldStat, err := Stat(old)
	if err == nil && !oldStat.Mode.IsRegular() {
		err = ErrNotRegular
	}
	if err != nil {
		old.Close()
		return nil, err
	}
	if folder, _ := root.Stat(staging); folder.Dev != oldStat.Dev {
		staging = path.Dir(target)
	}
	p, err := stage(root, staging, 0o600)
	if err != nil {
		old.Close()
		return nil, err
	}
	p.old = old
	err = copyMetadata(p.file, old, oldStat)
	if errors.Is(err, syscall.EIO) || errors.Is(err, syscall.ENOSPC) || errors.Is(err, syscall.EDQUOT) {
		// Do not fall back to a copy: on a full or failing disk it could stop halfway through the old file.
		p.Discard()
		return nil, err
	}
	p.inPlace = err != nil
	if p.inPlace {
		// The staged file may have another group than the target, so only its owner gets access.
		_ = p.file.Chmod(oldStat.Mode.Perm() & 0o700)
	}
	return p, nil
}

// Creation stages a new file, and makes the folders above it. It is staged in target's folder, so that it gets the
// mode, group and access list that any new file there would get. Where the disk supports O_TMPFILE it has no name,
// so that a killed writer leaves nothing behind.
func Creation(root *Root, target string) (*Pending, error) {
	if err := root.MkdirAll(path.Dir(target), 0o777); err != nil {
		return nil, err
	}
	p := &Pending{root: root}
	err := root.run(stepStage, func() (err error) {
		p.file, err = root.openUnnamed(path.Dir(target), 0o666)
		return err
	})
	if errors.Is(err, errors.ErrUnsupported) {
		return stage(root, path.Dir(target), 0o666)
	} else if err != nil {
		return nil, err
	}
	return p, nil
}

// stage creates a staged file with a random name in the folder dir.
func stage(root *Root, dir string, perm fs.FileMode) (*Pending, error) {
	p := &Pending{root: root, name: path.Join(dir, ".dshfs-"+rand.Text()+".tmp")}
	err := root.run(stepStage, func() (err error) {
		p.file, err = root.Open(p.name, os.O_RDWR|os.O_CREATE|os.O_EXCL|noAccessTime, perm)
		return err
	})
	if err != nil {
		return nil, err
	}
	return p, nil
}

// Name returns the path of the staged file.
func (p *Pending) Name() string { return p.name }

// File returns the staged file. It is valid until Discard, or on Windows until it is published.
func (p *Pending) File() *os.File { return p.file }

// Set makes data the whole staged content.
func (p *Pending) Set(data []byte) error {
	return p.root.run(stepWrite, func() error {
		if _, err := p.file.WriteAt(data, 0); err != nil {
			return err
		}
		return p.file.Truncate(int64(len(data)))
	})
}

// Sync makes the staged content durable. Root.SyncName does that for its publication.
func (p *Pending) Sync() error { return p.root.run(stepSync, p.file.Sync) }

// Create publishes the staged file as a new file. If something is at target already, that is left alone, and the
// error is ErrExists or ErrNotRegular.
func (p *Pending) Create(target string) error {
	err := p.root.run(stepLink, func() error { return p.link(target) })
	if err == nil {
		p.cleanUp()
		return nil
	}
	// Filesystems return different errors for a name that is taken, so look at what is there.
	switch there, _ := p.root.Stat(target); {
	case there.Exists() && !there.Mode.IsRegular():
		return ErrNotRegular
	case there.Exists(), errors.Is(err, fs.ErrExist):
		return ErrExists
	}
	return err
}

// MustCopy reports whether Replace is already known to have to copy into the old file, rather than rename over it.
func (p *Pending) MustCopy() bool {
	old, _ := Stat(p.old)
	return p.inPlace || old.Links > 1
}

// Replace publishes by rename. Where that would lose something (other hard
// links, an owner that we cannot give) or the folder forbids it, the content
// is copied into the old file instead, which is not atomic.
func (p *Pending) Replace(target string) error {
	if !p.MustCopy() {
		err := p.root.run(stepRename, func() error {
			if p.Displace == nil {
				return p.rename(target)
			}
			return p.Displace(func() error { return p.rename(target) })
		})
		if err == nil {
			p.name = ""
		}
		if !cannotRename(err) {
			return err
		}
	}
	if err := p.root.run(stepWrite, func() error { return p.copyOrRollBack(target) }); err != nil {
		return err
	}
	p.cleanUp()
	return nil
}

// Discard closes the staged file, and removes it unless it was published.
func (p *Pending) Discard() {
	p.cleanUp()
	p.file.Close()
	if p.old != nil {
		p.old.Close()
	}
}

// CloseAndKeep closes the staged file as Discard does, but does not remove it.
func (p *Pending) CloseAndKeep() {
	p.name = ""
	p.Discard()
}

// cleanUp removes the staged file's name. It ignores an error, which would not change whether the target was
// written.
func (p *Pending) cleanUp() {
	if p.name != "" {
		_ = p.root.run(stepCleanUp, func() error { return p.root.Remove(p.name) })
		p.name = ""
	}
}
