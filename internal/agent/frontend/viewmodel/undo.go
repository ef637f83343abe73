package viewmodel

import (
	"context"
	"errors"
	"fmt"
	"slices"
	"strings"
	"time"

	"github.com/dshfs/dshfs/guard/report"
	"github.com/dshfs/dshfs/identity"
	"github.com/dshfs/dshfs/internal/guard/activity"
	"github.com/dshfs/dshfs/internal/guard/remedy"
	"github.com/dshfs/dshfs/internal/plain"
)

const (
	maxPromptShown  = 60
	maxOutcomeLines = 20
)

// turn is what /undo takes back: the time from one message of the person's to their next. So it includes what subagents
// and background jobs did after the answer.
type turn struct {
	began  time.Time
	prompt string
}

// NewMonitor follows a workspace. Its remedies are the user's, although dsh carries them out.
func NewMonitor(dir string) *activity.Monitor {
	return &activity.Monitor{Dir: dir, Label: identity.Label{Actor: identity.User}}
}

func (c *Conversation) withMonitor(do func(*activity.Monitor) error) error {
	return c.whenIdle(func() error {
		if !c.begun() {
			return errNotBegun
		}
		monitor := NewMonitor(c.dir)
		defer monitor.Close()
		return do(monitor)
	})
}

// undone returns the undos of this session's turns that still hold, newest first.
func (c *Conversation) undone(monitor *activity.Monitor) ([]report.Remedy, error) {
	remedies, err := monitor.Remedies()
	isOther := func(r report.Remedy) bool { return r.TakenBack || !strings.HasPrefix(r.Subject, c.ID+" ") }
	return slices.DeleteFunc(remedies, isOther), err
}

// PreviewUndo shows what it means to take back the last turn that changed files and is not undone.
func (c *Conversation) PreviewUndo() (preview remedy.Preview, err error) {
	err = c.withMonitor(func(monitor *activity.Monitor) error {
		undone, err := c.undone(monitor)
		if err != nil {
			return err
		}
		c.mu.Lock()
		turns, actor := slices.Clone(c.thread.turns), identity.Actor(c.actor)
		c.mu.Unlock()
		for i, turn := range slices.Backward(turns) {
			request := remedy.Request{
				Action: remedy.Revert, Changes: report.Selection{Session: actor, Since: turn.began},
				Title: fmt.Sprintf("Undo turn %d of %s", i+1, actor), Subject: fmt.Sprintf("%s turn %d", c.ID, i+1),
			}
			if i+1 < len(turns) {
				request.Changes.Until = turns[i+1].began
			}
			if slices.ContainsFunc(undone, func(r report.Remedy) bool { return r.Subject == request.Subject }) {
				continue
			}
			if preview, err = monitor.Preview(request); err != nil || preview.Items != nil {
				prompt := plain.Line(turn.prompt, maxPromptShown)
				preview.Title = fmt.Sprintf("Undo turn %d of %d: “%s”", i+1, len(turns), prompt)
				return err
			}
		}
		return errors.New("no turn of this session has changes left to take back")
	})
	return preview, err
}

// PreviewRedo shows what it means to take back the last undo of a turn.
func (c *Conversation) PreviewRedo() (preview remedy.Preview, err error) {
	err = c.withMonitor(func(monitor *activity.Monitor) error {
		undone, err := c.undone(monitor)
		if err != nil {
			return err
		} else if len(undone) == 0 {
			return errors.New("no turn of this session is undone")
		}
		preview, err = monitor.Preview(activity.TakeBack(&undone[0]).Request)
		return err
	})
	return preview, err
}

// Confirm carries out what a preview showed. The model gets a notice, as for any change to a file that it has read.
func (c *Conversation) Confirm(ctx context.Context, request remedy.Request, digest string) (remedy.Result, error) {
	var done remedy.Result
	err := c.withMonitor(func(monitor *activity.Monitor) (err error) {
		if done, err = monitor.Confirm(ctx, request, digest); err != nil {
			return err
		}
		lines := done.Brief(maxOutcomeLines)
		if done.ID != "" {
			lines = append(lines, done.TakeBackHint())
		}
		c.Say(Info, strings.Join(lines, "\n"))
		return nil
	})
	return done, err
}
