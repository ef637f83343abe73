package workspace

import (
	"encoding/binary"
	"errors"
	"io"
	"time"
	"unsafe"

	"golang.org/x/sys/unix"
)

// A tunnel is the socket's stream of bytes, carried by ioctls on the mount's root. Those need no
// socket, no /tmp and no right to write, and the kernel names their caller to the daemon.
//
// Each ioctl has one frame, which starts with the tunnel's id. Its result is a count of bytes, or EAGAIN.
const (
	// TunnelID is the size of the id.
	TunnelID = 16
	// TunnelHeader is the size of the id and of the 32-bit count of the bytes that follow, or are asked for.
	TunnelHeader = TunnelID + 4
	// tunnelFrame is nearly the most that an ioctl's number can state.
	tunnelFrame = 16000

	tunnelIoctl = 3<<30 | tunnelFrame<<16 | 0xd5<<8 // _IOWR

	TunnelOpen  = tunnelIoctl | 1
	TunnelWrite = tunnelIoctl | 2
	TunnelRead  = tunnelIoctl | 3
	TunnelClose = tunnelIoctl | 4
)

// maxPollDelay is the longest sleep between two polls for an answer. The client polls in place of blocking in the
// ioctl, which would keep the mount busy, and which not even SIGKILL would end if the daemon were stopped.
const maxPollDelay = 20 * time.Millisecond

type tunnel struct {
	root  string
	frame [tunnelFrame]byte
}

func openTunnel(root string) (io.ReadWriteCloser, error) {
	t := &tunnel{root: root}
	_, err := t.call(TunnelOpen, 0)
	if errors.Is(err, unix.ENOTTY) {
		return nil, errors.New("it has ended, or is an older version of dshfs")
	}
	return t, err
}

// call makes one ioctl. It opens the mount's root anew each time, so that an idle tunnel does not prevent an unmount.
func (t *tunnel) call(command uint32, size int) (int, error) {
	binary.NativeEndian.PutUint32(t.frame[TunnelID:], uint32(size))
	for pause := time.Duration(0); ; pause = min(2*pause+100*time.Microsecond, maxPollDelay) {
		time.Sleep(pause)
		root, err := unix.Open(t.root, unix.O_RDONLY|unix.O_DIRECTORY|unix.O_CLOEXEC, 0)
		if err != nil {
			return 0, err
		}
		n, _, errno := unix.Syscall(unix.SYS_IOCTL, uintptr(root), uintptr(command), uintptr(unsafe.Pointer(&t.frame)))
		unix.Close(root)
		switch errno {
		case 0:
			return min(int(n), size), nil
		case unix.EAGAIN, unix.EINTR:
		default:
			return 0, errno
		}
	}
}

func (t *tunnel) Write(data []byte) (written int, err error) {
	for written < len(data) && err == nil {
		var n int
		n, err = t.call(TunnelWrite, copy(t.frame[TunnelHeader:], data[written:]))
		written += n
	}
	return written, err
}

func (t *tunnel) Read(into []byte) (int, error) {
	n, err := t.call(TunnelRead, min(len(into), tunnelFrame-TunnelHeader))
	if n == 0 && err == nil {
		return 0, io.EOF
	}
	return copy(into, t.frame[TunnelHeader:][:n]), err
}

// Close waits only briefly, since the daemon may be stalled. A tunnel also ends with its process.
func (t *tunnel) Close() error {
	done := make(chan struct{})
	go func() {
		defer close(done)
		_, _ = t.call(TunnelClose, 0)
	}()
	select {
	case <-done:
	case <-time.After(stallTick):
	}
	return nil
}
