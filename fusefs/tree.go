//go:build linux

package fusefs

import (
	"slices"
	"strings"
	"sync"
	"sync/atomic"
	"syscall"
	"time"

	"github.com/hanwen/go-fuse/v2/fuse"

	"github.com/dshfs/dshfs/guard"
	"github.com/dshfs/dshfs/identity"
)

const noFD = -1

// node is a file that the kernel knows. Requests name it by its id, which stays the same when a save gives the file a
// new inode.
type node struct {
	id   uint64
	kind uint32 // its S_IFMT bits

	// Guarded by tree.mu.
	inode    inode
	number   uint64 // the inode number seen through the mount
	names    []name // empty once it is deleted
	children map[string]*node
	// lookups counts the replies that have named it, less those that the kernel has forgotten.
	lookups  uint64
	lastPath string // where it was when it lost its last name
	prefix   string // a folder's path with a slash; empty if it is deleted, or the root

	// held counts the descriptors that keep its inode number from being reused: one if it is open, and one if it is
	// pinned.
	held atomic.Int32
	// linked is set for a guarded file with several hard links. Its names are remembered even after the kernel forgets
	// them, because a save through one changes them all.
	linked atomic.Bool
	// watched is set for a folder that has an inotify watch.
	watched atomic.Bool
	// kernelAttrs is the attrDigest of the attributes that the kernel has cached, or attrsNotCached or attrsOutdated.
	kernelAttrs atomic.Uint64
	// listed is set while the kernel may have a folder's listing.
	listed atomic.Bool
	// staged is set while a save of it is staged.
	staged atomic.Bool
	// umask caches whether the caller's umask applies to what is created in a folder. See applyUmask.
	umask atomic.Int32

	mu   sync.RWMutex
	open *openFile // nil while it has no handle
	// pin keeps a deleted file reachable for as long as the kernel can ask for it.
	pin int
	// remover is who took its last name, and removedAt is when.
	remover   *guard.Writer
	removedAt time.Time
	// cached is the version whose bytes the kernel's page cache holds.
	cached identity.Version
	// hasPages is set if it has been opened to read since it was last written, so that the page cache probably has its
	// content.
	hasPages bool
	// contendedAt is the last sign that writers compete for it: an open had to wait, a writer that had read it saved
	// it, or it was renamed over another file. See fillOpen.
	contendedAt time.Time
	// changedAt is when it was last changed through the mount, in Unix seconds. The watcher uses it to tell our changes
	// from others'.
	changedAt int64
}

// name is one entry of a folder.
type name struct {
	parent *node
	base   string
}

// tree is the kernel's view: which nodes exist, and under which names.
type tree struct {
	root    *node
	watches *watcher

	mu      sync.RWMutex
	byID    map[uint64]*node
	byInode map[inode]*node
	lastID  uint64
	numbers inodeNumbers
}

func newTree(st *syscall.Stat_t) *tree {
	root := &node{
		id: fuse.FUSE_ROOT_ID, kind: syscall.S_IFDIR, inode: inodeOf(st), number: st.Ino, lookups: 1, pin: noFD,
	}
	return &tree{
		root: root, lastID: root.id, numbers: newInodeNumbers(inodeOf(st).dev),
		byID: map[uint64]*node{root.id: root}, byInode: map[inode]*node{root.inode: root},
	}
}

func (t *tree) node(id uint64) *node {
	t.mu.RLock()
	defer t.mu.RUnlock()
	return t.byID[id]
}

func (t *tree) child(parent *node, base string) *node {
	t.mu.RLock()
	defer t.mu.RUnlock()
	return parent.children[base]
}

// find returns the node at a path, if the kernel knows it.
func (t *tree) find(path string) *node {
	t.mu.RLock()
	defer t.mu.RUnlock()
	n := t.root
	for base := range strings.SplitSeq(path, "/") {
		if n != nil && base != "." {
			n = n.children[base]
		}
	}
	return n
}

// is reports whether st describes n's real file.
func (t *tree) is(n *node, st *syscall.Stat_t) bool {
	t.mu.RLock()
	defer t.mu.RUnlock()
	return n.inode == inodeOf(st) && n.kind == kindOf(st)
}

// path returns the first of n's paths. For a deleted node it returns false, with the path that it last had.
func (t *tree) path(n *node) (string, bool) {
	t.mu.RLock()
	defer t.mu.RUnlock()
	return t.pathLocked(n)
}

func (t *tree) pathLocked(n *node) (string, bool) {
	if n == t.root {
		return ".", true
	}
	if len(n.names) == 0 {
		return n.lastPath, false
	}
	if path, named := t.pathOf(n.names[0]); named {
		return path, true
	}
	return "", false
}

func (t *tree) pathOf(at name) (string, bool) {
	return at.parent.prefix + at.base, at.parent.prefix != "" || at.parent == t.root
}

// childPath fails with ENOENT if the folder has been deleted.
func (t *tree) childPath(parent *node, base string) (string, error) {
	t.mu.RLock()
	defer t.mu.RUnlock()
	if path, ok := t.pathOf(name{parent, base}); ok {
		return path, nil
	}
	return "", syscall.ENOENT
}

// paths returns every name of a node.
func (t *tree) paths(n *node) (paths []string) {
	t.mu.RLock()
	defer t.mu.RUnlock()
	for _, at := range n.names {
		if path, ok := t.pathOf(at); ok {
			paths = append(paths, path)
		}
	}
	return paths
}

// register returns the node for the file st found at a name, making one if need be, and counts one lookup of it. A nil
// parent makes a node without a name.
func (t *tree) register(parent *node, base string, st *syscall.Stat_t) *node {
	t.mu.Lock()
	defer t.mu.Unlock()
	at := name{parent, base}
	real := inodeOf(st)
	n := t.byInode[real]
	if n == nil || !n.isSameFile(at, st) {
		t.lastID++
		n = &node{id: t.lastID, kind: kindOf(st), inode: real, number: t.numbers.of(real), pin: noFD}
		t.byID[n.id] = n
		t.byInode[real] = n
	}
	n.lookups++
	if parent != nil && parent.children[base] != n {
		t.removeName(at)
		for st.Nlink < 2 && len(n.names) > 0 {
			t.removeName(n.names[0])
		}
		t.addName(n, at)
	}
	return n
}

// isSameFile reports whether st, which was found at a name and has n's inode number, is n's file. It may not be: after
// `rm a; touch b` underneath the mount, the disk often gives b the number that a had. It needs tree.mu.
func (n *node) isSameFile(at name, st *syscall.Stat_t) bool {
	if n.kind != kindOf(st) {
		return false
	}
	if slices.Contains(n.names, at) {
		return true
	}
	// Under a new name it is taken for the same file only if it is a hard link, or its number cannot have been reused.
	return n.kind != syscall.S_IFDIR && (st.Nlink > 1 || n.held.Load() != 0)
}

// addName gives n a name. For a folder, it also sets the paths of all folders from there down, and watches them. Like
// removeName, it needs tree.mu.
func (t *tree) addName(n *node, at name) {
	if at.parent.children == nil {
		at.parent.children = map[string]*node{}
	}
	at.parent.children[at.base] = n
	n.names = append(n.names, at)
	t.eachFolder(n, func(folder *node) {
		if path, named := t.pathLocked(folder); named {
			folder.prefix = path + "/"
			t.watches.add(folder)
		}
	})
}

// removeName takes a name from its node, and returns the node, or nil if there was none.
func (t *tree) removeName(at name) *node {
	n := at.parent.children[at.base]
	if n == nil {
		return nil
	}
	t.eachFolder(n, func(folder *node) {
		t.watches.remove(folder)
		folder.prefix = ""
	})
	n.lastPath, _ = t.pathOf(at)
	n.names = slices.DeleteFunc(n.names, func(other name) bool { return other == at })
	delete(at.parent.children, at.base)
	t.prune(n)
	return n
}

// eachFolder visits n, if it is a folder, and then the folders below it.
func (t *tree) eachFolder(n *node, do func(*node)) {
	if n.kind == syscall.S_IFDIR {
		do(n)
		for _, child := range n.children {
			t.eachFolder(child, do)
		}
	}
}

func (t *tree) remove(parent *node, base string) {
	t.mu.Lock()
	defer t.mu.Unlock()
	t.removeName(name{parent, base})
}

// removeFirstName drops a name that has proved wrong, if n has another to try, and reports whether it has.
func (t *tree) removeFirstName(n *node) bool {
	t.mu.Lock()
	defer t.mu.Unlock()
	if len(n.names) < 2 {
		return false
	}
	return t.removeName(n.names[0]) != nil
}

// move follows a rename.
func (t *tree) move(from, to name, exchange bool) {
	t.mu.Lock()
	defer t.mu.Unlock()
	moved := t.removeName(from)
	replaced := t.removeName(to)
	if moved != nil && t.byID[moved.id] != nil {
		t.addName(moved, to)
	}
	if replaced != nil && exchange && t.byID[replaced.id] != nil {
		t.addName(replaced, from)
	}
}

// rebind follows a save that has put a new inode in n's place.
func (t *tree) rebind(n *node, to inode) {
	t.mu.Lock()
	defer t.mu.Unlock()
	if t.byInode[n.inode] == n {
		delete(t.byInode, n.inode)
	}
	t.numbers.release(n.inode)
	t.numbers.assign(to, n.number)
	n.inode = to
	t.byInode[to] = n
}

// forget subtracts from a node's lookups, and returns the node if none is left.
func (t *tree) forget(id, lookups uint64) *node {
	t.mu.Lock()
	defer t.mu.Unlock()
	n := t.byID[id]
	if n == nil || n == t.root {
		return nil
	}
	n.lookups -= lookups
	if n.lookups > 0 {
		return nil
	}
	t.prune(n)
	return n
}

// releaseHold undoes one count of n.held. The kernel may have forgotten n meanwhile, because a save is committed after
// its RELEASE has been answered.
func (t *tree) releaseHold(n *node) {
	if left := n.held.Add(-1); left == 0 {
		t.mu.Lock()
		defer t.mu.Unlock()
		t.prune(n)
	}
}

// prune removes n from the tree if nothing needs it, and then the folders that were kept only for it. It needs tree.mu.
func (t *tree) prune(n *node) {
	inUse := n.lookups > 0 || n.held.Load() > 0 || len(n.children) > 0
	keepsNames := n.linked.Load() && len(n.names) > 0
	alreadyPruned := t.byID[n.id] == nil
	if inUse || keepsNames || alreadyPruned {
		return
	}
	delete(t.byID, n.id)
	if t.byInode[n.inode] == n {
		delete(t.byInode, n.inode)
	}
	for len(n.names) > 0 {
		parent := n.names[0].parent
		t.removeName(n.names[0])
		t.prune(parent)
	}
}
