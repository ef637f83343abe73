//go:build linux

package fusefs

import (
	"bytes"
	"encoding/binary"
	"sync/atomic"
	"testing"
	"time"

	"github.com/hanwen/go-fuse/v2/fuse"
	"golang.org/x/sys/unix"
)

type slowReleaser struct {
	fuse.RawFileSystem
	released atomic.Int32
}

func (s *slowReleaser) Release(<-chan struct{}, *fuse.ReleaseIn) {
	time.Sleep(10 * time.Millisecond)
	s.released.Add(1)
}

func TestAwaitClosesWaitsForEveryQueuedRelease(t *testing.T) {
	ends, err := unix.Socketpair(unix.AF_UNIX, unix.SOCK_SEQPACKET|unix.SOCK_CLOEXEC, 0)
	if err != nil {
		t.Fatal(err)
	}
	device, kernel := ends[0], ends[1]
	fs := &slowReleaser{RawFileSystem: fuse.NewDefaultRawFileSystem()}
	transport, err := newTransport(device, fuse.NewProtocolServer(fs, &fuse.MountOptions{}), func(error) {})
	if err != nil {
		t.Fatal(err)
	}
	const closes = 3
	for unique := range uint64(closes) {
		var request bytes.Buffer
		header := fuse.InHeader{Length: uint32(binary.Size(fuse.ReleaseIn{})), Opcode: opRelease, Unique: unique + 1}
		_ = binary.Write(&request, binary.NativeEndian, fuse.ReleaseIn{InHeader: header})
		if _, err := unix.Write(kernel, request.Bytes()); err != nil {
			t.Fatal(err)
		}
	}
	time.AfterFunc(10*time.Millisecond, transport.start)
	transport.awaitCloses(time.Minute)
	if fs.released.Load() != closes {
		t.Errorf("%d of %d closes had been handled", fs.released.Load(), closes)
	}
}
