package main

import (
	"fmt"

	"github.com/spf13/cobra"

	"github.com/dshfs/dshfs/guard/mend"
	"github.com/dshfs/dshfs/guard/report"
	"github.com/dshfs/dshfs/guard/workspace"
)

func restoreCommand() *cobra.Command {
	var command string
	cmd := &cobra.Command{
		Use:   "restore [FILE[@N] | DIR] [--command ID]",
		Short: "Bring back a file, a folder, or all that one command destroyed",
		Long: "Bring back earlier content, with its mode. For a file that is @1 unless you say. For a folder, or with no\n" +
			"argument, it is what the last destructive command did there. What a restore replaces is kept too.",
		Args: cobra.MaximumNArgs(1),
	}
	cmd.Flags().StringVar(&command, "command", "", "restore what the command with this `id` destroyed; the log shows ids")
	cmd.RunE = func(cmd *cobra.Command, args []string) error {
		var ref report.Reference
		explicit := false
		if len(args) > 0 {
			args[0], ref, explicit = splitReference(args[0])
		}
		return withHistory(args, func(t target) error {
			loss, err := workspace.Lost.Do(t.Workspace, report.LossQuery{Path: t.path, Command: command})
			switch ref.Path = t.path; {
			case explicit && loss != nil, command != "" && loss == nil && err == nil:
				return usageError("@N goes with a file, and --command with a folder")
			case loss != nil:
				return t.mender().RestoreLoss(cmd.Context(), loss)
			case err != nil:
				return err
			}
			return t.mender().Restore(cmd.Context(), ref)
		})
	}
	return cmd
}

// mender prints what it does, with files named as the user would type them.
func (t target) mender() mend.Mender {
	return mend.Mender{Workspace: t.Workspace, Name: t.name, Say: func(line string) { fmt.Println(printable(line)) }}
}
