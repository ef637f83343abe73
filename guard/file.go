package guard

import (
	"errors"
	"io/fs"
	"sync"
	"time"

	"github.com/dshfs/dshfs/identity"
	"github.com/dshfs/dshfs/internal/guard/authorship"
	"github.com/dshfs/dshfs/internal/guard/history"
	"github.com/dshfs/dshfs/internal/guard/merge"
	"github.com/dshfs/dshfs/internal/guard/policy"
	"github.com/dshfs/dshfs/internal/guard/save"
	"github.com/dshfs/dshfs/publish"
)

const (
	minSweep = 8192
	// maxIdleFiles is how many files nobody has observed may be remembered for their hashes.
	maxIdleFiles = 30_000
)

// file is what the guard remembers of one path.
type file struct {
	path  string
	users int // guarded by Guard.mu. A file in use is not swept.

	mu      sync.Mutex // held from a verdict until its step is done
	stat    identity.Stat
	content *policy.Content // nil if there is no file
	// last is the latest version that existed.
	last identity.Version
	// recorded is set if history accounts for content.
	recorded bool
	// onlyBy is an actor known to be the only author of uncommitted lines in content.
	onlyBy identity.Actor
	// madeBy has created the file, and nobody has changed it since.
	madeBy *Writer
	// removal is how the file left this path, and arrival how it left another for this one.
	removal, arrival *removal
	// unemptied is the latest save, if that would have emptied the file and was refused.
	unemptied *Save
	save      *Save
	hunks     map[changeKey][]merge.Hunk
}

// removal is how a file went away, in case its remover creates it again.
type removal struct {
	by *Writer
	at time.Time
	// movedTo is empty if it was unlinked.
	path, movedTo      string
	was                snapshot // without its bytes
	ownsAll, setsAside bool
	// temporary is set if its remover had just made it, so that the next file of this name is another.
	temporary bool
	// inFolder is set if its folder was renamed, which stores no content.
	inFolder bool
}

// setsAsideFor reports whether r is the first step of a save that another's editor is in the middle of.
func (r *removal) setsAsideFor(w *Writer) bool {
	return r != nil && r.by.Process != w.Process && r.by.Is(identity.Editor) && policy.IsBackup(r.path, r.movedTo) &&
		!r.by.Process.Exited() && time.Since(r.at) < save.LongestHold
}

// backupOf returns the file that another's editor has just moved here, or "". w may have found it by that name.
func (f *file) backupOf(w *Writer) string {
	if f.arrival.setsAsideFor(w) {
		return f.arrival.path
	}
	return ""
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

// fileAt needs g.mu.
func (g *Guard) fileAt(path string) *file {
	f := g.files[path]
	if f == nil {
		f = &file{path: path}
		g.files[path] = f
	}
	return f
}

// sweep forgets the files that nothing refers to, such as temporary ones.
func (g *Guard) sweep() {
	known := g.policy.Sweep(func(path string) bool {
		f := g.files[path]
		return f != nil && f.users == 0 && f.content == nil && f.removal != nil && time.Since(f.removal.at) > time.Minute
	})
	idle := 0
	for path, f := range g.files {
		if f.users > 0 || known[path] || f.save != nil || f.removal != nil && time.Since(f.removal.at) < history.RejoinWindow {
			continue
		}
		if f.content.Hash().Known() && idle < maxIdleFiles {
			idle++
			continue
		}
		delete(g.files, path)
	}
	g.sweepAt = max(minSweep, 2*len(g.files))
}

// see brings f up to date with the disk.
func (f *file) see(stat identity.Stat) {
	if stat.Version == f.stat.Version {
		return
	}
	var content *policy.Content
	if stat.Exists() {
		content = &policy.Content{}
	}
	f.become(stat, content)
	f.recorded = false
}

func (f *file) become(stat identity.Stat, content *policy.Content) {
	f.stat, f.content, f.recorded, f.onlyBy, f.removal = stat, content, true, "", nil
	f.madeBy, f.unemptied = nil, nil
	if stat.Exists() {
		f.last = stat.Version
	}
}

func (f *file) copy() policy.Copy { return policy.Copy{Content: f.content, Version: f.stat.Version} }

func (f *file) state() history.State {
	return history.State{Version: f.stat.Version, Hash: f.content.Hash(), Mode: f.stat.Mode}
}

// snapshot is a file with its bytes, if those were read.
type snapshot struct {
	history.State
	content *policy.Content
	bytes   []byte
	read    bool
}

func (s snapshot) text() authorship.Text {
	if s.content == nil {
		return authorship.Text{}
	}
	return asText(s.bytes, s.read)
}

// readContent returns false for content that is over limit, or cannot be read.
func (g *Guard) readContent(path string, stat identity.Stat, limit int64) ([]byte, bool, error) {
	var content []byte
	var err error
	switch {
	case stat.Mode&fs.ModeSymlink != 0:
		content, err = g.Root.Readlink(path)
	case !stat.Exists() || !stat.Mode.IsRegular() || stat.Size > limit:
		return nil, false, nil
	case stat.Size > 0:
		content, err = g.Root.ReadFile(path, limit)
	}
	if errors.Is(err, fs.ErrPermission) || errors.Is(err, fs.ErrNotExist) || errors.Is(err, publish.ErrTooLarge) {
		return nil, false, nil
	}
	return content, err == nil, err
}

// load stats the real file, reads it if it is at most limit bytes, and records
// any change that was made behind the guard's back.
func (g *Guard) load(f *file, limit int64) (snapshot, error) {
	if f.save != nil {
		return f.save.now, nil // what it has written is not published, or not recorded yet
	}
	stat, err := g.Root.Restat(f.path, f.stat.Version)
	if err != nil {
		return snapshot{}, err
	}
	f.see(stat)
	content, read, err := g.readContent(f.path, stat, limit)
	if err != nil {
		return snapshot{}, err
	}
	if read {
		hash := history.Sum(content)
		if known := f.content.Hash(); known.Known() && known != hash {
			f.content, f.recorded = &policy.Content{}, false // written through a mapping, which need not move the version
		}
		f.content.Learn(hash)
	}
	now := snapshot{f.state(), f.content, content, read}
	if !f.recorded {
		g.recordOutside(f, now)
	}
	return now, nil
}

func (g *Guard) recordOutside(f *file, now snapshot) {
	f.recorded = true
	if now.Mode.IsDir() {
		return
	}
	last, known := history.First(g.History.Records(f.path))
	whileMounted := g.Scope != nil && now.Version.CtimeNs > g.started.UnixNano()
	if known && last.After.SameBytes(now.State) || !known && (!whileMounted || f.stat.Links > 1) {
		return
	}
	change := history.Change{
		Op: history.Write, Path: f.path, Time: time.Now(), Author: history.Author{Actor: identity.Outside},
		Before: last.After, After: now.State,
	}
	switch {
	case !known:
		var same bool
		change.Before, same = g.guessEarlier(f.path, now)
		if same {
			return
		}
	case !now.Exists():
		change.Op = history.Delete
	}
	if now.Exists() {
		change.Time = time.Unix(0, now.Version.CtimeNs)
		if !change.Before.Exists() {
			change.Op = history.Create
		}
		if g.Scope != nil && !whileMounted {
			change.Actor = identity.User
		}
	}
	if now.read {
		g.warn(g.History.Put(now.Hash, now.bytes))
	}
	change.Losses = g.lossesToOutside(f, change.Before, now)
	g.warn(g.History.Append(change))
}

// guessEarlier returns what a file with no history was before an outside
// change. The commit is the best that is known.
func (g *Guard) guessEarlier(path string, now snapshot) (earlier history.State, same bool) {
	head := g.Repos.Head(path)
	if !head.Exists || !now.read {
		return history.State{}, head.Exists
	}
	content, err := head.Content()
	if err != nil || head.Is(now.bytes) {
		return history.State{}, true
	}
	return g.storeText(content, now.Mode), false
}

// storeText keeps content that was never a version of a file under the guard.
func (g *Guard) storeText(content string, mode fs.FileMode) history.State {
	state, err := g.History.PutUnpublished([]byte(content), mode)
	g.warn(err)
	return state
}
