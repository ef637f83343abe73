package guard

import (
	"time"

	"github.com/dshfs/dshfs/identity"
	"github.com/dshfs/dshfs/internal/guard/history"
	"github.com/dshfs/dshfs/internal/guard/policy"
)

// What processes read, as events for the policy.

// step applies one event, and logs what it has changed.
func (g *Guard) step(e policy.Event) policy.Decision {
	g.mu.Lock()
	defer g.mu.Unlock()
	d := policy.Step(g.policy, e)
	g.remember(g.policy.Unsaved())
	return d
}

func (g *Guard) exited(p *identity.Process) {
	if g.keeper != nil {
		g.keeper.Exited(p)
	}
	g.step(policy.Exited{Process: p})
	g.mu.Lock()
	defer g.mu.Unlock()
	delete(g.refusals, p)
}

// Observe records that w opened path to read it, and found stat.
func (g *Guard) Observe(w *Writer, path string, stat identity.Stat) {
	if w.Is(identity.Unseeing) {
		return
	}
	f := g.lockFile(path)
	read := policy.Copy{Version: stat.Version, At: time.Now().UnixNano()}
	if f.save != nil {
		read.Content = f.save.visible()
	} else {
		f.see(stat)
		read.Content = f.content
	}
	g.step(policy.Read{Writer: w.Writer, Path: path, File: read})
	original := f.backupOf(w)
	g.unlockFile(f)
	if original != "" {
		g.ObserveUnknown(w, original)
	}
}

// ObserveUnknown records that w has read something other than what path holds:
// a file that has just left it, or a save that may never be published.
func (g *Guard) ObserveUnknown(w *Writer, path string) {
	g.step(policy.Read{Writer: w.Writer, Path: path, File: policy.Copy{Content: &policy.Content{}, At: time.Now().UnixNano()}})
}

// Learn gives the guard a whole file's content as it passes by, so that a later
// version with the same bytes can be recognised even if it is made outside.
func (g *Guard) Learn(path string, version identity.Version, content []byte) {
	f := g.lockFile(path)
	defer g.unlockFile(f)
	if f.save == nil && f.stat.Version == version && !f.content.Hash().Known() {
		f.content.Learn(history.Sum(content))
	}
}

// Learns reports whether Learn is worth calling for what w reads.
func (w *Writer) Learns() bool { return w != nil && !w.Is(identity.Scanner) }

// Show records that w was shown this state of path, or a part of it, or that there was none.
func (g *Guard) Show(w *Writer, path string, mark Mark, partial bool) {
	f := g.lockFile(path)
	defer g.unlockFile(f)
	g.step(policy.Shown{Writer: w.Writer, Path: path, File: g.copyOf(f, mark), Partial: partial})
}

// Buffer records that a buffer of the editor above the language server w has all of this state of path. The zero Mark withdraws that.
func (g *Guard) Buffer(w *Writer, path string, mark Mark) {
	f := g.lockFile(path)
	defer g.unlockFile(f)
	g.step(policy.Buffered{Writer: w.Writer, Path: path, File: g.copyOf(f, mark)})
}

// copyOf returns the copy of someone who holds a state of f. It needs f.mu.
func (g *Guard) copyOf(f *file, mark Mark) policy.Copy {
	held := policy.CopyOf(mark, time.Now().UnixNano())
	if stat, err := g.Root.Stat(f.path); err == nil && f.save == nil && stat.Version == mark.Version && stat.Exists() {
		f.see(stat)
		f.content.Learn(mark.Hash)
		held.Content = f.content
	} else if mark.Exists() {
		held.At = min(held.At, mark.Version.CtimeNs) // what came later, it has not seen
	}
	return held
}

// Seen returns what w last observed of path.
func (g *Guard) Seen(w *Writer, path string) (Mark, bool) {
	g.mu.Lock()
	defer g.mu.Unlock()
	opened, known := g.policy.Opened(w.Writer, path)
	return opened.State(), known && opened.Exists() == opened.Version.Exists()
}

// Allow lets the next save replace what path holds now, whoever makes it.
func (g *Guard) Allow(path string) error {
	f := g.lockFile(path)
	defer g.unlockFile(f)
	if _, err := g.load(f, int64(g.Config.History.MaxFile)); err != nil {
		return err
	}
	g.step(policy.Allowed{Path: path, File: f.copy()})
	return nil
}
