package main

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"io"
	"os"
	"path/filepath"
	"strings"
	"unicode/utf8"

	"golang.org/x/term"

	"github.com/dshfs/dshfs/agent/app"
	"github.com/dshfs/dshfs/agent/config"
	"github.com/dshfs/dshfs/internal/agent/frontend/headless"
	"github.com/dshfs/dshfs/sessionlog"
)

const maxTaskBytes = 4 << 20

func runTask(launch *app.Launch, f runFlags, args []string) error {
	resuming := f.latest || f.resume != ""
	task, err := readTask(args, resuming)
	if err != nil {
		return err
	}
	if resuming {
		if err := chooseSession(launch, f.resume); err != nil {
			return err
		}
	}
	if isTerminal(os.Stdin) && isTerminal(os.Stderr) {
		headless.AskOnTerminal(launch, os.Stdin, os.Stderr)
	}
	out := headless.Output{Stdout: os.Stdout, Stderr: os.Stderr, JSON: f.json, Quiet: f.quiet}
	launch.WatchChild = out.Subagents()
	ctx := cancelOnSignal()
	session, err := app.Start(launch)
	if err != nil {
		return adviseOnDamage(err)
	}
	if f.planGiven {
		err = errors.New("--plan needs the plan row, which this configuration disables")
		if session.Plan != nil {
			err = session.Plan.Set(f.plan)
		}
		if err != nil {
			return errors.Join(err, session.Close())
		}
	}
	err = headless.Run(ctx, session, task, out)
	if err != nil {
		err = cmp.Or(context.Cause(ctx), err)
	}
	return cmp.Or(session.Close(), err)
}

func isTerminal(f *os.File) bool { return term.IsTerminal(int(f.Fd())) }

// readTask leaves stdin alone when there are arguments, since a caller may hold it open forever.
func readTask(args []string, optional bool) (string, error) {
	words := args
	fromStdin := len(args) == 0 && !isTerminal(os.Stdin)
	if len(args) > 0 && args[len(args)-1] == "-" {
		words = args[:len(args)-1]
		fromStdin = true
	}
	task := strings.Join(words, " ")
	if fromStdin {
		input, err := io.ReadAll(io.LimitReader(config.Decoded(os.Stdin), maxTaskBytes+1))
		if err != nil {
			return "", err
		}
		task += "\n\n" + string(input)
	}
	switch {
	case len(task) > maxTaskBytes:
		return "", fmt.Errorf("the task is over %d MiB: put it in a file, and name the file", maxTaskBytes>>20)
	case !utf8.ValidString(task) || strings.ContainsRune(task, 0):
		return "", errors.New("the task is not UTF-8 text")
	case strings.TrimSpace(task) == "" && !optional:
		return "", errors.New(`give a task, as in: dsh "fix the failing test" (dsh --help says more)`)
	}
	return strings.TrimSpace(task), nil
}

// chooseSession points the launch at an earlier session, and at the directory where that ran.
func chooseSession(launch *app.Launch, id string) error {
	info, err := findSession(launch, id)
	if err != nil {
		return err
	}
	launch.Resume = info.Path
	launch.Preset = cmp.Or(launch.Preset, info.AgentPreset)
	if info.Cwd == "" || info.Cwd == launch.Dir {
		return nil
	}
	if launch.Dir, err = filepath.EvalSymlinks(info.Cwd); err != nil {
		return fmt.Errorf("the session's directory is gone: %w", err)
	}
	warn("working in " + launch.Dir + ", where the session began")
	return nil
}

// findSession takes no id to mean the working directory's latest session.
func findSession(launch *app.Launch, id string) (sessionlog.Info, error) {
	store := app.Store(launch.Home)
	if id != "" {
		return store.Find(id)
	}
	return store.Latest(launch.Dir)
}

func adviseOnDamage(err error) error {
	if errors.Is(err, sessionlog.ErrDamaged) {
		return fmt.Errorf("%w\nThe log is left as it is. "+
			"`dsh sessions fork --salvage` copies what comes before the damage", err)
	}
	return err
}
