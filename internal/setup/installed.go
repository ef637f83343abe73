package setup

import (
	"os"
	"os/exec"
	"path/filepath"
	"slices"

	"github.com/dshfs/dshfs/internal/plain"
)

// Installed lists the agents that are on PATH, or whose configuration folder exists.
func Installed() []string {
	return slices.DeleteFunc(Agents(), func(name string) bool { return !agents[name].isInstalled() })
}

// NeedingSetup lists the installed agents whose hooks are missing or outdated, by their names in the program table.
// `dshfs setup` takes those names too.
func NeedingSetup() (programs []string) {
	for _, name := range Installed() {
		if a := agents[name]; !a.isSetUp() {
			programs = append(programs, a.programs[0])
		}
	}
	return programs
}

// IsSetUp reports whether a program has today's hooks, and whether `dshfs setup` has any for it.
func IsSetUp(program string) (setUp, supported bool) {
	a, supported := find(program)
	return supported && a.isSetUp(), supported
}

func find(program string) (agent, bool) {
	for _, a := range agents {
		if slices.Contains(a.programs, program) {
			return a, true
		}
	}
	return agent{}, false
}

func isRunnable(program string) bool {
	_, err := exec.LookPath(program)
	return err == nil
}

func (a agent) isInstalled() bool {
	home, _ := os.UserHomeDir()
	_, err := os.Stat(a.dir(home))
	return err == nil || slices.ContainsFunc(a.programs, isRunnable)
}

// isSetUp reports whether the agent has the hooks that setup would write now. They may run any dshfs that still exists.
// The instruction is not checked, since the user may have reworded it.
func (a agent) isSetUp() bool {
	home, _ := os.UserHomeDir()
	data, _ := os.ReadFile(filepath.Join(a.dir(home), a.wiringFile))
	content := plain.TrimBOM(string(data))
	dshfs := a.wiring.program(content)
	if dshfs == "" || filepath.IsAbs(dshfs) && !isRunnable(dshfs) {
		return false
	}
	wanted, err := a.wiring.set(content, dshfs, a.programs[0], false)
	return err == nil && wanted == content
}
