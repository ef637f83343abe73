package workspace

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"hash/fnv"
	"io"
	"io/fs"
	"os"
	"path/filepath"
	"strings"
	"syscall"
	"time"

	"github.com/gofrs/flock"
	"golang.org/x/text/unicode/norm"

	"github.com/dshfs/dshfs/guard"
	"github.com/dshfs/dshfs/identity"
	"github.com/dshfs/dshfs/internal/guard/history"
	"github.com/dshfs/dshfs/internal/guard/save"
	"github.com/dshfs/dshfs/publish"
)

const (
	// lockFiles is how many OS locks the keys share, so that they need no cleaning up.
	lockFiles = 1024
	lockPoll  = 250 * time.Microsecond
	// writeTries bounds the retries when the mount refuses what the check had just allowed.
	writeTries = 20
)

// writers queues this process's writers of each file, whichever Workspace they use.
var writers save.Queue[string]

// Write is one change of one file.
type Write struct {
	Path    string
	Content []byte
	// Mode replaces the file's mode, unless it is zero.
	Mode fs.FileMode
	// Delete removes the file instead.
	Delete bool
	Intent guard.Intent
}

// content is where a write gets its bytes: from memory, or from history if they may not fit in memory.
type content struct {
	size int64
	// copyTo writes them to a file of the mount.
	copyTo func(io.Writer) error
	// put makes the write with a guard that is in this process.
	put func(*Call) (guard.Mark, error)
}

// Apply makes the change if its intent holds, and returns the new mark.
func (ws *Workspace) Apply(ctx context.Context, w Write) (guard.Mark, error) {
	return ws.apply(ctx, w, content{
		size: int64(len(w.Content)),
		copyTo: func(file io.Writer) error {
			_, err := file.Write(w.Content)
			return err
		},
		put: func(c *Call) (guard.Mark, error) { return c.Guard.Put(c.Writer, w.Path, w.Content, w.Mode, w.Intent) },
	})
}

func (ws *Workspace) apply(ctx context.Context, w Write, from content) (guard.Mark, error) {
	// If the daemon is stopped, the write is reported as failed. It must then not begin when the daemon goes on.
	ctx, cancel := context.WithCancel(ctx)
	defer cancel()
	return whileResponding(ws.Place, func() (guard.Mark, error) {
		mark, err := ws.applyInTurn(ctx, w, from)
		return mark, guard.Classify(w.Path, err)
	})
}

// applyInTurn waits for this process's earlier writers of the file, and then writes it.
func (ws *Workspace) applyInTurn(ctx context.Context, w Write, from content) (guard.Mark, error) {
	file := filepath.Join(ws.Root, w.Path)
	stat, _ := identity.Lstat(file)
	key := lockName(file, stat)
	if err := ctx.Err(); err != nil {
		return guard.Mark{}, err
	}
	if err := writers.Acquire(ctx, key); err != nil {
		return guard.Mark{}, err
	}
	defer writers.Release(key)
	if ws.Mounted() {
		return ws.applyThroughMount(ctx, w, from)
	}
	return ws.applyDirectly(ctx, stat, w, from)
}

// lockName gives all the names of a file one queue: its hard links, and the
// spellings that some disks take for the same name.
func lockName(file string, stat identity.Stat) string {
	if stat.Links > 1 {
		return fmt.Sprint(stat.Dev, ":", stat.Ino)
	}
	return strings.ToLower(norm.NFC.String(file))
}

func (ws *Workspace) applyDirectly(ctx context.Context, stat identity.Stat, w Write, from content) (guard.Mark, error) {
	call, err := ws.localCall()
	if err != nil {
		// It is not wrapped, or Classify would take an error about the state folder for one about this file.
		return guard.Mark{}, errors.New(err.Error())
	}
	lock, err := ws.lock(ctx, w.Path, stat)
	if err != nil {
		return guard.Mark{}, err
	}
	defer lock.Close()
	if w.Delete {
		return guard.Mark{}, call.Guard.Delete(call.Writer, w.Path, w.Intent)
	}
	return from.put(call)
}

// lock excludes other processes from a file of a workspace that is not mounted. The lock is in the
// workspace, which a sandbox with its own /tmp shares, unless the file may have a name outside it.
func (ws *Workspace) lock(ctx context.Context, path string, stat identity.Stat) (_ *flock.Flock, err error) {
	dir, key := filepath.Join(ws.Root, history.Dir, "locks"), lockName(path, stat)
	// Where renames are not atomic, readers lock too, and they must leave nothing in the workspace.
	if ws.Loose || stat.Links > 1 || !publish.RenameIsAtomic {
		key = lockName(filepath.Join(ws.Root, path), stat)
		dir, err = identity.RuntimeDir()
	} else {
		err = os.MkdirAll(dir, 0o700)
	}
	if err != nil {
		return nil, err
	}
	hash := fnv.New32a()
	hash.Write([]byte(key))
	lock := flock.New(filepath.Join(dir, fmt.Sprintf("key-%d.lock", hash.Sum32()%lockFiles)))
	_, err = lock.TryLockContext(ctx, lockPoll)
	return lock, err
}

// Check returns the refusal that a write with this intent would get now, if any.
func (ws *Workspace) Check(path string, intent guard.Intent) error {
	_, err := check.Do(ws, checkRequest{Path: path, Intent: intent})
	return err
}

type checkRequest struct {
	Path   string
	Intent guard.Intent
	// Content is sent only if a refusal is to keep it.
	Content []byte
}

type announceRequest struct {
	Path   string
	Intent guard.Intent
	// Size is that of the whole content, so that the daemon does not publish a write which stops early.
	Size int64
}

func (r checkRequest) path() string    { return r.Path }
func (r announceRequest) path() string { return r.Path }

var (
	check = define("check", checkRequest.path, func(c *Call, r checkRequest) (None, error) {
		return None{}, guard.Classify(r.Path, c.Guard.Check(c.Writer, r.Path, r.Intent, r.Content))
	})
	// announce tells the daemon the intent of the write that the caller is about to make on the mount. It returns
	// whether the file exists.
	announce = define("announce", announceRequest.path, func(c *Call, r announceRequest) (_ bool, err error) {
		c.conclude()
		if c.announcement, err = c.Guard.Announce(c.Writer, r.Path, r.Intent, r.Size); err != nil {
			return false, guard.Classify(r.Path, err)
		}
		stat, err := c.Guard.Root.Stat(r.Path)
		return stat.Exists(), err
	})
	// conclude ends an announced write, and returns the state that it has left.
	conclude = define("conclude", nil, func(c *Call, _ None) (guard.Mark, error) { return c.conclude(), nil })
)

// applyThroughMount makes ordinary calls on the mount, because only those raise inotify events there.
func (ws *Workspace) applyThroughMount(ctx context.Context, w Write, from content) (mark guard.Mark, err error) {
	c, err := ws.connect()
	if err != nil {
		return mark, err
	}
	defer ws.release(c)
	request := checkRequest{Path: w.Path, Intent: w.Intent}
	if w.Intent.KeepRefused {
		request.Content = w.Content
	}
	for range writeTries {
		mark, err = announced(c, announceRequest{w.Path, w.Intent, from.size}, func(exists bool) error {
			if err := ctx.Err(); err != nil {
				return err
			}
			return writeFile(filepath.Join(ws.Root, w.Path), w, from, exists)
		})
		if !mayBeOutdated(err) {
			break
		}
		// Only the check records and explains a refusal. It passes if the file has changed back.
		if _, err := check.send(c, request); err != nil {
			return mark, err
		}
	}
	return mark, err
}

func mayBeOutdated(err error) bool {
	return guard.IsRefusal(err) || errors.Is(err, syscall.ESTALE) ||
		errors.Is(err, fs.ErrExist) || errors.Is(err, fs.ErrNotExist)
}

// announced tells the daemon how to judge the system calls that write then makes, and returns the state they leave.
func announced(c *connection, request announceRequest, write func(exists bool) error) (guard.Mark, error) {
	exists, err := announce.send(c, request)
	if err != nil {
		return guard.Mark{}, err
	}
	writeErr := write(exists)
	mark, err := conclude.send(c, None{})
	return mark, cmp.Or(err, writeErr)
}

func writeFile(name string, w Write, from content, exists bool) error {
	if w.Delete {
		return os.Remove(name)
	}
	flags := os.O_WRONLY | os.O_TRUNC | noFollow
	if !exists {
		if err := os.MkdirAll(filepath.Dir(name), 0o777); err != nil {
			return err
		}
		flags = os.O_WRONLY | os.O_CREATE | os.O_EXCL
	}
	file, err := os.OpenFile(name, flags, cmp.Or(w.Mode.Perm(), 0o666)|0o600)
	if err != nil {
		return err
	}
	defer file.Close() // the save has ended by then, at fsync
	if err := from.copyTo(file); err != nil {
		return err
	}
	if w.Mode != 0 {
		if err := file.Chmod(w.Mode); err != nil {
			return err
		}
	}
	return file.Sync()
}
