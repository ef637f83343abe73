package workspace

import (
	"context"
	"os"
	"path"
	"sync"

	"github.com/dshfs/dshfs/guard"
	"github.com/dshfs/dshfs/identity"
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
		runtime, err := identity.RuntimeDir()
		if err != nil {
			return nil, err
		}
		target, err := identity.Resolve("/", path.Join(runtime, "loose"))
		if err != nil {
			return nil, err
		}
		options.StateDir, _ = identity.Within("/", target.Key)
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

// Read returns a file's content and mark. On a mount, that is an observation if shown is set.
func (ws *Workspace) Read(file string, limit int64, shown bool) ([]byte, guard.Mark, error) {
	if ws.Mounted() {
		got, err := read.Do(ws, readRequest{file, limit, shown})
		return got.Content, got.Mark, err
	}
	root, err := publish.OpenRoot(ws.Root)
	if err != nil {
		return nil, guard.Mark{}, err
	}
	defer root.Close()
	if stat, err := root.Stat(file); err == nil && stat.Mode.IsRegular() && stat.Links > 1 {
		// It is saved in place, so only its lock keeps a read from being torn.
		lock, err := lockKey(context.Background(), inodeKey(stat))
		if err != nil {
			return nil, guard.Mark{}, err
		}
		defer lock.Close()
	}
	return guard.ReadFile(root, file, limit)
}

// Stat describes the real file, or returns the zero Stat. Through a mount,
// stat(2) shows another device and may show another inode number.
func (ws *Workspace) Stat(file string) (identity.Stat, error) {
	if ws.Mounted() {
		return stat.Do(ws, file)
	}
	root, err := publish.OpenRoot(ws.Root)
	if err != nil {
		return identity.Stat{}, err
	}
	defer root.Close()
	return root.Stat(file)
}
