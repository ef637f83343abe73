package viewmodel

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"math"
	"strings"

	"github.com/dshfs/dshfs/agent/app"
	"github.com/dshfs/dshfs/internal/agent/core/inspect"
	"github.com/dshfs/dshfs/internal/agent/core/sandbox"
	"github.com/dshfs/dshfs/sessionlog"
)

// Modes are the permission modes, narrowest first.
var Modes = []Option{
	{string(sandbox.ReadOnly), "Change no file"},
	{string(sandbox.WorkspaceWrite), "Change files in this folder, and ask for more"},
	{string(sandbox.FullAccess), "Change any file, and never ask"},
}

var errNotBegun = errors.New("this session has not begun")

// whenIdle runs do unless a turn is under way, and keeps one from starting.
func (c *Conversation) whenIdle(do func() error) error {
	c.control.Lock()
	defer c.control.Unlock()
	if c.cancel != nil {
		return ErrBusy
	}
	return do()
}

// Configure changes the settings that are not empty. It restarts the agent, which ends its background jobs. If that
// fails, the settings stay as they were.
func (c *Conversation) Configure(s Settings) error {
	if s.Mode != "" {
		if err := s.Mode.Check(); err != nil {
			return err
		}
	}
	return c.whenIdle(func() error {
		if s.Preset != "" && c.begun() {
			return errors.New("a session keeps its preset: choose one in a new session")
		}
		if err := c.release(); err != nil {
			return err
		}
		before := c.launch
		c.launch.Model = cmp.Or(s.Model, before.Model)
		c.launch.Mode = cmp.Or(s.Mode, before.Mode)
		c.launch.Preset = cmp.Or(s.Preset, before.Preset)
		if err := c.start(); err != nil {
			c.launch = before
			return err
		}
		c.change(func() { c.settings.Preset = cmp.Or(s.Preset, c.settings.Preset) })
		if !c.begun() {
			return nil
		}
		return c.recordMode()
	})
}

// begun reports whether the log has any event. The caller holds control.
func (c *Conversation) begun() bool {
	return c.launch.Resume != "" || c.session != nil && c.session.Log.View().NextSeq > 0
}

// SetPlanning enters or leaves plan mode, also during a turn. A new session logs that with its first message.
func (c *Conversation) SetPlanning(on bool) error {
	c.control.Lock()
	defer c.control.Unlock()
	if err := c.start(); err != nil {
		return err
	}
	unsupported := on && c.session.Plan == nil // plan reports that now, and not at the first message
	if c.begun() || unsupported {
		return c.plan(on)
	}
	c.change(func() { c.thread.Planning = on })
	return nil
}

func (c *Conversation) plan(on bool) error {
	if c.session.Plan == nil {
		return errors.New("this configuration has no plan mode")
	}
	return c.session.Plan.Set(on)
}

// Compact has the model sum up all but the last exchange.
func (c *Conversation) Compact() error {
	return c.whenIdle(func() error {
		if !c.begun() {
			return errNotBegun
		}
		if err := c.start(); err != nil {
			return err
		}
		session := c.session
		c.workOutsideTurn(func(ctx context.Context) (end sessionlog.EndReason, err error) {
			before := session.Log.View().NextSeq
			for fitter := range session.Hooks.Fitters.All() {
				err = cmp.Or(err, fitter.Shrink(ctx))
			}
			if ctx.Err() != nil {
				return sessionlog.EndReason{Kind: sessionlog.Aborted}, nil
			} else if session.Log.View().NextSeq == before {
				c.Say(Info, "There is nothing to compact.")
			}
			return sessionlog.EndReason{Kind: sessionlog.Completed}, err
		})
		return nil
	})
}

// snapshot reads the whole log.
func (c *Conversation) snapshot() (*sessionlog.Snapshot, error) {
	c.control.Lock()
	path, session := c.launch.Resume, c.session
	c.control.Unlock()
	if session != nil && session.Log.View().NextSeq > 0 {
		if err := session.Log.Flush(); err != nil {
			return nil, err
		}
		path = session.Log.Path()
	}
	if path == "" {
		return nil, errNotBegun
	}
	return sessionlog.Load(path)
}

// Export returns the whole conversation as Markdown.
func (c *Conversation) Export() (string, error) {
	snap, err := c.snapshot()
	if err != nil {
		return "", err
	}
	return inspect.Transcript(snap, 0), nil
}

// Fork opens a copy of the session up to an item's Boundary, or whole if that is 0.
// The copy has the permission mode and the model that hold now, whatever they were at that point.
func (c *Conversation) Fork(boundary int) (*Conversation, error) {
	snap, err := c.snapshot()
	if err != nil {
		return nil, err
	}
	c.control.Lock()
	launch := c.launch
	c.control.Unlock()
	now, _ := c.Since(math.MaxInt)
	launch.Mode, launch.Model = now.Mode, now.Model
	store := app.Store(launch.Home)
	store.Plain = strings.HasSuffix(snap.Path, ".jsonl")
	log, err := store.Fork(snap, cmp.Or(boundary, sessionlog.Whole))
	if err != nil {
		return nil, err
	}
	if err := errors.Join(logMode(log, now.Mode), log.Close()); err != nil {
		return nil, err
	}
	fork, err := Open(launch, sessionlog.Info{Header: log.Header, Path: log.Path()})
	if err == nil {
		fork.Say(Info, fmt.Sprintf("This is a copy of session %s. The two share their files.", app.ShortID(c.ID)))
	}
	return fork, err
}
