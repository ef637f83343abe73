package main

import (
	"os"
	"os/signal"
	"strings"
	"syscall"

	"github.com/spf13/cobra"

	"github.com/dshfs/dshfs/internal/guard/commit"
)

func commitCommand() *cobra.Command {
	var messages []string
	options := commit.Options{Stdout: os.Stdout, Stderr: os.Stderr, OnFallback: reportFallback}
	cmd := &cobra.Command{
		Use:   "commit --by NAME -m MESSAGE [--check COMMAND] [PATH]",
		Short: "Commit one actor's lines, and nobody else's",
		Long: "Commit one actor's lines. What is staged stays staged. git's hooks run in a view of the commit,\n" +
			"and what they fix there is carried back into the checkout. With --by me, the actor is the caller.",
		Example: `  dshfs commit --by api -m "Add /health" --check "npm test"`,
		Args:    cobra.MaximumNArgs(1),
	}
	actor := actorFlag(cmd)
	cmd.Flags().StringArrayVarP(&messages, "message", "m", nil, "the commit message")
	cmd.Flags().StringVar(&options.Check, "check", "",
		"commit only if this shell `command` passes on exactly what would be committed")
	_ = cmd.MarkFlagRequired("message")
	cmd.RunE = func(_ *cobra.Command, args []string) error {
		if cmd.Flags().Changed("check") && strings.TrimSpace(options.Check) == "" {
			return usageError("--check needs a command") // `--check "$UNSET"` must not commit unchecked
		}
		// Dying at a signal could leave git's locks behind.
		ctx, stop := signal.NotifyContext(cmd.Context(), os.Interrupt, syscall.SIGTERM, syscall.SIGHUP)
		defer stop()
		return withCheckout(args, func(t target) error {
			options.Actor, options.Path = *actor, t.path
			options.Message = strings.Join(messages, "\n\n")
			options.CheckDir, _ = workingDir()
			_, err := commit.Make(ctx, t.remedies(), options)
			return err
		})
	}
	return cmd
}
