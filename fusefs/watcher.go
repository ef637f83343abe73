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
	// watcherDelay lets a burst of events gather and merge. Most of them come from the daemon's own writes.
	watcherDelay = 20 * time.Millisecond
	// watcherLag is how long a change underneath may go unnoticed.
	watcherLag = time.Second
	// maxOutside is how many changes underneath are remembered for `dshfs status`.
	maxOutside = 20
)

// watcher invalidates the kernel's cache when files change underneath the mount, as when a shell that was in the folder
// before the mount writes there. An event does not say who caused it, so the watcher compares the disk with what the
// kernel has, and invalidates only what differs.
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

// add watches a folder. Like remove, it needs tree.mu.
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
	if n.watched.CompareAndSwap(true, false) {
		w.notify.remove(n)
	}
}

// collect moves events from inotify to pending. It is separate from work, so that inotify's queue does not overflow
// while an invalidation waits in the kernel.
func (w *watcher) collect() {
	for {
		w.notify.await()
		time.Sleep(watcherDelay)
		w.mu.Lock()
		if overflow := w.notify.read(w.pending); overflow {
			w.overflow = true
		}
		w.mu.Unlock()
		select {
		case w.ready <- struct{}{}:
		default:
		}
	}
}

// work handles each batch of pending events. If some were lost, it checks everything that the kernel knows.
func (w *watcher) work() {
	for range w.ready {
		w.mu.Lock()
		events, overflow := w.pending, w.overflow
		w.pending, w.overflow = map[string]eventMask{}, false
		w.mu.Unlock()
		toRescan := w.departedFolders(events)
		if overflow {
			w.f.guard.Scope.Forget()
			toRescan = []*node{w.f.tree.root}
		}
		w.rescan(toRescan, events)
		w.reconcile(events)
	}
}

// departedFolders returns the folders that have been removed or renamed, and so need new watches. After
// `rm -r d; mkdir d` underneath, the new d often has the old one's inode number, so only the event shows that it is
// another folder.
func (w *watcher) departedFolders(events map[string]eventMask) (folders []*node) {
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

// rescan renews the watches of the folders from tops down, and adds an event for every name in them, in place of the
// events that were missed.
func (w *watcher) rescan(tops []*node, events map[string]eventMask) {
	t := w.f.tree
	folders := map[string]bool{}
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
		// No file has this name. Its event invalidates the listing, even if the folder is empty now.
		events[path.Join(dir, "\x00")] |= nameLeft
	}
}

// reconcile invalidates the attributes, content, names and listings that events have made wrong.
func (w *watcher) reconcile(events map[string]eventMask) {
	f := w.f
	listings := map[*node]string{}
	var mismatched []string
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
		if same := w.refreshIfSame(file, op); !same {
			mismatched = append(mismatched, file)
		}
	}
	for _, at := range w.removeWrongNames(mismatched, events) {
		f.invalidateEntry(at.parent, at.base)
	}
	for folder, dir := range listings {
		if folder.listed.Load() {
			f.invalidateContent(folder)
		} else {
			w.refreshIfSame(dir, contentChanged)
		}
	}
}

// refreshIfSame reports whether the tree and the disk have the same file at a path, or both have none. If they have the
// same, it invalidates the attributes and content that have changed.
func (w *watcher) refreshIfSame(file string, op eventMask) bool {
	f := w.f
	var st syscall.Stat_t
	n := f.tree.find(file)
	if n == nil {
		return f.root.Lstat(file, &st) != nil
	}
	n.mu.Lock()
	err := f.root.LstatUnconfined(file, &st)
	same := err == nil && f.tree.is(n, &st)
	open := n.open != nil
	busy := open && slices.ContainsFunc(n.open.handles, (*handle).writes)
	ours := time.Since(time.Unix(n.changedAt, 0)) < 2*watcherLag
	changed := n.kind == syscall.S_IFREG && !busy && n.cached != identity.FromSyscall(&st).Version
	kernelAttrs := n.kernelAttrs.Load()
	n.mu.Unlock()
	if !same {
		return false
	}
	if changed && !ours && op.hasAny(contentChanged) {
		w.noteOutside(file)
	}
	switch {
	case changed && open, n.kind == syscall.S_IFLNK && op.hasAny(listingChanged):
		// Content is usually checked at the next open. But this file is open already, or is a symlink, which is never
		// opened.
		f.invalidateContent(n)
	case kernelAttrs == attrsNotCached, kernelAttrs == attrDigest(&st):
		// The kernel's attributes are right, but a change of the default access list would not show in them.
		n.umask.Store(umaskUnknown)
	case kernelAttrs != attrsOutdated || op.hasAny(attributesChanged|nameLeft):
		f.invalidateAttrs(n)
	}
	return true
}

// removeWrongNames checks the mismatched paths again with no request under way, because a request that has changed the
// disk but not yet the tree looks like a change underneath. It removes the names that are really wrong from the tree,
// and returns them.
func (w *watcher) removeWrongNames(mismatched []string, events map[string]eventMask) (wrong []name) {
	f := w.f
	for batch := range slices.Chunk(mismatched, 256) {
		var changed []string
		f.pathsMu.Lock()
		for _, file := range batch {
			parent, n := f.tree.find(path.Dir(file)), f.tree.find(file)
			var st syscall.Stat_t
			exists := f.root.Lstat(file, &st) == nil
			bothAbsent := n == nil && !exists
			sameFile := n != nil && exists && f.tree.is(n, &st)
			if parent == nil || bothAbsent || sameFile {
				continue
			}
			f.tree.remove(parent, path.Base(file))
			wrong = append(wrong, name{parent, path.Base(file)})
			if events[file].hasAny(nameAppeared|contentChanged) && st.Mode&syscall.S_IFMT != syscall.S_IFDIR {
				changed = append(changed, file)
			}
		}
		f.pathsMu.Unlock()
		for _, file := range changed {
			w.noteOutside(file)
		}
	}
	return wrong
}

// noteOutside remembers a guarded file that has changed underneath, unless history already has that version.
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
