//go:build unix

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

	"github.com/dshfs/dshfs/guard/scope"
	"github.com/dshfs/dshfs/identity"
)

const (
	// watcherPause gathers a burst of events, most of which are our own doing.
	watcherPause = 20 * time.Millisecond
	// watcherSpell is enough to take in the events of that pause.
	watcherSpell = 2 * time.Millisecond
	// watcherLag is how long a change underneath may go unnoticed.
	watcherLag = time.Second
	maxOutside = 20
)

// watcher keeps the kernel's cache true when files change underneath the mount.
type watcher struct {
	f      *filesystem
	notify *fsnotify.Watcher // nil if inotify is not to be had
	prefix string
	ready  chan struct{}

	mu       sync.Mutex
	pending  map[string]fsnotify.Op
	overflow bool
	outside  []string // the latest guarded files that changed underneath
}

func newWatcher(f *filesystem) *watcher {
	w := &watcher{f: f, prefix: path.Clean(f.root.Path(".")), ready: make(chan struct{}, 1), pending: map[string]fsnotify.Op{}}
	if !watchesFolders {
		return w
	}
	var err error
	if w.notify, err = fsnotify.NewWatcher(); err != nil {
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
	if n.watched.Store(err == nil); err != nil && !errors.Is(err, fs.ErrNotExist) {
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
	for w.note(nil) {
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
		if overflow {
			w.f.guard.Scope.Forget()
			w.suspectEverything(events)
		}
		w.reconcile(events)
	}
}

// suspectEverything stands in for the events that were lost.
func (w *watcher) suspectEverything(events map[string]fsnotify.Op) {
	t := w.f.tree
	var folders []string
	t.mu.RLock()
	t.eachFolder(t.root, func(n *node) {
		dir := path.Clean(n.prefix)
		folders = append(folders, dir)
		for base := range n.children {
			events[path.Join(dir, base)] |= fsnotify.Chmod | fsnotify.Remove
		}
	})
	t.mu.RUnlock()
	for _, dir := range folders {
		entries, _ := w.f.root.ReadDir(dir)
		for _, entry := range entries {
			events[path.Join(dir, entry.Name())] |= fsnotify.Rename
		}
		events[path.Join(dir, "\x00")] |= fsnotify.Remove // the listing, even if it is empty now
	}
}

func (w *watcher) reconcile(events map[string]fsnotify.Op) {
	f := w.f
	listings := map[*node]bool{}
	var doubtful []string
	for file, op := range events {
		f.guard.Scope.Changed(file)
		parent := f.tree.find(path.Dir(file))
		if parent == nil || f.hidden(parent, path.Base(file)) {
			continue
		}
		if op.Has(fsnotify.Create | fsnotify.Remove | fsnotify.Rename) {
			listings[parent] = true
		}
		if !w.agrees(file, op) {
			doubtful = append(doubtful, file)
		}
	}
	for _, at := range w.confirm(doubtful, events) {
		f.kernel.EntryNotify(at.parent.id, at.base)
	}
	for folder := range listings {
		f.dropContent(folder)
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
	busy := n.open != nil && slices.ContainsFunc(n.open.handles, (*handle).writes)
	ours := time.Since(time.Unix(n.touched, 0)) < 2*watcherLag
	cached := n.cached == identity.FromSyscall(&st).Version
	told := n.told.Load()
	n.mu.Unlock()
	switch {
	case !same || !op.Has(fsnotify.Write|fsnotify.Chmod):
	case n.kind == syscall.S_IFREG && !busy && !cached:
		f.dropContent(n)
		if !ours && op.Has(fsnotify.Write) {
			w.noteOutside(file)
		}
	case told == 0 || told == digest(&st):
		// A needless notice can make the kernel discard an answer that crosses it.
		n.umask.Store(umaskUnknown)
	default:
		f.dropAttributes(n)
	}
	return same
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
	if w.f.guard.Scope.Classify(file) != scope.Guarded {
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
