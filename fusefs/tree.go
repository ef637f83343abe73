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

// node is a file that the kernel knows.
type node struct {
	id   uint64
	kind uint32 // its S_IFMT bits

	// Guarded by tree.mu.
	inode    inode
	number   uint64 // the inode number seen through the mount
	names    []name // empty once it is deleted
	children map[string]*node
	lookups  uint64
	lastPath string // where it was when it lost its last name
	prefix   string // a folder's path with a slash; empty if it is deleted, or the root

	// held counts reasons why its inode cannot have been reused: it is open, or pinned.
	held atomic.Int32
	// linked is set for a guarded file with several names, which are remembered
	// even after the kernel forgets them.
	linked  atomic.Bool
	watched atomic.Bool
	// told is a digest of the attributes that the kernel has.
	told atomic.Uint64
	// listed is set while the kernel may have a folder's listing.
	listed atomic.Bool
	// staged is set while a save of it is staged.
	staged atomic.Bool
	// umask says whether that applies to what is made in a folder.
	umask atomic.Int32

	mu   sync.RWMutex
	open *openFile // nil while it has no handle
	// pin keeps a deleted file reachable for as long as the kernel can ask for it.
	pin int
	// remover is who last took a name from it, and removed is when.
	remover *guard.Writer
	removed time.Time
	// cached is the version whose bytes the kernel's page cache holds.
	cached identity.Version
	// paged is set if it has been opened to read since it was last written, and so probably has pages there.
	paged bool
	// contended is when a writer that had read it last saved it, or when someone had to wait for it.
	contended time.Time
	// touched is when it was last changed through the mount, in Unix seconds.
	touched int64
}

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
	numbers numbers
}

func newTree(st *syscall.Stat_t) *tree {
	root := &node{id: fuse.FUSE_ROOT_ID, kind: syscall.S_IFDIR, inode: inodeOf(st), number: st.Ino, lookups: 1, pin: noFD}
	return &tree{
		root: root, lastID: root.id, numbers: newNumbers(inodeOf(st).dev),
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

func (t *tree) is(n *node, st *syscall.Stat_t) bool {
	t.mu.RLock()
	defer t.mu.RUnlock()
	return n.inode == inodeOf(st) && n.kind == kindOf(st)
}

// path returns false for a deleted node, with the path that it last had.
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

// adopt returns the node for the file st found at a name, and counts one lookup
// of it. A nil parent makes a node without a name.
func (t *tree) adopt(parent *node, base string, st *syscall.Stat_t) *node {
	t.mu.Lock()
	defer t.mu.Unlock()
	at, real, kind := name{parent, base}, inodeOf(st), kindOf(st)
	n := t.byInode[real]
	// Under a new name it is the same file only if the number cannot have been reused.
	if n == nil || n.kind != kind || !slices.Contains(n.names, at) && (kind == syscall.S_IFDIR || st.Nlink < 2 && n.held.Load() == 0) {
		t.lastID++
		n = &node{id: t.lastID, kind: kind, inode: real, number: t.numbers.of(real), pin: noFD}
		t.byID[n.id], t.byInode[real] = n, n
	}
	n.lookups++
	if parent != nil && parent.children[base] != n {
		t.unname(at)
		for st.Nlink < 2 && len(n.names) > 0 {
			t.unname(n.names[0])
		}
		t.name(n, at)
	}
	return n
}

func (t *tree) name(n *node, at name) {
	if at.parent.children == nil {
		at.parent.children = map[string]*node{}
	}
	at.parent.children[at.base], n.names = n, append(n.names, at)
	t.eachFolder(n, func(folder *node) {
		if path, named := t.pathLocked(folder); named {
			folder.prefix = path + "/"
			t.watches.add(folder)
		}
	})
}

// unname takes a name from its node, and returns that, or nil.
func (t *tree) unname(at name) *node {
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
	t.unname(name{parent, base})
}

// dropFirstName drops a name that proved wrong, if n has another to try.
func (t *tree) dropFirstName(n *node) bool {
	t.mu.Lock()
	defer t.mu.Unlock()
	return len(n.names) > 1 && t.unname(n.names[0]) != nil
}

func (t *tree) move(from, to name, exchange bool) {
	t.mu.Lock()
	defer t.mu.Unlock()
	moved, replaced := t.unname(from), t.unname(to)
	if moved != nil && t.byID[moved.id] != nil {
		t.name(moved, to)
	}
	if replaced != nil && exchange && t.byID[replaced.id] != nil {
		t.name(replaced, from)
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
	n.inode, t.byInode[to] = to, n
}

// forget returns the node if the kernel has now let go of it.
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

// letGo ends one reason for which n is held. The kernel may have forgotten it
// meanwhile: a save is committed after its RELEASE has been answered.
func (t *tree) letGo(n *node) {
	if n.held.Add(-1) == 0 {
		t.mu.Lock()
		defer t.mu.Unlock()
		t.prune(n)
	}
}

func (t *tree) prune(n *node) {
	if n.lookups > 0 || n.held.Load() > 0 || len(n.children) > 0 || n.linked.Load() && len(n.names) > 0 || t.byID[n.id] == nil {
		return
	}
	delete(t.byID, n.id)
	if t.byInode[n.inode] == n {
		delete(t.byInode, n.inode)
	}
	for len(n.names) > 0 {
		parent := n.names[0].parent
		t.unname(n.names[0])
		t.prune(parent)
	}
}
