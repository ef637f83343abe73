package history

import (
	"errors"
	"fmt"
	"path"
	"sync"
	"sync/atomic"
	"time"
)

const (
	// upkeepDelay is how long after a change the store is looked after. A daemon also watches the disk at this pace.
	upkeepDelay = time.Second
	// maxSpareSpace bounds the free space that history leaves to others.
	maxSpareSpace = 1 << 30
)

// upkeep is the work that no request waits for: packing moved files, and meeting the budget.
type upkeep struct {
	// grown is at least how much has been stored since used was measured.
	grown atomic.Int64
	// armed is set while timer is waiting, and changed once this process has stored anything.
	armed, changed atomic.Bool

	// copying counts the files that are being copied, or have just been.
	copying atomic.Int32

	mu    sync.Mutex
	timer *time.Timer
	ended bool
	warn  func(error) // nil unless this is the daemon

	packing sync.Mutex // held while moved files are packed

	running sync.Mutex // held while content is dropped; it guards the rest
	used    int64      // zero until measured
	// least is what the last trim left, if that was over the budget: conflicts, for one, are never dropped.
	least     int64
	committed func([]Change) []bool
}

// AskGit has committed tell, for each change, whether git has what it replaced. Such content is dropped first.
func (s *Store) AskGit(committed func([]Change) []bool) {
	s.upkeep.running.Lock()
	defer s.upkeep.running.Unlock()
	s.upkeep.committed = committed
}

// spareSpace is how much of a disk of this size history leaves free.
func spareSpace(total int64) int64 { return min(total/16, maxSpareSpace) }

// roomOnDisk is how much the disk can spare for history, which takes used bytes of it now. Even on a
// full disk it gets a little: dropping the last small notes would free nothing worth having.
func (s *Store) roomOnDisk(used int64) int64 {
	free, total := s.space()
	if total == 0 {
		return 1 << 62
	}
	return max(used+free-spareSpace(total), spareSpace(total)/4)
}

// grew has the store looked after soon, or at once if it grows fast.
func (s *Store) grew(bytes int) {
	u := &s.upkeep
	u.changed.Store(true)
	grown, step := u.grown.Add(int64(bytes)), s.fileSize()
	if grown >= step && grown-int64(bytes) < step {
		s.schedule(0)
	} else if !u.armed.Load() {
		s.schedule(upkeepDelay)
	}
}

func (s *Store) schedule(delay time.Duration) {
	u := &s.upkeep
	u.mu.Lock()
	defer u.mu.Unlock()
	if u.ended || u.armed.Swap(true) && delay > 0 {
		return
	}
	if u.timer != nil {
		u.timer.Stop()
	}
	u.timer = time.AfterFunc(delay, func() {
		u.running.Lock()
		defer u.running.Unlock()
		u.mu.Lock()
		ended, warn := u.ended, u.warn
		u.armed.Store(false)
		u.mu.Unlock()
		if ended || u.copying.Load() > 0 {
			s.schedule(upkeepDelay)
			return
		}
		err := s.tend()
		if warn == nil {
			return
		}
		if err != nil && !IsDiskFull(err) {
			warn(fmt.Errorf("history cannot be packed or kept within its budget: %w", err))
		}
		s.schedule(upkeepDelay)
	})
}

// endUpkeep does what is left.
func (s *Store) endUpkeep() {
	u := &s.upkeep
	u.mu.Lock()
	ended := u.ended
	u.ended = true
	if u.timer != nil {
		u.timer.Stop()
	}
	u.mu.Unlock()
	u.running.Lock()
	defer u.running.Unlock()
	if !ended && (u.changed.Load() || len(s.movedFiles()) > 0) {
		_ = s.tend() // the next process tries again
	}
}

// tend needs upkeep.running.
func (s *Store) tend() error {
	u := &s.upkeep
	err := s.PackMoved()
	if grown := u.grown.Swap(0); u.used > 0 && !s.isOver(u.used+grown) && len(s.movedFiles()) == 0 {
		u.used += grown
	} else {
		u.used = s.bytesIn(".")
	}
	if s.isOver(u.used) || s.hasExpired() {
		err = errors.Join(err, s.trim())
		u.used, u.least = s.bytesIn("."), 0
		if left := u.used - u.grown.Load(); s.isOver(left) {
			u.least = left
		}
	}
	return err
}

func (s *Store) isOver(used int64) bool {
	allowed := min(int64(s.budget.MaxSize), s.roomOnDisk(used))
	if used <= allowed || used <= s.upkeep.least+allowed/filesPerBudget && s.upkeep.least > 0 {
		return false
	}
	if excess := s.notes().Excess; excess != nil && time.Now().Before(excess.Until) {
		allowed = min(int64(s.budget.MaxSize)+excess.Bytes, s.roomOnDisk(used))
	}
	return used > allowed
}

func (s *Store) hasExpired() bool {
	s.mu.Lock()
	defer s.mu.Unlock()
	return s.isExpired(s.journals[0])
}

// bytesIn adds up the files in a folder of the state.
func (s *Store) bytesIn(dir string) (bytes int64) {
	entries, _ := s.state.ReadDir(dir) // what cannot be listed cannot be dropped either
	for _, entry := range entries {
		name := path.Join(dir, entry.Name())
		if entry.IsDir() {
			bytes += s.bytesIn(name)
			continue
		}
		stat, _ := s.state.Stat(name)
		if stat.Size > partSize {
			stat.Size = min(stat.Size, s.state.Allocated(name)) // a moved file may be sparse
		}
		bytes += stat.Size
	}
	return bytes
}
