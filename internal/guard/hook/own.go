package hook

import (
	"fmt"
	"sync"
	"sync/atomic"

	"github.com/dshfs/dshfs/guard"
	"github.com/dshfs/dshfs/internal/guard/scan"
)

// Witness records what has changed in an unmounted workspace, for a caller that is an actor already, as dsh's sessions are.
// Called Before and After a command, it credits the caller with what has changed in between. It judges nothing.
func Witness(g *guard.Guard, caller *guard.Writer, r Request) error {
	if g.Scope != nil {
		return nil // it has just been mounted
	}
	x := &exchange{Request: r, g: g, w: caller, hasSession: true}
	lock, state, err := x.awaitTurn()
	if err != nil {
		return err
	}
	defer lock.Close()
	x.unmounted = &unmounted{g: g, rules: sync.OnceValue(g.MountScope), calls: state.Calls}
	if err := x.scan(); err != nil {
		return err
	}
	x.updateCalls(false)
	state.Calls = x.unmounted.calls
	return store(g, callsFile, state)
}

// Nobody has opted in to Witness, so it must stay cheap: each command pays for every file, and the first stores all that
// git lacks.
const maxWitnessedFiles, maxWitnessedBytes = 10_000, 256 << 20

// CheckWitnessable refuses a workspace that is too large for Witness, such as a home folder kept in git. It stops
// looking at the limit.
func CheckWitnessable(g *guard.Guard) error {
	rules := &counting{Rules: &unmounted{rules: sync.OnceValue(g.MountScope)}}
	_, files, _ := scan.Scan(g.Dir, scan.Index{}, rules)
	var size int64
	for _, file := range files {
		size += file.Now.Size
	}
	if rules.isOver() || size > maxWitnessedBytes {
		return fmt.Errorf("without a mount, that is done for at most %d files and %d MiB", maxWitnessedFiles, maxWitnessedBytes>>20)
	}
	return nil
}

// counting are rules that pass over everything once they have guarded too many files.
type counting struct {
	scan.Rules
	files atomic.Int64
}

func (c *counting) isOver() bool           { return c.files.Load() > maxWitnessedFiles }
func (c *counting) Passes(dir string) bool { return c.isOver() || c.Rules.Passes(dir) }

func (c *counting) Guards(file string) bool {
	if c.isOver() || !c.Rules.Guards(file) {
		return false
	}
	c.files.Add(1)
	return true
}
