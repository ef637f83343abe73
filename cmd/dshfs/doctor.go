package main

import (
	"errors"
	"fmt"
	"os/exec"
	"path/filepath"
	"strings"

	"github.com/spf13/cobra"

	"github.com/dshfs/dshfs/identity"
	"github.com/dshfs/dshfs/internal/guard/config"
	"github.com/dshfs/dshfs/internal/guard/workspace"
	"github.com/dshfs/dshfs/internal/setup"
	"github.com/dshfs/dshfs/publish"
)

// useHooks is the advice wherever nothing can be mounted.
const useHooks = "run `dshfs init` in the repository and then `dshfs setup`, to guard it through agents' hooks"

type finding struct {
	Check string `json:"check"`
	// Result is ok, warning or failed.
	Result string `json:"result"`
	Detail exact  `json:"detail"`
}

func doctorCommand() *cobra.Command {
	cmd := &cobra.Command{
		Use: "doctor [DIR]", Short: "Check this machine, its agents and a workspace", Args: cobra.MaximumNArgs(1),
	}
	out := reportFlags(cmd)
	cmd.RunE = func(_ *cobra.Command, args []string) error {
		findings := examine(append(args, ".")[0])
		err := out.report(findings, func() {
			for _, f := range findings {
				color := map[string]string{"ok": green, "warning": yellow, "failed": red}[f.Result]
				result := out.paint(color, fmt.Sprintf("%-7s", f.Result))
				out.line("%s %-9s %s", result, f.Check, out.paint("", string(f.Detail)))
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

// newFinding returns a finding of this severity for a problem. If there is none, it is an "ok" with the detail fine.
func newFinding(check, severity string, problem error, fine string) finding {
	if problem == nil {
		return finding{check, "ok", exact(fine)}
	}
	return finding{check, severity, exact(problem.Error())}
}

func examine(arg string) []finding {
	t, targetErr := openTarget(arg)
	place := workspace.Place{Loose: true}
	if targetErr == nil {
		place = t.Place
		if t.Loose {
			place.Root = filepath.Join(t.Root, t.path)
		}
	}
	findings := examineMounting(place)
	runtime, err := identity.RuntimeDir()
	findings = append(findings, newFinding("sockets", "failed", err, runtime))
	git, err := exec.LookPath("git")
	if err != nil {
		err = errors.New("git is not installed, so committed work cannot be told from uncommitted: install it")
	}
	findings = append(findings, newFinding("git", "warning", err, git))
	if targetErr != nil {
		findings = append(findings, newFinding("workspace", "failed", targetErr, ""))
	} else {
		err := checkConfig(place.Root)
		findings = append(findings, newFinding("workspace", "failed", err, identity.Quote(place.Root)))
		if err := checkStillMounted(place); err != nil {
			findings = append(findings, newFinding("mount", "warning", err, ""))
		}
	}
	return append(findings, newFinding("hooks", "warning", checkHooks(), "no installed agent lacks them"))
}

// checkStillMounted fails if the mount has gone, as after a reboot. The checkout then looks the same, but an editor or
// a script is no longer refused.
func checkStillMounted(place workspace.Place) error {
	if !place.WasMounted() || place.Mounted() {
		return nil
	}
	return fmt.Errorf("%s was mounted and no longer is, so only dsh and agents with hooks are guarded: "+
		"run `dshfs mount` on it",
		identity.Quote(place.Root))
}

func checkHooks() error {
	if lacking := setup.NeedingSetup(); len(lacking) > 0 {
		return fmt.Errorf("missing or outdated for %s: run `dshfs setup`", strings.Join(lacking, ", "))
	}
	return nil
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
