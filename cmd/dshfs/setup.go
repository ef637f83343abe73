package main

import (
	"context"
	"fmt"
	"os"
	"os/exec"
	"slices"
	"strings"

	"github.com/spf13/cobra"

	"github.com/dshfs/dshfs/identity"
	"github.com/dshfs/dshfs/internal/editors"
	"github.com/dshfs/dshfs/internal/guard/merge"
	"github.com/dshfs/dshfs/internal/mcpserver"
	"github.com/dshfs/dshfs/internal/setup"
)

func setupCommand() *cobra.Command {
	var remove, dryRun bool
	known := append(setup.Agents(), editors.Names()...)
	cmd := &cobra.Command{
		Use:   "setup [AGENT|EDITOR...]",
		Short: "Connect agents and editors to the guard",
		Long: "Show, and then add, hooks or a plugin and a short instruction " +
			"to each agent's own configuration for this user.\n" +
			"AGENT is one of " + strings.Join(setup.Agents(), ", ") +
			". With none, it is every one that is installed.\n" +
			"EDITOR is one of " + strings.Join(editors.Names(), ", ") +
			", and gets a plugin that starts `dshfs lsp`. vscode includes Cursor and VSCodium.",
		ValidArgs: known,
		Args: func(_ *cobra.Command, names []string) error {
			for _, name := range names {
				if _, supported := setup.IsSetUp(name); !supported && !slices.Contains(known, name) {
					return fmt.Errorf("%q is none of %s", name, strings.Join(known, ", "))
				}
			}
			return nil
		},
	}
	out := reportFlags(cmd)
	cmd.Flags().BoolVar(&remove, "remove", false, "take them out again")
	cmd.Flags().BoolVarP(&dryRun, "dry-run", "n", false, "only show the changes")
	cmd.RunE = func(_ *cobra.Command, names []string) error {
		if at := slices.Index(names, editors.VSCode); at >= 0 {
			if err := setUpVSCode(cmd.Context(), remove, dryRun); err != nil || len(names) == 1 {
				return err
			}
			names = slices.Delete(names, at, at+1)
		}
		if len(names) == 0 {
			names = setup.Installed()
		}
		if len(names) == 0 && !remove {
			return fmt.Errorf("found none of %s: name the one to set up", strings.Join(setup.Agents(), ", "))
		}
		plan, err := setup.Prepare(names, commandName(), remove)
		if err != nil {
			return err
		}
		type changeJSON struct {
			Path exact `json:"path"`
			Diff exact `json:"diff"`
		}
		changes := convert(plan.Changes, func(c setup.Change) changeJSON {
			name := identity.Quote(c.Path)
			return changeJSON{exact(c.Path), exact(merge.Unified(name, name, c.Before, c.After))}
		})
		out.noPager = true
		err = out.report(changes, func() {
			for _, change := range changes {
				out.diff(string(change.Diff))
			}
			if len(changes) == 0 {
				out.line("Nothing to change.")
			}
		})
		if err != nil || dryRun || len(changes) == 0 {
			return err
		}
		if err := plan.Apply(cmd.Context()); err != nil {
			return err
		}
		fmt.Fprintln(os.Stderr, strings.Join(append([]string{"Done."}, plan.Next...), "\n"))
		return nil
	}
	return cmd
}

func setUpVSCode(ctx context.Context, remove, dryRun bool) error {
	found, err := editors.FindVSCodes()
	if err != nil {
		return err
	}
	// An editor that is started from a desktop often has another PATH than a terminal.
	dshfs, err := exec.LookPath(commandName())
	for _, editor := range found {
		switch {
		case err != nil:
		case dryRun:
			fmt.Fprintf(os.Stderr, "Would change the extensions of %s.\n", editor)
		case remove:
			fmt.Fprintf(os.Stderr, "Removing the extension from %s.\n", editor)
			err = editors.RemoveExtension(ctx, editor)
		default:
			fmt.Fprintf(os.Stderr, "Installing the extension in %s. Reload its windows afterwards.\n", editor)
			err = editors.InstallExtension(ctx, editor, dshfs)
		}
	}
	return err
}

// commandName is how an agent can run this program: by name if PATH has it, so that upgrades are followed.
func commandName() string {
	self, err := os.Executable()
	if _, missing := exec.LookPath("dshfs"); missing == nil || err != nil {
		return "dshfs"
	}
	return self
}

func mcpCommand() *cobra.Command {
	return &cobra.Command{
		Use:   "mcp",
		Short: "Serve versioned read, write and edit over MCP, on stdio",
		Args:  cobra.NoArgs,
		RunE:  func(cmd *cobra.Command, _ []string) error { return mcpserver.Serve(cmd.Context(), version()) },
	}
}
