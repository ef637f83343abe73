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
	// maintenanceDelay is how long after a change maintenance runs. In the daemon it also repeats at this interval,
	// to notice a disk that others have filled.
	maintenanceDelay = time.Second
	// maxSpareSpace bounds the free space that history leaves on the disk for other programs.
	maxSpareSpace = 1 << 30
)

// maintenance is the state of the background work: packing moved files, and keeping within the budget.
type maintenance struct {
	// grown is about how many bytes this process has stored since used was last updated.
	grown atomic.Int64
	// scheduled is set while timer is waiting.
	scheduled atomic.Bool
	// changed is set once this process has stored anything.
	changed atomic.Bool

	// copying counts the calls of Copy that are running or have just returned. Maintenance waits for them.
	copying atomic.Int32

	mu    sync.Mutex
	timer *time.Timer
	ended bool
	warn  func(error) // nil unless this is the daemon

	packing sync.Mutex // held while moved files are packed

	running sync.Mutex // held while maintenance runs; it guards the fields below
	used    int64      // the size of the state folder, or zero until that is measured
	// floor is what the last trim left, if that was still over the budget, as when conflicts alone exceed it.
	// Another trim would be futile until history has grown beyond that.
	floor     int64
	committed func([]Change) []bool
}

// SetCommittedCheck sets the function that reports, for each change, whether git has the content that it replaced. Such
// content is dropped first.
func (s *Store) SetCommittedCheck(committed func([]Change) []bool) {
	s.maintenance.running.Lock()
	defer s.maintenance.running.Unlock()
	s.maintenance.committed = committed
}

// spareSpace is how much of a disk of this size history leaves free.
func spareSpace(total int64) int64 { return min(total/16, maxSpareSpace) }

// roomOnDisk returns how large history may be on this disk, given that it takes used bytes now. Even on a full disk
// it gets a little room, because dropping the last few small files would lose work and free almost nothing.
func (s *Store) roomOnDisk(used int64) int64 {
	free, total := s.space()
	if total == 0 {
		return 1 << 62 // the disk does not tell its size
	}
	return max(used+free-spareSpace(total), spareSpace(total)/4)
}

// noteGrowth records that bytes have been stored, and schedules maintenance. That runs at once if a whole pack's
// size has been stored since the last time.
func (s *Store) noteGrowth(bytes int) {
	m := &s.maintenance
	m.changed.Store(true)
	grown := m.grown.Add(int64(bytes))
	step := s.fileSize()
	if grown >= step && grown-int64(bytes) < step {
		s.schedule(0)
	} else if !m.scheduled.Load() {
		s.schedule(maintenanceDelay)
	}
}

// schedule has maintenance run after delay. If it is scheduled already, only a delay of zero changes the time.
func (s *Store) schedule(delay time.Duration) {
	m := &s.maintenance
	m.mu.Lock()
	defer m.mu.Unlock()
	if m.ended {
		return
	}
	wasScheduled := m.scheduled.Swap(true)
	if wasScheduled && delay > 0 {
		return
	}
	if m.timer != nil {
		m.timer.Stop()
	}
	m.timer = time.AfterFunc(delay, s.runScheduled)
}

// runScheduled is what the timer calls. In the daemon it also schedules the next run.
func (s *Store) runScheduled() {
	m := &s.maintenance
	m.running.Lock()
	defer m.running.Unlock()
	m.mu.Lock()
	ended, warn := m.ended, m.warn
	m.scheduled.Store(false)
	m.mu.Unlock()
	if ended || m.copying.Load() > 0 {
		s.schedule(maintenanceDelay)
		return
	}
	err := s.maintain()
	if warn == nil {
		return
	}
	if err != nil && !IsDiskFull(err) {
		warn(fmt.Errorf("history cannot be packed or kept within its budget: %w", err))
	}
	s.schedule(maintenanceDelay)
}

// stopMaintenance stops the timer, and runs maintenance a last time if there may be anything to do.
func (s *Store) stopMaintenance() {
	m := &s.maintenance
	m.mu.Lock()
	ended := m.ended
	m.ended = true
	if m.timer != nil {
		m.timer.Stop()
	}
	m.mu.Unlock()
	m.running.Lock()
	defer m.running.Unlock()
	if !ended && (m.changed.Load() || len(s.movedFiles()) > 0) {
		_ = s.maintain() // the next process tries again
	}
}

// maintain packs the moved files, and trims history if it is too large or too old. It needs maintenance.running.
func (s *Store) maintain() error {
	m := &s.maintenance
	err := s.PackMoved()
	grown := m.grown.Swap(0)
	// Measuring takes a stat of every file, so an estimate is used while that is within the budget.
	if m.used > 0 && !s.isOverBudget(m.used+grown) && len(s.movedFiles()) == 0 {
		m.used += grown
	} else {
		m.used = s.bytesIn(".")
	}
	if s.isOverBudget(m.used) || s.hasExpired() {
		err = errors.Join(err, s.trim())
		m.used = s.bytesIn(".")
		m.floor = 0
		if left := m.used - m.grown.Load(); s.isOverBudget(left) {
			m.floor = left
		}
	}
	return err
}

// isOverBudget reports whether a state folder of this size needs a trim.
func (s *Store) isOverBudget(used int64) bool {
	allowed := min(int64(s.budget.MaxSize), s.roomOnDisk(used))
	nearFloor := s.maintenance.floor > 0 && used <= s.maintenance.floor+allowed/filesPerBudget
	if used <= allowed || nearFloor {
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

// bytesIn adds up the sizes of the files in and below dir, which is relative to the state folder.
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
