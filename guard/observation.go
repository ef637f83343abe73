package guard

import (
	"iter"
	"slices"
	"strings"
	"time"

	"github.com/dshfs/dshfs/guard/history"
	"github.com/dshfs/dshfs/identity"
)

// dwell is how long a read must stand, with no save after it, to count as
// having been seen. Editors and agents also read just to make a backup or a diff.
const dwell = 2 * time.Second

// sight is a revision, as met at one moment.
type sight struct {
	rev     *revision
	version identity.Version
	at      int64 // Unix nanoseconds
}

func (s sight) state() history.State { return history.State{Version: s.version, Hash: s.rev.known()} }

// observation is what one observer knows of one file. It is never changed
// once stored, so it can be read without a lock.
type observation struct {
	sight
	// gone is set if it knows that the file was removed after that sight.
	gone bool
	// read is set if it rests on a read, and own if that was not a child's.
	read, own bool
	// partial is set if its observer is known to have been shown only a part.
	partial bool
	// wrote is set if a save advanced it.
	wrote bool
	// refused is set from a refusal for content until the next save.
	refused bool
	// note marks a save that gives its writer no observation, but advances an ancestor's.
	note bool

	// base is the latest sight that was really seen if trusted is set, else the first.
	base    sight
	trusted bool
	// glances are reads that are too recent to be trusted yet.
	glances []sight
	// prior is the sight before the latest read, in case that was for a backup.
	prior *sight
}

// matured trusts the reads that have stood long enough.
func (o observation) matured(now int64) observation {
	for len(o.glances) > 0 && now-o.glances[0].at >= int64(dwell) {
		o.base, o.trusted, o.glances = o.glances[0], true, o.glances[1:]
	}
	return o
}

// afterRead returns o once its observer has opened the file.
func (o observation) afterRead(s sight, w *Writer) observation {
	first := o.base.rev == nil
	if o = o.matured(s.at); w.is(identity.Editor) && !first && !o.gone {
		o.prior = new(o.sight)
	}
	o.sight, o.gone, o.read, o.own, o.note, o.partial = s, false, true, true, false, false
	if first {
		o.base = s
	}
	repeated := len(o.glances) > 0 && o.glances[len(o.glances)-1].rev == s.rev || o.trusted && o.base.rev == s.rev
	// An agent's harness, tests and linters open files all the time, and show the model nothing.
	showsRereads := !w.is(identity.Prefetcher) && (!w.Actor().IsAgent() || o.refused)
	if w.isReviewed() && !repeated && (first || showsRereads) {
		o.glances = append(slices.Clip(o.glances), s)
	}
	return o
}

// afterAttempt returns o once its observer has tried to save: the reads just before prove nothing.
func (o observation) afterAttempt(now int64) observation {
	o = o.matured(now)
	o.glances = nil
	return o
}

// afterSave returns o once a save that counts as its observer's has left saved.
func (o observation) afterSave(saved sight, gone bool) observation {
	o = o.afterAttempt(saved.at)
	o.sight, o.gone, o.wrote = saved, gone, true
	return o
}

// ObserveUnknown records that w has read something other than what path holds:
// a file that has just left it, or a save that may never be published.
func (g *Guard) ObserveUnknown(w *Writer, path string) {
	g.Observe(w, path, identity.Stat{Version: unknownVersion})
}

// unknownVersion is of a file that exists, and equals no real one.
var unknownVersion = identity.Version{Ino: 1}

// Observe records that w opened path to read it, and found stat.
func (g *Guard) Observe(w *Writer, path string, stat identity.Stat) {
	if w.is(identity.Unseeing) {
		return
	}
	f := g.lockFile(path)
	defer g.unlockFile(f)
	s := sight{version: stat.Version, at: time.Now().UnixNano()}
	switch {
	case stat.Version == unknownVersion:
		s.rev = &revision{}
	case f.save != nil:
		s.rev = f.save.shown()
	default:
		f.see(stat)
		s.rev = f.rev
	}

	g.mu.Lock()
	defer g.mu.Unlock()
	o := g.observerOf(w)
	previous := o.seen[f]
	if o.lastRead = f; previous == nil || !previous.own {
		o.opened++
	}
	if previous == nil && w.Actor().IsAgent() {
		previous, _ = g.lookUp(w, f) // what its agent had seen still matters to the check on content
	}
	var next observation
	if previous != nil {
		next = *previous
		next.wrote = next.wrote && o.seen[f] != nil
	}
	g.set(o, f, next.afterRead(s, w))
	g.leaveIfExited(o)
}

// discountBackup takes back an editor's read if it has only served to make the
// backup at path. The stale save is then refused at its open, and the editor
// removes its backup; refused later, by its content, it would leave that behind.
func (g *Guard) discountBackup(w *Writer, path string) {
	if !strings.HasSuffix(path, "~") || !w.is(identity.Editor) {
		return
	}
	g.mu.Lock()
	defer g.mu.Unlock()
	o := g.observerOf(w)
	f := o.lastRead
	if seen := o.seen[f]; seen != nil && seen.prior != nil && isBackup(f.path, path) && time.Now().UnixNano()-seen.at < int64(dwell) {
		earlier := *seen
		earlier.sight, earlier.prior = *seen.prior, nil
		g.set(o, f, earlier)
	}
}

// Learn gives the guard a whole file's content as it passes by, so that a later
// version with the same bytes can be recognised even if it is made outside.
func (g *Guard) Learn(path string, version identity.Version, content []byte) {
	f := g.lockFile(path)
	defer g.unlockFile(f)
	if f.save == nil && f.stat.Version == version && !f.rev.known().Known() {
		f.rev.learn(history.Sum(content))
	}
}

// Learns reports whether Learn is worth calling for what w reads.
func (w *Writer) Learns() bool { return w != nil && !w.is(identity.Scanner) }

// Show records that w was shown this state of path, or a part of it, or that there was none.
func (g *Guard) Show(w *Writer, path string, mark Mark, partial bool) {
	f := g.lockFile(path)
	defer g.unlockFile(f)
	s := sight{rev: revisionOf(mark.Hash), version: mark.Version, at: time.Now().UnixNano()}
	if stat, err := g.Root.Stat(path); err == nil && f.save == nil && stat.Version == mark.Version && stat.Exists() {
		f.see(stat)
		f.rev.learn(mark.Hash)
		s.rev = f.rev
	} else if mark.Exists() {
		s.at = min(s.at, mark.Version.CtimeNs) // what came later, it has not seen
	}
	g.mu.Lock()
	defer g.mu.Unlock()
	g.set(g.observerOf(w), f, observation{sight: s, gone: !mark.Exists(), read: true, own: true, partial: partial, base: s, trusted: true})
}

// Seen returns what w last observed of path.
func (g *Guard) Seen(w *Writer, path string) (Mark, bool) {
	g.processes.Reap()
	g.mu.Lock()
	defer g.mu.Unlock()
	seen, _ := g.lookUp(w, g.files[path])
	if seen == nil || seen.gone {
		return Mark{}, seen != nil
	}
	return seen.state(), true
}

// lookUp returns the observation that counts for w, and who holds it: its own,
// else its nearest ancestor's. It needs g.mu.
func (g *Guard) lookUp(w *Writer, f *file) (*observation, *observer) {
	if w.is(identity.Unseeing) {
		return nil, nil
	}
	for o := range g.line(w, true) {
		if seen := o.seen[f]; seen != nil && !seen.note {
			return seen, o
		}
	}
	return nil, nil
}

// line returns w's observer and those above it, nearest first, within its actor.
// A user's line ends with the POSIX session and, if narrow, with the first
// ancestor that is not a shell or wrapper. It needs g.mu.
func (g *Guard) line(w *Writer, narrow bool) iter.Seq[*observer] {
	return func(yield func(*observer) bool) {
		user := !w.Actor().IsAgent()
		for p := w.process; p != nil && !w.seated; p = p.Parent {
			image := p.Image()
			if p != w.process && !w.sharesTerminal(image) {
				break
			}
			if o := g.observers[p]; o != nil && o.actor == w.Actor() && !yield(o) {
				return
			}
			if narrow && user && p != w.process && !image.Program.Is(identity.Shell|identity.Wrapper) {
				break
			}
		}
		if seat := g.seats[w.image.Label.Actor]; seat != nil && (!user || w.seated) {
			yield(seat)
		}
	}
}
