package identity

import (
	"os"
	"strconv"
)

// AgentsIn returns the names of the agent programs that are working in a folder, each once.
func (t Programs) AgentsIn(dir string) map[string]bool {
	found := map[string]bool{}
	entries, _ := os.ReadDir("/proc")
	for _, entry := range entries {
		pid, err := strconv.Atoi(entry.Name())
		cwd, _ := os.Readlink("/proc/" + entry.Name() + "/cwd")
		if _, inside := Within(dir, cwd); err != nil || cwd == "" || !inside {
			continue
		}
		if stat, err := readStat(pid); err == nil {
			if program := readProgram(t, pid, stat.comm); program.Is(Agent) {
				found[program.Name] = true
			}
		}
	}
	return found
}
