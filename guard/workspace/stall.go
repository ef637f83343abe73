package workspace

import (
	"slices"
	"time"

	"golang.org/x/sync/singleflight"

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

// pings keeps one request waiting for each stalled mount, since each costs a thread.
var pings singleflight.Group

// Answers reports, within seconds, whether a request to a mount comes back.
func Answers(mountpoint string) bool { return stalledAmong([]string{mountpoint}, nil) == "" }

// stalledAmong returns the first mount that does not answer. It returns none as soon as done is closed.
func stalledAmong(mountpoints []string, done <-chan struct{}) string {
	for _, mountpoint := range mountpoints {
		answer := pings.DoChan(mountpoint, func() (any, error) { return isFUSE(mountpoint), nil })
		for ticks := 0; answer != nil; ticks++ {
			select {
			case <-done:
				return ""
			case <-answer:
				answer = nil
			case <-time.After(stallTick):
				if ticks == stallTicks {
					return mountpoint
				}
			}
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

// suspects lists the mounts that a look at path may be waiting for: the one above it first, but a symlink can lead to any.
func suspects(path string) func() []string {
	return func() []string {
		all := Mountpoints()
		if i := slices.IndexFunc(all, func(at string) bool { _, above := identity.Within(at, path); return above }); i > 0 {
			all[0], all[i] = all[i], all[0]
		}
		return all
	}
}
