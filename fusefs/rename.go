//go:build linux

package fusefs

import (
	"path"
	"strings"
	"syscall"
	"time"

	"github.com/hanwen/go-fuse/v2/fuse"
	"golang.org/x/sys/unix"

	"github.com/dshfs/dshfs/guard"
	"github.com/dshfs/dshfs/identity"
	"github.com/dshfs/dshfs/internal/guard/policy"
)

// Rename serves rename(2) and renameat2(2). Many programs save this way: `sed -i` writes a temporary file and renames
// it over the original. So a rename onto a guarded file is judged as a save of that file.
func (f *filesystem) Rename(_ <-chan struct{}, in *fuse.RenameIn, fromBase, toBase string) fuse.Status {
	from, to := name{f.tree.node(in.NodeId), fromBase}, name{f.tree.node(in.Newdir), toBase}
	if f.hidden(to.parent, toBase) {
		return fuse.EPERM
	}
	r := renameRequest{f: f, from: from, to: to, flags: uint(in.Flags), source: f.nodeAt(from), target: f.nodeAt(to)}
	err := r.findPaths()
	if err == nil {
		r.writer, err = f.guard.Access(int(in.Pid), true, r.fromPath, r.toPath)
	}
	switch {
	case err != nil:
	case r.source.kind == syscall.S_IFDIR || r.target.kind == syscall.S_IFDIR:
		err = r.folder()
	case r.source != r.target:
		err = r.file()
	}
	f.guard.Scope.Changed(r.fromPath)
	f.guard.Scope.Changed(r.toPath)
	return f.status(err)
}

// renameRequest is one RENAME. target is a stand-in, with an id of 0, if the kernel knows no file at the new name.
type renameRequest struct {
	f                *filesystem
	from, to         name
	fromPath, toPath string
	source, target   *node
	flags            uint
	writer           *guard.Writer
}

func (r *renameRequest) exchanges() bool { return r.flags&unix.RENAME_EXCHANGE != 0 }

func (r *renameRequest) findPaths() (err error) {
	if r.fromPath, err = r.f.tree.childPath(r.from.parent, r.from.base); err != nil {
		return err
	}
	r.toPath, err = r.f.tree.childPath(r.to.parent, r.to.base)
	return err
}

// rename renames the real file, and updates the tree.
func (r *renameRequest) rename() error {
	return r.f.withPin(r.target, r.writer, func() error {
		renameAtDirs := func(fromDir int, fromBase string, toDir int, toBase string) error {
			return unix.Renameat2(fromDir, fromBase, toDir, toBase, r.flags)
		}
		err := r.f.root.Between(r.fromPath, r.toPath, renameAtDirs)
		if err == nil {
			r.f.tree.move(r.from, r.to, r.exchanges())
			r.from.parent.noteEntriesChanged()
			r.to.parent.noteEntriesChanged()
		}
		return err
	})
}

// file renames anything but a folder.
func (r *renameRequest) file() error {
	f := r.f
	f.lockNode(r.target)
	defer f.unlockNode(r.target)
	if err := f.endOrYieldToSave(r.target, r.writer, policy.Replace); err != nil {
		return err
	}
	// The kernel has locked both files, so no other rename can want them in another order.
	r.source.mu.Lock()
	defer r.source.mu.Unlock()
	if err := f.endSaveBeforeMove(r.source, r.writer); err != nil {
		return err
	}
	if err := r.findPaths(); err != nil {
		return err
	}
	r.source.changedAt = time.Now().Unix()
	if r.writer == nil {
		return r.rename()
	}
	merged := false
	otherLinks := append(f.otherNames(r.source, r.fromPath), f.otherNames(r.target, r.toPath)...)
	err := f.updateMetadataAt(otherLinks, r.writer, func() (err error) {
		merged, err = f.guard.Rename(f.withLocks(r.writer), r.fromPath, r.toPath, r.exchanges(), r.rename)
		return err
	})
	f.packIfOpen(r.target)
	if replacedAFile := err == nil && r.target.id != 0; replacedAFile {
		r.source.contendedAt = time.Now()
	}
	f.refuseOpenSave(r.target, r.writer, err)
	if merged { // the content is no longer what the writer wrote, and the kernel cached
		r.source.cached = identity.Version{}
		f.invalidateAttrs(r.source)
	}
	return err
}

// folder renames a folder. That changes every path below it, so it holds pathsMu exclusively, and first ends the saves
// that are open there.
func (r *renameRequest) folder() error {
	f := r.f
	f.pathsMu.Lock()
	defer f.pathsMu.Unlock()
	if err := r.findPaths(); err != nil {
		return err
	}
	for _, n := range f.savingNodes() {
		if at, _ := f.tree.path(n); below(r.fromPath, at) || below(r.toPath, at) {
			n.mu.Lock()
			f.endSaveQuietly(n)
			n.mu.Unlock()
		}
	}
	r.target.mu.Lock()
	defer r.target.mu.Unlock()
	if r.writer == nil {
		return r.rename()
	}
	return f.guard.RenameFolder(r.writer, r.fromPath, r.toPath, r.exchanges(), r.rename)
}

// below reports whether file is dir, or is inside it.
func below(dir, file string) bool { return strings.HasPrefix(path.Clean(file)+"/", dir+"/") }
