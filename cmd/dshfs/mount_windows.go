package main

import (
	"errors"

	"github.com/spf13/cobra"

	"github.com/dshfs/dshfs/guard/workspace"
)

var errNoMount = errors.New("mounting needs FUSE, which dshfs cannot use on Windows: " + useHooks)

func mountingCommands() []*cobra.Command {
	return convert([]string{"mount", "unmount", "demo"}, func(name string) *cobra.Command {
		return &cobra.Command{
			Use: name, Short: "Not available on Windows", DisableFlagParsing: true,
			RunE: func(*cobra.Command, []string) error { return errNoMount },
		}
	})
}

func examineMounting(workspace.Place) []finding {
	return []finding{examined("fuse", "warning", errNoMount, "")}
}

func underneath(_, _ string) []process { return nil }
