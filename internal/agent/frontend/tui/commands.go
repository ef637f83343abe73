package tui

import (
	"cmp"
	"errors"
	"fmt"
	"math"
	"os"
	"path/filepath"
	"strings"

	tea "charm.land/bubbletea/v2"

	"github.com/dshfs/dshfs/agent/app"
	"github.com/dshfs/dshfs/internal/agent/core/sandbox"
	"github.com/dshfs/dshfs/internal/agent/frontend/viewmodel"
	"github.com/dshfs/dshfs/internal/paint"
	"github.com/dshfs/dshfs/sessionlog"
)

// maxJobLabel leaves room for a job's last line of output.
const maxJobLabel = 48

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
		{"/compact", "Sum up the conversation to make room", (*screen).compact},
		{"/undo", "Take back what the last turn did to files", (*screen).undo},
		{"/redo", "Take back the last /undo", (*screen).redo},
		{"/jobs", "List the background jobs, and end one", (*screen).listJobs},
		{"/resume", "Go to an earlier session", (*screen).resume},
		{"/fork", "Carry on in a copy of this session", (*screen).fork},
		{"/new", "Start a new session", (*screen).newSession},
		{"/export", "Save the conversation as Markdown", (*screen).export},
		{"/help", "Show the keys", (*screen).help},
		{"/quit", "Leave", func(*screen, string) tea.Cmd { return tea.Quit }},
	}
}

const keyHelp = `Enter            send; during a turn, steer its next step
Ctrl-J           new line (also Shift-Enter and Alt-Enter)
Esc              stop the turn
Up, Down         earlier messages
@, /             complete a file, or a command or skill
!COMMAND         run it yourself; the model sees its output
Ctrl-O           unfold reasoning and long results
PgUp, PgDn       scroll (also the wheel; Shift-drag selects)
Ctrl-D           leave (also Ctrl-C twice)`

func (s *screen) help(string) tea.Cmd {
	s.chat.Say(viewmodel.Info, keyHelp)
	return nil
}

func (s *screen) compact(string) tea.Cmd { return s.do((*viewmodel.Conversation).Compact) }

// submit sends or runs the editor's text. Only a command that the user can see is run: if a long paste starts with
// / or ! and is shown as "[12 pasted lines]", it is sent as a message.
func (s *screen) submit() tea.Cmd {
	shown := s.editor.Value()
	text := s.editor.take()
	if !strings.HasPrefix(text, shown[:1]) {
		s.send(text)
		return nil
	}
	s.transcript.top = nil
	name, argument := viewmodel.SplitCommand(text)
	for _, c := range commands() {
		if c.name == name {
			return c.run(s, argument)
		}
	}
	if name != "" { // in the background, since a /diff of thousands of files takes seconds
		return s.do(func(c *viewmodel.Conversation) error { return c.Enter(text) })
	}
	s.deliver(text, s.chat.Enter)
	return nil
}

// do is inBackground for a task that has no continuation.
func (s *screen) do(task func(*viewmodel.Conversation) error) tea.Cmd {
	return s.inBackground(func(c *viewmodel.Conversation) (continuation, error) { return nil, task(c) })
}

// choose applies the argument or, if there is none, the option that the user picks.
func (s *screen) choose(d *dialog, argument, current string, apply func(string) viewmodel.Settings) tea.Cmd {
	set := func(value string) tea.Cmd {
		return s.do(func(c *viewmodel.Conversation) error { return c.Configure(apply(value)) })
	}
	if argument != "" {
		return set(argument)
	}
	for i, option := range d.options {
		if option.Label == current {
			d.cursor = i
		}
	}
	d.done = func(r viewmodel.Reply) tea.Cmd {
		if r.Chosen == nil {
			return set(r.Text)
		}
		return set(d.options[r.Chosen[0]].Label)
	}
	s.dialog = d
	return nil
}

func (s *screen) choosePermission(mode string) tea.Cmd {
	d := &dialog{title: "Permission", options: viewmodel.Modes}
	return s.choose(d, mode, string(s.state.Mode), func(mode string) viewmodel.Settings {
		return viewmodel.Settings{Mode: sandbox.Mode(mode)}
	})
}

// plan is /plan. With no argument it toggles plan mode, and "on" and "off" set it. Any other argument is a task, which
// is sent with the mode on.
func (s *screen) plan(task string) tea.Cmd {
	on := task != "off" && (task != "" || !s.state.Planning)
	if err := s.chat.SetPlanning(on); err != nil {
		s.chat.Say(viewmodel.Problem, err.Error())
	} else if task != "" && task != "on" && task != "off" {
		s.send(task)
	}
	return nil
}

// switchTo closes this conversation and shows another. If that cannot be opened, this one stays.
func (s *screen) switchTo(open func(*viewmodel.Conversation) (*viewmodel.Conversation, error)) tea.Cmd {
	running := s.state.Running
	return s.inBackground(func(old *viewmodel.Conversation) (continuation, error) {
		if running {
			return nil, viewmodel.ErrBusy
		}
		next, err := open(old)
		if err != nil {
			return nil, err
		}
		if err := old.Close(); err != nil {
			next.Say(viewmodel.Problem, err.Error())
		}
		return func() tea.Cmd { return s.show(next) }, nil
	})
}

func (s *screen) newSession(string) tea.Cmd {
	launch := s.launch
	launch.Model = s.state.Model
	return s.switchTo(func(*viewmodel.Conversation) (*viewmodel.Conversation, error) {
		c := viewmodel.New(launch)
		return c, c.Start()
	})
}

func (s *screen) fork(string) tea.Cmd {
	return s.switchTo(func(parent *viewmodel.Conversation) (*viewmodel.Conversation, error) { return parent.Fork(0) })
}

func (s *screen) resume(id string) tea.Cmd {
	goTo := func(info sessionlog.Info) tea.Cmd {
		return s.switchTo(func(*viewmodel.Conversation) (*viewmodel.Conversation, error) {
			return viewmodel.Open(s.launch, info)
		})
	}
	return s.inBackground(func(*viewmodel.Conversation) (continuation, error) {
		if id != "" {
			info, err := s.catalog.Store.Find(id)
			return func() tea.Cmd { return goTo(info) }, err
		}
		sessions, err := s.catalog.Search("", math.MaxInt)
		if len(sessions) == 0 {
			return nil, cmp.Or(err, errors.New("no session has run in this folder"))
		}
		d := &dialog{title: "Resume", typable: true, filters: true, prompt: "type to search"}
		d.matches = func(i int, typed string) bool { return sessions[i].Matches(typed) }
		for _, l := range sessions {
			detail := fmt.Sprintf("%s · %s · %s", app.ShortID(l.ID), paint.Ago(l.Modified), l.Status)
			if l.Detail != "" {
				detail += " · fork: " + l.Detail
			}
			d.options = append(d.options, viewmodel.Option{Label: l.Title, Detail: detail})
		}
		d.done = func(r viewmodel.Reply) tea.Cmd { return goTo(sessions[r.Chosen[0]].Info) }
		return s.openDialog(d), nil
	})
}

func (s *screen) listJobs(string) tea.Cmd {
	jobs := s.state.Jobs
	return s.inBackground(func(c *viewmodel.Conversation) (continuation, error) {
		if jobs == nil {
			c.Say(viewmodel.Info, "No job is running.")
			return nil, nil
		}
		d := &dialog{title: "End a job"}
		for _, job := range jobs {
			output, _ := c.JobOutput(job.ID) // none, if it has just gone
			output = strings.TrimSpace(output)
			label := job.ID + "  " + paint.Clip(paint.OneLine(job.Command), maxJobLabel)
			lastLine := output[strings.LastIndexByte(output, '\n')+1:]
			d.options = append(d.options, viewmodel.Option{Label: label, Detail: lastLine})
		}
		d.done = func(r viewmodel.Reply) tea.Cmd {
			return s.do(func(c *viewmodel.Conversation) error { return c.EndJob(jobs[r.Chosen[0]].ID) })
		}
		return s.openDialog(d), nil
	})
}

// export saves the conversation as Markdown. It never overwrites a file.
func (s *screen) export(name string) tea.Cmd {
	name = cmp.Or(name, "dsh-"+app.ShortID(s.chat.ID)+".md")
	path := name
	if !filepath.IsAbs(path) {
		path = filepath.Join(s.state.Dir, name)
	}
	return s.do(func(c *viewmodel.Conversation) error {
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
			c.Say(viewmodel.Info, "Saved as "+name)
		}
		return err
	})
}
