package main

import (
	"errors"
	"fmt"
	"os"

	"github.com/spf13/cobra"

	"github.com/dshfs/dshfs/internal/guard/history"
	"github.com/dshfs/dshfs/internal/guard/workspace"
)

func forgetCommand() *cobra.Command {
	var yes bool
	cmd := &cobra.Command{
		Use:   "forget PATH",
		Short: "Erase a file's or folder's content from history, for good",
		Long: "Erase from history every version of a file, or of the files in a folder, " +
			"with their conflicts and the\n" +
			"lines that records quote. The file itself stays, and so does the log of who changed it.",
		Args: cobra.ExactArgs(1),
	}
	cmd.Flags().BoolVarP(&yes, "yes", "y", false, "do not ask")
	cmd.RunE = func(_ *cobra.Command, args []string) error {
		return withHistory(args, func(t target) error { return forget(t, yes) })
	}
	return cmd
}

func forget(t target, yes bool) error {
	found, err := workspace.WouldForget.Do(t.Workspace, t.path)
	if err != nil {
		return err
	}
	if len(found.Paths) == 0 {
		return fmt.Errorf("history has nothing of %s", t.name(t.path))
	}
	if !yes {
		if err := askToForget(describeForgotten(t, found)); err != nil {
			return err
		}
	}
	if found, err = workspace.Forget.Do(t.Workspace, t.path); err != nil {
		return fmt.Errorf("%s is not forgotten yet: %w", t.name(t.path), err)
	}
	_, err = fmt.Println("Erased", describeForgotten(t, found))
	return err
}

func askToForget(what string) error {
	if !isTerminal(os.Stdin) {
		return usageError("this would erase, for good, %s: add --yes to do that", what)
	}
	fmt.Fprintf(os.Stderr, "This erases %s\nThat cannot be taken back. Erase? [y/N] ", what)
	if !readYes() {
		return errors.New("nothing was erased")
	}
	return nil
}

func describeForgotten(t target, f history.Forgotten) string {
	names := listSome(f.Paths, 10, t.name)
	return fmt.Sprintf("%s and %s of %s", plural(f.Versions, "version"), plural(f.Conflicts, "conflict"), names)
}
