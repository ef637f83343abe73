package tui

import (
	"cmp"
	"errors"
	"fmt"
	"os"
	"path/filepath"
	"regexp"
	"strings"

	tea "charm.land/bubbletea/v2"

	"github.com/dshfs/dshfs/agent/app"
	"github.com/dshfs/dshfs/agent/sandbox"
	"github.com/dshfs/dshfs/agent/view"
	"github.com/dshfs/dshfs/internal/paint"
	"github.com/dshfs/dshfs/sessionlog"
)

const maxListedSessions = 100

type command struct {
	name, help string
	run        func(s *screen, argument string) tea.Cmd
}

func commands() []command {
	return []command{
		{"/model", "Choose the model", (*screen).chooseModel},
		{"/key", "Give the model's provider another API key", (*screen).changeKey},
		{"/permission", "Choose what the agent may change", (*screen).choosePermission},
		{"/plan", "Turn plan mode on or off: no change until you approve a plan", (*screen).plan},
		{"/compact", "Sum up the conversation to make room", func(s *screen, _ string) tea.Cmd { return s.do((*view.Conversation).Compact) }},
		{"/undo", "Take back what the last turn did to files", (*screen).undo},
		{"/redo", "Take back the last /undo", (*screen).redo},
		{"/resume", "Go to an earlier session", (*screen).resume},
		{"/fork", "Carry on in a copy of this session", (*screen).fork},
		{"/new", "Start a new session", (*screen).startAfresh},
		{"/export", "Save the conversation as Markdown", (*screen).export},
		{"/help", "Show the keys", func(s *screen, _ string) tea.Cmd { s.chat.Say(view.Info, keyHelp); return nil }},
		{"/quit", "Leave", func(*screen, string) tea.Cmd { return tea.Quit }},
	}
}

const keyHelp = `Enter            send; during a turn, steer its next step
Ctrl-J           new line (also Shift-Enter and Alt-Enter)
Esc              stop the turn
Up, Down         earlier messages
@, /             complete a file, or a command
Ctrl-O           unfold reasoning and long results
PgUp, PgDn       scroll (also the wheel; Shift-drag selects)
Ctrl-D           leave (also Ctrl-C twice)`

// commandLine does not match a message that starts with a path, such as /etc/hosts.
var commandLine = regexp.MustCompile(`(?s)^(/[a-z]+)(?:\s+(.*))?$`)

func (s *screen) submit(text string) tea.Cmd {
	words := commandLine.FindStringSubmatch(text)
	if words == nil {
		s.send(text)
		return nil
	}
	s.transcript.top = nil
	for _, c := range commands() {
		if c.name == words[1] {
			return c.run(s, strings.TrimSpace(words[2]))
		}
	}
	s.chat.Say(view.Problem, fmt.Sprintf("There is no command %s. Type / to list them, or start with a space to send it as a message.", words[1]))
	return nil
}

func (s *screen) do(task func(*view.Conversation) error) tea.Cmd {
	return s.attempt(func(c *view.Conversation) (then, error) { return nil, task(c) })
}

// choose applies the argument or, if there is none, the option that the user picks.
func (s *screen) choose(d *dialog, argument, current string, apply func(string) view.Settings) tea.Cmd {
	set := func(value string) tea.Cmd {
		return s.do(func(c *view.Conversation) error { return c.Configure(apply(value)) })
	}
	if argument != "" {
		return set(argument)
	}
	for i, option := range d.options {
		if option.Label == current {
			d.cursor = i
		}
	}
	d.done = func(r view.Reply) tea.Cmd {
		if r.Chosen == nil {
			return set(r.Text)
		}
		return set(d.options[r.Chosen[0]].Label)
	}
	s.dialog = d
	return nil
}

func (s *screen) choosePermission(mode string) tea.Cmd {
	d := &dialog{title: "Permission", options: view.Modes}
	return s.choose(d, mode, string(s.state.Mode), func(mode string) view.Settings { return view.Settings{Mode: sandbox.Mode(mode)} })
}

// plan with a task turns the mode on, and sends the task.
func (s *screen) plan(task string) tea.Cmd {
	on := task != "off" && (task != "" || !s.state.Planning)
	if err := s.chat.SetPlanning(on); err != nil {
		s.chat.Say(view.Problem, err.Error())
	} else if task != "" && task != "on" && task != "off" {
		s.send(task)
	}
	return nil
}

// leaveFor shows another conversation. If that cannot be opened, this one stays.
func (s *screen) leaveFor(open func(*view.Conversation) (*view.Conversation, error)) tea.Cmd {
	running := s.state.Running
	return s.attempt(func(old *view.Conversation) (then, error) {
		if running {
			return nil, view.ErrBusy
		}
		next, err := open(old)
		if err != nil {
			return nil, err
		}
		if err := old.Close(); err != nil {
			next.Say(view.Problem, err.Error())
		}
		return func() tea.Cmd { return s.show(next) }, nil
	})
}

func (s *screen) startAfresh(string) tea.Cmd {
	launch := s.launch
	launch.Model, launch.Mode = s.state.Model, s.state.Mode
	return s.leaveFor(func(*view.Conversation) (*view.Conversation, error) {
		c := view.New(launch)
		return c, c.Start()
	})
}

func (s *screen) fork(string) tea.Cmd {
	return s.leaveFor(func(parent *view.Conversation) (*view.Conversation, error) {
		info, err := parent.Fork(0)
		if err != nil {
			return nil, err
		}
		c, err := view.Open(s.launch, info)
		if err == nil {
			c.Say(view.Info, fmt.Sprintf("This is a copy of session %s. The two share their files.", app.ShortID(parent.ID)))
		}
		return c, err
	})
}

func (s *screen) resume(id string) tea.Cmd {
	goTo := func(info sessionlog.Info) tea.Cmd {
		return s.leaveFor(func(*view.Conversation) (*view.Conversation, error) { return view.Open(s.launch, info) })
	}
	return s.attempt(func(*view.Conversation) (then, error) {
		if id != "" {
			info, err := s.catalog.Store.Find(id)
			return func() tea.Cmd { return goTo(info) }, err
		}
		sessions, err := s.catalog.Search("", maxListedSessions)
		if len(sessions) == 0 {
			return nil, cmp.Or(err, errors.New("no session has run in this folder"))
		}
		d := &dialog{title: "Resume", typable: true, filters: true, prompt: "type to search"}
		for _, l := range sessions {
			d.options = append(d.options, view.Option{Label: l.Title, Detail: fmt.Sprintf("%s · %s · %s", app.ShortID(l.ID), paint.Ago(l.Modified), l.Status)})
		}
		d.done = func(r view.Reply) tea.Cmd { return goTo(sessions[r.Chosen[0]].Info) }
		return func() tea.Cmd { s.dialog = cmp.Or(s.dialog, d); return nil }, nil
	})
}

// export never overwrites a file.
func (s *screen) export(name string) tea.Cmd {
	name = cmp.Or(name, "dsh-"+app.ShortID(s.chat.ID)+".md")
	path := name
	if !filepath.IsAbs(path) {
		path = filepath.Join(s.state.Dir, name)
	}
	return s.do(func(c *view.Conversation) error {
		text, err := c.Export()
		if err != nil {
			return err
		}
		file, err := os.OpenFile(path, os.O_WRONLY|os.O_CREATE|os.O_EXCL, 0o600)
		if err != nil {
			return fmt.Errorf("%w: give another name, as in /export notes.md", err)
		}
		_, err = file.WriteString(text)
		if err = errors.Join(err, file.Close()); err == nil {
			c.Say(view.Info, "Saved as "+name)
		}
		return err
	})
}
