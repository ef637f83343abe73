//go:build linux

package fusefs

import (
	"bytes"
	"encoding/binary"
	"path"
	"sync"

	"golang.org/x/sys/unix"
)

// eventMask says what has happened to a name, in inotify's bits.
type eventMask uint32

const (
	nameAppeared      eventMask = unix.IN_CREATE | unix.IN_MOVED_TO
	nameLeft          eventMask = unix.IN_DELETE | unix.IN_MOVED_FROM | unix.IN_DELETE_SELF | unix.IN_MOVE_SELF
	contentChanged    eventMask = unix.IN_MODIFY
	attributesChanged eventMask = unix.IN_ATTRIB

	listingChanged = nameAppeared | nameLeft
)

func (m eventMask) hasAny(bits eventMask) bool { return m&bits != 0 }

// inotify watches the real folders that the kernel knows.
//
// Nearly all of its events come from the daemon's own writes, several for each save. A watcher library reads through
// Go's poller, which wakes a thread for every one of them, and that made `tar x` a fifth slower. This descriptor
// stays out of the poller, so the events wait in the kernel's queue, and merge there, until they are read.
type inotify struct {
	fd     int
	buffer []byte // for read, which has one caller

	mu       sync.Mutex
	watches  map[int]watch // by watch descriptor
	byFolder map[*node]int
}

// watch is a folder, and the path that it had when the watch began.
type watch struct {
	folder *node
	dir    string
}

func newInotify() (*inotify, error) {
	fd, err := unix.InotifyInit1(unix.IN_CLOEXEC | unix.IN_NONBLOCK)
	if err != nil {
		return nil, err
	}
	return &inotify{fd: fd, buffer: make([]byte, 256<<10), watches: map[int]watch{}, byFolder: map[*node]int{}}, nil
}

// add watches the folder at realPath, and names its events as under dir.
func (in *inotify) add(folder *node, dir, realPath string) error {
	in.mu.Lock()
	defer in.mu.Unlock()
	const events = listingChanged | contentChanged | attributesChanged
	wd, err := unix.InotifyAddWatch(in.fd, realPath, uint32(events)|unix.IN_ONLYDIR)
	if err != nil {
		return err
	}
	// An inode has one watch. After `mv a b` underneath the mount, b's node takes it over from a's,
	// so that dropping a's node later does not end it.
	delete(in.byFolder, in.watches[wd].folder)
	in.watches[wd] = watch{folder, dir}
	in.byFolder[folder] = wd
	return nil
}

func (in *inotify) remove(folder *node) {
	in.mu.Lock()
	defer in.mu.Unlock()
	if wd, watched := in.byFolder[folder]; watched {
		_, _ = unix.InotifyRmWatch(in.fd, uint32(wd)) // the kernel has ended it already, if the folder is gone
		delete(in.watches, wd)
		delete(in.byFolder, folder)
	}
}

// await returns when there are events to read.
func (in *inotify) await() {
	_, _ = unix.Poll([]unix.PollFd{{Fd: int32(in.fd), Events: unix.POLLIN}}, -1) // a signal costs one empty read
}

// read adds the waiting events to those of each path. It reports whether the kernel has had to drop any.
func (in *inotify) read(events map[string]eventMask) (overflow bool) {
	for {
		size, err := unix.Read(in.fd, in.buffer)
		if err != nil {
			return overflow
		}
		if dropped := in.parse(in.buffer[:size], events); dropped {
			overflow = true
		}
		if size < len(in.buffer)/2 {
			return overflow
		}
	}
}

func (in *inotify) parse(data []byte, events map[string]eventMask) (overflow bool) {
	in.mu.Lock()
	defer in.mu.Unlock()
	for len(data) >= unix.SizeofInotifyEvent {
		// A struct inotify_event is the watch, the mask, a cookie and a length, and then a name padded with NULs.
		wd := int(int32(binary.NativeEndian.Uint32(data)))
		mask := eventMask(binary.NativeEndian.Uint32(data[4:]))
		end := unix.SizeofInotifyEvent + int(binary.NativeEndian.Uint32(data[12:]))
		base := bytes.TrimRight(data[unix.SizeofInotifyEvent:end], "\x00")
		data = data[end:]

		overflow = overflow || mask.hasAny(unix.IN_Q_OVERFLOW)
		if w, watched := in.watches[wd]; watched && !mask.hasAny(unix.IN_IGNORED) {
			events[path.Join(".", w.dir, string(base))] |= mask
		}
	}
	return overflow
}
