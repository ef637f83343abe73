//go:build linux

package fusefs

import (
	"github.com/hanwen/go-fuse/v2/fuse"
	"golang.org/x/sys/unix"

	"github.com/dshfs/dshfs/guard"
)

// location is a name that a request creates or removes, and who is asking.
type location struct {
	name
	path string
	// writer is nil if the guard has no interest in the path.
	writer *guard.Writer
}

// locate resolves a name, and identifies the caller. No lock may be held.
func (f *filesystem) locate(in *fuse.InHeader, base string) (at location, err error) {
	at.name = name{f.tree.node(in.NodeId), base}
	if f.hidden(at.parent, base) {
		return at, unix.EPERM
	}
	if at.path, err = f.tree.childPath(at.parent, base); err != nil {
		return at, err
	}
	at.writer, err = f.guard.Access(int(in.Pid), true, at.path)
	return at, err
}

// withName runs do, which creates a name, with pathsMu held. The path is resolved twice, because the caller must be
// identified with no lock held, and a folder may be renamed meanwhile.
func (f *filesystem) withName(in *fuse.InHeader, base string, do func(location) error) error {
	at, err := f.locate(in, base)
	if err != nil {
		return err
	}
	f.pathsMu.RLock()
	defer f.pathsMu.RUnlock()
	if at.path, err = f.tree.childPath(at.parent, base); err != nil {
		return err
	}
	defer f.guard.Scope.Changed(at.path)
	if err := do(at); err != nil {
		return err
	}
	at.parent.noteEntriesChanged()
	return nil
}

// nodeAt returns the node at a name, or a stand-in that can be locked if there is none.
func (f *filesystem) nodeAt(at name) *node {
	if n := f.tree.child(at.parent, at.base); n != nil {
		return n
	}
	return &node{pin: noFD}
}
