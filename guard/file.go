package guard

import (
	"errors"
	"io/fs"
	"sync"
	"sync/atomic"
	"time"

	"github.com/dshfs/dshfs/guard/credit"
	"github.com/dshfs/dshfs/guard/history"
	"github.com/dshfs/dshfs/identity"
	"github.com/dshfs/dshfs/publish"
)

const (
	minSweep = 8192
	// maxIdleFiles is how many files nobody has observed may be remembered for their hashes.
	maxIdleFiles = 30_000
)

// revision stands for one run of identical bytes. Its hash is learned when the
// bytes pass by anyway, so that opening a file costs no reading.
type revision struct{ hash atomic.Pointer[history.Hash] }

func revisionOf(hash history.Hash) *revision {
	r := &revision{}
	r.learn(hash)
	return r
}

func (r *revision) learn(hash history.Hash) {
	if hash.Known() {
		r.hash.Store(&hash)
	}
}

func (r *revision) known() history.Hash {
	if r != nil {
		if hash := r.hash.Load(); hash != nil {
			return *hash
		}
	}
	return history.Hash{}
}

// file is what the guard remembers of one path.
type file struct {
	path string
	// These are guarded by Guard.mu. A file in use is not swept.
	users  int
	latest *latestSave

	mu   sync.Mutex // held from a verdict until its step is done
	stat identity.Stat
	rev  *revision // nil if there is no file
	// last is the latest version that existed.
	last identity.Version
	// recorded is set if history accounts for rev.
	recorded bool
	// onlyBy is an actor known to be the only author of uncommitted lines in rev.
	onlyBy  identity.Actor
	allowed *revision
	removal *removal
	save    *Save
	prints  map[history.ID][]hunkPrint
}

// removal is how a file went away, in case its remover creates it again.
type removal struct {
	by    *identity.Process
	at    time.Time
	rev   *revision
	state history.State
	// aside is set if an editor has moved it to its backup.
	aside bool
}

// setAsideFor reports whether another's editor is in the middle of saving f, and has moved it away.
func (f *file) setAsideFor(w *Writer) bool {
	r := f.removal
	return r != nil && r.aside && r.by != w.process && !r.by.Exited() && time.Since(r.at) < fallbackWindow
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
	observed := map[*file]bool{}
	settled := time.Now().Add(-time.Minute).UnixNano()
	for o := range g.allObservers() {
		for f, seen := range o.seen {
			if seen.gone && seen.at < settled && f.users == 0 && f.rev == nil {
				delete(o.seen, f)
			} else {
				observed[f] = true
			}
		}
	}
	idle := 0
	for path, f := range g.files {
		if f.users > 0 || observed[f] || f.save != nil || f.allowed != nil ||
			f.removal != nil && time.Since(f.removal.at) < history.RejoinWindow {
			continue
		}
		if f.rev.known().Known() && idle < maxIdleFiles {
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
	var rev *revision
	if stat.Exists() {
		rev = &revision{}
	}
	f.become(stat, rev)
	f.recorded = false
}

func (f *file) become(stat identity.Stat, rev *revision) {
	f.stat, f.rev, f.recorded, f.onlyBy, f.removal = stat, rev, true, "", nil
	if stat.Exists() {
		f.last = stat.Version
	}
}

func (f *file) state() history.State {
	return history.State{Version: f.stat.Version, Hash: f.rev.known(), Mode: f.stat.Mode}
}

// snapshot is a file with its content, if that was read.
type snapshot struct {
	history.State
	rev     *revision
	content []byte
	read    bool
}

func (s snapshot) text() credit.Text {
	return credit.Text{Content: string(s.content), Exists: s.Exists(), Lost: s.Exists() && !s.read}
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
		if known := f.rev.known(); known.Known() && known != hash {
			f.rev, f.recorded = &revision{}, false // written through a mapping, which need not move the version
		}
		f.rev.learn(hash)
	}
	now := snapshot{f.state(), f.rev, content, read}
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
		if change.Before, same = g.guessEarlier(f.path, now); same {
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
		g.warn(g.History.Put(now.Hash, now.content))
	}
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
	if err != nil || head.Is(now.content) {
		return history.State{}, true
	}
	return g.storeText(content, now.Mode), false
}

// storeText keeps content that was never a version of a file under the guard.
func (g *Guard) storeText(content string, mode fs.FileMode) history.State {
	state := history.State{Version: identity.Version{Ino: 1, Size: int64(len(content))}, Hash: history.Sum([]byte(content)), Mode: mode}
	g.warn(g.History.Put(state.Hash, []byte(content)))
	return state
}

func (g *Guard) trail(path string, now snapshot) *credit.Trail {
	return &credit.Trail{Store: g.History, Path: path, State: now.State, Now: now.text()}
}
