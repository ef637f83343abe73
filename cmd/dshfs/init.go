package main

import (
	"fmt"
	"os"

	"github.com/spf13/cobra"

	"github.com/dshfs/dshfs/identity"
	"github.com/dshfs/dshfs/internal/guard/workspace"
)

func initCommand() *cobra.Command {
	return &cobra.Command{
		Use:   "init [DIR]",
		Short: "Guard a workspace through agents' hooks, with no mount",
		Long: "Have the hooks that `dshfs setup` installs guard the repository of DIR, " +
			"or DIR itself if it is in none.\n" +
			"This is for systems without FUSE. A workspace that has been mounted does not need it.",
		Args: cobra.MaximumNArgs(1),
		RunE: func(_ *cobra.Command, args []string) error {
			dir, err := resolve(append(args, ".")[0])
			if err != nil {
				return err
			}
			if info, err := os.Stat(dir); err != nil || !info.IsDir() {
				return fmt.Errorf("%s is not a folder", identity.Quote(dir))
			}
			place, _ := workspace.Locate(dir)
			if place.Foreign != "" {
				return fmt.Errorf("%s is mounted by another user", identity.Quote(place.Foreign))
			}
			if place.Loose {
				place = workspace.Place{Root: dir}
			}
			ws := workspace.Open(place, identity.Label{})
			defer ws.Close()
			if err := ws.Init(); err != nil {
				return err
			}
			fmt.Printf("Agents' hooks guard %s. `dshfs setup` installs them.\n", identity.Quote(ws.Root))
			return nil
		},
	}
}
