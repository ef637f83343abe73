//go:build linux

package fusefs

import (
	"syscall"

	"github.com/hanwen/go-fuse/v2/fuse"

	"github.com/dshfs/dshfs/identity"
	"github.com/dshfs/dshfs/internal/guard/workspace"
)

// GetXAttr serves getxattr(2). The mount's root has attributes of its own, which tell a command where the control
// socket and the real folder are.
func (f *filesystem) GetXAttr(_ <-chan struct{}, in *fuse.InHeader, attr string, dest []byte) (uint32, fuse.Status) {
	if value, ok := f.rootXattrs[attr]; ok && in.NodeId == fuse.FUSE_ROOT_ID {
		if attr == workspace.SocketAttribute && !isOwner(in) {
			return 0, fuse.Status(workspace.ErrnoForeign)
		}
		if copied := copy(dest, value); copied < len(value) {
			return uint32(len(value)), fuse.ERANGE
		}
		return uint32(len(value)), fuse.OK
	}
	return f.readXattrs(in, func(fd int) (int, error) { return getXattr(fd, attr, dest) })
}

// ListXAttr serves listxattr(2).
func (f *filesystem) ListXAttr(_ <-chan struct{}, in *fuse.InHeader, dest []byte) (uint32, fuse.Status) {
	return f.readXattrs(in, func(fd int) (int, error) { return listXattrs(fd, dest) })
}

func (f *filesystem) readXattrs(in *fuse.InHeader, read func(fd int) (int, error)) (uint32, fuse.Status) {
	n := f.tree.node(in.NodeId)
	f.lockNode(n)
	defer f.unlockNode(n)
	var size int
	err := f.withFile(n, func(fd int) (err error) {
		size, err = read(fd)
		return err
	})
	return uint32(max(size, 0)), f.status(err)
}

// SetXAttr serves setxattr(2), which is also how setfacl sets an access list.
func (f *filesystem) SetXAttr(_ <-chan struct{}, in *fuse.SetXAttrIn, attr string, value []byte) fuse.Status {
	// Setting an access list must clear set-group-id if the caller is not in the file's group. The disk would do that,
	// but it sees only the daemon, which is root.
	unprivileged := f.servesOthers && in.Uid != 0 && attr == "system.posix_acl_access"
	return f.changeXattrs(&in.InHeader, func(fd int) error {
		if err := setXattr(fd, attr, value, int(in.Flags)); err != nil || !unprivileged {
			return err
		}
		var st syscall.Stat_t
		if err := syscall.Fstat(fd, &st); err != nil {
			return nil //nolint:nilerr // the attribute has been set
		}
		if st.Mode&syscall.S_ISGID == 0 || st.Gid == in.Gid || identity.IsInGroup(int(in.Pid), st.Gid) {
			return nil
		}
		return changeMode(fd, st.Mode&0o7777&^syscall.S_ISGID)
	})
}

// RemoveXAttr serves removexattr(2).
func (f *filesystem) RemoveXAttr(_ <-chan struct{}, in *fuse.InHeader, attr string) fuse.Status {
	return f.changeXattrs(in, func(fd int) error { return removeXattr(fd, attr) })
}

func (f *filesystem) changeXattrs(in *fuse.InHeader, change func(fd int) error) fuse.Status {
	n := f.tree.node(in.NodeId)
	f.lockNode(n)
	defer f.unlockNode(n)
	defer f.invalidateAttrs(n) // an access list changes the mode
	return f.status(f.updateMetadata(n, nil, change))
}
