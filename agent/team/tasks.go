package team

import (
	"errors"
	"fmt"
	"regexp"
	"strings"
	"unicode/utf8"

	"github.com/dshfs/dshfs/agent/app"
	"github.com/dshfs/dshfs/identity"
	"github.com/dshfs/dshfs/internal/plain"
	"github.com/dshfs/dshfs/sessionlog"
)

// MaxAgents is the size of the largest team.
const MaxAgents = 128

// maxName leaves room for the numbers that subagents add.
const maxName = 40

// Task is one agent's work.
type Task struct {
	Name string // the actor; by default one that no earlier team had
	Text string
	// Resume is the log of a session to carry on, under the name that it had. Text may then be empty.
	Resume string
}

var named = regexp.MustCompile(`(?s)^@([\w.-]+):?(?:\s+(.*))?$`)

// ParseTask reads "TASK" or "@NAME TASK".
func ParseTask(text string) Task {
	text = strings.TrimSpace(text)
	if parts := named.FindStringSubmatch(text); parts != nil {
		return Task{Name: parts[1], Text: parts[2]}
	}
	return Task{Text: text}
}

// ParseTasks reads a task from each line. An indented line continues the task above, and one that starts with # is
// skipped.
func ParseTasks(list string) []Task {
	var texts []string
	for line := range strings.Lines(plain.TrimBOM(list)) {
		switch text := strings.TrimSpace(line); {
		case text == "" || line[0] == '#':
		case (line[0] == ' ' || line[0] == '\t') && texts != nil:
			texts[len(texts)-1] += "\n" + text
		default:
			texts = append(texts, text)
		}
	}
	tasks := make([]Task, len(texts))
	for i, text := range texts {
		tasks[i] = ParseTask(text)
	}
	return tasks
}

// enrol checks the tasks, and gives each a member with a name of its own.
func enrol(tasks []Task, dir string) ([]*member, error) {
	if len(tasks) == 0 || len(tasks) > MaxAgents {
		return nil, fmt.Errorf("a team takes 1 to %d tasks, not %d", MaxAgents, len(tasks))
	}
	var members []*member
	run := sessionlog.NewID()[:4]
	taken := map[string]bool{}
	for i, task := range tasks {
		m := &member{task: task, status: Status{Name: task.Name, Task: task.Text, State: Running}}
		if task.Name == "" {
			m.status.Name = fmt.Sprintf("dsh-%s-%d", run, i+1)
		}
		err := m.loadResumed(dir)
		if err == nil {
			err = m.check(taken)
		}
		if err != nil {
			return nil, fmt.Errorf("task %d: %w", i+1, err)
		}
		members = append(members, m)
		taken[m.status.Name] = true
	}
	return members, nil
}

// loadResumed takes the name and the task of a resumed member from its log.
func (m *member) loadResumed(dir string) error {
	if m.task.Resume == "" {
		return nil
	}
	snap, err := sessionlog.Load(m.task.Resume)
	if err != nil {
		return err
	}
	if snap.Header.Cwd != dir {
		return fmt.Errorf("that session ran in %s: resume it there", snap.Header.Cwd)
	}
	m.status.Name = app.ActorOf(snap.Header, snap.Events)
	m.status.Task = strings.TrimSpace(snap.Title + "\n" + m.task.Text)
	return nil
}

func (m *member) check(taken map[string]bool) error {
	name, text := m.status.Name, m.task.Text
	switch actor, err := identity.ParseActor(name); {
	case err != nil:
		return err
	case !actor.IsAgent() || len(name) > maxName || strings.Contains(name, "."):
		return fmt.Errorf("an agent cannot be called %q: use up to %d characters, no dots, and not %q",
			name, maxName, identity.User)
	case taken[name]:
		return fmt.Errorf("another agent is already called %q", name)
	case strings.TrimSpace(text) == "" && m.task.Resume == "":
		return errors.New("it is empty")
	case !utf8.ValidString(text) || strings.ContainsRune(text, 0):
		return errors.New("it is not UTF-8 text")
	}
	return nil
}
