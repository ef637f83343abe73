package app

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"maps"
	"os"
	"path/filepath"
	"slices"

	"github.com/dshfs/dshfs/agent/kernel"
	"github.com/dshfs/dshfs/agent/tool"
	"github.com/dshfs/dshfs/identity"
	"github.com/dshfs/dshfs/internal/agent/core/permit"
	"github.com/dshfs/dshfs/internal/agent/core/sandbox"
	"github.com/dshfs/dshfs/internal/agent/tools/shell"
	"github.com/dshfs/dshfs/internal/agent/tools/skills"
	"github.com/dshfs/dshfs/sessionlog"
)

// This file is what a person can do to a session, besides talk to it.

// CommandTopic is the source of the message that holds a person's command and its output.
const CommandTopic = "user command"

var errNoShell = errors.New("this configuration has no shell")

// RunCommand runs a command that the person has typed, outside the sandbox and as the actor "user". It adds the command
// and its output to the conversation without starting a turn. Call it only between turns. live, which may be nil, is
// shown the end of the output as it grows.
func (s *Session) RunCommand(ctx context.Context, command string, live func(tail string)) error {
	tools, ok := kernel.Lookup(s.Kernel, BashKey)
	if !ok {
		return errNoShell
	}
	l, _ := kernel.Lookup(s.Kernel, LaunchKey)
	own := &shell.Bash{Sandbox: &sandbox.System{}, Git: &sandbox.GitWatch{}, Env: func() []string {
		env := l.Env.ForChildren(slices.Collect(maps.Keys(l.Env)), l.holdsKey)
		return append(env, identity.Label{Actor: identity.User}.Environ())
	}}
	if agentShell, ok := tools.Shell.(*shell.Bash); ok {
		// Without this, a git hook that the person installs while a job runs would be removed as that job's work.
		agentShell.Git.Check()
		defer agentShell.Git.Accept()
	}
	call := &tool.Call{Subject: tool.Subject{Command: command}}
	learnSecrets := func(output string) {
		if finder, ok := kernel.Lookup(s.Kernel, SecretsKey); ok {
			finder.AfterCall(call, &tool.Result{Text: output})
		}
	}
	learnSecrets("")
	output, err := tools.RunForPerson(ctx, own, command, live)
	if err != nil {
		return err
	}
	learnSecrets(output)
	text := fmt.Sprintf("The user ran:\n$ %s\n%s", command, cmp.Or(output, "(no output)"))
	if err := s.Log.Add(sessionlog.UserMessage, sessionlog.PluginMessage(CommandTopic, text)); err != nil {
		return err
	}
	return s.Log.Sync()
}

// Jobs returns the session's background jobs, oldest first, those that have ended included.
func (s *Session) Jobs() []shell.Job {
	if tools, ok := kernel.Lookup(s.Kernel, BashKey); ok {
		return tools.Jobs()
	}
	return nil
}

// WatchJobs calls changed, from any goroutine, after a job has started or ended.
func (s *Session) WatchJobs(changed func()) (stop func()) {
	if tools, ok := kernel.Lookup(s.Kernel, BashKey); ok {
		return tools.JobWatchers.Add(changed)
	}
	return func() {}
}

// StopJob ends a job and all that it has started, which can take a few seconds. The model is told at its next step.
func (s *Session) StopJob(id string) error {
	tools, ok := kernel.Lookup(s.Kernel, BashKey)
	if !ok {
		return errNoShell
	}
	return tools.StopJob(id)
}

// Skills returns those that the person can invoke, by name. A message that holds /name loads one.
func (s *Session) Skills() []skills.Summary {
	if library, ok := kernel.Lookup(s.Kernel, SkillsKey); ok {
		return library.ForUser()
	}
	return nil
}

// OpenFolder lets the session's file tools and commands change what is in a folder, until the session is closed.
func (s *Session) OpenFolder(dir string) error {
	gate, ok := kernel.Lookup(s.Kernel, GateKey)
	if !ok {
		return errors.New("this configuration has no permissions")
	}
	dir = tool.ExpandHome(dir)
	if !filepath.IsAbs(dir) {
		dir = filepath.Join(gate.Workspace, dir)
	}
	if info, err := os.Stat(dir); err != nil || !info.IsDir() {
		return fmt.Errorf("%s is not a folder", dir)
	}
	return gate.OpenFolder(dir)
}

// Grants returns what the person has approved for the session.
func (s *Session) Grants() []*permit.Grant {
	if gate, ok := kernel.Lookup(s.Kernel, GateKey); ok {
		return gate.Grants()
	}
	return nil
}
