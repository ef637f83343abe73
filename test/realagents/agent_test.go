//go:build realagents

package realagents

import (
	"bytes"
	"fmt"
	"maps"
	"net/http/httptest"
	"os"
	"path/filepath"
	"slices"
	"strconv"
	"strings"
	"sync"
	"syscall"
	"testing"
	"time"

	"github.com/dshfs/dshfs/test/support/mounttest"
)

// installedVariable names the folder in which .ci/real-agents has installed each program.
const installedVariable = "DSHFS_TEST_AGENTS"

const turnDeadline = 2 * time.Minute

// agent is one program, configured in a workspace, with a model of its own.
type agent struct {
	program
	w     *mounttest.Workspace
	model *model
	// command starts it, with its variables.
	command []string
}

// backgroundServer lets one test at a time start opencode 2's server, as one user on one machine would.
var backgroundServer sync.Mutex

func each(t *testing.T, test func(t *testing.T, name string)) {
	t.Parallel()
	for _, name := range slices.Sorted(maps.Keys(programs)) {
		t.Run(name, func(t *testing.T) {
			t.Parallel()
			if name == "opencode2" {
				backgroundServer.Lock()
				t.Cleanup(backgroundServer.Unlock)
			}
			test(t, name)
		})
	}
}

func newAgent(w *mounttest.Workspace, name string) *agent {
	a := &agent{program: programs[name], w: w, model: &model{}}
	path := filepath.Join(os.Getenv(installedVariable), name, "node_modules", ".bin", a.actor)
	if _, err := os.Stat(path); err != nil {
		mounttest.Missing(w.T, "%s is not installed: .ci/real-agents installs it", name)
	}
	server := httptest.NewServer(a.model)
	mark := "DSHFS_TEST_AGENT=" + server.URL
	a.command = slices.Concat([]string{mark}, a.configure(w, server.URL), []string{path})
	w.T.Cleanup(func() {
		endProcesses(mark)
		server.CloseClientConnections()
		server.Close()
		if w.T.Failed() {
			w.T.Log("\n" + w.Run("dshfs log; dshfs status").Output)
		}
	})
	return a
}

// endProcesses ends what inherited a variable from an agent that the test started, such as its background server.
func endProcesses(mark string) {
	environments, _ := filepath.Glob("/proc/[0-9]*/environ")
	for _, name := range environments {
		if environment, _ := os.ReadFile(name); bytes.Contains(environment, []byte(mark+"\x00")) {
			pid, _ := strconv.Atoi(filepath.Base(filepath.Dir(name)))
			_ = syscall.Kill(pid, syscall.SIGKILL)
		}
	}
}

func (a *agent) setUp() *agent {
	a.w.Must(`dshfs setup "$1"`, a.actor)
	return a
}

// run has a new session follow a script, and waits for it to exit.
func (a *agent) run(script ...call) *task { return a.runWith(a.headless, script...) }

func (a *agent) runWith(arguments string, script ...call) *task {
	a.w.T.Helper()
	task := a.model.add(script...)
	if output := a.follow(arguments, task); task.request(len(script)) == "" {
		a.w.T.Errorf("%s did not finish its script:\n%s", a.actor, output)
	}
	return task
}

func (a *agent) follow(arguments string, task *task) (output []byte) {
	a.w.T.Helper()
	command := a.w.Command(slices.Concat(a.command, strings.Fields(arguments), []string{task.prompt})...)
	defer time.AfterFunc(turnDeadline*2, func() { _ = command.Cancel() }).Stop()
	output, err := command.CombinedOutput()
	if command.ProcessState == nil || !command.ProcessState.Success() {
		a.w.T.Errorf("%s: %v\n%s", a.actor, err, output)
	}
	return output
}

// terminal starts an interactive session on a task, and leaves it open. wrapper comes before its command.
func (a *agent) terminal(wrapper string, task *task) *mounttest.Screen {
	return a.w.Screen(fmt.Sprintf("%s env '%s' %s %s", wrapper, strings.Join(a.command, "' '"), a.interactive, task.prompt))
}

// await returns once the model is asked for a step.
func (a *agent) await(screen *mounttest.Screen, task *task, step int) {
	a.w.T.Helper()
	for deadline := time.Now().Add(turnDeadline); task.request(step) == ""; time.Sleep(500 * time.Millisecond) {
		shown := screen.Text()
		if time.Now().After(deadline) {
			a.w.T.Fatalf("%s did not get to step %d:\n%s", a.actor, step, shown)
		}
		if strings.Contains(shown, "Trust all and continue") { // Codex, of new hooks
			screen.Keys("Down", "Enter")
			screen.WaitGone("Trust all and continue")
		}
	}
}

// others returns what another actor, or with no name the user, does while the model thinks.
func (a *agent) others(name, script string) func() {
	return func() {
		command := `bash -c "$2"`
		if name != "" {
			command = `dshfs run --as "$1" -- ` + command
		}
		if result := a.w.Run(command, name, script); result.Code != 0 {
			a.w.T.Errorf("%s: %s", script, result.Output)
		}
	}
}

// overwrite writes a whole file through the shell.
func (a *agent) overwrite(file, content string) call {
	return a.shell(fmt.Sprintf("printf '%s' > %s", strings.ReplaceAll(content, "\n", `\n`), file))
}

// save writes a whole file with the agent's own tool, if it has one that does not itself check for a newer file.
func (a *agent) save(file, content string) call {
	if a.write == nil || a.actor == "claude" {
		return a.overwrite(file, content)
	}
	return a.write(a.w.Path(file), content)
}

// isTold fails the test unless the model has these texts when it is asked for a step.
func (a *agent) isTold(t *task, step int, texts ...string) {
	a.w.T.Helper()
	request := t.request(step)
	for _, text := range texts {
		if !strings.Contains(request, text) {
			a.w.T.Errorf("before step %d, %s was not told %q: …%s", step, a.actor, text, request[max(0, len(request)-1500):])
			return
		}
	}
}
