package main

import (
	"context"
	"fmt"
	"slices"
	"time"

	"github.com/spf13/cobra"

	"github.com/dshfs/dshfs/guard"
	"github.com/dshfs/dshfs/guard/merge"
	"github.com/dshfs/dshfs/guard/report"
	"github.com/dshfs/dshfs/guard/workspace"
	"github.com/dshfs/dshfs/identity"
)

type conflictJSON struct {
	ID   string    `json:"id"`
	Path exact     `json:"path"`
	Time time.Time `json:"time"`
	authorJSON
	Code    string `json:"code"`
	Reason  string `json:"reason"`
	Merges  bool   `json:"mergesCleanly"`
	Content exact  `json:"content"`
	Diff    exact  `json:"diff"`
}

func conflictsCommand() *cobra.Command {
	cmd := &cobra.Command{Use: "conflicts [PATH]", Short: "List refused content that is not in its file yet", Args: cobra.MaximumNArgs(1)}
	out := reportFlags(cmd)
	cmd.RunE = func(_ *cobra.Command, args []string) error {
		return withHistory(args, func(t target) error {
			conflicts, err := workspace.Conflicts.Do(t.Workspace, t.path)
			if err != nil {
				return err
			}
			slices.Reverse(conflicts)
			view := convert(conflicts, func(c report.Conflict) conflictJSON {
				return conflictJSON{c.Conflict, exact(c.Path), c.Time, authorView(c.Author), c.Code, c.Reason, c.Clean, exact(c.Refused), exact(c.Diff)}
			})
			return out.report(view, func() { printConflicts(out, t, conflicts) })
		})
	}
	return cmd
}

func printConflicts(out *output, t target, conflicts []report.Conflict) {
	if len(conflicts) == 0 {
		out.line("No conflicts.")
	}
	for _, c := range conflicts {
		outlook := "overlaps the current content"
		if c.Clean {
			outlook = "merges cleanly"
		}
		if guard.Reason(c.Reason) == guard.ReasonInterrupted {
			outlook = "was cut short, and may be incomplete"
		}
		out.line("%s  %s  %s: %s", out.paint(yellow, t.name(c.Path)+"@"+c.Conflict), clock(c.Time), out.paint(cyan, c.Author.String()), outlook)
		out.diff(c.Diff)
		out.line("")
	}
}

type resolution struct{ markers, take, discard, all bool }

func resolveCommand() *cobra.Command {
	var how resolution
	cmd := &cobra.Command{
		Use:   "resolve FILE[@ID]",
		Short: "Merge refused content back into its file",
		Long:  "Merge a file's latest refused content, or the one with this id, back into it. If that is not clean, nothing is changed.",
		Args:  cobra.ExactArgs(1),
	}
	cmd.Flags().BoolVar(&how.markers, "markers", false, "write conflict markers where the merge is not clean")
	cmd.Flags().BoolVar(&how.take, "take", false, "replace the file with the refused content")
	cmd.Flags().BoolVar(&how.discard, "discard", false, "leave the file as it is, and drop the conflict")
	cmd.Flags().BoolVar(&how.all, "all", false, "do so for every conflict of the file or folder, oldest first")
	cmd.MarkFlagsMutuallyExclusive("markers", "take", "discard")
	cmd.RunE = func(cmd *cobra.Command, args []string) error {
		file, ref, _ := splitReference(args[0])
		return withHistory([]string{file}, func(t target) error { return how.resolveAll(cmd.Context(), t, ref.Conflict) })
	}
	return cmd
}

func (how resolution) resolveAll(ctx context.Context, t target, id string) error {
	var conflicts []report.Conflict
	for done := 0; ; done++ {
		// Each merge changes what the next is merged into.
		if done == 0 || !how.discard {
			var err error
			if conflicts, err = workspace.Conflicts.Do(t.Workspace, t.path); err != nil {
				return err
			}
		}
		conflicts = slices.DeleteFunc(conflicts, func(c report.Conflict) bool { return id != "" && c.Conflict != id })
		switch {
		case len(conflicts) == 0 && done > 0:
			return nil
		case len(conflicts) == 0:
			return fmt.Errorf("%s has no such conflict: `dshfs conflicts` lists them", t.name(t.path))
		case !how.all:
			return how.resolve(ctx, t, conflicts[len(conflicts)-1])
		}
		if err := how.resolve(ctx, t, conflicts[0]); err != nil {
			return err
		}
		conflicts = conflicts[1:]
	}
}

func (how resolution) resolve(ctx context.Context, t target, c report.Conflict) error {
	name, content, outcome := t.name(c.Path), c.Merged, "Merged into"
	chosen := how.take || how.discard
	switch {
	case how.discard:
		outcome = "Discarded the refused content of"
	case how.take:
		content, outcome = c.Refused, "Replaced"
	case !c.Clean && how.markers && c.Merged != "" && merge.IsText(c.Merged) && merge.IsText(c.Refused):
		outcome = "Left conflict markers in"
	case !c.Clean:
		return fmt.Errorf("the refused content of %s overlaps what is there now, so nothing was changed: use --markers, --take or --discard", name)
	}
	if !chosen && guard.Reason(c.Reason) == guard.ReasonInterrupted && len(c.Refused) < int(c.Before.Version.Size) {
		return fmt.Errorf("that save of %s was cut short, so a merge could drop the end of the file: check it with `dshfs conflicts`, then use --take or --discard", name)
	}
	if !how.discard {
		// The lines are their writer's, whoever brings them in.
		author := workspace.Open(t.Place, identity.Label{Actor: c.Actor})
		defer author.Close()
		if _, err := author.Apply(ctx, workspace.Write{Path: c.Path, Content: []byte(content), Intent: guard.ReplaceIfUnchanged(c.Current)}); err != nil {
			return err
		}
	}
	_, err := workspace.DropConflict.Do(t.Workspace, c.Conflict)
	if err == nil {
		fmt.Println(outcome, name)
	}
	return err
}
