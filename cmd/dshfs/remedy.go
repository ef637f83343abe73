package main

import (
	"bufio"
	"context"
	"errors"
	"fmt"
	"os"
	"os/signal"
	"slices"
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
	cmd.Flags().StringVar(&r.digest, "if-plan", "", "fail unless the plan is still the `one` that --dry-run showed")
	return r
}

// remedies prints what it does, with files named as the user would type them.
func (t target) remedies() remedy.Service {
	return remedy.Service{Workspace: t.Workspace, Name: t.name, Say: func(line string) { fmt.Println(printable(line)) }}
}

func (r *remedyOptions) run(ctx context.Context, t target, request remedy.Request) error {
	m := t.remedies()
	caller, err := workspace.Caller.Do(t.Workspace, workspace.None{})
	if err != nil {
		return err
	}
	asks := !r.yes && r.digest == "" && !caller.IsAgent() && isTyped()
	if r.guessed && caller.IsAgent() {
		request.Actor = caller
	}
	for {
		plan, err := m.Plan(request)
		switch {
		case err != nil:
			return err
		case r.digest != "" && r.digest != plan.Digest():
			return exitError{remedy.ErrOutdated, exitRefused}
		case plan.Empty():
		case r.dryRun:
			return showPlan(m, plan, "To do exactly this, run it again with --if-plan "+plan.Digest()+"\n")
		case asks:
			if err := askAbout(m, plan); err != nil {
				return err
			}
		case r.guessed && !r.yes && r.digest == "" && !caller.Includes(plan.By.Actor):
			return errAnothersCommand(m, plan)
		}
		done, err := carry(ctx, m, plan)
		if asks && errors.Is(err, remedy.ErrOutdated) {
			m.Say(remedy.AskingAgain)
			continue
		} else if errors.Is(err, remedy.ErrOutdated) {
			return exitError{err, exitRefused}
		} else if err != nil {
			return err
		}
		return tell(m, done)
	}
}

// carry lets Ctrl-C put back what is half done.
func carry(ctx context.Context, m remedy.Service, plan *remedy.Plan) (remedy.Done, error) {
	ctx, stop := signal.NotifyContext(ctx, os.Interrupt, syscall.SIGTERM, syscall.SIGHUP)
	defer stop()
	return m.Carry(ctx, plan)
}

func tell(m remedy.Service, done remedy.Done) error {
	for _, line := range done.Lines {
		m.Say(line)
	}
	if done.ID != "" {
		m.Say(done.WayBack())
	}
	if done.LeftAlone != nil {
		return fmt.Errorf("left alone %s (`dshfs log FILE` shows a file's versions):\n%s",
			plural(len(done.LeftAlone), "file"), strings.Join(done.LeftAlone, "\n"))
	}
	return nil
}

func errAnothersCommand(m remedy.Service, plan *remedy.Plan) error {
	return errors.Join(showPlan(m, plan, ""),
		fmt.Errorf("nothing was changed, because that command was %s's: add --yes to restore it", plan.By.Actor))
}

func askAbout(m remedy.Service, plan *remedy.Plan) error {
	if err := showPlan(m, plan, "Go ahead? [y/N] "); err != nil {
		return err
	}
	answer, _ := bufio.NewReader(os.Stdin).ReadString('\n') // no answer is a no
	if !slices.Contains([]string{"y", "yes"}, strings.ToLower(strings.TrimSpace(answer))) {
		return errors.New("nothing was changed")
	}
	return nil
}

// showPlan prints the diffs first, so that the list of files is what stays on the screen.
func showPlan(m remedy.Service, plan *remedy.Plan, last string) error {
	preview, err := m.Preview(plan)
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
