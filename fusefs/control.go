//go:build linux

package fusefs

import (
	"context"
	"crypto/rand"
	"encoding/binary"
	"errors"
	"net"
	"os"
	"path/filepath"
	"strings"
	"sync"
	"time"

	"github.com/hanwen/go-fuse/v2/fuse"
	"golang.org/x/sys/unix"

	"github.com/dshfs/dshfs/identity"
	"github.com/dshfs/dshfs/internal/guard/workspace"
)

const (
	// tunnelWait is how many milliseconds an ioctl waits for bytes, which is enough for most operations.
	tunnelWait = 2
	// proofTTL is how long a proof waits to be redeemed. Its caller may have been killed.
	proofTTL = time.Minute
)

// control is the filesystem, plus the requests with which commands reach the daemon through the mount.
type control struct {
	*filesystem
	daemon *Daemon
}

// isOwner reports whether a request comes from the user who mounted. That works for a caller in another user namespace
// too, because the kernel translates its id to ours.
func isOwner(in *fuse.InHeader) bool { return int(in.Uid) == os.Geteuid() }

// Mknod also serves a command that proves its right to write to the workspace, by trying to create a specially named
// file in the root. Nothing is created. A sandbox that forbids the write stops the request before it gets here. See
// workspace.ProofPrefix.
func (c control) Mknod(cancel <-chan struct{}, in *fuse.MknodIn, name string, out *fuse.EntryOut) fuse.Status {
	if in.NodeId != fuse.FUSE_ROOT_ID || !strings.HasPrefix(name, workspace.ProofPrefix) || !isOwner(&in.InHeader) {
		return c.filesystem.Mknod(cancel, in, name, out)
	}
	proof := strings.Clone(name)
	c.daemon.proofs.Store(proof, true)
	time.AfterFunc(proofTTL, func() { c.daemon.proofs.Delete(proof) })
	return fuse.Status(workspace.ErrnoProved)
}

// Redeem implements workspace.Daemon.
func (d *Daemon) Redeem(proof string) bool {
	_, offered := d.proofs.LoadAndDelete(proof)
	return offered
}

// tunnel stands in for the control socket where a sandbox keeps a command from connecting to it. It is a socket pair:
// the daemon serves one end like any connection, and reads and writes the other, fd, as the command's ioctls ask.
type tunnel struct {
	mu sync.Mutex
	fd int
	// end may be called many times.
	end func()
}

// Ioctl serves ioctl(2) on the mount's root, with which a command opens, reads, writes and closes a tunnel. No other
// ioctl is supported. See workspace.TunnelOpen.
func (c control) Ioctl(
	_ <-chan struct{}, in *fuse.IoctlIn, frame []byte, out *fuse.IoctlOut, reply []byte,
) fuse.Status {
	if in.NodeId != fuse.FUSE_ROOT_ID || in.Cmd < workspace.TunnelOpen || in.Cmd > workspace.TunnelClose {
		return fuse.ENOSYS
	}
	if !isOwner(&in.InHeader) {
		return fuse.EACCES
	}
	if len(frame) < workspace.TunnelHeader || len(reply) != len(frame) {
		return fuse.EINVAL
	}
	// The whole reply buffer is sent, and it still holds the reply to an earlier request, so overwrite all of it.
	copy(reply, frame)
	id, data := reply[:workspace.TunnelID], reply[workspace.TunnelHeader:]
	data = data[:min(len(data), int(binary.NativeEndian.Uint32(frame[workspace.TunnelID:])))]
	if in.Cmd == workspace.TunnelOpen {
		_, _ = rand.Read(id) // it cannot fail
		return c.status(c.daemon.openTunnel(string(id), int(in.Pid)))
	}
	t, open := c.daemon.tunnels.Load(string(id))
	if !open {
		return fuse.Status(unix.EPIPE)
	}
	n, err := t.(*tunnel).step(in.Cmd, data)
	out.Result = int32(max(n, 0))
	return c.status(err)
}

// step carries out one TunnelWrite, TunnelRead or TunnelClose.
func (t *tunnel) step(command uint32, data []byte) (int, error) {
	t.mu.Lock()
	defer t.mu.Unlock()
	switch {
	case t.fd == noFD:
		return 0, unix.EPIPE
	case command == workspace.TunnelWrite:
		return unix.SendmsgN(t.fd, data, nil, nil, unix.MSG_NOSIGNAL)
	case command == workspace.TunnelRead:
		_, _ = unix.Poll([]unix.PollFd{{Fd: int32(t.fd), Events: unix.POLLIN}}, tunnelWait)
		return unix.Read(t.fd, data)
	}
	t.end()
	return 0, nil
}

// openTunnel serves a new tunnel until the thread's process closes it, or ends.
func (d *Daemon) openTunnel(id string, thread int) error {
	caller, err := d.guard.Caller(thread, false)
	if err != nil {
		return err
	}
	pid := caller.Process.PID
	pair, err := unix.Socketpair(unix.AF_UNIX, unix.SOCK_STREAM|unix.SOCK_NONBLOCK|unix.SOCK_CLOEXEC, 0)
	if err != nil {
		return err
	}
	ended, end := context.WithCancel(context.Background())
	t := &tunnel{fd: pair[0], end: end}
	served := os.NewFile(uintptr(pair[1]), "tunnel")
	d.tunnels.Store(id, t)
	context.AfterFunc(ended, func() {
		d.tunnels.Delete(id)
		t.mu.Lock()
		defer t.mu.Unlock()
		unix.Close(t.fd)
		t.fd = noFD
	})
	go func() {
		defer served.Close()
		workspace.Serve(served, pid, d.guard, d)
	}()
	err = checkDescriptorLimit(pair[1])
	if err == nil && pid != 0 { // 0 is any process outside our pid namespace
		err = onExit(ended, pid, end)
	}
	if err != nil {
		end()
	}
	return err
}

// onExit calls do when a process has ended, or ctx has.
func onExit(ctx context.Context, pid int, do func()) error {
	fd, err := unix.PidfdOpen(pid, 0)
	if err != nil {
		return err
	}
	_ = unix.SetNonblock(fd, true) // so that Go's poller waits for it, and no thread does
	process := os.NewFile(uintptr(fd), "process")
	context.AfterFunc(ctx, func() { process.Close() })
	raw, err := process.SyscallConn()
	if err != nil {
		return err
	}
	go func() {
		defer do()
		_ = raw.Read(func(uintptr) bool {
			ready, _ := unix.Poll([]unix.PollFd{{Fd: int32(fd), Events: unix.POLLIN}}, 0)
			return ready > 0
		})
	}()
	return nil
}

// listen opens the control socket, on which commands such as `dshfs log` reach the daemon.
func (d *Daemon) listen() error {
	dir, err := identity.RuntimeDir()
	if err != nil {
		return err
	}
	socket := filepath.Join(dir, rand.Text()+".sock")
	if d.listener, err = net.ListenUnix("unix", &net.UnixAddr{Name: socket}); err != nil {
		return err
	}
	d.rootXattrs = map[string]string{workspace.SocketAttribute: socket, workspace.SourceAttribute: d.options.Dir}
	return os.Chmod(socket, 0o600)
}

// accept serves the control socket, to its owner alone.
func (d *Daemon) accept() {
	for {
		conn, err := d.listener.AcceptUnix()
		if errors.Is(err, net.ErrClosed) {
			return
		} else if err != nil {
			d.warning(err)
			time.Sleep(100 * time.Millisecond) // out of descriptors
			continue
		}
		go func() {
			defer conn.Close()
			if uid, pid, err := peerOf(conn); err == nil && uid == os.Geteuid() {
				workspace.Serve(conn, pid, d.guard, d)
			}
		}()
	}
}

// peerOf returns the user and process at the other end of a socket.
func peerOf(conn *net.UnixConn) (uid, pid int, err error) {
	raw, err := conn.SyscallConn()
	if err != nil {
		return 0, 0, err
	}
	var peer *unix.Ucred
	controlErr := raw.Control(func(fd uintptr) {
		peer, err = unix.GetsockoptUcred(int(fd), unix.SOL_SOCKET, unix.SO_PEERCRED)
	})
	if err := errors.Join(controlErr, err); err != nil {
		return 0, 0, err
	}
	return int(peer.Uid), int(peer.Pid), nil
}
