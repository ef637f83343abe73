package workspace

import (
	"context"
	"fmt"
	"os"
	"sync"

	"github.com/dshfs/dshfs/guard"
	"github.com/dshfs/dshfs/identity"
	"github.com/dshfs/dshfs/internal/guard/history"
	"github.com/dshfs/dshfs/publish"
)

// Workspace is a connection to one workspace's guard, made at first use.
// It is safe for concurrent use.
type Workspace struct {
	Place
	label identity.Label

	mu    sync.Mutex
	idle  []*connection
	local *Call
}

// Open returns the workspace at place. If label is set, it is who acts;
// otherwise that is whoever this process counts as.
func Open(place Place, label identity.Label) *Workspace {
	return &Workspace{Place: place, label: label}
}

// Close releases the connection.
func (ws *Workspace) Close() {
	ws.mu.Lock()
	defer ws.mu.Unlock()
	for _, c := range ws.idle {
		c.Close()
	}
	if ws.local != nil {
		ws.local.Guard.Close()
	}
	ws.idle, ws.local = nil, nil
}

// localCall opens the guard in this process.
func (ws *Workspace) localCall() (*Call, error) {
	ws.mu.Lock()
	defer ws.mu.Unlock()
	if ws.local != nil {
		return ws.local, nil
	}
	var options guard.Options
	if ws.Loose {
		var err error
		if options.StateDir, err = looseState(ws.Root); err != nil {
			return nil, err
		}
	}
	g, err := guard.Open(ws.Root, options)
	if err != nil {
		return nil, err
	}
	w, err := g.Caller(os.Getpid(), true)
	if err != nil {
		g.Close()
		return nil, err
	}
	ws.local = &Call{Guard: g, Writer: w.As(ws.label)}
	return ws.local, nil
}

// looseState returns the state folder of the files that are in no workspace, relative to their volume.
func looseState(volume string) (string, error) {
	runtime, err := identity.RuntimeDir()
	if err != nil {
		return "", err
	}
	target, err := identity.Resolve(runtime, "loose")
	if err != nil {
		return "", err
	}
	dir, ok := identity.Within(volume, target.Key)
	if !ok {
		return "", fmt.Errorf("on %s only files in a workspace have a history: "+
			"run `git init`, or make a folder %s, above this one", volume, history.Dir)
	}
	return dir, nil
}

// Read returns a file's content and mark. On a mount, that is an observation if shown is set.
func (ws *Workspace) Read(file string, limit int64, shown bool) ([]byte, guard.Mark, error) {
	if ws.Mounted() {
		got, err := read.Do(ws, readRequest{file, limit, shown})
		return got.Content, got.Mark, err
	}
	var content []byte
	var mark guard.Mark
	_, err := ws.withStableFile(file, func(root *publish.Root) (err error) {
		content, mark, err = guard.ReadFile(root, file, limit)
		return err
	})
	return content, mark, err
}

// Stat describes the real file, or returns the zero Stat. Through a mount,
// stat(2) shows another device and may show another inode number.
func (ws *Workspace) Stat(file string) (identity.Stat, error) {
	if ws.Mounted() {
		return stat.Do(ws, file)
	}
	return ws.withStableFile(file, func(*publish.Root) error { return nil })
}

// withStableFile stats a file of a workspace that is not mounted, and runs do, while no save of it is half done. That
// needs a lock only if the file is saved in place, as a hard-linked one is, or if renames are not atomic.
func (ws *Workspace) withStableFile(file string, do func(*publish.Root) error) (identity.Stat, error) {
	root, err := publish.OpenRoot(ws.Root)
	if err != nil {
		return identity.Stat{}, err
	}
	defer root.Close()
	stat, err := root.Stat(file)
	if savedInPlace := stat.Mode.IsRegular() && stat.Links > 1; savedInPlace || !publish.RenameIsAtomic {
		lock, lockErr := ws.lock(context.Background(), file, stat)
		if lockErr != nil {
			return identity.Stat{}, lockErr
		}
		defer lock.Close()
		stat, err = root.Stat(file)
	}
	if err != nil {
		return stat, err
	}
	return stat, do(root)
}
