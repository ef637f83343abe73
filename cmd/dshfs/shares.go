package main

import (
	"fmt"
	"slices"
	"strings"

	"github.com/spf13/cobra"

	"github.com/dshfs/dshfs/guard/report"
	"github.com/dshfs/dshfs/guard/workspace"
	"github.com/dshfs/dshfs/identity"
)

// findShares returns one actor's uncommitted work at or below the target.
func findShares(t target, actor identity.Actor, use report.Use) ([]report.Share, error) {
	paths := []string{t.path}
	if repo, err := openRepo(t.Root); err == nil {
		if paths, err = repo.dirtyPaths(t.path); err != nil {
			return nil, err
		}
		if use == report.ForCommit {
			paths = slices.DeleteFunc(paths, func(path string) bool { return repo.isFolder(path) }) // other repositories
		}
	}
	shares, err := workspace.Shares.Do(t.Workspace, report.ShareQuery{Actor: actor, Use: use, Paths: paths})
	if err != nil {
		return nil, err
	}
	var problems []string
	for _, share := range shares {
		if share.Problem != "" {
			problems = append(problems, t.name(share.Path)+": "+share.Problem)
		}
	}
	if len(problems) > 0 {
		return nil, fmt.Errorf("nothing was changed, because %s's lines cannot be separated in %s (see `dshfs blame`, or name other paths)",
			actor, strings.Join(problems, "; "))
	}
	return shares, nil
}

func diffCommand() *cobra.Command {
	cmd := &cobra.Command{Use: "diff --by NAME [PATH]", Short: "Show one actor's uncommitted changes", Args: cobra.MaximumNArgs(1)}
	out, actor := reportFlags(cmd), actorFlag(cmd)
	cmd.RunE = func(_ *cobra.Command, args []string) error {
		return withHistory(args, func(t target) error {
			shares, err := findShares(t, *actor, report.ForDiff)
			if err != nil {
				return err
			}
			type fileJSON struct {
				Path exact `json:"path"`
				Diff exact `json:"diff"`
			}
			return out.report(convert(shares, func(s report.Share) fileJSON { return fileJSON{exact(s.Path), exact(s.Diff)} }), func() {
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
	actor := actorFlag(cmd)
	cmd.RunE = func(cmd *cobra.Command, args []string) error {
		return withHistory(args, func(t target) error {
			shares, err := findShares(t, *actor, report.ForUndo)
			if err != nil {
				return err
			}
			if len(shares) == 0 {
				fmt.Printf("%s has no uncommitted changes.\n", printable(string(*actor)))
				return nil
			}
			for _, share := range shares {
				if err := put(cmd.Context(), t, share.Content); err != nil {
					return err
				}
				fmt.Println("Undone in", t.name(share.Path))
			}
			last, err := workspace.Log.Do(t.Workspace, report.LogQuery{Path: shares[len(shares)-1].Path, Limit: 1})
			if len(last) > 0 {
				fmt.Printf("To take this back: dshfs restore --command %s\n", last[0].Command)
			}
			return err
		})
	}
	return cmd
}
