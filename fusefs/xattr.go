//go:build linux

package fusefs

import (
	"syscall"

	"github.com/hanwen/go-fuse/v2/fuse"

	"github.com/dshfs/dshfs/identity"
	"github.com/dshfs/dshfs/internal/guard/workspace"
)

func (f *filesystem) GetXAttr(_ <-chan struct{}, in *fuse.InHeader, attr string, dest []byte) (uint32, fuse.Status) {
	if value, ok := f.rootAttributes[attr]; ok && in.NodeId == fuse.FUSE_ROOT_ID {
		if attr == workspace.SocketAttribute && !isOwner(in) {
			return 0, fuse.Status(workspace.ErrnoForeign)
		}
		if copy(dest, value) < len(value) {
			return uint32(len(value)), fuse.ERANGE
		}
		return uint32(len(value)), fuse.OK
	}
	return f.readAttributes(in, func(fd int) (int, error) { return getAttribute(fd, attr, dest) })
}

func (f *filesystem) ListXAttr(_ <-chan struct{}, in *fuse.InHeader, dest []byte) (uint32, fuse.Status) {
	return f.readAttributes(in, func(fd int) (int, error) { return listAttributes(fd, dest) })
}

func (f *filesystem) readAttributes(in *fuse.InHeader, read func(fd int) (int, error)) (uint32, fuse.Status) {
	n := f.tree.node(in.NodeId)
	f.enter(n)
	defer f.leave(n)
	var size int
	err := f.withFile(n, func(fd int) (err error) {
		size, err = read(fd)
		return err
	})
	return uint32(max(size, 0)), f.status(err)
}

func (f *filesystem) SetXAttr(_ <-chan struct{}, in *fuse.SetXAttrIn, attr string, value []byte) fuse.Status {
	// The disk clears set-group-id for an owner who is not in the file's group, but it sees only root.
	unprivileged := f.forOthers && in.Uid != 0 && attr == "system.posix_acl_access"
	return f.changeAttributes(&in.InHeader, func(fd int) error {
		var st syscall.Stat_t
		if err := setAttribute(fd, attr, value, int(in.Flags)); err != nil || !unprivileged || syscall.Fstat(fd, &st) != nil {
			return err
		}
		if st.Mode&syscall.S_ISGID == 0 || st.Gid == in.Gid || identity.IsInGroup(int(in.Pid), st.Gid) {
			return nil
		}
		return changeMode(fd, st.Mode&0o5777)
	})
}

func (f *filesystem) RemoveXAttr(_ <-chan struct{}, in *fuse.InHeader, attr string) fuse.Status {
	return f.changeAttributes(in, func(fd int) error { return removeAttribute(fd, attr) })
}

func (f *filesystem) changeAttributes(in *fuse.InHeader, change func(fd int) error) fuse.Status {
	n := f.tree.node(in.NodeId)
	f.enter(n)
	defer f.leave(n)
	defer f.dropAttributes(n) // an access list changes the mode
	return f.status(f.retouch(n, nil, change))
}
