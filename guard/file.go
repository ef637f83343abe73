package guard

import (
	"sync"
	"time"

	"github.com/dshfs/dshfs/identity"
	"github.com/dshfs/dshfs/internal/guard/history"
	"github.com/dshfs/dshfs/internal/guard/merge"
	"github.com/dshfs/dshfs/internal/guard/policy"
)

const (
	// minSweep is the number of entries below which none is dropped.
	minSweep = 8192
	// maxIdleFiles is how many entries that nobody observes are kept only because their hashes are known.
	maxIdleFiles = 30_000
)

// file is the guard's entry for one path, whether or not a file exists there.
type file struct {
	path string
	// users counts who holds or awaits mu, so that the entry is not swept meanwhile. It needs Guard.mu.
	users int

	// mu guards the fields below. It is held from a verdict until the step that it allows is done.
	mu      sync.Mutex
	stat    identity.Stat
	content *policy.Content // nil if there is no file
	// lastVersion is the latest version at this path, even if the file is gone. The next one must differ from it.
	lastVersion identity.Version
	// recorded is false if content may have come from outside the guard, and the journal has yet to be checked for it.
	recorded bool
	// soleAuthor, if set, is known to be the only actor with uncommitted lines in content.
	soleAuthor identity.Actor
	// creator, if set, has created the file, and nobody has changed it since.
	creator *Writer
	// removal is how the file left this path, if it is gone.
	removal *removal
	// movedFrom is how the last file that was renamed to this path left its old one.
	movedFrom *removal
	// refusedTruncation is the latest save, if that would have emptied the file and was refused.
	refusedTruncation *Save
	// save is the open save, if there is one that is not suspended.
	save *Save
	// hunks caches the diffs of this file's changes.
	hunks map[changeKey][]merge.Hunk
}

// lockFile returns the entry for path, locked. Pair it with unlockFile.
func (g *Guard) lockFile(path string) *file {
	g.mu.Lock()
	f := g.fileAt(path)
	f.users++
	g.mu.Unlock()
	f.mu.Lock()
	return f
}

func (g *Guard) unlockFile(f *file) {
	f.mu.Unlock()
	g.mu.Lock()
	defer g.mu.Unlock()
	f.users--
	if len(g.files) >= g.sweepAt {
		g.sweep()
	}
}

// fileAt returns the entry for path, and creates it if need be. It needs g.mu.
func (g *Guard) fileAt(path string) *file {
	f := g.files[path]
	if f == nil {
		f = &file{path: path}
		g.files[path] = f
	}
	return f
}

// hasEntry reports whether path has an entry, without creating one.
func (g *Guard) hasEntry(path string) bool {
	g.mu.Lock()
	defer g.mu.Unlock()
	return g.files[path] != nil
}

// sweep drops the entries that nothing refers to, such as those of temporary files. It needs g.mu.
func (g *Guard) sweep() {
	observed := g.policy.Sweep(func(path string) bool {
		f := g.files[path]
		isGone := f != nil && f.users == 0 && f.content == nil && f.removal != nil
		return isGone && time.Since(f.removal.at) > time.Minute
	})
	idle := 0
	for path, f := range g.files {
		if f.users > 0 || observed[path] || f.save != nil {
			continue
		}
		if f.removal != nil && time.Since(f.removal.at) < history.RejoinWindow {
			continue // its remover may be about to create it again
		}
		if f.content.Hash().Known() && idle < maxIdleFiles {
			idle++
			continue
		}
		delete(g.files, path)
	}
	g.sweepAt = max(minSweep, 2*len(g.files))
}

// refresh brings f up to date with a stat from the disk. A version that f does not know has an unknown content, which
// the journal may lack.
func (f *file) refresh(stat identity.Stat) {
	if stat.Version == f.stat.Version {
		return
	}
	var content *policy.Content
	if stat.Exists() {
		content = &policy.Content{}
	}
	f.setContent(stat, content)
	f.recorded = false
}

// setContent makes f describe a new content that the guard accounts for, and forgets what was known of the old one. A
// nil content means that the file is gone.
func (f *file) setContent(stat identity.Stat, content *policy.Content) {
	f.stat, f.content = stat, content
	f.recorded = true
	f.soleAuthor = ""
	f.creator = nil
	f.removal = nil
	f.refusedTruncation = nil
	if stat.Exists() {
		f.lastVersion = stat.Version
	}
}

func (f *file) asCopy() policy.Copy { return policy.Copy{Content: f.content, Version: f.stat.Version} }

func (f *file) state() history.State {
	return history.State{Version: f.stat.Version, Hash: f.content.Hash(), Mode: f.stat.Mode}
}
