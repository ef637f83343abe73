//go:build linux

package scenarios

import (
	"errors"
	"fmt"
	"os"
	"strings"
	"sync"
	"syscall"
	"testing"

	"github.com/dshfs/dshfs/guard"
	"github.com/dshfs/dshfs/identity"
	"github.com/dshfs/dshfs/internal/guard/workspace"
	"github.com/dshfs/dshfs/test/support/mounttest"
)

func stopDaemon(w *mounttest.Workspace) {
	pid := w.PID()
	w.T.Cleanup(func() { _ = syscall.Kill(pid, syscall.SIGCONT) })
	w.RunIn("/", fmt.Sprintf(`kill -STOP %d
while grep -h ^State /proc/%[1]d/task/*/status | grep -qv stopped; do sleep 0.01; done`, pid))
}

func TestK10NoCommandHangsOnAStoppedDaemon(t *testing.T) {
	t.Parallel()
	w := mounted(t, files{"d/f": "one\n"})
	commands := []string{
		"status", "why", "restore never-seen@1", "log", "log never/looked/at", "log ../../link/new", "blame f", "diff --by me", "undo --by me",
		"commit --by me -m x", "view -- true", "view --head -- true", "run --as A -- true", "stat f", "write --if-absent f",
		"allow f", "conflicts", "watch", "init", "doctor", "mount ..", "mount .",
	}
	w.Must("ln -s repo ../link")
	shells := make([]*mounttest.Shell, len(commands))
	for i := range shells {
		shells[i] = w.Terminal()
		shells[i].Must("cd d; dshfs=$(command -v dshfs)")
	}
	place, _ := workspace.MountAt(w.Dir)
	ws := workspace.Open(place, identity.Label{})
	defer ws.Close()
	if _, err := ws.Stat("d/f"); err != nil {
		t.Fatal(err)
	}
	stopDaemon(w)

	var all sync.WaitGroup
	for i, command := range commands {
		all.Go(func() {
			result := shells[i].Run("timeout -s KILL 30 $dshfs " + command)
			said := strings.Contains(result.Output, "does not answer") && strings.Contains(result.Output, "dshfs unmount")
			if result.Code != 1 || !said {
				t.Errorf("%s: exit code %d:\n%s", command, result.Code, result.Output)
			}
		})
	}
	for name, call := range map[string]func() error{
		"Stat": func() error { _, err := ws.Stat("d/f"); return err },
		"Apply": func() error {
			_, err := ws.Apply(t.Context(), workspace.Write{Path: "d/f", Content: []byte("late\n"), Intent: guard.Overwrite()})
			return err
		},
	} {
		all.Go(func() {
			if _, stalled := errors.AsType[*workspace.StalledError](call()); !stalled {
				t.Errorf("%s did not report the stopped daemon", name)
			}
		})
	}
	all.Wait()

	equal(t, w.RunIn("/", `timeout -s KILL 60 dshfs unmount "$1"`, w.Dir), mounttest.Result{})
	w.Ended()
	w.Mount().Has("d/f", "one\n")
}

func TestDoctorFindsALostMountAndMissingHooks(t *testing.T) {
	t.Parallel()
	w := mounted(t, files{"f": "one\n"})
	if err := os.Mkdir(w.Home+"/.codex", 0o755); err != nil {
		t.Fatal(err)
	}
	const lost = "was mounted and no longer is"
	report := w.Run("dshfs doctor").Output
	contains(t, report, "codex", "dshfs setup")
	equal(t, strings.Contains(report, lost), false)
	w.Unmount()
	w.Must("git init -q ~ && dshfs setup codex") // in a repository, it keeps its history there and not in /tmp
	report = w.Run("dshfs doctor | grep -e hooks -e mounted").Output
	contains(t, report, lost)
	equal(t, strings.Contains(report, "codex"), false)
}
