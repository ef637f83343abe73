package main

import (
	"errors"
	"fmt"
	"os"
	"os/exec"
	"path/filepath"

	"github.com/spf13/cobra"

	"github.com/dshfs/dshfs/identity"
	"github.com/dshfs/dshfs/internal/guard/view"
	"github.com/dshfs/dshfs/internal/guard/workspace"
)

// maxNamed is how many discarded files are named. A formatter can change thousands.
const maxNamed = 20

func viewCommand() *cobra.Command {
	var name string
	var head bool
	cmd := &cobra.Command{
		Use:   "view [--by NAME | --head] -- COMMAND...",
		Short: "Run a command on HEAD plus one actor's work",
		Long: "Run a command on HEAD plus one actor's work, by default your session's, while others go on editing.\n" +
			"It sees the same path and the ignored files, and what it writes there is discarded.\n" +
			"Stdio, signals and the exit code are the command's.",
		Example: "  dshfs view -- npm test\n  dshfs view --head -- go test ./...",
		Args:    cobra.MinimumNArgs(1),
	}
	cmd.Flags().SetInterspersed(false)
	cmd.Flags().StringVar(&name, "by", string(workspace.Me), "the `actor`: an agent's name, user, outside, or me")
	cmd.Flags().BoolVar(&head, "head", false, "show HEAD alone")
	cmd.MarkFlagsMutuallyExclusive("by", "head")
	cmd.RunE = func(_ *cobra.Command, args []string) error {
		if head {
			return viewHead(args)
		}
		return withCheckout(nil, func(t target) error {
			actor, err := workspace.ResolveActor.Do(t.Workspace, identity.Actor(name))
			if err != nil {
				return err
			}
			if !cmd.Flags().Changed("by") {
				actor = actor.Session() // a subagent's work builds on its parent's
			}
			return runInView(t, actor, args)
		})
	}
	return cmd
}

// viewHead needs no history, so it works in any repository.
func viewHead(args []string) error {
	t, err := openTarget(".")
	if err != nil {
		return err
	}
	defer t.Close()
	if t.Loose {
		return errors.New("a view needs a git repository of yours, and this folder is in none")
	}
	return runInView(t, "", args)
}

// runInView runs the command. If that fails, this process exits as it did, and runInView does not return.
func runInView(t target, actor identity.Actor, args []string) error {
	here, err := openTarget(".")
	if err != nil {
		return err
	}
	defer here.Close()
	v, err := view.Open(t.remedies(), t.path, actor)
	if err != nil {
		return err
	}
	v.OnFallback = reportFallback
	err = v.Run(view.Command{
		Args: args, Dir: filepath.Join(here.Root, here.path), Stdin: os.Stdin, Stdout: os.Stdout, Stderr: os.Stderr,
	})
	exit, failed := errors.AsType[*exec.ExitError](err)
	if err == nil || failed {
		sayDiscarded(v.Changed())
	}
	v.Close()
	if failed {
		exitLike(exit.ProcessState)
	}
	if start, ok := errors.AsType[*view.StartError](err); ok {
		if start.NotFound {
			return exitError{err, exitNotFound}
		}
		return exitError{err, exitNotExecutable}
	}
	return err
}

func reportFallback(path string, cause error) {
	fmt.Fprintf(os.Stderr, "dshfs: this view is at another path, %s (%s)\n",
		identity.Quote(path), printable(cause.Error()))
}

func sayDiscarded(paths []string) {
	if len(paths) == 0 {
		return
	}
	fmt.Fprintf(os.Stderr, "dshfs: discarded the command's changes to %s: to keep them, run it outside the view\n",
		listSome(paths, maxNamed, identity.Quote))
}
