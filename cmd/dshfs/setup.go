package main

import (
	"fmt"
	"os"
	"os/exec"
	"strings"

	"github.com/spf13/cobra"

	"github.com/dshfs/dshfs/guard/merge"
	"github.com/dshfs/dshfs/identity"
	"github.com/dshfs/dshfs/internal/mcpserver"
	"github.com/dshfs/dshfs/internal/setup"
)

func setupCommand() *cobra.Command {
	var remove, dryRun bool
	cmd := &cobra.Command{
		Use:   "setup [AGENT...]",
		Short: "Wire agents to the guard, so that each session is an actor and its model is told in time",
		Long: "Show, and then add, hooks or a plugin and a short instruction to each agent's own configuration for this user.\n" +
			"AGENT is one of " + strings.Join(setup.Agents(), ", ") + ". With none, it is every one that is installed.",
		ValidArgs: setup.Agents(),
		Args: func(_ *cobra.Command, names []string) error {
			for _, name := range names {
				if _, supported := setup.IsSetUp(name); !supported {
					return fmt.Errorf("%q is none of %s", name, strings.Join(setup.Agents(), ", "))
				}
			}
			return nil
		},
	}
	out := reportFlags(cmd)
	cmd.Flags().BoolVar(&remove, "remove", false, "take them out again")
	cmd.Flags().BoolVarP(&dryRun, "dry-run", "n", false, "only show the changes")
	cmd.RunE = func(_ *cobra.Command, names []string) error {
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
