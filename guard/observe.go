package guard

import (
	"time"

	"github.com/dshfs/dshfs/identity"
	"github.com/dshfs/dshfs/internal/guard/history"
	"github.com/dshfs/dshfs/internal/guard/policy"
)

// applyEvent gives one event to the policy, and logs the observations that it has changed. It takes g.mu.
func (g *Guard) applyEvent(e policy.Event) policy.Decision {
	g.mu.Lock()
	defer g.mu.Unlock()
	d := policy.Step(g.policy, e)
	g.logObservations(g.policy.Unsaved())
	return d
}

// exited handles the end of a process or of a session.
func (g *Guard) exited(p *identity.Process) {
	if g.gitGuard != nil {
		g.gitGuard.Exited(p)
	}
	g.applyEvent(policy.Exited{Process: p})
	g.mu.Lock()
	defer g.mu.Unlock()
	delete(g.awaitedRetries, p)
}

// Observe records that w has opened path for reading, and found stat.
func (g *Guard) Observe(w *Writer, path string, stat identity.Stat) {
	if w.Is(identity.NonObserving) {
		return
	}
	f := g.lockFile(path)
	read := policy.Copy{Version: stat.Version, At: time.Now().UnixNano()}
	if f.save != nil {
		read.Content = f.save.visible()
	} else {
		f.refresh(stat)
		read.Content = f.content
	}
	g.applyEvent(policy.Read{Writer: w.Writer, Path: path, File: read})
	original := f.backupOf(w)
	g.unlockFile(f)
	if original != "" {
		// w may have asked for the original name just before an editor renamed the file to its backup.
		g.ObserveUnknown(w, original)
	}
}

// ObserveUnknown records that w has read something other than what path holds, such as a file that has just been
// renamed away, or a staged save that may never be published. That makes w stale until it reads path again.
func (g *Guard) ObserveUnknown(w *Writer, path string) {
	unknown := policy.Copy{Content: &policy.Content{}, At: time.Now().UnixNano()}
	g.applyEvent(policy.Read{Writer: w.Writer, Path: path, File: unknown})
}

// HashContent hashes a version's whole content, which the mount has just served to a reader. A later version with the
// same bytes can then be recognised, even if it is made outside the guard.
func (g *Guard) HashContent(path string, version identity.Version, content []byte) {
	f := g.lockFile(path)
	defer g.unlockFile(f)
	if f.save == nil && f.stat.Version == version && !f.content.Hash().Known() {
		f.content.Learn(history.Sum(content))
	}
}

// WorthHashing reports whether Guard.HashContent is worth calling for what w reads. It is not for a program that scans
// many files.
func (w *Writer) WorthHashing() bool { return w != nil && !w.Is(identity.Scanner) }

// Show records that w was shown this state of path, or only a part of it. The zero Mark says that w was shown that
// there is no such file.
func (g *Guard) Show(w *Writer, path string, mark Mark, partial bool) {
	f := g.lockFile(path)
	defer g.unlockFile(f)
	g.applyEvent(policy.Shown{Writer: w.Writer, Path: path, File: g.copyOf(f, mark), Partial: partial})
}

// Buffer records that an editor's buffer includes everything in this state of path. w is the editor's language server.
// The zero Mark withdraws an earlier report.
func (g *Guard) Buffer(w *Writer, path string, mark Mark) {
	f := g.lockFile(path)
	defer g.unlockFile(f)
	g.applyEvent(policy.Buffered{Writer: w.Writer, Path: path, File: g.copyOf(f, mark)})
}

// copyOf turns a state of f that somebody reports having into a copy for the policy. It needs f.mu.
func (g *Guard) copyOf(f *file, state history.State) policy.Copy {
	held := policy.CopyOf(state, time.Now().UnixNano())
	stat, err := g.Root.Stat(f.path)
	isCurrent := err == nil && f.save == nil && stat.Version == state.Version && stat.Exists()
	if isCurrent {
		f.refresh(stat)
		f.content.Learn(state.Hash)
		held.Content = f.content
	} else if state.Exists() {
		// The copy is dated back to when its version was made, so that the changes since then count as unseen.
		held.At = min(held.At, state.Version.CtimeNs)
	}
	return held
}

// Seen returns what w last observed of path. It returns false if there is no observation, or only one of bytes that
// never had a version.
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
	g.applyEvent(policy.Allowed{Path: path, File: f.asCopy()})
	return nil
}
