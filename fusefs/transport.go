//go:build linux

package fusefs

import (
	"encoding/binary"
	"errors"
	"fmt"
	"runtime"
	"sync"
	"sync/atomic"
	"time"
	"unsafe"

	"github.com/hanwen/go-fuse/v2/fuse"
	"golang.org/x/sys/unix"
)

const (
	// pollWindow is how long a reader keeps trying for the next request before it sleeps. Waking a thread costs more
	// than most requests do, so this gains up to 15% over a blocking read. Polling for longer gains nothing.
	pollWindow = 50 * time.Microsecond
	// stallTick is how long one request may keep all others waiting.
	stallTick = 2 * time.Millisecond
	// idleTicks is how many ticks without a request put monitorStalls to sleep.
	idleTicks = 25
	// backlog is how many requests in a row, with no gap, call for another reader.
	backlog = 32
	// heavyBacklog tells slow requests from quick ones. If a backlog takes less time than this, the callers are mostly
	// running, and half of the cores are left to them. Otherwise they are mostly waiting, and every core may have a
	// reader.
	heavyBacklog = backlog * 25 * time.Microsecond
	// longestQueue is more requests than the kernel usually has waiting.
	longestQueue = 256
	// opRelease is the opcode of RELEASE.
	opRelease = 18
)

// transport carries requests from the kernel to go-fuse's protocol layer.
//
// A reader is a goroutine that reads a request from /dev/fuse, handles it and writes the reply. Usually there is only
// one. Another is started when a handler is about to wait or turns out to be slow, or when requests pile up. A reader
// that finds no request exits if another is free.
type transport struct {
	fd       int
	protocol *fuse.ProtocolServer
	warn     func(error)
	buffers  sync.Pool

	// readers counts them all, and free those that are not in a handler.
	readers, free atomic.Int32
	// closing counts the readers that may have taken a RELEASE, and have not finished handling it.
	closing  atomic.Int32
	requests atomic.Uint64
	// monitorAsleep is set while monitorStalls waits on wake.
	monitorAsleep atomic.Bool
	wake          chan struct{}
	ended         chan struct{}
	end           func()
}

type buffers struct{ in, out [maxTransfer + 4096]byte }

func newTransport(fd int, protocol *fuse.ProtocolServer, warn func(error)) (*transport, error) {
	t := &transport{fd: fd, protocol: protocol, warn: warn, wake: make(chan struct{}, 1), ended: make(chan struct{})}
	t.buffers.New = func() any { return new(buffers) }
	t.end = sync.OnceFunc(func() { close(t.ended) })
	return t, unix.SetNonblock(fd, true)
}

func (t *transport) start() {
	t.ensureReader()
	go t.monitorStalls()
}

// ensureReader starts a reader unless one is free. A handler calls it before it waits, since what it waits for may be
// another request.
func (t *transport) ensureReader() {
	if t.free.CompareAndSwap(0, 1) {
		t.readers.Add(1)
		go t.serve()
	}
}

// serve is a reader's loop.
func (t *transport) serve() {
	b := t.buffers.Get().(*buffers)
	defer t.buffers.Put(b)
	defer t.readers.Add(-1)
	in, out := [][]byte{nil}, [][]byte{b.out[:]}
	// streak counts the requests that were already waiting when they were read, and since is when the first came.
	for streak, since := 0, time.Now(); ; streak++ {
		size, waited := t.receive(b.in[:])
		if size == 0 {
			return
		}
		t.free.Add(-1)
		t.requests.Add(1)
		if t.monitorAsleep.Load() && t.monitorAsleep.CompareAndSwap(true, false) {
			t.wake <- struct{}{}
		}
		if waited {
			streak, since = 0, time.Now()
		} else if streak >= backlog {
			cores := runtime.NumCPU()
			if time.Since(since) < heavyBacklog {
				cores /= 2
			}
			streak, since = 0, time.Now()
			if int(t.readers.Load()) < cores {
				t.ensureReader()
			}
		}
		in[0] = b.in[:size]
		closes := isRelease(in[0])
		size, _ = t.protocol.HandleRequest(in, out)
		if closes {
			t.closing.Add(-1)
		}
		t.free.Add(1)
		_, err := rawIO(unix.SYS_WRITE, t.fd, b.out[:size])
		// ENOENT means that the request was interrupted, and ENODEV that the mount has ended.
		if err != 0 && err != unix.ENOENT && err != unix.ENODEV {
			t.warn(fmt.Errorf("the kernel rejected a reply: %w", err))
		}
	}
}

// rawIO reads or writes the device. That never blocks, so it makes a raw system call, which skips the Go scheduler's
// bookkeeping.
func rawIO(call uintptr, fd int, data []byte) (int, unix.Errno) {
	if len(data) == 0 {
		return 0, 0
	}
	n, _, err := unix.RawSyscall(call, uintptr(fd), uintptr(unsafe.Pointer(&data[0])), uintptr(len(data)))
	return int(n), err
}

// receive reads the next request and returns its size, or 0 if this reader is to exit. waited is set if the request was
// not there at the first try.
func (t *transport) receive(buffer []byte) (size int, waited bool) {
	for since := (time.Time{}); ; waited = true {
		// Count before reading, so that awaitCloses never finds a RELEASE gone from the queue but not yet counted.
		t.closing.Add(1)
		size, err := rawIO(unix.SYS_READ, t.fd, buffer)
		if err != 0 || !isRelease(buffer) {
			t.closing.Add(-1)
		}
		switch err {
		case 0:
			return size, waited
		case unix.EAGAIN, unix.EINTR, unix.ENOENT:
		default:
			if !errors.Is(err, unix.ENODEV) {
				t.warn(fmt.Errorf("cannot read from the kernel: %w", err))
			}
			t.end()
			return 0, waited
		}
		switch free := t.free.Load(); {
		case free > 1 && t.free.CompareAndSwap(free, free-1):
			return 0, waited
		case since.IsZero():
			since = time.Now()
			fallthrough
		case time.Since(since) < pollWindow:
			// The program that will send the next request may be waiting for this very core.
			_, _, _ = unix.RawSyscall(unix.SYS_SCHED_YIELD, 0, 0, 0)
		default:
			t.poll(-1)
		}
	}
}

func isRelease(request []byte) bool { return binary.NativeEndian.Uint32(request[4:]) == opRelease }

// poll reports whether a request is waiting, or comes within the timeout.
func (t *transport) poll(milliseconds int) bool {
	device := []unix.PollFd{{Fd: int32(t.fd), Events: unix.POLLIN}}
	_, _ = unix.Poll(device, milliseconds)
	return device[0].Revents&unix.POLLIN != 0
}

// awaitCloses returns once the RELEASE of every close(2) that has already returned has been handled, or at the timeout.
func (t *transport) awaitCloses(timeout time.Duration) {
	deadline := time.Now().Add(timeout)
	// A busy mount's queue may never be empty. After this many requests, those that are waiting now have been read.
	enough := t.requests.Load() + longestQueue
	waitWhile := func(busy func() bool) {
		for busy() && time.Now().Before(deadline) {
			time.Sleep(pollWindow)
		}
	}
	waitWhile(func() bool { return t.requests.Load() < enough && t.poll(0) })
	waitWhile(func() bool { return t.closing.Load() > 0 })
}

// monitorStalls makes sure of a free reader whenever no request has been read for a stallTick, so that one slow handler
// does not hold up the mount. It sleeps while the mount is idle.
func (t *transport) monitorStalls() {
	for last, idle := uint64(0), 0; ; {
		time.Sleep(stallTick)
		if now := t.requests.Load(); now != last {
			last, idle = now, 0
			continue
		}
		t.ensureReader()
		idle++
		if idle < idleTicks {
			continue
		}
		// A request may arrive just before the flag is set, and wake nobody, so check the count again afterwards. If a
		// reader has cleared the flag, it has also sent on wake, and that must be received.
		t.monitorAsleep.Store(true)
		if t.requests.Load() == last || !t.monitorAsleep.CompareAndSwap(true, false) {
			<-t.wake
		}
	}
}
