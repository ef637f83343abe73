package hook

import (
	"fmt"
	"sync/atomic"

	"github.com/dshfs/dshfs/guard"
	"github.com/dshfs/dshfs/internal/guard/scan"
)

// RecordChanges records what has changed in an unmounted workspace, for a caller that is an actor already, as dsh's
// sessions are. Called Before and After a command, it records what has changed in between as the caller's. It refuses
// nothing.
func RecordChanges(g *guard.Guard, caller *guard.Writer, r Request) error {
	if g.Scope != nil {
		return nil // it has just been mounted
	}
	x := &exchange{Request: r, g: g, w: caller, hasSession: true}
	lock, state, err := x.lockState()
	if err != nil {
		return err
	}
	defer lock.Close()
	x.unmounted = newUnmounted(g, state)
	if err := x.scan(); err != nil {
		return err
	}
	x.updateCalls(false)
	state.Calls = x.unmounted.calls
	return store(g, callsFile, state)
}

// dsh calls RecordChanges without the user having opted in, so it must stay cheap. Each command costs a stat of every
// file, and the first also stores a copy of all that git lacks.
const maxScannedFiles, maxScannedBytes = 10_000, 256 << 20

// CheckScanSize fails for a workspace that is too large for RecordChanges, such as a home folder kept in git. It stops
// looking at the limit.
func CheckScanSize(g *guard.Guard) error {
	rules := &counting{Rules: newUnmounted(g, shared{})}
	_, files, _ := scan.Scan(g.Dir, scan.Index{}, rules)
	var size int64
	for _, file := range files {
		size += file.Now.Size
	}
	if rules.isOver() || size > maxScannedBytes {
		return fmt.Errorf("without a mount, that is done for at most %d files and %d MiB",
			maxScannedFiles, maxScannedBytes>>20)
	}
	return nil
}

// counting wraps rules, and skips everything once they have guarded too many files.
type counting struct {
	scan.Rules
	files atomic.Int64
}

func (c *counting) isOver() bool          { return c.files.Load() > maxScannedFiles }
func (c *counting) Skips(dir string) bool { return c.isOver() || c.Rules.Skips(dir) }

func (c *counting) Guards(file string) bool {
	if c.isOver() || !c.Rules.Guards(file) {
		return false
	}
	c.files.Add(1)
	return true
}
