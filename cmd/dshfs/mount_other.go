//go:build !linux

package main

import (
	"errors"

	"github.com/spf13/cobra"

	"github.com/dshfs/dshfs/internal/guard/workspace"
)

var errNoMount = errors.New("mounting needs FUSE, which dshfs can use only on Linux: " + useHooks)

func mountingCommands() []*cobra.Command {
	return convert([]string{"mount", "unmount", "demo"}, func(name string) *cobra.Command {
		return &cobra.Command{
			Use: name, Short: "Only on Linux", DisableFlagParsing: true,
			RunE: func(*cobra.Command, []string) error { return errNoMount },
		}
	})
}

func examineMounting(place workspace.Place) []finding {
	if place.OptedIn() {
		return nil
	}

	return []finding{newFinding("fuse", "warning", errNoMount, "")}
}

func underneath(_, _ string) []process { return nil }
