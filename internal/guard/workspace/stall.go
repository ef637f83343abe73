package workspace

import (
	"slices"
	"sync"
	"time"

	"github.com/dshfs/dshfs/identity"
)

// A daemon counts as stalled if it leaves a trivial request unanswered for this many ticks. A busy daemon still answers
// those, however slow its other work is. Ticks are counted in place of a deadline, which would also pass while this
// process is itself suspended, as by Ctrl-Z.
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

// pings has the unanswered *ping of each mount. Callers share it, since each ping blocks a thread, and so that only the
// first of them has to wait for a stalled daemon.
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

// whileResponding runs do, and gives up with a *StalledError if the place's daemon stalls meanwhile.
func whileResponding[T any](p Place, do func() (T, error)) (none T, _ error) {
	switch {
	case p.Stalled:
		return none, &StalledError{p.Root}
	case !p.Mounted():
		return do()
	}
	return unlessStalled(func() []string { return []string{p.Root} }, do)
}

// mayBlock returns a function that lists the mounts which a lookup of path may be waiting for. Those are the ones above
// it and, after a long wait, all the others too, since a symlink can lead to any.
func mayBlock(path string) func() []string {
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
