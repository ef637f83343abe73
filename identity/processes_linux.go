package identity

import (
	"bytes"
	"errors"
	"fmt"
	"os"
	"sync"
	"time"

	"golang.org/x/sys/unix"
)

const (
	// maxThreads bounds the thread ids remembered for one process.
	maxThreads = 512
	// execTrust is less than a new program takes to start.
	execTrust = 500 * time.Microsecond
	// threadTrust is far less than the kernel takes to come round to an id again.
	threadTrust = 5 * time.Millisecond
)

// Processes maps thread ids to processes, their ancestors and their actors,
// and notices when they exit.
//
// No lock is held while /proc is read: a process that is in exec blocks such
// reads, and may itself be waiting for the filesystem.
type Processes struct {
	Sessions *Sessions

	programs Programs
	onExit   func(*Process)
	exits    *os.File // an epoll set of one pidfd per process
	exitsFD  int
	unseen   *Process // stands for callers outside our pid namespace

	reaping sync.Mutex // held while exits are reported

	mu       sync.Mutex
	byThread map[int]*tracked
	byPidfd  map[int]*tracked
}

type tracked struct {
	*Process
	nameFD      int // its /proc/PID/comm once that was needed, else -1
	threads     []int
	lastThread  int
	lastRecheck time.Time
	lastCheck   time.Time
}

// WatchProcesses starts tracking. onExit is called once for each process that ends. roster may be nil.
func WatchProcesses(programs Programs, roster *Roster, onExit func(*Process)) (*Processes, error) {
	fd, err := unix.EpollCreate1(unix.EPOLL_CLOEXEC)
	if err != nil {
		return nil, err
	}
	if err := unix.SetNonblock(fd, true); err != nil {
		return nil, err
	}
	ps := &Processes{
		programs: programs, onExit: onExit, exits: os.NewFile(uintptr(fd), "process exits"), exitsFD: fd,
		unseen:   NewProcess(0, nil, Image{Program: Program{Name: "unknown"}, Actor: User}),
		byThread: map[int]*tracked{}, byPidfd: map[int]*tracked{}, Sessions: newSessions(roster),
	}
	conn, err := ps.exits.SyscallConn()
	if err != nil {
		return nil, err
	}
	go conn.Read(func(uintptr) bool { ps.Reap(); return false }) //nolint:errcheck // ends at Close
	return ps, nil
}

// Close stops tracking.
func (ps *Processes) Close() {
	ps.exits.Close()
	ps.reaping.Lock()
	defer ps.reaping.Unlock()
	ps.exitsFD = -1
	ps.mu.Lock()
	defer ps.mu.Unlock()
	for fd, t := range ps.byPidfd {
		unix.Close(fd)
		unix.Close(t.nameFD)
		t.nameFD = -1
	}
	clear(ps.byPidfd)
}

// Reap reports every exit that has happened by now, and returns when that is done.
func (ps *Processes) Reap() {
	ps.reaping.Lock()
	defer ps.reaping.Unlock()
	var events [32]unix.EpollEvent
	for {
		n, err := unix.EpollWait(ps.exitsFD, events[:], 0)
		for _, event := range events[:max(n, 0)] {
			ps.reportExit(ps.forget(int(event.Fd)))
		}
		if n < len(events) && !errors.Is(err, unix.EINTR) {
			return
		}
	}
}

func (ps *Processes) forget(pidfd int) *Process {
	ps.mu.Lock()
	defer ps.mu.Unlock()
	t := ps.byPidfd[pidfd]
	delete(ps.byPidfd, pidfd)
	// Closing alone is not enough while a child of ours is between fork and exec.
	_ = unix.EpollCtl(ps.exitsFD, unix.EPOLL_CTL_DEL, pidfd, nil)
	unix.Close(pidfd)
	unix.Close(t.nameFD)
	for _, thread := range append(t.threads, t.PID) {
		if ps.byThread[thread] == t {
			delete(ps.byThread, thread)
		}
	}
	t.Exit()
	return t.Process
}

// Lookup returns the process that a thread belongs to. An exec is noticed when
// the process was a shell or wrapper, or when recheck is set.
func (ps *Processes) Lookup(thread int, recheck bool) (*Process, error) {
	if thread == 0 {
		return ps.unseen, nil
	}
	ps.mu.Lock()
	t := ps.byThread[thread]
	// A thread can end, and its id be reused, without its process ending; but not at once.
	doubtful := t != nil && t.PID != thread && (t.lastThread != thread || time.Since(t.lastCheck) > threadTrust)
	recheck = recheck && t != nil && time.Since(t.lastRecheck) > execTrust
	if recheck {
		t.lastRecheck = time.Now()
	}
	if doubtful {
		t.lastThread, t.lastCheck = thread, time.Now()
	}
	ps.mu.Unlock()
	if t == nil || doubtful && errors.Is(unix.Tgkill(t.PID, thread, 0), unix.ESRCH) {
		return ps.discover(thread)
	}
	if image := t.Image(); (recheck || image.Program.Is(Shell|Wrapper)) && ps.isRenamed(t, image.comm) {
		if stat, err := readStat(t.PID); err == nil {
			t.image.Store(ps.readImage(t.Process, stat))
		}
	}
	return t.Process, nil
}

// isRenamed reports whether t no longer has the name comm. Unlike the rest of /proc, this never blocks.
func (ps *Processes) isRenamed(t *tracked, comm string) bool {
	ps.mu.Lock()
	defer ps.mu.Unlock()
	if t.Exited() {
		return false
	}
	if t.nameFD < 0 {
		t.nameFD, _ = openProc(t.PID, "comm") // -1 again if it fails
	}
	var name [64]byte
	size, err := unix.Pread(t.nameFD, name[:], 0)
	return err == nil && string(bytes.TrimSuffix(name[:size], []byte("\n"))) != comm
}

func (ps *Processes) discover(thread int) (*Process, error) {
	pidfd, err := unix.PidfdOpen(thread, 0)
	if errors.Is(err, unix.EINVAL) || errors.Is(err, unix.ENOENT) {
		return ps.discoverThread(thread)
	}
	if err != nil {
		return nil, fmt.Errorf("process %d: %w", thread, err)
	}
	stat, err := readStat(thread)
	p := &Process{PID: thread, Start: stat.start, Started: startTime(stat.start)}
	if err == nil && stat.parent > 0 {
		p.Parent, err = ps.Lookup(stat.parent, false)
		if !errors.Is(err, unix.EMFILE) && !errors.Is(err, unix.ENFILE) {
			err = nil // a parent that is gone or hidden just ends the ancestry
		}
	}
	if err != nil {
		unix.Close(pidfd)
		return nil, fmt.Errorf("process %d: %w", thread, err)
	}
	p.image.Store(ps.readImage(p, stat))

	ps.mu.Lock()
	defer ps.mu.Unlock()
	if t := ps.byThread[thread]; t != nil && t.PID == thread {
		unix.Close(pidfd) // another request got here first
		return t.Process, nil
	}
	event := unix.EpollEvent{Events: unix.EPOLLIN, Fd: int32(pidfd)}
	if err := unix.EpollCtl(ps.exitsFD, unix.EPOLL_CTL_ADD, pidfd, &event); err != nil {
		unix.Close(pidfd)
		return nil, fmt.Errorf("process %d: %w", thread, err)
	}
	t := &tracked{Process: p, nameFD: -1}
	ps.byThread[thread], ps.byPidfd[pidfd] = t, t
	return p, nil
}

func (ps *Processes) discoverThread(thread int) (*Process, error) {
	pid, err := threadGroup(thread)
	if err != nil || pid == thread {
		return nil, fmt.Errorf("thread %d: %w", thread, unix.ESRCH)
	}
	p, err := ps.Lookup(pid, false)
	if err != nil {
		return nil, err
	}
	ps.mu.Lock()
	defer ps.mu.Unlock()
	if t := ps.byThread[pid]; t != nil {
		if len(t.threads) == maxThreads {
			if oldest := t.threads[0]; ps.byThread[oldest] == t {
				delete(ps.byThread, oldest)
			}
			t.threads = t.threads[1:]
		}
		t.threads = append(t.threads, thread)
		ps.byThread[thread] = t
	}
	return p, nil
}
