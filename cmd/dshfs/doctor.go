package main

import (
	"errors"
	"fmt"
	"os/exec"

	"github.com/spf13/cobra"

	"github.com/dshfs/dshfs/guard/config"
	"github.com/dshfs/dshfs/identity"
	"github.com/dshfs/dshfs/publish"
)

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

// examined reports a problem with the given severity, or else what is fine.
func examined(check, severity string, problem error, fine string) finding {
	if problem == nil {
		return finding{check, "ok", exact(fine)}
	}
	return finding{check, severity, exact(problem.Error())}
}

func examine(arg string) []finding {
	findings := examineMounting()
	runtime, err := identity.RuntimeDir()
	findings = append(findings, examined("sockets", "failed", err, runtime))
	git, err := exec.LookPath("git")
	if err != nil {
		err = errors.New("git is not installed, so committed work cannot be told from uncommitted: install it")
	}
	findings = append(findings, examined("git", "warning", err, git))
	t, err := openTarget(arg)
	if err == nil {
		if t.Loose {
			t.Root += t.path
		}
		err = checkConfig(t.Root)
		findings = append(findings, examined("workspace", "failed", err, identity.Quote(t.Root)))
	} else {
		findings = append(findings, examined("workspace", "failed", err, ""))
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
