//go:build linux

package fusefs

import (
	"errors"
	"io/fs"
	"path"
	"slices"
	"strings"
	"sync"
	"syscall"
	"time"

	"github.com/fsnotify/fsnotify"

	"github.com/dshfs/dshfs/identity"
	"github.com/dshfs/dshfs/internal/guard/scope"
)

const (
	// watcherPause gathers a burst of events, most of which are our own doing.
	watcherPause = 20 * time.Millisecond
	// watcherSpell is enough to take in the events of that pause.
	watcherSpell = 2 * time.Millisecond
	// watcherLag is how long a change underneath may go unnoticed.
	watcherLag = time.Second
	maxOutside = 20

	renames = fsnotify.Create | fsnotify.Remove | fsnotify.Rename
)

// watcher keeps the kernel's cache true when files change underneath the mount.
type watcher struct {
	f      *filesystem
	notify *fsnotify.Watcher // nil if inotify is not to be had
	unpoll func()
	prefix string
	ready  chan struct{}

	mu       sync.Mutex
	pending  map[string]fsnotify.Op
	overflow bool
	outside  []string // the latest guarded files that changed underneath
}

func newWatcher(f *filesystem) *watcher {
	w := &watcher{f: f, prefix: path.Clean(f.root.Path(".")), ready: make(chan struct{}, 1), pending: map[string]fsnotify.Op{}}
	var err error
	w.unpoll = blockingInotify(func() { w.notify, err = fsnotify.NewWatcher() })
	if err != nil {
		f.warn(errors.New("no inotify, so the kernel's cache is kept short: " + err.Error()))
	}
	return w
}

func (w *watcher) start() {
	if w.notify != nil {
		go w.collect()
		go w.work()
	}
}

// add and remove need tree.mu.
func (w *watcher) add(n *node) {
	err := errors.ErrUnsupported
	if w.notify != nil {
		err = w.notify.Add(w.f.root.Path(n.prefix))
	}
	n.watched.Store(err == nil)
	if err != nil && !errors.Is(err, fs.ErrNotExist) {
		w.f.guard.Scope.Unwatched()
	}
}

func (w *watcher) remove(n *node) {
	if n.watched.Swap(false) {
		_ = w.notify.Remove(w.f.root.Path(n.prefix)) // gone already, if the folder is
	}
}

// collect only takes notes, so that inotify's queue does not overflow while the
// kernel is being told. It listens in spells: in between, the queue merges the
// events of one save, and nobody is woken for each.
func (w *watcher) collect() {
	defer close(w.ready)
	for unpoll := sync.OnceFunc(w.unpoll); w.note(nil); {
		unpoll()
		time.Sleep(watcherPause)
		for spell := time.After(watcherSpell); w.note(spell); {
		}
		select {
		case w.ready <- struct{}{}:
		default:
		}
	}
}

// note waits for one event. It returns false at the deadline, or when there will be no more.
func (w *watcher) note(deadline <-chan time.Time) bool {
	select {
	case event, open := <-w.notify.Events:
		w.mu.Lock()
		defer w.mu.Unlock()
		w.pending[path.Clean("."+strings.TrimPrefix(event.Name, w.prefix))] |= event.Op
		return open
	case err, open := <-w.notify.Errors:
		w.mu.Lock()
		defer w.mu.Unlock()
		w.overflow = w.overflow || errors.Is(err, fsnotify.ErrEventOverflow)
		return open
	case <-deadline:
		return false
	}
}

func (w *watcher) work() {
	for range w.ready {
		w.mu.Lock()
		events, overflow := w.pending, w.overflow
		w.pending, w.overflow = map[string]fsnotify.Op{}, false
		w.mu.Unlock()
		suspects := w.renewedFolders(events)
		if overflow {
			w.f.guard.Scope.Forget()
			suspects = []*node{w.f.tree.root}
		}
		w.suspect(suspects, events)
		w.reconcile(events)
	}
}

// renewedFolders returns those that have left their names, which ends a watch.
// One that is made in the same place often gets the same inode number.
func (w *watcher) renewedFolders(events map[string]fsnotify.Op) (folders []*node) {
	for file, op := range events {
		if !op.Has(fsnotify.Remove | fsnotify.Rename) {
			continue
		}
		if n := w.f.tree.find(file); n != nil && n.kind == syscall.S_IFDIR {
			folders = append(folders, n)
		}
	}
	return folders
}

// suspect watches everything from the tops down afresh, and stands in for the events that were missed there.
func (w *watcher) suspect(tops []*node, events map[string]fsnotify.Op) {
	t, folders := w.f.tree, map[string]bool{}
	for _, top := range tops {
		t.mu.RLock()
		t.eachFolder(top, func(n *node) {
			dir, named := t.pathLocked(n)
			if !named || folders[dir] {
				return
			}
			folders[dir] = true
			w.remove(n) // fsnotify would panic later, if the path now led to another of its folders
			w.add(n)
			for base := range n.children {
				events[path.Join(dir, base)] |= fsnotify.Chmod | fsnotify.Remove
			}
		})
		t.mu.RUnlock()
	}
	for dir := range folders {
		entries, _ := w.f.root.ReadDir(dir)
		for _, entry := range entries {
			events[path.Join(dir, entry.Name())] |= fsnotify.Rename
		}
		events[path.Join(dir, "\x00")] |= fsnotify.Remove // the listing, even if it is empty now
	}
}

func (w *watcher) reconcile(events map[string]fsnotify.Op) {
	f := w.f
	listings := map[*node]string{}
	var doubtful []string
	for file, op := range events {
		f.guard.Scope.Changed(file)
		dir := path.Dir(file)
		parent := f.tree.find(dir)
		if parent == nil || f.hidden(parent, path.Base(file)) {
			continue
		}
		if op.Has(renames) {
			listings[parent] = dir
		}
		if !w.agrees(file, op) {
			doubtful = append(doubtful, file)
		}
	}
	for _, at := range w.confirm(doubtful, events) {
		f.dropName(at.parent, at.base)
	}
	for folder, dir := range listings {
		if folder.listed.Load() {
			f.dropContent(folder)
		} else {
			w.agrees(dir, fsnotify.Write)
		}
	}
}

// agrees reports whether the tree has the file that the disk has, and if so refreshes it.
func (w *watcher) agrees(file string, op fsnotify.Op) bool {
	f := w.f
	var st syscall.Stat_t
	n := f.tree.find(file)
	if n == nil {
		return f.root.Lstat(file, &st) != nil
	}
	n.mu.Lock()
	same := f.root.Peek(file, &st) == nil && f.tree.is(n, &st)
	open := n.open != nil
	busy := open && slices.ContainsFunc(n.open.handles, (*handle).writes)
	ours := time.Since(time.Unix(n.touched, 0)) < 2*watcherLag
	changed := n.kind == syscall.S_IFREG && !busy && n.cached != identity.FromSyscall(&st).Version
	told := n.told.Load()
	n.mu.Unlock()
	if !same {
		return false
	}
	if changed && !ours && op.Has(fsnotify.Write) {
		w.noteOutside(file)
	}
	switch {
	case changed && open, n.kind == syscall.S_IFLNK && op.Has(renames):
		f.dropContent(n) // the next open would see to it, but these do not wait for one
	case told == toldNothing, told == digest(&st):
		n.umask.Store(umaskUnknown)
	case told != toldBeforeChange || op.Has(fsnotify.Chmod|fsnotify.Remove|fsnotify.Rename):
		f.dropAttributes(n)
	}
	return true
}

// confirm looks again with no request under way, because one that is looks
// like a change underneath. It returns the names that the kernel has wrong.
func (w *watcher) confirm(doubtful []string, events map[string]fsnotify.Op) (wrong []name) {
	f := w.f
	for batch := range slices.Chunk(doubtful, 256) {
		var changed []string
		f.moves.Lock()
		for _, file := range batch {
			parent, n := f.tree.find(path.Dir(file)), f.tree.find(file)
			var st syscall.Stat_t
			exists := f.root.Lstat(file, &st) == nil
			if parent == nil || n == nil && !exists || n != nil && exists && f.tree.is(n, &st) {
				continue
			}
			f.tree.remove(parent, path.Base(file))
			wrong = append(wrong, name{parent, path.Base(file)})
			if events[file].Has(fsnotify.Create|fsnotify.Write) && st.Mode&syscall.S_IFMT != syscall.S_IFDIR {
				changed = append(changed, file)
			}
		}
		f.moves.Unlock()
		for _, file := range changed {
			w.noteOutside(file)
		}
	}
	return wrong
}

func (w *watcher) noteOutside(file string) {
	stat, _ := w.f.root.Stat(file)
	if w.f.guard.Scope.Classify(file) != scope.Guarded || w.f.guard.IsRecorded(file, stat.Version) {
		return
	}
	w.mu.Lock()
	defer w.mu.Unlock()
	w.outside = slices.DeleteFunc(w.outside, func(other string) bool { return other == file })
	w.outside = append(w.outside[max(0, len(w.outside)+1-maxOutside):], file)
}

// report returns the latest changes underneath, and how many folders have no watch.
func (w *watcher) report() (outside []string, unwatched int) {
	t := w.f.tree
	t.mu.RLock()
	t.eachFolder(t.root, func(n *node) {
		if !n.watched.Load() {
			unwatched++
		}
	})
	t.mu.RUnlock()
	w.mu.Lock()
	defer w.mu.Unlock()
	return slices.Clone(w.outside), unwatched
}
