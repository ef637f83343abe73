package main

import (
	"github.com/spf13/cobra"

	"github.com/dshfs/dshfs/guard/report"
	"github.com/dshfs/dshfs/internal/guard/remedy"
)

func diffCommand() *cobra.Command {
	cmd := &cobra.Command{
		Use:   "diff --by NAME [PATH]",
		Short: "Show one actor's uncommitted changes",
		Args:  cobra.MaximumNArgs(1),
	}
	out, actor := reportFlags(cmd), actorFlag(cmd)
	cmd.RunE = func(_ *cobra.Command, args []string) error {
		return withCheckout(args, func(t target) error {
			shares, err := t.remedies().Shares(t.path, *actor, report.ForDiff)
			if err != nil {
				return err
			}
			type fileJSON struct {
				Path exact `json:"path"`
				Diff exact `json:"diff"`
			}
			files := convert(shares, func(s report.Share) fileJSON { return fileJSON{exact(s.Path), exact(s.Diff)} })
			return out.report(files, func() {
				for _, share := range shares {
					out.diff(share.Diff)
				}
			})
		})
	}
	return cmd
}

func undoCommand() *cobra.Command {
	cmd := &cobra.Command{
		Use:   "undo --by NAME [PATH]",
		Short: "Take back one actor's uncommitted changes, and nobody else's",
		Long:  "Take back one actor's uncommitted changes. If any overlaps another actor's, nothing is changed.",
		Args:  cobra.MaximumNArgs(1),
	}
	actor, flags := actorFlag(cmd), remedyFlags(cmd)
	cmd.RunE = func(cmd *cobra.Command, args []string) error {
		return withCheckout(args, func(t target) error {
			return flags.run(cmd.Context(), t, remedy.Request{Action: remedy.Undo, Path: t.path, Actor: *actor})
		})
	}
	return cmd
}
