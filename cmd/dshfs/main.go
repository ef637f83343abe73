// Command dshfs mounts a guarded workspace, and reports on it.
//
// rootCommand lists the subcommands, each of which is built by a function named after it. Most find their workspace
// through target.go, and print through output.go.
package main

import (
	"errors"
	"fmt"
	"os"
	"runtime/debug"
	"strings"

	"github.com/spf13/cobra"

	"github.com/dshfs/dshfs/guard"
)

const (
	exitFailed  = 1
	exitUsage   = 2
	exitRefused = 3
)

// exitError is an error with an exit code of its own.
type exitError struct {
	error
	code int
}

func usageError(format string, args ...any) error {
	return exitError{fmt.Errorf(format, args...), exitUsage}
}

func main() {
	// cobra does not mark its usage errors. Any error from before a command has started is one.
	started := false
	root := rootCommand()
	root.PersistentPreRunE = func(cmd *cobra.Command, _ []string) error {
		err := errors.Join(cmd.ValidateRequiredFlags(), cmd.ValidateFlagGroups())
		started = err == nil
		return err
	}
	cmd, err := root.ExecuteC()
	if err == nil {
		return
	}
	code, message := exitFailed, err.Error()
	if own, ok := errors.AsType[exitError](err); ok {
		code = own.code
	} else if guard.IsRefusal(err) {
		code = exitRefused
	} else if !started {
		code = exitUsage
		message = fmt.Sprintf("%s: see `%s --help`", strings.Join(strings.Fields(message), " "), cmd.CommandPath())
	}
	fmt.Fprintln(os.Stderr, "dshfs:", printable(message))
	os.Exit(code)
}

func rootCommand() *cobra.Command {
	root := &cobra.Command{
		Use:   "dshfs",
		Short: "A filesystem that refuses stale writes",
		Long: "dshfs mounts a checkout over itself, and refuses any write that rests on an outdated read.\n\n" +
			"Exit codes: 0 done, 1 failed, 2 usage, 3 refused by the guard.",
		SilenceErrors: true,
		SilenceUsage:  true,
		Version:       version(),
	}
	for _, group := range []struct {
		title    string
		commands []*cobra.Command
	}{
		{"Mounting:", append(mountingCommands(), statusCommand(), doctorCommand())},
		{"Writing:", []*cobra.Command{runCommand(), statCommand(), writeCommand(), whyCommand(), allowCommand()}},
		{"History:", []*cobra.Command{
			logCommand(), showCommand(), restoreCommand(), blameCommand(), diffCommand(), undoCommand(),
			commitCommand(), conflictsCommand(), resolveCommand(), watchCommand(), forgetCommand(),
		}},
		{"Testing:", []*cobra.Command{viewCommand()}},
		{"Other agents:", []*cobra.Command{setupCommand(), initCommand(), hookCommand(), mcpCommand()}},
		{"Editors:", []*cobra.Command{lspCommand()}},
	} {
		root.AddGroup(&cobra.Group{ID: group.title, Title: group.title})
		for _, command := range group.commands {
			command.GroupID = group.title
			root.AddCommand(command)
		}
	}
	return root
}

func version() string {
	if info, ok := debug.ReadBuildInfo(); ok && info.Main.Version != "" {
		return info.Main.Version
	}
	return "(devel)"
}
