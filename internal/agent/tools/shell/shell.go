// Package shell runs the model's commands, in the foreground or as jobs.
//
// Start with bash.go, which is the tool. It gets a command from a Shell, and runs it as a process (process.go).
package shell

import (
	"fmt"
	"os"
	"os/exec"
	"slices"
	"sync"

	"github.com/dshfs/dshfs/internal/agent/core/sandbox"
)

// Shell makes the process for a script. The tools start it, collect its output and stop it.
// They call ended once it has gone, or has failed to start.
type Shell interface {
	Command(script, dir string, policy sandbox.Policy) (cmd *exec.Cmd, ended func(), err error)
}

// Bash is the standard Shell: a new bash for each script, inside the sandbox.
type Bash struct {
	Sandbox sandbox.Sandbox
	// Env returns the child's whole environment, already free of secrets.
	Env func() []string
	// CacheDir is where build tools keep their caches under workspace-write. Their usual
	// ones stay read-only, as a confined command could poison them for the user's own builds.
	CacheDir string
	Git      *sandbox.GitWatch

	seeded sync.Map // the parts of CacheDir that this session has filled from the user's own caches
}

// quietEnv keeps programs from colouring their output, and from waiting for a person.
var quietEnv = []string{
	"NO_COLOR=1", "TERM=dumb", "PAGER=cat", "GIT_PAGER=cat", "GIT_EDITOR=true", "GIT_TERMINAL_PROMPT=0",
}

// Command implements Shell.
func (b *Bash) Command(script, dir string, policy sandbox.Policy) (*exec.Cmd, func(), error) {
	bash, err := exec.LookPath("bash")
	if err != nil {
		return nil, nil, err
	}
	if info, err := os.Stat(dir); err != nil || !info.IsDir() {
		return nil, nil, fmt.Errorf("the working directory %s is not a folder", dir)
	}
	env := slices.Concat(b.Env(), quietEnv, []string{"PWD=" + dir})
	if policy.Mode == sandbox.WorkspaceWrite {
		variables, roots := b.caches(env, dir)
		env = append(env, variables...)
		policy.Roots = slices.Concat(policy.Roots, roots)
	}
	argv, err := b.Sandbox.Wrap(policy, []string{bash, "-c", script})
	if err != nil {
		return nil, nil, err
	}
	cmd := exec.Command(argv[0], argv[1:]...)
	cmd.Dir, cmd.Env = dir, env
	cmd.SysProcAttr = ownSession() // or it could type into dsh's terminal
	return cmd, b.Git.Begin(policy), nil
}
