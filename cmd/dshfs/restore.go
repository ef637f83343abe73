package main

import (
	"errors"
	"os"
	"path/filepath"

	"github.com/spf13/cobra"

	"github.com/dshfs/dshfs/guard/report"
	"github.com/dshfs/dshfs/internal/guard/remedy"
)

func restoreCommand() *cobra.Command {
	var command string
	cmd := &cobra.Command{
		Use:   "restore [FILE[@N] | DIR] [--command ID]",
		Short: "Bring back a file, a folder, or all that one command destroyed",
		Long: "Bring back earlier content, with its mode. For a file that is @1 unless you say. " +
			"For a folder, or with no\n" +
			"argument, it is what the last destructive command did there. With the id of a restore, an undo or a\n" +
			"resolve, --command takes that back.",
		Args: cobra.MaximumNArgs(1),
	}
	cmd.Flags().StringVar(&command, "command", "",
		"restore what the command with this `id` destroyed; the log shows ids")
	flags := remedyFlags(cmd)
	cmd.RunE = func(cmd *cobra.Command, args []string) error {
		var ref report.Reference
		explicit := false
		if len(args) > 0 {
			args[0], ref, explicit = splitReference(args[0])
		}
		flags.guessed = len(args) == 0 && command == ""
		return withHistory(args, func(t target) error {
			if !explicit {
				request := remedy.Request{Action: remedy.Recover, Path: t.path, Command: command}
				err := flags.run(cmd.Context(), t, request)
				if !errors.Is(err, remedy.ErrNotFolder) {
					return err
				}
			}
			if command != "" || explicit && isFolder(t) {
				return usageError("@N goes with a file, and --command with a folder")
			}
			request := remedy.Request{Action: remedy.Restore, Path: t.path, Number: ref.Number, Conflict: ref.Conflict}
			return flags.run(cmd.Context(), t, request)
		})
	}
	return cmd
}

func isFolder(t target) bool {
	info, err := os.Lstat(filepath.Join(t.Root, t.path))
	return err == nil && info.IsDir()
}
