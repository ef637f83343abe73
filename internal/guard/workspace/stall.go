package workspace

import (
	"slices"
	"sync"
	"time"

	"github.com/dshfs/dshfs/identity"
)

// A daemon counts as stalled if it leaves a trivial request unanswered for this many ticks. It answers those beside
// any slow operation. Ticks are counted, since a deadline would also pass while this process is itself suspended.
const (
	stallTick  = 100 * time.Millisecond
	stallTicks = 40
)

// StalledError means that a mount's daemon is there but does not answer, as after SIGSTOP.
type StalledError struct{ Mountpoint string }

func (e *StalledError) Error() string {
	at := identity.Quote(e.Mountpoint)
	return "the daemon of " + at + " does not answer, and may have been stopped: " +
		"whoever mounted it can resume it with `kill -CONT`, or end it with `dshfs unmount " + at + "`"
}

// ping is one trivial request to a mount.
type ping struct{ answered, overdue chan struct{} }

// pings has the *ping that each mount has yet to answer. Callers share it, since it
// costs a thread, and so that only the first of them waits for a stalled daemon.
var pings sync.Map

func pingOf(mountpoint string) *ping {
	p := &ping{make(chan struct{}), make(chan struct{})}
	if sent, waiting := pings.LoadOrStore(mountpoint, p); waiting {
		return sent.(*ping)
	}
	go func() {
		isFUSE(mountpoint) // the kernel never answers statfs from its cache
		pings.Delete(mountpoint)
		close(p.answered)
	}()
	go func() {
		for range stallTicks {
			select {
			case <-p.answered:
				return
			case <-time.After(stallTick):
			}
		}
		close(p.overdue)
	}()
	return p
}

// Answers reports, within seconds, whether a request to a mount comes back.
func Answers(mountpoint string) bool { return stalledAmong([]string{mountpoint}, nil) == "" }

// stalledAmong returns the first mount that does not answer. It returns none as soon as done is closed.
func stalledAmong(mountpoints []string, done <-chan struct{}) string {
	for _, mountpoint := range mountpoints {
		p := pingOf(mountpoint)
		select {
		case <-done:
			return ""
		case <-p.overdue:
			return mountpoint
		case <-p.answered:
		}
	}
	return ""
}

// unlessStalled waits for do for as long as the mounts answer. A system call on a stalled mount cannot
// be cancelled, so do is then left behind, and goes on if the daemon does.
func unlessStalled[T any](mountpoints func() []string, do func() (T, error)) (T, error) {
	var result, none T
	var err error
	done := make(chan struct{})
	go func() {
		defer close(done)
		result, err = do()
	}()
	for {
		select {
		case <-done:
			return result, err
		case <-time.After(stallTick):
			if stalled := stalledAmong(mountpoints(), done); stalled != "" {
				return none, &StalledError{stalled}
			}
		}
	}
}

// patiently is unlessStalled for work in one place.
func patiently[T any](p Place, do func() (T, error)) (none T, _ error) {
	switch {
	case p.Stalled:
		return none, &StalledError{p.Root}
	case !p.Mounted():
		return do()
	}
	return unlessStalled(func() []string { return []string{p.Root} }, do)
}

// suspects lists the mounts that a look at path may be waiting for: those above it, and after a long
// wait all the others, since a symlink can lead to any.
func suspects(path string) func() []string {
	start := time.Now()
	return func() []string {
		if time.Since(start) < stallTicks*stallTick {
			return slices.DeleteFunc(Mountpoints(), notAbove(path))
		}
		return Mountpoints()
	}
}

func notAbove(path string) func(dir string) bool {
	return func(dir string) bool {
		_, above := identity.Within(dir, path)
		return !above
	}
}
