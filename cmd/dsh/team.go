package main

import (
	"cmp"
	"context"
	"errors"
	"io"
	"os"
	"slices"

	"github.com/spf13/cobra"
	"golang.org/x/term"

	"github.com/dshfs/dshfs/agent/app"
	"github.com/dshfs/dshfs/agent/config"
	"github.com/dshfs/dshfs/agent/team"
	"github.com/dshfs/dshfs/internal/agent/frontend/headless"
)

type teamFlags struct {
	file        string
	resume      []string
	json, quiet bool
}

func newTeam(launch *app.Launch) *cobra.Command {
	options := team.Options{Launch: launch}
	var f teamFlags
	cmd := &cobra.Command{
		Use:   "team [flags] [TASK]...",
		Short: "Run several agents at once in this checkout",
		Long: `Each TASK is one argument, and gets an agent of its own; "@NAME TASK" names it.
The workspace is mounted for the run, unless it is already.

Exit status: 0 if every agent completed, 128+N after signal N, and otherwise 1.`,
		Example: `  dsh team "@api add a /health route" "@docs document the flags"
  dsh team --merge --commit --file tasks.txt`,
		RunE: func(cmd *cobra.Command, args []string) (err error) {
			if cmd.Root().Flags().NFlag() > 0 {
				return errors.New("put a team's flags after the word team") // or one such as --plan would be ignored
			}
			if cmd.Flags().Changed("check") && options.Check == "" {
				return errors.New("--check needs a command")
			}
			if options.Tasks, err = f.tasks(launch, args); err != nil {
				return err
			}
			return runTeam(options, f)
		},
	}
	addLayerFlags(cmd, launch)
	addAgentFlags(cmd, launch)
	flags := cmd.Flags()
	flags.StringVarP(&f.file, "file", "f", "", "read tasks from this `file`, one a line")
	flags.StringSliceVarP(&f.resume, "resume", "r", nil, "carry on the sessions with these `ids`")
	flags.BoolVar(&options.Commit, "commit", false, "make a commit for each agent that completes")
	flags.StringVar(&options.Check, "check", "",
		"with --commit: make only the commits on which this shell `command` passes")
	flags.BoolVar(&options.NoMount, "no-mount", false, "do not mount; shell commands are then not guarded")
	flags.BoolVar(&f.json, "json", false, "print the summary as JSON")
	flags.BoolVarP(&f.quiet, "quiet", "q", false, "print no progress")
	return cmd
}

func (f teamFlags) tasks(launch *app.Launch, args []string) (tasks []team.Task, _ error) {
	for _, id := range f.resume {
		info, err := app.Store(launch.Home).Find(id)
		if err != nil {
			return nil, err
		}
		tasks = append(tasks, team.Task{Resume: info.Path})
		launch.Preset = cmp.Or(launch.Preset, info.AgentPreset)
	}
	if f.file != "" {
		list, err := config.ReadText(f.file)
		if err != nil {
			return nil, err
		}
		tasks = append(tasks, team.ParseTasks(string(list))...)
	}
	for _, arg := range args {
		tasks = append(tasks, team.ParseTask(arg))
	}
	if tasks == nil {
		return nil, errors.New(`give the team tasks, as in: dsh team "fix the parser" "update the docs"`)
	}
	return tasks, nil
}

func runTeam(options team.Options, f teamFlags) error {
	board := headless.NewBoard(os.Stderr)
	if f.quiet {
		board.Out = io.Discard
	} else if isTerminal(os.Stderr) && os.Getenv("TERM") != "dumb" {
		board.Size = func() (int, int) {
			width, height, _ := term.GetSize(int(os.Stderr.Fd()))
			return cmp.Or(width, 80), cmp.Or(height, 24)
		}
		options.Launch.Warn = func(message string) { board.Say("dsh: " + message) }
	}
	ctx := cancelOnSignal()
	running, err := team.Start(ctx, options)
	if err != nil {
		return adviseOnDamage(err)
	}
	stop := board.Follow(running)
	statuses, err := running.Wait()
	stop()
	if f.json {
		err = errors.Join(err, printJSON(statuses))
	} else {
		err = errors.Join(err, printText(headless.Summary(statuses)))
	}
	if slices.ContainsFunc(statuses, func(s team.Status) bool { return s.State != team.Completed }) {
		err = errors.Join(err, cmp.Or(context.Cause(ctx), errors.New("not every agent completed")))
	}
	return err
}
