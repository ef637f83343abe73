//go:build linux

package fusefs

import (
	"errors"
	"io/fs"
	"path"
	"slices"
	"sync"
	"syscall"
	"time"

	"github.com/dshfs/dshfs/identity"
	"github.com/dshfs/dshfs/internal/guard/scope"
)

const (
	// watcherPause gathers a burst of events, most of which are our own doing.
	watcherPause = 20 * time.Millisecond
	// watcherLag is how long a change underneath may go unnoticed.
	watcherLag = time.Second
	maxOutside = 20
)

// watcher keeps the kernel's cache true when files change underneath the mount.
type watcher struct {
	f      *filesystem
	notify *inotify // nil if the user has no inotify instance left
	ready  chan struct{}

	mu       sync.Mutex
	pending  map[string]eventMask
	overflow bool
	outside  []string // the latest guarded files that changed underneath
}

func newWatcher(f *filesystem) *watcher {
	w := &watcher{f: f, ready: make(chan struct{}, 1), pending: map[string]eventMask{}}
	var err error
	if w.notify, err = newInotify(); err != nil {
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
		err = w.notify.add(n, n.prefix, w.f.root.Path(n.prefix))
	}
	n.watched.Store(err == nil)
	if err != nil && !errors.Is(err, fs.ErrNotExist) {
		w.f.guard.Scope.Unwatched()
	}
}

func (w *watcher) remove(n *node) {
	if n.watched.Swap(false) {
		w.notify.remove(n)
	}
}

// collect only takes notes, so that inotify's queue does not overflow while work waits for the kernel.
func (w *watcher) collect() {
	for {
		w.notify.await()
		time.Sleep(watcherPause)
		w.mu.Lock()
		if w.notify.read(w.pending) {
			w.overflow = true
		}
		w.mu.Unlock()
		select {
		case w.ready <- struct{}{}:
		default:
		}
	}
}

func (w *watcher) work() {
	for range w.ready {
		w.mu.Lock()
		events, overflow := w.pending, w.overflow
		w.pending, w.overflow = map[string]eventMask{}, false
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
func (w *watcher) renewedFolders(events map[string]eventMask) (folders []*node) {
	for file, op := range events {
		if !op.hasAny(nameLeft) {
			continue
		}
		if n := w.f.tree.find(file); n != nil && n.kind == syscall.S_IFDIR {
			folders = append(folders, n)
		}
	}
	return folders
}

// suspect watches everything from the tops down afresh, and stands in for the events that were missed there.
func (w *watcher) suspect(tops []*node, events map[string]eventMask) {
	t, folders := w.f.tree, map[string]bool{}
	for _, top := range tops {
		t.mu.RLock()
		t.eachFolder(top, func(n *node) {
			dir, named := t.pathLocked(n)
			if !named || folders[dir] {
				return
			}
			folders[dir] = true
			w.remove(n)
			w.add(n)
			for base := range n.children {
				events[path.Join(dir, base)] |= attributesChanged | nameLeft
			}
		})
		t.mu.RUnlock()
	}
	for dir := range folders {
		entries, _ := w.f.root.ReadDir(dir)
		for _, entry := range entries {
			events[path.Join(dir, entry.Name())] |= nameLeft
		}
		events[path.Join(dir, "\x00")] |= nameLeft // the listing, even if it is empty now
	}
}

func (w *watcher) reconcile(events map[string]eventMask) {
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
		if op.hasAny(listingChanged) {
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
			w.agrees(dir, contentChanged)
		}
	}
}

// agrees reports whether the tree has the file that the disk has, and if so refreshes it.
func (w *watcher) agrees(file string, op eventMask) bool {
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
	if changed && !ours && op.hasAny(contentChanged) {
		w.noteOutside(file)
	}
	switch {
	case changed && open, n.kind == syscall.S_IFLNK && op.hasAny(listingChanged):
		f.dropContent(n) // the next open would see to it, but these do not wait for one
	case told == toldNothing, told == digest(&st):
		n.umask.Store(umaskUnknown)
	case told != toldBeforeChange || op.hasAny(attributesChanged|nameLeft):
		f.dropAttributes(n)
	}
	return true
}

// confirm looks again with no request under way, because one that is looks
// like a change underneath. It returns the names that the kernel has wrong.
func (w *watcher) confirm(doubtful []string, events map[string]eventMask) (wrong []name) {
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
			if events[file].hasAny(nameAppeared|contentChanged) && st.Mode&syscall.S_IFMT != syscall.S_IFDIR {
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
