package main

import (
	"slices"
	"time"

	"github.com/spf13/cobra"

	"github.com/dshfs/dshfs/guard/report"
	"github.com/dshfs/dshfs/internal/guard/remedy"
	"github.com/dshfs/dshfs/internal/guard/workspace"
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
	cmd := &cobra.Command{
		Use:   "conflicts [PATH]",
		Short: "List refused content that is not in its file yet",
		Args:  cobra.MaximumNArgs(1),
	}
	out := reportFlags(cmd)
	cmd.RunE = func(_ *cobra.Command, args []string) error {
		return withHistory(args, func(t target) error {
			conflicts, err := workspace.Conflicts.Do(t.Workspace, t.path)
			if err != nil {
				return err
			}
			slices.Reverse(conflicts)
			view := convert(conflicts, func(c report.Conflict) conflictJSON {
				return conflictJSON{
					c.Conflict, exact(c.Path), c.Time, authorView(c.Author), c.Code, c.Reason, c.Clean,
					exact(c.Refused), exact(c.Diff),
				}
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
		out.line("%s  %s  %s: %s", out.paint(yellow, t.name(c.Path)+"@"+c.Conflict), clock(c.Time),
			out.paint(cyan, c.Author.String()), c.Outlook())
		out.diff(c.Diff)
		out.line("")
	}
}

func resolveCommand() *cobra.Command {
	var markers, take, discard, all bool
	cmd := &cobra.Command{
		Use:   "resolve FILE[@ID]",
		Short: "Merge refused content back into its file",
		Long: "Merge a file's latest refused content, or the one with this id, back into it. " +
			"If that is not clean, nothing is changed.",
		Args: cobra.ExactArgs(1),
	}
	cmd.Flags().BoolVar(&markers, "markers", false, "write conflict markers where the merge is not clean")
	cmd.Flags().BoolVar(&take, "take", false, "replace the file with the refused content")
	cmd.Flags().BoolVar(&discard, "discard", false, "leave the file as it is, and drop the conflict")
	cmd.Flags().BoolVar(&all, "all", false, "do so for every conflict of the file or folder, oldest first")
	cmd.MarkFlagsMutuallyExclusive("markers", "take", "discard")
	flags := remedyFlags(cmd)
	cmd.RunE = func(cmd *cobra.Command, args []string) error {
		file, ref, _ := splitReference(args[0])
		request := remedy.Request{Action: remedy.Resolve, Conflict: ref.Conflict, All: all, Way: report.Merge}
		switch {
		case markers:
			request.Way = report.Markers
		case take:
			request.Way = report.Take
		case discard:
			request.Way = report.Discard
		}
		return withHistory([]string{file}, func(t target) error {
			request.Path = t.path
			return flags.run(cmd.Context(), t, request)
		})
	}
	return cmd
}
