package main

import (
	"bytes"
	"fmt"
	"os"
	"os/exec"
	"path/filepath"
	"strings"
)

// acrossMounts lets git find a repository whose top is above the mount.
const acrossMounts = "GIT_DISCOVERY_ACROSS_FILESYSTEM=1"

// repo runs git in a workspace, for the commands that work with the user's own git.
type repo struct {
	dir string
	// prefix is the workspace's path from the top of the repository.
	prefix string
	env    []string
}

func openRepo(dir string) (*repo, error) {
	r := &repo{dir: dir, env: []string{"GIT_LITERAL_PATHSPECS=1", "GIT_OPTIONAL_LOCKS=0", acrossMounts}}
	prefix, err := r.git("", "rev-parse", "--show-prefix")
	r.prefix = strings.TrimSuffix(prefix, "\n")
	return r, err
}

func (r *repo) git(input string, args ...string) (string, error) {
	var stderr bytes.Buffer
	cmd := exec.Command("git", args...)
	cmd.Dir, cmd.Env, cmd.Stdin, cmd.Stderr = r.dir, append(os.Environ(), r.env...), strings.NewReader(input), &stderr
	output, err := cmd.Output()
	if err != nil {
		return "", fmt.Errorf("git %s: %w: %s", args[0], err, strings.Join(strings.Fields(stderr.String()), " "))
	}
	return string(output), nil
}

// records runs git for a list that is separated by NUL.
func (r *repo) records(args ...string) ([]string, error) {
	output, err := r.git("", args...)
	return strings.FieldsFunc(output, func(c rune) bool { return c == 0 }), err
}

// dirtyPaths lists what differs from HEAD at or below path.
func (r *repo) dirtyPaths(path string) ([]string, error) {
	records, err := r.records("status", "--porcelain", "-z", "--untracked-files=all", "--no-renames", "--", path)
	return convert(records, func(record string) string { return strings.TrimPrefix(record[len("XY "):], r.prefix) }), err
}

func (r *repo) isFolder(path string) bool {
	info, err := os.Lstat(filepath.Join(r.dir, path))
	return err == nil && info.IsDir()
}
