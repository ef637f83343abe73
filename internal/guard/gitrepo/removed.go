package gitrepo

import (
	"path"
	"strings"
	"sync"
	"time"
)

// rememberedFor is far longer than `rm -r` pauses between two files.
const rememberedFor = 10 * time.Second

// removedCheckouts remembers what was committed in the checkouts that are being removed. `rm -r` and `git worktree
// remove` may take .git first, and the files would then pass for uncommitted work in the repository around them.
type removedCheckouts struct {
	mu    sync.Mutex
	byTop map[string]*removedCheckout
}

type removedCheckout struct {
	head    string
	objects map[string]string // by path in the workspace
	used    time.Time
}

// IsNestedGit reports whether file is, or is in, the .git of a checkout below the workspace's top.
func IsNestedGit(file string) bool { return strings.Contains(file+"/", "/.git/") }

// Removing notes what is committed in a nested checkout that may be about to go. Call it for a file for which
// IsNestedGit holds, before .git itself is removed, or before any program but git removes a file in it.
func (r *Repos) Removing(file string) {
	top, _, _ := strings.Cut(file+"/", "/.git/")
	c, head := r.headAt(top)
	known := r.removed.renew(top)
	if head == "" || known != nil && known.head == head {
		return
	}
	objects := map[string]string{}
	for entry := range strings.SplitSeq(c.repo.output("ls-tree", "-r", "-z", "--full-tree", head), "\x00") {
		if fields, name, ok := strings.Cut(entry, "\t"); ok {
			objects[c.top+name] = fields[strings.LastIndexByte(fields, ' ')+1:]
		}
	}
	r.removed.mu.Lock()
	defer r.removed.mu.Unlock()
	if r.removed.byTop == nil {
		r.removed.byTop = map[string]*removedCheckout{}
	}
	r.removed.byTop[top] = &removedCheckout{head, objects, time.Now()}
}

// headAt returns the checkout at top, and its commit. That is empty if there is no such checkout any more.
func (r *Repos) headAt(top string) (c Checkout, head string) {
	c = r.Checkout(top + "/-")
	if c.top == top+"/" {
		head, _ = c.Commit("")
	}
	return c, head
}

// renew returns the checkout at top if that is being removed, and remembers it for longer.
func (r *removedCheckouts) renew(top string) *removedCheckout {
	r.mu.Lock()
	defer r.mu.Unlock()
	for other, c := range r.byTop {
		if time.Since(c.used) > rememberedFor {
			delete(r.byTop, other)
		}
	}
	c := r.byTop[top]
	if c != nil {
		c.used = time.Now()
	}
	return c
}

// removedEntry returns what was committed at file in a checkout that is being removed. The entry can tell whether a
// content is the committed one, but cannot return that.
func (r *Repos) removedEntry(file string) (Entry, bool) {
	for dir := path.Dir(file); dir != "." && dir != "/"; dir = path.Dir(dir) {
		c := r.removed.renew(dir)
		if c != nil && c.objects[file] != "" {
			// If the checkout has a new commit, it is still in use, and only some file such as a lock was removed.
			_, head := r.headAt(dir)
			return Entry{InRepo: true, Exists: true, object: c.objects[file]}, head == "" || head == c.head
		}
	}
	return Entry{}, false
}
