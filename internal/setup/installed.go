package setup

import (
	"os"
	"os/exec"
	"slices"
)

// Installed lists the agents that are on PATH, or whose configuration folder exists.
func Installed() []string {
	home, _ := os.UserHomeDir()
	return slices.DeleteFunc(Agents(), func(name string) bool {
		_, notOnPath := exec.LookPath(name)
		_, noFolder := os.Stat(agents[name].dir(home))
		return notOnPath != nil && noFolder != nil
	})
}

// Lacking lists the installed agents whose hooks are missing or outdated, by their names in the program table.
func Lacking() []string {
	return slices.DeleteFunc(Installed(), func(name string) bool {
		setUp, _ := IsSetUp(name)
		return setUp
	})
}

// IsSetUp reports whether a program has today's hooks, and whether `dshfs setup` has any for it.
func IsSetUp(program string) (setUp, supported bool) {
	if _, supported = agents[program]; !supported {
		return false, false
	}
	plan, err := Prepare(program, "dshfs", false)
	return err == nil && len(plan.Changes) == 0, true
}
