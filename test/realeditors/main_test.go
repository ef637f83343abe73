//go:build linux && realeditors

// Package realeditors runs `dshfs lsp` under real editors: VS Code as code-server in Chromium, Neovim, Helix and Emacs.
package realeditors

import (
	"os"
	"path/filepath"
	"strings"
	"testing"

	"github.com/dshfs/dshfs/test/support/mounttest"
)

func TestMain(m *testing.M) { mounttest.Main(m) }

const settings = "retries = 1\ntimeout = 2\nworkers = 3\nbacklog = 4\nverbose = 5\n"

func edited(pairs ...string) string { return strings.NewReplacer(pairs...).Replace(settings) }

// inBothModes runs a story on a mount, and in a workspace that has only had `dshfs init`.
func inBothModes(t *testing.T, files map[string]string, story func(*mounttest.Workspace)) {
	t.Parallel()
	t.Run("mounted", func(t *testing.T) { story(mounttest.Mounted(t, files)) })
	t.Run("unmounted", func(t *testing.T) {
		w := mounttest.Repo(t, files)
		w.Must("dshfs init")
		story(w)
	})
}

// agent runs a command as the agent A. It reports that as a hook would, which is how it is credited without a mount.
func agent(w *mounttest.Workspace, command string) (told string) {
	w.T.Helper()
	return w.Must(`dshfs run --as A -- bash -c '
		hook() { echo "{\"kind\":\"$1\",\"session\":\"s\",\"dir\":\"$PWD\",\"prompt\":\"Tune the pool\",$2}" | dshfs hook pi; }
		use="\"uses\":[{\"id\":\"$$\",\"tool\":\"bash\",\"input\":{\"command\":\"$0\"}}]"
		hook prompt "\"uses\":[]" && hook before "$use" && eval "$0" && hook after "$use"' "$1"`, command)
}

// comesToHold waits until a file has exactly this content.
func comesToHold(w *mounttest.Workspace, name, want string, explain func() string) {
	w.T.Helper()
	done := false
	defer func() {
		if !done {
			w.T.Logf("%s has %q, want %q\n%s", name, w.Read(name), want, explain())
		}
	}()
	mounttest.Eventually(w.T, "the file is saved", func() bool {
		content, _ := os.ReadFile(w.Path(name))
		return string(content) == want
	})
	done = true
}

// hasUnsavedText waits until an agent that reads a file is told of unsaved text there. That is row L5.
func hasUnsavedText(w *mounttest.Workspace, name string) {
	w.T.Helper()
	mounttest.Eventually(w.T, "an agent is told of unsaved text", func() bool {
		return strings.Contains(agent(w, "cat "+name), "the user has unsaved changes to "+name)
	})
}

func noRefusals(w *mounttest.Workspace) {
	w.T.Helper()
	mounttest.Contains(w.T, w.Must("dshfs why"), "No write has been refused.")
}

// installed puts a folder of .ci/editors's first on the workspace's PATH, and returns it. Debian's editors are too old.
func installed(w *mounttest.Workspace, folder string) string {
	dir := filepath.Join(os.Getenv("DSHFS_TEST_TOOLS"), folder)
	if _, err := os.Stat(dir); err != nil {
		mounttest.Missing(w.T, "%s is not installed: run .ci/editors", folder)
	}
	w.Env[0] = "PATH=" + dir + ":" + strings.TrimPrefix(w.Env[0], "PATH=")
	return dir
}
