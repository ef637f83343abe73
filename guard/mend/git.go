package mend

import (
	"bytes"
	"fmt"
	"os"
	"os/exec"
	"path/filepath"
	"slices"
	"strings"
)

// AcrossMounts lets git find a repository whose top is above the mount.
const AcrossMounts = "GIT_DISCOVERY_ACROSS_FILESYSTEM=1"

var gitEnv = []string{"GIT_LITERAL_PATHSPECS=1", "GIT_OPTIONAL_LOCKS=0", AcrossMounts}

// Git runs git in a workspace, for the commands that work with the user's own git.
type Git struct {
	Dir string
	// Prefix is the workspace's path from the top of the repository.
	Prefix string
	Env    []string

	options []string
}

// OpenGit fails if dir is in no repository.
func OpenGit(dir string) (*Git, error) {
	r := &Git{Dir: dir, Env: gitEnv}
	prefix, err := r.Run("", "rev-parse", "--show-prefix")
	r.Prefix = strings.TrimSuffix(prefix, "\n")
	return r, err
}

// With returns r with more variables in git's environment.
func (r *Git) With(variables ...string) *Git {
	with := *r
	with.Env = slices.Concat(r.Env, variables)
	return &with
}

// Configured returns r with settings, each NAME=VALUE, that overrule the user's.
func (r *Git) Configured(settings ...string) *Git {
	with := *r
	for _, setting := range settings {
		with.options = slices.Concat(with.options, []string{"-c", setting})
	}
	return &with
}

// Command prepares git.
func (r *Git) Command(args ...string) *exec.Cmd {
	cmd := exec.Command("git", slices.Concat(r.options, args)...)
	cmd.Dir, cmd.Env = r.Dir, append(os.Environ(), r.Env...)
	return cmd
}

// Line is Run for an answer of one line, which it returns without the newline.
func (r *Git) Line(input string, args ...string) (string, error) {
	output, err := r.Run(input, args...)
	return strings.TrimSuffix(output, "\n"), err
}

// Run returns what git prints.
func (r *Git) Run(input string, args ...string) (string, error) {
	var stderr bytes.Buffer
	cmd := r.Command(args...)
	cmd.Stdin, cmd.Stderr = strings.NewReader(input), &stderr
	output, err := cmd.Output()
	if err != nil {
		return "", fmt.Errorf("git %s: %w: %s", args[0], err, strings.Join(strings.Fields(stderr.String()), " "))
	}
	return string(output), nil
}

// Records runs git for a list that is separated by NUL.
func (r *Git) Records(args ...string) ([]string, error) {
	output, err := r.Run("", args...)
	return strings.FieldsFunc(output, func(c rune) bool { return c == 0 }), err
}

// dirtyPaths lists what differs from HEAD at or below path. Other repositories end with a slash.
func (r *Git) dirtyPaths(path string) ([]string, error) {
	records, err := r.Records("status", "--porcelain", "-z", "--untracked-files=all", "--no-renames", "--", path)
	for i, record := range records {
		records[i] = strings.TrimSuffix(strings.TrimPrefix(record[len("XY "):], r.Prefix), "/")
		if r.isRepository(records[i]) {
			records[i] += "/"
		}
	}
	return records, err
}

func (r *Git) isRepository(path string) bool {
	dir := filepath.Join(r.Dir, path)
	if info, err := os.Lstat(dir); err != nil || !info.IsDir() {
		return false
	}
	_, err := os.Lstat(filepath.Join(dir, ".git"))
	return err == nil
}
