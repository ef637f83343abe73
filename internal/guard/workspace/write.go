package workspace

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"hash/fnv"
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

// turns orders this process's writers, whichever Workspace they use.
var turns save.Queue[string]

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

// Apply makes the change if its intent holds, and returns the new mark.
func (ws *Workspace) Apply(ctx context.Context, w Write) (guard.Mark, error) {
	ctx, giveUp := context.WithCancel(ctx)
	defer giveUp() // a write that was reported as failed must not begin when a stopped daemon goes on
	return patiently(ws.Place, func() (guard.Mark, error) { return ws.apply(ctx, w) })
}

func (ws *Workspace) apply(ctx context.Context, w Write) (mark guard.Mark, err error) {
	file := filepath.Join(ws.Root, w.Path)
	stat, _ := identity.Lstat(file)
	key := lockName(file, stat)
	if err = ctx.Err(); err == nil {
		err = turns.Acquire(ctx, key)
	}
	if err == nil {
		defer turns.Release(key)
		if ws.Mounted() {
			mark, err = ws.applyThroughMount(ctx, file, w)
		} else {
			mark, err = ws.applyDirectly(ctx, stat, w)
		}
	}
	return mark, guard.Classify(w.Path, err)
}

// lockName gives all the names of a file one queue: its hard links, and the
// spellings that some disks take for the same name.
func lockName(file string, stat identity.Stat) string {
	if stat.Links > 1 {
		return fmt.Sprint(stat.Dev, ":", stat.Ino)
	}
	return strings.ToLower(norm.NFC.String(file))
}

func (ws *Workspace) applyDirectly(ctx context.Context, stat identity.Stat, w Write) (guard.Mark, error) {
	call, err := ws.localCall()
	if err != nil {
		return guard.Mark{}, errors.New(err.Error()) // about the state folder, not about this file
	}
	lock, err := ws.lock(ctx, w.Path, stat)
	if err != nil {
		return guard.Mark{}, err
	}
	defer lock.Close()
	if w.Delete {
		return guard.Mark{}, call.Guard.Delete(call.Writer, w.Path, w.Intent)
	}
	return call.Guard.Put(call.Writer, w.Path, w.Content, w.Mode, w.Intent)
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
	Size   int64
}

var (
	check = define("check", func(r checkRequest) string { return r.Path }, func(c *Call, r checkRequest) (None, error) {
		return None{}, guard.Classify(r.Path, c.Guard.Check(c.Writer, r.Path, r.Intent, r.Content))
	})
	// announce reports whether the file exists.
	announce = define("announce", func(r announceRequest) string { return r.Path }, func(c *Call, r announceRequest) (_ bool, err error) {
		c.conclude()
		if c.announcement, err = c.Guard.Announce(c.Writer, r.Path, r.Intent, r.Size); err != nil {
			return false, guard.Classify(r.Path, err)
		}
		stat, err := c.Guard.Root.Stat(r.Path)
		return stat.Exists(), err
	})
	conclude = define("conclude", nil, func(c *Call, _ None) (guard.Mark, error) { return c.conclude(), nil })
)

// applyThroughMount makes ordinary calls on the mount, because only those raise inotify events there.
func (ws *Workspace) applyThroughMount(ctx context.Context, file string, w Write) (mark guard.Mark, err error) {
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
		if mark, err = writeAnnounced(ctx, c, file, w); !mayBeOutdated(err) {
			break
		}
		// Only the check records and explains a refusal. It passes if the file has changed back.
		if _, err := check.over(c, request); err != nil {
			return mark, err
		}
	}
	return mark, err
}

func mayBeOutdated(err error) bool {
	return guard.IsRefusal(err) || errors.Is(err, syscall.ESTALE) || errors.Is(err, fs.ErrExist) || errors.Is(err, fs.ErrNotExist)
}

// writeAnnounced tells the guard how to judge the calls that it then makes.
func writeAnnounced(ctx context.Context, c *connection, file string, w Write) (guard.Mark, error) {
	exists, err := announce.over(c, announceRequest{w.Path, w.Intent, int64(len(w.Content))})
	if err != nil {
		return guard.Mark{}, err
	}
	writeErr := ctx.Err()
	if writeErr == nil {
		writeErr = writeFile(file, w, exists)
	}
	mark, err := conclude.over(c, None{})
	return mark, cmp.Or(err, writeErr)
}

func writeFile(name string, w Write, exists bool) error {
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
	if _, err := file.Write(w.Content); err != nil {
		return err
	}
	if w.Mode != 0 {
		if err := file.Chmod(w.Mode); err != nil {
			return err
		}
	}
	return file.Sync()
}
