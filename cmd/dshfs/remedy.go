package main

import (
	"context"
	"errors"
	"fmt"
	"os"
	"os/signal"
	"strings"
	"syscall"

	"github.com/spf13/cobra"

	"github.com/dshfs/dshfs/internal/guard/remedy"
	"github.com/dshfs/dshfs/internal/guard/workspace"
)

// remedyOptions is how restore, undo and resolve show a plan, ask, and carry it out.
type remedyOptions struct {
	yes, dryRun bool
	digest      string
	// guessed is set if the user has not said what to restore.
	guessed bool
}

func remedyFlags(cmd *cobra.Command) *remedyOptions {
	r := &remedyOptions{}
	cmd.Flags().BoolVarP(&r.yes, "yes", "y", false, "do not ask")
	cmd.Flags().BoolVar(&r.dryRun, "dry-run", false, "show what would change, and change nothing")
	cmd.Flags().StringVar(&r.digest, "if-plan", "", "fail unless the plan still has the `digest` that --dry-run showed")
	return r
}

// remedies returns a service that prints what it does, with files named as the user would type them.
func (t target) remedies() remedy.Service {
	say := func(line string) { fmt.Println(printable(line)) }
	return remedy.Service{Workspace: t.Workspace, Name: t.name, Say: say}
}

// run plans a remedy, asks about it if a person has typed the command, and carries it out. If files change while the
// person is deciding, it shows the new plan and asks again.
func (r *remedyOptions) run(ctx context.Context, t target, request remedy.Request) error {
	remedies := t.remedies()
	caller, err := workspace.Caller.Do(t.Workspace, workspace.None{})
	if err != nil {
		return err
	}
	asks := !r.yes && r.digest == "" && !caller.IsAgent() && isTyped()
	if r.guessed && caller.IsAgent() {
		request.Actor = caller
	}
	for {
		plan, err := remedies.Plan(request)
		switch {
		case err != nil:
			return err
		case r.digest != "" && r.digest != plan.Digest():
			return exitError{remedy.ErrOutdated, exitRefused}
		case plan.Empty():
		case r.dryRun:
			return showPlan(remedies, plan, "To do exactly this, run it again with --if-plan "+plan.Digest()+"\n")
		case asks:
			if err := askAbout(remedies, plan); err != nil {
				return err
			}
		case r.guessed && !r.yes && r.digest == "" && !caller.Includes(plan.By.Actor):
			return refuseOthersCommand(remedies, plan)
		}
		done, err := execute(ctx, remedies, plan)
		outdated := errors.Is(err, remedy.ErrOutdated)
		switch {
		case outdated && asks:
			remedies.Say(remedy.OutdatedMessage)
		case outdated:
			return exitError{err, exitRefused}
		case err != nil:
			return err
		default:
			return printResult(remedies, done)
		}
	}
}

// execute carries out a plan. At Ctrl-C it puts back what is half done, in place of dying.
func execute(ctx context.Context, remedies remedy.Service, plan *remedy.Plan) (remedy.Result, error) {
	ctx, stop := signal.NotifyContext(ctx, os.Interrupt, syscall.SIGTERM, syscall.SIGHUP)
	defer stop()
	return remedies.Execute(ctx, plan)
}

func printResult(remedies remedy.Service, done remedy.Result) error {
	for _, line := range done.Lines {
		remedies.Say(line)
	}
	if done.ID != "" {
		remedies.Say(done.TakeBackHint())
	}
	if done.LeftAlone != nil {
		return fmt.Errorf("left alone %s (`dshfs log FILE` shows a file's versions):\n%s",
			plural(len(done.LeftAlone), "file"), strings.Join(done.LeftAlone, "\n"))
	}
	return nil
}

func refuseOthersCommand(remedies remedy.Service, plan *remedy.Plan) error {
	return errors.Join(showPlan(remedies, plan, ""),
		fmt.Errorf("nothing was changed, because that command was %s's: add --yes to restore it", plan.By.Actor))
}

func askAbout(remedies remedy.Service, plan *remedy.Plan) error {
	if err := showPlan(remedies, plan, "Go ahead? [y/N] "); err != nil {
		return err
	}
	if !readYes() {
		return errors.New("nothing was changed")
	}
	return nil
}

// showPlan prints the diffs first, so that the list of files is what stays on the screen.
func showPlan(remedies remedy.Service, plan *remedy.Plan, last string) error {
	preview, err := remedies.Preview(plan)
	if err != nil {
		return err
	}
	out := &output{color: "auto", noPager: true}
	return out.report(nil, func() {
		for _, item := range preview.Items {
			out.diff(item.Diff)
		}
		out.line("%s:", out.paint(bold, preview.Title))
		for _, item := range preview.Items {
			out.line("  %s %s", item.Verb, out.paint("", item.Name))
		}
		for _, line := range preview.LeftAlone {
			out.line("  %s", out.paint(yellow, "leave alone "+line))
		}
		fmt.Fprint(out, last)
	})
}
