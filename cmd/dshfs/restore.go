package main

import (
	"context"
	"errors"
	"fmt"
	"io/fs"
	"os"
	"path/filepath"
	"slices"

	"github.com/spf13/cobra"

	"github.com/dshfs/dshfs/guard"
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
				return restoreLoss(cmd.Context(), t, loss)
			case err != nil:
				return err
			}
			return restoreFile(cmd.Context(), t, ref)
		})
	}
	return cmd
}

func restoreFile(ctx context.Context, t target, ref report.Reference) error {
	content, err := workspace.Content.Do(t.Workspace, ref)
	if err == nil {
		err = put(ctx, t, content)
	}
	if err == nil {
		fmt.Println("Restored", t.name(ref.Path))
	}
	return err
}

func restoreLoss(ctx context.Context, t target, loss *report.Loss) error {
	var made []report.LostFolder
	for _, folder := range loss.Folders {
		if os.MkdirAll(filepath.Dir(filepath.Join(t.Root, folder.Path)), 0o777) == nil && os.Mkdir(filepath.Join(t.Root, folder.Path), 0o700) == nil {
			made = append(made, folder)
		}
	}
	failed := 0
	for _, file := range loss.Files {
		var err error
		switch {
		case file.ChangedSince:
			err = fmt.Errorf("%s has changed since, and is left alone: `dshfs log` on it shows its versions", t.name(file.Path))
		case file.Number == report.NoNumber:
			if err = put(ctx, t, report.Content{Path: file.Path, Current: file.Current}); err == nil {
				fmt.Println("Removed", t.name(file.Path))
			}
		default:
			err = restoreFile(ctx, t, file.Reference)
		}
		if err != nil {
			failed++
			fmt.Fprintln(os.Stderr, "dshfs:", printable(err.Error()))
		}
	}
	// Modes come last and innermost first, because one may forbid writing.
	for _, folder := range slices.Backward(made) {
		if err := os.Chmod(filepath.Join(t.Root, folder.Path), folder.Mode); err != nil {
			return err
		}
	}
	if failed > 0 {
		return fmt.Errorf("%s of %d not restored", plural(failed, "file"), len(loss.Files))
	}
	if len(loss.Files)+len(made) == 0 {
		fmt.Printf("Nothing to restore: all that %s destroyed is back.\n", printable(loss.By.String()))
	}
	return nil
}

// put makes a file have this content, or removes it, unless it has changed since the plan was made.
func put(ctx context.Context, t target, c report.Content) error {
	write := workspace.Write{Path: c.Path, Content: []byte(c.Text.Content), Mode: c.Mode, Intent: guard.ReplaceIfUnchanged(c.Current)}
	link := c.Text.Exists && c.Mode&fs.ModeSymlink != 0
	if c.Current.Exists() && (!c.Text.Exists || link || c.Current.Mode&fs.ModeSymlink != 0) {
		if _, err := t.Apply(ctx, workspace.Write{Path: c.Path, Delete: true, Intent: write.Intent}); err != nil {
			return err
		}
		write.Intent = guard.CreateIfAbsent()
	}
	name := filepath.Join(t.Root, c.Path)
	switch {
	case link:
		return errors.Join(os.MkdirAll(filepath.Dir(name), 0o777), os.Symlink(c.Text.Content, name))
	case c.Text.Exists:
		_, err := t.Apply(ctx, write)
		return err
	}
	return nil
}
