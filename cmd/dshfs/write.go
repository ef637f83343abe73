package main

import (
	"errors"
	"fmt"
	"os"

	"github.com/spf13/cobra"

	"github.com/dshfs/dshfs/guard"
	"github.com/dshfs/dshfs/identity"
	"github.com/dshfs/dshfs/internal/guard/workspace"
	"github.com/dshfs/dshfs/publish"
)

// maxWrite bounds what write holds in memory.
const maxWrite = 1 << 30

type versionJSON struct {
	Path    exact            `json:"path"`
	Version identity.Version `json:"version"`
}

func printVersion(out *output, file string, version identity.Version) error {
	out.noPager = true
	return out.report(versionJSON{exact(file), version}, func() { out.line("%s", version) })
}

func statCommand() *cobra.Command {
	cmd := &cobra.Command{Use: "stat FILE", Short: "Print a file's version", Args: cobra.ExactArgs(1)}
	out := reportFlags(cmd)
	cmd.RunE = func(_ *cobra.Command, args []string) error {
		t, err := openTarget(args[0])
		if err != nil {
			return err
		}
		defer t.Close()
		stat, err := t.Stat(t.path)
		if err == nil && !stat.Exists() {
			const message = "no such file: `dshfs write --if-absent` creates it"
			return &guard.Error{Code: guard.NotFound, Path: args[0], Message: message}
		}
		if err != nil {
			return guard.Classify(args[0], err)
		}
		return printVersion(out, args[0], stat.Version)
	}
	return cmd
}

func writeCommand() *cobra.Command {
	var version string
	var absent bool
	cmd := &cobra.Command{
		Use:   "write FILE (--if-version VERSION | --if-absent)",
		Short: "Replace or create a file from stdin, if it is as expected",
		Long: "Replace or create a file from stdin, if it is as expected, and print its new version. " +
			"It needs no mount.",
		Args: cobra.ExactArgs(1),
	}
	out := reportFlags(cmd)
	cmd.Flags().StringVar(&version, "if-version", "", "replace the file only if this is still its `version`")
	cmd.Flags().BoolVar(&absent, "if-absent", false, "create the file only if there is none")
	cmd.MarkFlagsOneRequired("if-version", "if-absent")
	cmd.MarkFlagsMutuallyExclusive("if-version", "if-absent")
	cmd.RunE = func(cmd *cobra.Command, args []string) error {
		intent := guard.CreateIfAbsent()
		if !absent {
			expected, err := identity.ParseVersion(version)
			if err != nil {
				return usageError("%w, as `dshfs stat` prints it", err)
			}
			// A version with no inode would mean "the file is absent". As a condition it has to fail instead.
			expected.Ino = max(expected.Ino, 1)
			intent = guard.ReplaceIfVersion(expected)
		}
		intent.KeepRefused = true
		content, err := readWithin(os.Stdin, maxWrite)
		if errors.Is(err, publish.ErrTooLarge) {
			return errors.New("stdin is over 1 GiB: copy a file that large through the mount instead")
		} else if err != nil {
			return fmt.Errorf("cannot read stdin: %w", err)
		}
		t, err := openTarget(args[0])
		if err != nil {
			return err
		}
		defer t.Close()
		mark, err := t.Apply(cmd.Context(), workspace.Write{Path: t.path, Content: content, Intent: intent})
		err = guard.Classify(args[0], err)
		if guard.IsRefusal(err) {
			return fmt.Errorf("%w: read it again and retry; `dshfs why` has the diff", err)
		} else if err != nil {
			return err
		}
		return printVersion(out, args[0], mark.Version)
	}
	return cmd
}
