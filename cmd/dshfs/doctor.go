package main

import (
	"errors"
	"fmt"
	"os"
	"os/exec"
	"strconv"
	"strings"

	"github.com/spf13/cobra"

	"github.com/dshfs/dshfs/fusefs"
	"github.com/dshfs/dshfs/guard/config"
	"github.com/dshfs/dshfs/identity"
	"github.com/dshfs/dshfs/publish"
)

// enoughWatches is about the number of folders in a large checkout with its dependencies.
const enoughWatches = 30_000

type finding struct {
	Check string `json:"check"`
	// Result is ok, warning or failed.
	Result string `json:"result"`
	Detail exact  `json:"detail"`
}

func doctorCommand() *cobra.Command {
	cmd := &cobra.Command{Use: "doctor [DIR]", Short: "Check that this machine and workspace can be mounted", Args: cobra.MaximumNArgs(1)}
	out := reportFlags(cmd)
	cmd.RunE = func(_ *cobra.Command, args []string) error {
		findings := examine(append(args, ".")[0])
		err := out.report(findings, func() {
			for _, f := range findings {
				color := map[string]string{"ok": green, "warning": yellow, "failed": red}[f.Result]
				out.line("%s %-9s %s", out.paint(color, fmt.Sprintf("%-7s", f.Result)), f.Check, out.paint("", string(f.Detail)))
			}
		})
		for _, f := range findings {
			if f.Result == "failed" {
				return errors.New(string(f.Detail))
			}
		}
		return err
	}
	return cmd
}

func examine(arg string) (findings []finding) {
	note := func(check, severity string, problem error, fine string) {
		if problem == nil {
			findings = append(findings, finding{check, "ok", exact(fine)})
		} else {
			findings = append(findings, finding{check, severity, exact(problem.Error())})
		}
	}
	note("fuse", "failed", fusefs.CheckFUSE(false), "this user can mount")
	runtime, err := identity.RuntimeDir()
	note("sockets", "failed", err, runtime)
	git, err := exec.LookPath("git")
	if err != nil {
		err = errors.New("git is not installed, so committed work cannot be told from uncommitted: install it")
	}
	note("git", "warning", err, git)
	limit, _ := os.ReadFile("/proc/sys/fs/inotify/max_user_watches")
	watches, _ := strconv.Atoi(strings.TrimSpace(string(limit)))
	if err = nil; watches < enoughWatches {
		err = fmt.Errorf("only %d watches, and folders past that are slower: raise fs.inotify.max_user_watches", watches)
	}
	note("inotify", "warning", err, fmt.Sprintf("%d watches", watches))
	for _, mountpoint := range fusefs.Mountpoints() {
		if err = nil; fusefs.IsDead(mountpoint) {
			err = fmt.Errorf("the daemon of %s has died: run `dshfs unmount` on it", identity.Quote(mountpoint))
		}
		note("mount", "failed", err, identity.Quote(mountpoint))
	}
	t, err := openTarget(arg)
	if err == nil {
		if t.Loose {
			t.Root += t.path
		}
		err = checkConfig(t.Root)
		note("workspace", "failed", err, identity.Quote(t.Root))
	} else {
		note("workspace", "failed", err, "")
	}
	return findings
}

func checkConfig(dir string) error {
	root, err := publish.OpenRoot(dir)
	if err != nil {
		return err
	}
	defer root.Close()
	_, err = config.Load(root)
	return err
}
