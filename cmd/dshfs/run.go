package main

import (
	"errors"
	"fmt"
	"io/fs"
	"os"
	"os/exec"
	"path/filepath"
	"strings"

	"github.com/spf13/cobra"

	"github.com/dshfs/dshfs/identity"
	"github.com/dshfs/dshfs/internal/guard/workspace"
)

// The shell's exit codes for a command that cannot be run.
const (
	exitNotExecutable = 126
	exitNotFound      = 127
)

func runCommand() *cobra.Command {
	var name string
	var force bool
	cmd := &cobra.Command{
		Use:   "run --as NAME [--force] -- COMMAND...",
		Short: "Run a command as a named agent",
		Long: "Run a command as a named agent. " +
			"dshfs becomes the command, so stdio, signals and the exit code are its own.",
		Args: cobra.MinimumNArgs(1),
		RunE: func(_ *cobra.Command, args []string) error {
			actor, err := identity.ParseActor(name)
			if err != nil {
				return exitError{err, exitUsage}
			}
			return run(identity.Label{Actor: actor, Force: force}, args)
		},
	}
	cmd.Flags().SetInterspersed(false)
	cmd.Flags().StringVar(&name, "as", "", "the agent's name")
	cmd.Flags().BoolVar(&force, "force", false, "refuse none of its writes; what they destroy can be restored")
	_ = cmd.MarkFlagRequired("as")
	return cmd
}

func run(label identity.Label, args []string) error {
	t, err := openTarget(".")
	if err != nil {
		return err
	}
	if t.Mounted() {
		if err := enter(t, label); err != nil {
			return err
		}
	} else if !t.Loose && !t.OptedIn() {
		fmt.Fprintf(os.Stderr, "dshfs: %s is not mounted, so this command is not guarded: run `dshfs mount` on it\n",
			identity.Quote(t.Root))
	}
	t.Close()
	variable, value, _ := strings.Cut(label.Environ(), "=")
	if err := os.Setenv(variable, value); err != nil {
		return err
	}
	program, err := exec.LookPath(args[0])
	if err == nil || errors.Is(err, exec.ErrDot) {
		err = execProgram(program, args)
	}
	if errors.Is(err, exec.ErrNotFound) || errors.Is(err, fs.ErrNotExist) {
		return exitError{fmt.Errorf("%s: command not found", identity.Quote(args[0])), exitNotFound}
	}
	return exitError{fmt.Errorf("cannot run %s: %w", identity.Quote(args[0]), err), exitNotExecutable}
}

// enter registers this process with the daemon under its label. It also changes into the mount, since a shell that was
// in the folder before it was mounted is still underneath it, where nothing is guarded.
func enter(t target, label identity.Label) error {
	dir := filepath.Join(t.Root, t.path)
	if err := os.Chdir(dir); err != nil {
		return err
	}
	if pwd, _ := filepath.EvalSymlinks(os.Getenv("PWD")); pwd != dir {
		if err := os.Setenv("PWD", dir); err != nil {
			return err
		}
	}
	_, err := workspace.Enroll.Do(t.Workspace, label)
	return err
}
