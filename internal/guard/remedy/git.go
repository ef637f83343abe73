package remedy

import (
	"bytes"
	"fmt"
	"os"
	"os/exec"
	"slices"
	"strings"
)

// AcrossMounts lets git find a repository whose top is above the mount.
const AcrossMounts = "GIT_DISCOVERY_ACROSS_FILESYSTEM=1"

var gitEnv = []string{"GIT_LITERAL_PATHSPECS=1", "GIT_OPTIONAL_LOCKS=0", AcrossMounts}

// Git runs git in a workspace, for the commands that work with the user's own git.
type Git struct {
	Dir string
	Env []string

	// prefix is the workspace's path in the checkout, if the workspace is only a part of it. top is the checkout's path
	// in the workspace, if it is a nested one such as a submodule. Each is empty, or ends with a slash.
	prefix, top string
	options     []string
}

// InRepo turns a path of the workspace into git's.
func (g *Git) InRepo(path string) string {
	if path+"/" == g.top {
		return "."
	}
	return g.prefix + strings.TrimPrefix(path, g.top)
}

// InWorkspace turns a path of git's into the workspace's, if it is in that.
func (g *Git) InWorkspace(path string) (_ string, inside bool) {
	rest, inside := strings.CutPrefix(path, g.prefix)
	return g.top + rest, inside
}

// With returns g with more variables in git's environment.
func (g *Git) With(variables ...string) *Git {
	with := *g
	with.Env = slices.Concat(g.Env, variables)
	return &with
}

// Configured returns g with settings, each NAME=VALUE, that override the user's.
func (g *Git) Configured(settings ...string) *Git {
	with := *g
	for _, setting := range settings {
		with.options = slices.Concat(with.options, []string{"-c", setting})
	}
	return &with
}

// Command prepares git.
func (g *Git) Command(args ...string) *exec.Cmd {
	cmd := exec.Command("git", slices.Concat(g.options, args)...)
	cmd.Dir, cmd.Env = g.Dir, append(os.Environ(), g.Env...)
	return cmd
}

// Line is Run for an answer of one line, which it returns without the newline.
func (g *Git) Line(input string, args ...string) (string, error) {
	output, err := g.Run(input, args...)
	return strings.TrimSuffix(output, "\n"), err
}

// Run returns what git prints.
func (g *Git) Run(input string, args ...string) (string, error) {
	var stderr bytes.Buffer
	cmd := g.Command(args...)
	cmd.Stdin, cmd.Stderr = strings.NewReader(input), &stderr
	output, err := cmd.Output()
	if err != nil {
		return "", fmt.Errorf("git %s: %w: %s", args[0], err, strings.Join(strings.Fields(stderr.String()), " "))
	}
	return string(output), nil
}

// Records runs git for a list that is separated by NUL.
func (g *Git) Records(args ...string) ([]string, error) {
	output, err := g.Run("", args...)
	return strings.FieldsFunc(output, func(c rune) bool { return c == 0 }), err
}
