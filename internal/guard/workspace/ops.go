package workspace

import (
	"errors"
	"io/fs"
	"time"

	"github.com/dshfs/dshfs/guard"
	"github.com/dshfs/dshfs/identity"
	"github.com/dshfs/dshfs/internal/guard/config"
	"github.com/dshfs/dshfs/internal/guard/history"
)

// None is the argument or result of an operation that has none.
type None struct{}

// itself and everything are for define's about. The first waits for the save of the file that is the operation's
// argument, and the second for all saves whose files have been closed.
func itself(path string) string  { return path }
func everything[T any](T) string { return "" }

// Observation is a state of a file that somebody has read.
type Observation struct {
	Path string
	Mark guard.Mark
	// Content is what was seen, if that is still at hand.
	Content []byte
	// Partial is set if only a part was seen.
	Partial bool
}

func (s Observation) path() string { return s.Path }

type readRequest struct {
	Path  string
	Limit int64
	Shown bool
}

func (r readRequest) path() string { return r.Path }

func wouldForget(g *guard.Guard, path string) (history.Forgotten, error) {
	return g.History.WouldForget(path)
}

// Status describes a workspace.
type Status struct {
	Dir, Mountpoint           string
	PID                       int
	Since                     time.Time
	Strict, Merge, AllowOther bool
	Budget                    config.History
	History                   history.Usage
	Conflicts                 int
	// Losses is uncommitted work that accepted writes have lately removed.
	Losses []guard.Loss
	// Unkept lists files that were changed in place while over Budget.MaxFile.
	Unkept []string
	// Outside lists files that were lately changed underneath the mount.
	Outside []string
	// Unwatched counts folders for which no inotify watch was left.
	Unwatched int
	// Warnings are the daemon's latest.
	Warnings []string
}

var (
	stat = define("stat", itself, func(c *Call, path string) (identity.Stat, error) {
		stat, err := c.Guard.Root.Stat(path)
		return stat, guard.Classify(path, err)
	})

	read = define("read", readRequest.path, func(c *Call, r readRequest) (Observation, error) {
		content, mark, err := guard.ReadFile(c.Guard.Root, r.Path, r.Limit)
		if r.Shown && (err == nil || errors.Is(err, fs.ErrNotExist)) {
			c.Guard.Show(c.Writer, r.Path, mark, false)
		}
		return Observation{Path: r.Path, Mark: mark, Content: content}, guard.Classify(r.Path, err)
	})

	// Show records that the caller has been shown a state of a file.
	Show = define("show", Observation.path, func(c *Call, s Observation) (None, error) {
		c.Guard.Show(c.Writer, s.Path, s.Mark, s.Partial)
		return None{}, nil
	})

	// Seen returns what the caller last observed of a file, or nil.
	Seen = define("seen", itself, func(c *Call, path string) (*Observation, error) {
		if mark, ok := c.Guard.Seen(c.Writer, path); ok {
			return &Observation{Path: path, Mark: mark}, nil
		}
		return nil, nil
	})

	// Changes reports what has happened to a file since an observation, or nil.
	Changes = define("changes", Observation.path, func(c *Call, s Observation) (*guard.Refusal, error) {
		return c.Guard.Changes(s.Path, s.Mark, s.Content)
	})

	// NewRefusals returns the caller's refusals that it has not been told of yet.
	NewRefusals = define("untold", everything[None], func(c *Call, _ None) ([]*guard.Refusal, error) {
		return c.Guard.NewRefusals(c.Writer), nil
	})

	// NewLosses is NewRefusals for the caller's lines that others' writes have removed.
	NewLosses = define("losses", everything[None], func(c *Call, _ None) ([]guard.Loss, error) {
		return c.Guard.NewLosses(c.Writer.Actor()), nil
	})

	// Why explains the last refusal of a file, or of any if the path is empty. An
	// agent gets its own last one, if it has any. The result is nil if there is none.
	Why = define("why", itself, func(c *Call, path string) (*guard.Refusal, error) {
		return c.Guard.Why(c.Writer, path), nil
	})

	// Allow lets the next save of a file overwrite it.
	Allow = define("allow", itself, func(c *Call, path string) (None, error) { return None{}, c.Guard.Allow(path) })

	// WouldForget returns what Forget would erase.
	WouldForget = reporting("would-forget", everything[string], wouldForget)

	// Forget erases from history every content of a file, or of the files in a folder.
	Forget = reporting("forget", everything[string], (*guard.Guard).Forget)

	// Enroll gives the calling process a label.
	Enroll = define("enroll", nil, func(c *Call, label identity.Label) (None, error) {
		c.Guard.Enroll(c.Writer, label)
		return None{}, nil
	})

	// PID returns the daemon's process id.
	PID = define("pid", nil, func(c *Call, _ None) (int, error) {
		var status Status
		if c.Daemon != nil {
			c.Daemon.Status(&status)
		}
		return status.PID, nil
	})

	// Describe returns the workspace's status.
	Describe = define("status", everything[None], func(c *Call, _ None) (Status, error) {
		g, options := c.Guard, c.Guard.Options()
		status := Status{
			Dir: g.Dir, Mountpoint: options.Mountpoint, Strict: options.Strict, Merge: options.Merge,
			Budget: g.Config.History, Unkept: g.NotKept(), Losses: g.RecentLosses(),
		}
		if c.Daemon != nil {
			c.Daemon.Status(&status)
		}
		conflicts, err := g.History.ConflictIDs()
		status.Conflicts = len(conflicts)
		if err == nil {
			status.History, err = g.History.Usage()
		}
		return status, err
	})
)
