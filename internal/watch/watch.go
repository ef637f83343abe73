// Package watch is the screen of `dshfs watch`: who is changing which file, as it happens.
package watch

import (
	"context"
	"fmt"
	"slices"
	"strings"
	"time"

	tea "charm.land/bubbletea/v2"

	"github.com/dshfs/dshfs/guard/activity"
	"github.com/dshfs/dshfs/guard/history"
	"github.com/dshfs/dshfs/guard/report"
	"github.com/dshfs/dshfs/internal/paint"
)

// Interval is how often the journal is looked at.
const Interval = 200 * time.Millisecond

// Run shows the workspace until the user quits.
func Run(monitor *activity.Monitor) error {
	_, err := tea.NewProgram(&screen{monitor: monitor}).Run()
	return err
}

type screen struct {
	monitor       *activity.Monitor
	width, height int
	palette       paint.Palette

	picture activity.Picture
	lost    error      // why the picture is out of date
	chosen  history.ID // 0 follows the newest change
	detail  inspected
	open    bool // the diff has the whole screen
	offset  int  // the diff's first line on it
	pending *proposal
	outcome remedied
}

// proposal is a remedy that waits for a yes. It holds its own change, since the list moves on.
type proposal struct {
	action   activity.Action
	change   activity.Change
	question string
}

type (
	looked struct {
		activity.Picture
		err error
	}
	inspected struct {
		report.Detail
		id  history.ID
		err error
	}
	remedied struct {
		said []string
		err  error
	}
)

func (s *screen) Init() tea.Cmd { return func() tea.Msg { return s.look(time.Time{}) } }

func (s *screen) look(time.Time) tea.Msg {
	picture, err := s.monitor.Look()
	return looked{picture, err}
}

func (s *screen) Update(msg tea.Msg) (tea.Model, tea.Cmd) {
	switch msg := msg.(type) {
	case tea.WindowSizeMsg:
		s.width, s.height = msg.Width, msg.Height
	case looked:
		next := tea.Tick(Interval, s.look)
		if s.lost = msg.err; msg.err != nil || msg.Version == s.picture.Version && msg.Root == s.picture.Root {
			return s, next
		}
		s.picture = msg.Picture
		return s, tea.Batch(next, s.inspect())
	case inspected:
		if change, ok := s.selected(); ok && change.ID == msg.id {
			s.detail = msg
		}
	case remedied:
		s.outcome, s.chosen, s.open = msg, 0, false
		return s, s.inspect()
	case tea.KeyPressMsg:
		return s, s.press(msg.String())
	}
	return s, s.palette.Learn(msg)
}

// cursor is the place of the selected change in the list.
func (s *screen) cursor() int {
	return max(0, slices.IndexFunc(s.picture.Changes, func(c activity.Change) bool { return c.ID == s.chosen }))
}

func (s *screen) selected() (activity.Change, bool) {
	if len(s.picture.Changes) == 0 {
		return activity.Change{}, false
	}
	return s.picture.Changes[s.cursor()], true
}

func (s *screen) inspect() tea.Cmd {
	change, ok := s.selected()
	if !ok {
		return nil
	}
	return func() tea.Msg {
		detail, err := s.monitor.Inspect(change.Ref())
		return inspected{detail, change.ID, err}
	}
}

var actions = map[string]activity.Action{
	"r": activity.Restore, "u": activity.Undo, "m": activity.Merge, "t": activity.Take, "x": activity.Discard,
}

func (s *screen) press(key string) tea.Cmd {
	pending := s.pending
	s.pending, s.outcome = nil, remedied{}
	change, some := s.selected()
	steps := map[string]int{"up": -1, "k": -1, "down": 1, "j": 1, "pgup": -s.height / 2, "pgdown": s.height / 2, "space": s.height / 2}
	switch {
	case pending != nil && key == "y":
		return func() tea.Msg {
			said, err := s.monitor.Remedy(context.Background(), pending.action, pending.change)
			return remedied{said, err}
		}
	case key == "ctrl+c", key == "q" && !s.open && pending == nil:
		return tea.Quit
	case pending != nil || !some:
	case s.open && steps[key] != 0:
		s.offset = max(0, min(s.offset+steps[key], len(s.diffLines(change))-s.height/2))
	case s.open && (key == "esc" || key == "q" || key == "enter"):
		s.open, s.offset = false, 0
	case key == "enter":
		s.open, s.chosen = true, change.ID
	case steps[key] != 0:
		s.chosen = s.picture.Changes[max(0, min(s.cursor()+steps[key], len(s.picture.Changes)-1))].ID
		return s.inspect()
	case key == "esc" || key == "home" || key == "g":
		s.chosen = 0
		return s.inspect()
	case key == "c":
		return s.nextConflict()
	case actions[key] != "":
		s.chosen, s.pending = change.ID, s.propose(actions[key], change)
	}
	return nil
}

func (s *screen) nextConflict() tea.Cmd {
	changes := s.picture.Changes
	for i := range changes {
		if c := changes[(s.cursor()+1+i)%len(changes)]; c.Conflict != nil {
			s.chosen, s.offset = c.ID, 0
			break
		}
	}
	return s.inspect()
}

// propose returns nil for an action that does not apply to the change.
func (s *screen) propose(action activity.Action, c activity.Change) *proposal {
	var question string
	switch {
	case action == activity.Undo:
		question = fmt.Sprintf("Take back all of %s's uncommitted changes?", c.Actor)
	case action == activity.Restore && c.Restorable:
		question = "Make FILE what it was before this change?"
		if s.detail.id != c.ID || s.detail.ChangedSince {
			question += " Later changes go too, and stay in history."
		}
	case action == activity.Restore || c.Conflict == nil:
		return nil
	case action == activity.Merge && c.Conflict.Clean:
		question = "Merge the refused content into FILE?"
	case action == activity.Merge:
		action, question = activity.Markers, "The changes overlap. Write conflict markers into FILE?"
	case action == activity.Take:
		question = "Replace FILE with the refused content?"
	default:
		question = "Discard the refused content of FILE?"
	}
	return &proposal{action, c, strings.Replace(question, " FILE", " "+c.Path, 1)}
}
