// Package publish puts bytes in place atomically. They are written to a
// private staged file, which then becomes the target in one step.
package publish

import (
	"crypto/rand"
	"errors"
	"fmt"
	"io"
	"io/fs"
	"os"
	"path"
	"syscall"

	"github.com/dshfs/dshfs/identity"
)

// Step names a disk operation, so that a test can fail it through Root.Fault.
type Step string

// The steps of a publication, in order.
const (
	StepStage    Step = "stage"
	StepWrite    Step = "write"
	StepSync     Step = "sync"
	StepLink     Step = "link"
	StepRename   Step = "rename"
	StepCleanUp  Step = "clean up"
	StepSyncName Step = "sync the folder"
)

var (
	// ErrExists means that Create lost to a file that is, or just was, there.
	ErrExists = errors.New("the file exists")
	// ErrNotRegular means that something other than a file is there.
	ErrNotRegular = errors.New("not a regular file")
)

// Pending is a staged file. It is published at most once, and Discard may
// always be deferred.
type Pending struct {
	// Displace, if set, is what runs the rename that takes the old file from its path.
	Displace func(rename func() error) error

	root    *Root
	name    string   // empty if it has none, or none any more
	file    *os.File // open for reading and writing
	old     *os.File // the file to be replaced, or nil
	inPlace bool     // a rename would lose old's other names, owner or attributes
}

// Replacement stages new content for the file target, with its owner, mode and
// extended attributes. The staged file goes in the folder staging, or beside
// target if that is on another disk.
func Replacement(root *Root, target, staging string) (*Pending, error) {
	// A rename asks only the folder's permission, so ask the file's here.
	old, err := root.Open(target, os.O_WRONLY, 0)
	if err != nil {
		return nil, err
	}
	like, err := Stat(old)
	if err == nil && !like.Mode.IsRegular() {
		err = ErrNotRegular
	}
	if err != nil {
		old.Close()
		return nil, err
	}
	if folder, _ := root.Stat(staging); folder.Dev != like.Dev {
		staging = path.Dir(target)
	}
	p, err := stage(root, staging, 0o600)
	if err != nil {
		old.Close()
		return nil, err
	}
	p.old = old
	err = copyMetadata(p.file, old, like)
	if errors.Is(err, syscall.EIO) || errors.Is(err, syscall.ENOSPC) || errors.Is(err, syscall.EDQUOT) {
		p.Discard() // a failing disk is no place for a copy that is not atomic
		return nil, err
	}
	p.inPlace = err != nil
	if p.inPlace {
		_ = p.file.Chmod(like.Mode.Perm() & 0o700) // its group is not the file's
	}
	return p, nil
}

// Creation stages a new file, and makes the folders above it. It is staged
// beside target, so that it gets the mode, group and access list that any new
// file there would get; and with no name if the disk can, so that a killed
// writer leaves nothing there.
func Creation(root *Root, target string) (*Pending, error) {
	if err := root.MkdirAll(path.Dir(target), 0o777); err != nil {
		return nil, err
	}
	p := &Pending{root: root}
	err := root.step(StepStage, func() (err error) {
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

func stage(root *Root, dir string, perm fs.FileMode) (*Pending, error) {
	p := &Pending{root: root, name: path.Join(dir, ".dshfs-"+rand.Text()+".tmp")}
	err := root.step(StepStage, func() (err error) {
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
	return p.root.step(StepWrite, func() error {
		if _, err := p.file.WriteAt(data, 0); err != nil {
			return err
		}
		return p.file.Truncate(int64(len(data)))
	})
}

// Sync makes the staged content durable. Root.SyncName does that for its publication.
func (p *Pending) Sync() error { return p.root.step(StepSync, p.file.Sync) }

// Create publishes in a way that never replaces anything.
func (p *Pending) Create(target string) error {
	err := p.root.step(StepLink, func() error { return p.link(target) })
	if err == nil {
		p.cleanUp()
		return nil
	}
	// Filesystems disagree on the errno, so the disk says what happened.
	switch there, _ := p.root.Stat(target); {
	case there.Exists() && !there.Mode.IsRegular():
		return ErrNotRegular
	case there.Exists(), errors.Is(err, fs.ErrExist):
		return ErrExists
	}
	return err
}

// Copies reports whether Replace is known to be unable to rename.
func (p *Pending) Copies() bool {
	old, _ := Stat(p.old)
	return p.inPlace || old.Links > 1
}

// Replace publishes by rename. Where that would lose something (other hard
// links, an owner that we cannot give) or the folder forbids it, the content
// is copied into the old file instead, which is not atomic.
func (p *Pending) Replace(target string) error {
	if !p.Copies() {
		err := p.root.step(StepRename, func() error {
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
	if err := p.root.step(StepWrite, func() error { return p.copyOrRollBack(target) }); err != nil {
		return err
	}
	p.cleanUp()
	return nil
}

// maxRollBack bounds the old content that is held in memory during a copy.
const maxRollBack = 64 << 20

func (p *Pending) copyOrRollBack(target string) error {
	before, readErr := p.root.ReadFile(target, maxRollBack)
	err := p.copyIntoOld()
	if err != nil && readErr == nil {
		_, writeErr := p.old.WriteAt(before, 0)
		err = errors.Join(err, writeErr, p.old.Truncate(int64(len(before))))
	}
	return err
}

func (p *Pending) copyIntoOld() error {
	old, oldErr := Stat(p.old)
	staged, err := Stat(p.file)
	if err = errors.Join(err, oldErr); err != nil {
		return err
	}
	copyRange := func(from, to int64) error {
		_, err := io.Copy(io.NewOffsetWriter(p.old, from), io.NewSectionReader(p.file, from, to-from))
		return err
	}
	// The part that needs new space goes first: a full disk then costs nothing.
	overlap := min(old.Size, staged.Size)
	if err := copyRange(overlap, staged.Size); err != nil {
		return errors.Join(err, p.old.Truncate(old.Size))
	}
	if err := copyRange(0, overlap); err != nil {
		return err
	}
	if !p.inPlace && staged.Mode != old.Mode {
		_ = p.old.Chmod(staged.Mode) // changed while staged
	}
	if err := p.old.Truncate(staged.Size); err != nil {
		return err
	}
	return p.old.Sync()
}

// Discard closes the staged file, and removes it unless it was published.
func (p *Pending) Discard() {
	p.cleanUp()
	p.file.Close()
	if p.old != nil {
		p.old.Close()
	}
}

// Leave is Discard, but lets the staged file stay.
func (p *Pending) Leave() {
	p.name = ""
	p.Discard()
}

// cleanUp ignores failure: by now the write has succeeded or failed for its own reasons.
func (p *Pending) cleanUp() {
	if p.name != "" {
		_ = p.root.step(StepCleanUp, func() error { return p.root.Remove(p.name) })
		p.name = ""
	}
}

func (r *Root) step(step Step, do func() error) (err error) {
	if r.Fault != nil {
		err = r.Fault(step)
	}
	if err == nil {
		err = do()
	}
	if err != nil {
		return fmt.Errorf("%s: %w", step, err)
	}
	return nil
}

// Advance makes sure that target's version differs from every earlier one.
// Within one tick of a coarse clock, a disk that reuses inode numbers could
// repeat a version, so the modification time is moved just past the last one.
func Advance(root *Root, target string, now identity.Stat, last identity.Version) identity.Stat {
	behind := last.MtimeNs - now.MtimeNs
	setByHand := now.CtimeNs-now.MtimeNs > Tick || now.CtimeNs < now.MtimeNs
	if behind < 0 || behind > Tick || setByHand || root.SetMtime(target, last.MtimeNs+timeGrain) != nil {
		return now
	}
	if advanced, err := root.Stat(target); err == nil {
		return advanced
	}
	return now
}
