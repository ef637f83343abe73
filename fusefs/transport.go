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
	// pollWindow is how long a reader looks for the next request before it sleeps.
	// Waking a thread costs more than most requests do.
	pollWindow = 50 * time.Microsecond
	// stallTick is how long one request may keep all others waiting.
	stallTick = 2 * time.Millisecond
	// idleTicks is how many ticks without a request put the stall watch to sleep.
	idleTicks = 25
	// backlog is how many requests in a row, with no gap, call for another reader.
	backlog = 32
	// heavyBacklog is how long those must take for the callers to be mostly waiting, and so to need no core of their own.
	heavyBacklog = backlog * 25 * time.Microsecond
	// longestQueue is more requests than the kernel usually has waiting.
	longestQueue = 256
	opRelease    = 18
)

// transport carries requests from the kernel to go-fuse's protocol layer.
//
// A reader handles each request itself, and usually there is only one. Another
// is started when a handler is about to wait, or turns out to be slow, and
// readers retire as soon as one is to spare.
type transport struct {
	fd       int
	protocol *fuse.ProtocolServer
	warn     func(error)
	buffers  sync.Pool

	// readers counts them all, and free those that are not in a handler.
	readers, free atomic.Int32
	// closing counts those that may hold a RELEASE which they have not handled yet.
	closing  atomic.Int32
	requests atomic.Uint64
	dormant  atomic.Bool // the stall watch is asleep
	wake     chan struct{}
	ended    chan struct{}
	end      func()
}

type buffers struct{ in, out [maxTransfer + 4096]byte }

func newTransport(fd int, protocol *fuse.ProtocolServer, warn func(error)) (*transport, error) {
	t := &transport{fd: fd, protocol: protocol, warn: warn, wake: make(chan struct{}, 1), ended: make(chan struct{})}
	t.buffers.New = func() any { return new(buffers) }
	t.end = sync.OnceFunc(func() { close(t.ended) })
	return t, unix.SetNonblock(fd, true)
}

func (t *transport) start() {
	t.standBy()
	go t.watchForStalls()
}

// standBy makes sure that requests are still read while the caller is busy.
func (t *transport) standBy() {
	if t.free.CompareAndSwap(0, 1) {
		t.readers.Add(1)
		go t.serve()
	}
}

func (t *transport) serve() {
	b := t.buffers.Get().(*buffers)
	defer t.buffers.Put(b)
	defer t.readers.Add(-1)
	in, out := [][]byte{nil}, [][]byte{b.out[:]}
	for streak, since := 0, time.Now(); ; streak++ {
		size, waited := t.receive(b.in[:])
		if size == 0 {
			return
		}
		t.free.Add(-1)
		t.requests.Add(1)
		if t.dormant.Load() && t.dormant.Swap(false) {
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
				t.standBy()
			}
		}
		in[0] = b.in[:size]
		closes := isRelease(in[0])
		size, _ = t.protocol.HandleRequest(in, out)
		if closes {
			t.closing.Add(-1)
		}
		t.free.Add(1)
		// ENOENT answers a request that was interrupted.
		if _, err := transfer(unix.SYS_WRITE, t.fd, b.out[:size]); err != 0 && err != unix.ENOENT && err != unix.ENODEV {
			t.warn(fmt.Errorf("the kernel rejected a reply: %w", err))
		}
	}
}

// transfer reads or writes the device, which never blocks, without telling the scheduler.
func transfer(call uintptr, fd int, data []byte) (int, unix.Errno) {
	if len(data) == 0 {
		return 0, 0
	}
	n, _, err := unix.RawSyscall(call, uintptr(fd), uintptr(unsafe.Pointer(&data[0])), uintptr(len(data)))
	return int(n), err
}

// receive returns the size of the next request, or 0 if this reader is to retire.
func (t *transport) receive(buffer []byte) (size int, waited bool) {
	for since := (time.Time{}); ; waited = true {
		t.closing.Add(1)
		size, err := transfer(unix.SYS_READ, t.fd, buffer)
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
			// The sender may need this very core.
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

// awaitCloses returns once each close that has returned to its caller has been handled, or patience has run out.
func (t *transport) awaitCloses(patience time.Duration) {
	deadline, enough := time.Now().Add(patience), t.requests.Load()+longestQueue
	waitWhile := func(busy func() bool) {
		for busy() && time.Now().Before(deadline) {
			time.Sleep(pollWindow)
		}
	}
	waitWhile(func() bool { return t.requests.Load() < enough && t.poll(0) })
	waitWhile(func() bool { return t.closing.Load() > 0 })
}

func (t *transport) watchForStalls() {
	for last, idle := uint64(0), 0; ; {
		time.Sleep(stallTick)
		if now := t.requests.Load(); now != last {
			last, idle = now, 0
			continue
		}
		t.standBy()
		idle++
		if idle < idleTicks {
			continue
		}
		// A request that slips in between is seen by the second look.
		t.dormant.Store(true)
		if t.requests.Load() == last || !t.dormant.Swap(false) {
			<-t.wake
		}
	}
}
