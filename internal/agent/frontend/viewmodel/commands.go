package viewmodel

import (
	"context"
	"errors"
	"fmt"
	"regexp"
	"slices"
	"strings"

	"github.com/dshfs/dshfs/sessionlog"
)

// command is one that the terminal and the page both take.
type command struct {
	Option
	run func(c *Conversation, argument string) error
}

var commands = []command{
	{Option{"/diff", "Show this session's uncommitted changes"}, (*Conversation).showChanges},
	{Option{"/allow", "Let this session change another folder, or list what it is allowed"}, (*Conversation).allow},
}

// commandLine does not match a message that starts with a path, such as /etc/hosts.
var commandLine = regexp.MustCompile(`(?s)^(/[a-z0-9-]+)(?:\s+(.*))?$`)

// SplitCommand returns the name, with its slash, and the argument. The name is empty if the text is no command.
func SplitCommand(text string) (name, argument string) {
	if words := commandLine.FindStringSubmatch(text); words != nil {
		return words[1], strings.TrimSpace(words[2])
	}
	return "", ""
}

// Enter takes what the person has typed: a !command for the shell, a /command, a /skill or a message.
func (c *Conversation) Enter(text string) error {
	// Text that starts with ![ is an image in Markdown.
	if line, ok := strings.CutPrefix(text, "!"); ok && !strings.HasPrefix(line, "[") {
		return c.runInShell(strings.TrimSpace(line))
	}
	name, argument := SplitCommand(text)
	if name == "" {
		return c.Send(text)
	}
	for _, known := range commands {
		if known.Label == name {
			return known.run(c, argument)
		}
	}
	offered, err := c.Commands()
	if err != nil {
		return err
	} else if !slices.ContainsFunc(offered, func(o Option) bool { return o.Label == name }) {
		return fmt.Errorf(
			"there is no command %s: type / to list them, or start with a space to send it as a message", name)
	}
	return c.Send(text) // it names a skill, which the agent's loop loads
}

// Commands lists what Enter takes after a slash. It starts the agent, and lists no skills if that fails.
func (c *Conversation) Commands() (offered []Option, _ error) {
	for _, known := range commands {
		offered = append(offered, known.Option)
	}
	c.control.Lock()
	defer c.control.Unlock()
	if err := c.start(); err != nil {
		return offered, err
	}
	for _, skill := range c.session.Skills() {
		offered = append(offered, Option{"/" + skill.Name, skill.Description})
	}
	return offered, nil
}

// runInShell runs the person's own command. The model reads it and its output with the next message.
func (c *Conversation) runInShell(line string) error {
	if line == "" {
		return errors.New("a command has to follow the ! at the start")
	}
	return c.whenIdle(func() error {
		if err := c.begin(); err != nil {
			return err
		}
		session := c.session
		show := func(tail string) { c.change(func() { c.thread.showCommand(line, tail) }) }
		show("")
		c.workOutsideTurn(func(ctx context.Context) (sessionlog.EndReason, error) {
			defer c.change(c.thread.withdraw) // removes the live output, if the result never reached the log
			return sessionlog.EndReason{Kind: sessionlog.Completed}, session.RunCommand(ctx, line, show)
		})
		return nil
	})
}

// allow is /allow. It opens a folder to the session if one is named, and lists what the session is allowed.
func (c *Conversation) allow(dir string) error {
	c.control.Lock()
	defer c.control.Unlock()
	if err := c.start(); err != nil {
		return err
	}
	if dir != "" {
		if err := c.session.OpenFolder(dir); err != nil {
			return err
		}
	}
	var lines []string
	for _, grant := range c.session.Grants() {
		lines = append(lines, grant.Label)
	}
	if lines == nil {
		lines = []string{"Nothing is allowed beyond the permission mode. /allow DIR opens a folder."}
	}
	c.Say(Info, strings.Join(lines, "\n"))
	return nil
}
