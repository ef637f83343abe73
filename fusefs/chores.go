//go:build linux

package fusefs

import (
	"sync"
	"syscall"
	"time"

	"golang.org/x/sys/unix"
)

// Work that no request waits for.

const (
	maxChores = 64
	// choreRest gathers the chores of a burst: waking a thread for each costs as much as doing it.
	choreRest = time.Millisecond

	// deadRest is the pause in a burst of removals after which the disk gets its space back.
	deadRest                   = 100 * time.Millisecond
	maxDeadFiles, maxDeadBytes = 4096, 64 << 20
	// roomForDead is the free space below which none is held back.
	roomForDead = 1 << 30
)

// offload runs a chore in the background, or at once if too many are waiting.
func (f *filesystem) offload(chore func()) {
	select {
	case f.chores <- chore:
	default:
		chore()
	}
}

func (f *filesystem) doChores() {
	for chore := range f.chores {
		chore()
		if len(f.chores) == 0 {
			time.Sleep(choreRest)
		}
	}
}

// deadFiles holds deleted files open until a burst of removals is over. The disk frees a
// file at its last close, which takes longer than the rest of its removal.
type deadFiles struct {
	mu    sync.Mutex
	fds   []int
	bytes int64
	rest  *time.Timer
	// lastBirth is when a file was last created. Creations should reuse inodes as they
	// fall free: ext4 without a journal checks each one that was freed lately, at every creation.
	lastBirth time.Time
}

func (d *deadFiles) noteBirth() {
	d.mu.Lock()
	defer d.mu.Unlock()
	d.lastBirth = time.Now()
}

// close closes fd, now or soon. st describes it.
func (d *deadFiles) close(fd int, st *syscall.Stat_t) {
	if st.Nlink > 0 || !d.hold(fd, st.Blocks*512) {
		unix.Close(fd)
	}
}

func (d *deadFiles) hold(fd int, size int64) bool {
	d.mu.Lock()
	defer d.mu.Unlock()
	if time.Since(d.lastBirth) < deadRest || len(d.fds) == maxDeadFiles || d.bytes+size > maxDeadBytes || affordable(2*fd) != nil {
		return false
	}
	if len(d.fds) == 0 {
		var disk unix.Statfs_t
		if unix.Fstatfs(fd, &disk) != nil || disk.Bavail*uint64(disk.Bsize) < roomForDead {
			return false
		}
		d.rest = time.AfterFunc(deadRest, d.free)
	}
	d.fds, d.bytes = append(d.fds, fd), d.bytes+size
	d.rest.Reset(deadRest)
	return true
}

func (d *deadFiles) free() {
	d.mu.Lock()
	fds := d.fds
	d.fds, d.bytes = nil, 0
	d.mu.Unlock()
	for _, fd := range fds {
		unix.Close(fd)
	}
}
