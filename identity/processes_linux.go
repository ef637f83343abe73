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
	// execCheckInterval is how long a check for an exec stays valid. A new program takes longer than this to start.
	execCheckInterval = 500 * time.Microsecond
	// threadCheckInterval is how long a thread id is assumed to stay with its process. The kernel takes far longer
	// to reuse an id.
	threadCheckInterval = 5 * time.Millisecond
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
	foreign  *Process // represents all callers outside our pid namespace, for which the kernel gives pid 0

	reaping sync.Mutex // held while exits are reported

	mu       sync.Mutex
	byThread map[int]*tracked
	byPidfd  map[int]*tracked
}

// tracked is a running process. Its other fields are guarded by Processes.mu.
type tracked struct {
	*Process
	nameFD  int   // its open /proc/PID/comm, or -1 until that is needed
	threads []int // the ids of its other threads that are in byThread, oldest first

	threadChecks  map[int]time.Time // when each of those was last checked to be in this process
	lastExecCheck time.Time
}

// WatchProcesses starts tracking. onExit is called once for each process that ends. registry may be nil.
func WatchProcesses(programs Programs, registry *Registry, onExit func(*Process)) (*Processes, error) {
	fd, err := unix.EpollCreate1(unix.EPOLL_CLOEXEC)
	if err != nil {
		return nil, err
	}
	if err := unix.SetNonblock(fd, true); err != nil {
		return nil, err
	}
	ps := &Processes{
		programs: programs, onExit: onExit, exits: os.NewFile(uintptr(fd), "process exits"), exitsFD: fd,
		foreign:  NewProcess(0, nil, Image{Program: Program{Name: "unknown"}, Actor: User}),
		byThread: map[int]*tracked{}, byPidfd: map[int]*tracked{}, Sessions: newSessions(registry),
	}
	conn, err := ps.exits.SyscallConn()
	if err != nil {
		return nil, err
	}
	go func() {
		// Go's poller runs the callback whenever a pidfd in the set is ready. Read returns only at Close.
		_ = conn.Read(func(uintptr) bool {
			ps.Reap()
			return false
		})
	}()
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

// forget stops tracking the process that a pidfd refers to, marks it as ended, and returns it.
func (ps *Processes) forget(pidfd int) *Process {
	ps.mu.Lock()
	defer ps.mu.Unlock()
	t := ps.byPidfd[pidfd]
	delete(ps.byPidfd, pidfd)
	// A descriptor leaves an epoll set only when all its copies are closed, and a child of ours that is between fork
	// and exec has a copy. So remove it explicitly.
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

// Lookup returns the process that a thread belongs to. It notices an exec if the process was a shell or wrapper, or
// if checkExec is set.
//
// A new process must be looked up before its first open returns. It may exit right after that, and /proc then no
// longer tells what it was or who started it.
func (ps *Processes) Lookup(thread int, checkExec bool) (*Process, error) {
	if thread == 0 {
		return ps.foreign, nil
	}
	ps.mu.Lock()
	t := ps.byThread[thread]
	if t == nil {
		ps.mu.Unlock()
		return ps.discover(thread)
	}
	// The pidfd reports only the end of the whole process. Any other thread can end unnoticed, and in time its id
	// goes to another process.
	checkThread := t.PID != thread && time.Since(t.threadChecks[thread]) > threadCheckInterval
	checkExec = checkExec && time.Since(t.lastExecCheck) > execCheckInterval
	if checkExec {
		t.lastExecCheck = time.Now()
	}
	if checkThread {
		t.threadChecks[thread] = time.Now()
	}
	ps.mu.Unlock()
	if checkThread && hasLostThread(t.PID, thread) {
		return ps.discover(thread)
	}
	if image := t.Image(); (checkExec || image.Program.Is(Shell|Wrapper)) && ps.isRenamed(t, image.comm) {
		if stat, err := readStat(t.PID); err == nil {
			t.image.Store(ps.readImage(t.Process, stat))
		}
	}
	return t.Process, nil
}

// hasLostThread reports whether the process no longer has the thread. Signal 0 only checks, and is not delivered.
func hasLostThread(pid, thread int) bool { return errors.Is(unix.Tgkill(pid, thread, 0), unix.ESRCH) }

// isRenamed reports whether t no longer has the name comm, as after an exec. Unlike other reads of /proc, that of
// the name never blocks, so it can be done under the lock.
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

// discover identifies a thread that is not tracked yet, with its ancestors, and starts to watch for its exit.
func (ps *Processes) discover(thread int) (*Process, error) {
	pidfd, err := unix.PidfdOpen(thread, 0)
	if errors.Is(err, unix.EINVAL) || errors.Is(err, unix.ENOENT) {
		return ps.discoverThread(thread) // only the main thread of a process has a pidfd
	}
	if err != nil {
		return nil, fmt.Errorf("process %d: %w", thread, err)
	}
	// PIDFD_GET_INFO would not spare this read of /proc/PID/stat, since it gives no name, session or start time.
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
	t := &tracked{Process: p, nameFD: -1, threadChecks: map[int]time.Time{}}
	ps.byThread[thread], ps.byPidfd[pidfd] = t, t
	return p, nil
}

// discoverThread is discover for a thread that is not the main one of its process.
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
			delete(t.threadChecks, t.threads[0])
			t.threads = t.threads[1:]
		}
		t.threads = append(t.threads, thread)
		ps.byThread[thread] = t
	}
	return p, nil
}
