package main

import (
	"fmt"
	"io"
	"os"
	"strings"
	"syscall"
	"time"

	"github.com/spf13/cobra"

	"github.com/dshfs/dshfs/identity"
	"github.com/dshfs/dshfs/internal/adapters"
	"github.com/dshfs/dshfs/internal/guard/workspace"
)

func hookCommand() *cobra.Command {
	var plain bool
	cmd := &cobra.Command{
		Use:   "hook [AGENT [EVENT]]",
		Short: "Report an agent's step to the guard, and tell its model what it must know",
		Long: "Read a hook event of AGENT on stdin, report it to the guard, and answer in kind.\n" +
			"AGENT is one of " + strings.Join(adapters.Agents(), ", ") + ". Only copilot needs EVENT.\n" +
			"With no AGENT, only tell the caller of its refused writes and lost lines, each once.\n" +
			"With nothing to tell it prints nothing. It never fails the agent.",
		Args: cobra.MaximumNArgs(2),
		Run: func(_ *cobra.Command, args []string) {
			h := adapters.Hook{
				Report: workspace.Report, Mounted: isMounted, After: time.After, Stdout: os.Stdout, Stderr: os.Stderr,
			}
			var payload []byte
			if !plain && !isTerminal(os.Stdin) {
				payload, _ = io.ReadAll(os.Stdin) // after a failure it is cut short, and is reported as malformed
			}
			if len(args) > 0 && !plain {
				h.Run(args[0], strings.Join(args[1:], ""), payload)
				return
			}
			dir, _ := syscall.Getwd() // os.Getwd stats the folder, and would hang on a stalled mount
			if wasEvent := h.RunAnonymous(payload, dir); wasEvent {
				return
			}
			if notices := h.Tell(dir); notices != "" {
				fmt.Println(printable(notices))
			}
		},
	}
	cmd.Flags().BoolVar(&plain, "text", false, "read no event, and print plain text")
	return cmd
}

func isMounted(dir string) bool {
	target, err := identity.Resolve("/", dir)
	if err != nil {
		return true // a dead mount cannot be looked into
	}
	place, _ := workspace.Locate(target.Key)
	return place.Mounted()
}
