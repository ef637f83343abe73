package guard

import (
	"fmt"
	"path"
	"sync"
	"sync/atomic"
	"time"

	"github.com/dshfs/dshfs/identity"
	"github.com/dshfs/dshfs/internal/guard/config"
	"github.com/dshfs/dshfs/internal/guard/gitrepo"
	"github.com/dshfs/dshfs/internal/guard/history"
	"github.com/dshfs/dshfs/internal/guard/policy"
	"github.com/dshfs/dshfs/internal/guard/scope"
	"github.com/dshfs/dshfs/publish"
)

// SessionsDir is the folder, inside the state folder, that holds what is known of agents' sessions.
const SessionsDir = "sessions"

// Options configures a Guard.
type Options struct {
	// Strict makes any change of version stale, and forbids overwriting a file unread.
	Strict bool
	// Merge lets a stale whole-file save through if a three-way merge is clean.
	Merge bool
	// Mountpoint is set by the daemon that serves the workspace there.
	Mountpoint string
	// StateDir replaces .dshfs. It is relative to the workspace.
	StateDir string
	// Warn receives the failures that cannot be returned to any caller.
	Warn func(error)
}

// Guard protects one workspace.
//
// The lock order is file.mu, then Guard.mu. /proc is read with neither held.
type Guard struct {
	Dir     string
	Root    *publish.Root
	Config  config.Config
	History *history.Store
	Repos   *gitrepo.Repos
	// Scope says which paths are guarded. It is nil unless the workspace is mounted, because a Put is always guarded.
	Scope *scope.Scope
	// Sessions knows the agents' sessions, and their names.
	Sessions *identity.Sessions

	options   Options
	stateRoot *publish.Root
	programs  identity.Programs
	processes *identity.Processes
	started   time.Time
	// firstID is the journal's last record when the daemon started. Agents get notices only of later ones.
	firstID   history.ID
	openSaves *saveLog // nil outside the daemon
	gitGuard  GitGuard
	// announcementCount is len(announced). It lets Access see that there are none without taking mu.
	announcementCount atomic.Int32

	// mu guards the fields below.
	mu              sync.Mutex
	files           map[string]*file
	sweepAt         int // the size of files at which unused entries are dropped
	policy          *policy.State
	awaitedRetries  map[*identity.Process]*awaitedRetry
	announced       map[announcementKey]*Announcement
	pendingRefusals map[identity.Actor][]history.Change // those that each agent has not been told of yet
	noticeCursors   map[identity.Actor]NoticeCursor
	observations    *observationLog // nil outside the daemon
	notKept         map[string]bool // files whose old content history could not keep
}

// Open returns the guard of the workspace whose real path is dir.
func Open(dir string, options Options) (_ *Guard, err error) {
	if options.StateDir == "" {
		options.StateDir = history.Dir
	}
	if options.Warn == nil {
		options.Warn = func(error) {}
	}
	g := &Guard{
		Dir:             dir,
		options:         options,
		started:         time.Now(),
		files:           map[string]*file{},
		sweepAt:         minSweep,
		awaitedRetries:  map[*identity.Process]*awaitedRetry{},
		announced:       map[announcementKey]*Announcement{},
		pendingRefusals: map[identity.Actor][]history.Change{},
		noticeCursors:   map[identity.Actor]NoticeCursor{},
		notKept:         map[string]bool{},
	}
	g.policy = policy.NewState(policy.Options{
		Strict: options.Strict, Merge: options.Merge, Mounted: g.started.UnixNano(),
	})
	defer func() {
		if err != nil {
			g.Close()
		}
	}()
	if g.Root, err = publish.OpenRoot(dir); err != nil {
		return nil, err
	}
	if g.Config, err = config.Load(g.Root); err != nil {
		return nil, err
	}
	if err = g.openStateDir(); err != nil {
		return nil, fmt.Errorf("cannot use %s: %w", path.Join(dir, options.StateDir), err)
	}
	g.programs = g.Config.Programs.Table()
	roster := &identity.Registry{
		File:    g.stateRoot.Path(path.Join(SessionsDir, "names")),
		HasWork: g.hasWork,
		Cipher:  g.History,
		Warn:    g.warn,
	}
	if g.processes, err = identity.WatchProcesses(g.programs, roster, g.exited); err != nil {
		return nil, err
	}
	g.Sessions = g.processes.Sessions
	if options.Mountpoint == "" {
		g.Repos = gitrepo.New(g.Root, dir)
	} else {
		g.Repos = gitrepo.New(g.Root, dir, options.Mountpoint)
		g.Scope = scope.New(g.Root, dir, g.Repos, g.Config)
	}
	if err := g.protectFromGitClean(); err != nil {
		g.warn(fmt.Errorf("history is not safe from `git clean -x` while unmounted: %w", err))
	}
	return g, nil
}

// Resume takes over from the previous daemon: it recovers the saves that were
// open, and loads what was observed. The caller must be the only daemon.
func (g *Guard) Resume() error {
	if err := g.Recover(); err != nil {
		return err
	}
	var err error
	if g.openSaves, err = openSaveLog(g.stateRoot); err != nil {
		return err
	}
	if err := g.History.Serve(g.warn); err != nil {
		return err
	}
	g.firstID = g.LatestID()
	return g.loadObservations()
}

// Close releases the workspace.
func (g *Guard) Close() {
	if g.processes != nil {
		g.processes.Reap()
		g.processes.Close()
	}
	g.closeObservations()
	if g.openSaves != nil {
		g.openSaves.file.Close()
	}
	if g.Repos != nil {
		g.Repos.Close()
	}
	if g.History != nil {
		g.History.Close()
	}
	for _, root := range []*publish.Root{g.stateRoot, g.Root} {
		if root != nil {
			root.Close()
		}
	}
}

// MountScope returns Scope or, without a mount, the scope that a mount would have.
func (g *Guard) MountScope() *scope.Scope {
	if g.Scope != nil {
		return g.Scope
	}
	return scope.New(g.Root, g.Dir, g.Repos, g.Config)
}

// Options returns the options in force.
func (g *Guard) Options() Options { return g.options }

func (g *Guard) warn(err error) {
	if err != nil {
		g.options.Warn(err)
	}
}

// hasWork reports whether the journal has any record by actor.
func (g *Guard) hasWork(actor identity.Actor) bool {
	_, found := history.First(g.History.All(actor))
	return found
}
