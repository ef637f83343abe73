package mend

import (
	"bytes"
	"fmt"
	"os"
	"os/exec"
	"path/filepath"
	"strings"
)

// AcrossMounts lets git find a repository whose top is above the mount.
const AcrossMounts = "GIT_DISCOVERY_ACROSS_FILESYSTEM=1"

// Git runs git in a workspace, for the commands that work with the user's own git.
type Git struct {
	Dir string
	// Prefix is the workspace's path from the top of the repository.
	Prefix string
	Env    []string
}

// OpenGit fails if dir is in no repository.
func OpenGit(dir string) (*Git, error) {
	r := &Git{Dir: dir, Env: []string{"GIT_LITERAL_PATHSPECS=1", "GIT_OPTIONAL_LOCKS=0", AcrossMounts}}
	prefix, err := r.Run("", "rev-parse", "--show-prefix")
	r.Prefix = strings.TrimSuffix(prefix, "\n")
	return r, err
}

// Run returns what git prints.
func (r *Git) Run(input string, args ...string) (string, error) {
	var stderr bytes.Buffer
	cmd := exec.Command("git", args...)
	cmd.Dir, cmd.Env, cmd.Stdin, cmd.Stderr = r.Dir, append(os.Environ(), r.Env...), strings.NewReader(input), &stderr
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
