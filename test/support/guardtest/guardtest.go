// Package guardtest gives a test a git repository with a guard and no mount, in which made-up actors change files.
// It needs only git, so it suits the tests that run under -short.
package guardtest

import (
	"errors"
	"io/fs"
	"os"
	"os/exec"
	"path/filepath"
	"runtime"
	"strings"
	"testing"

	"github.com/dshfs/dshfs/guard"
	"github.com/dshfs/dshfs/identity"
	"github.com/dshfs/dshfs/internal/guard/policy"
	"github.com/dshfs/dshfs/internal/guard/remedy"
	"github.com/dshfs/dshfs/internal/guard/workspace"
)

// Base is a text to commit. WithA and WithB each have one edit of it, on different lines, and WithBoth has the two.
const (
	Base     = "one\ntwo\nthree\nfour\nfive\n"
	WithA    = "alpha\ntwo\nthree\nfour\nfive\n"
	WithB    = "one\ntwo\nthree\nfour\nbravo\n"
	WithBoth = "alpha\ntwo\nthree\nfour\nbravo\n"
)

// Repo is a repository with its guard. Its methods fail the test on any error.
type Repo struct {
	*guard.Guard
	t       *testing.T
	lastPID int
}

// NeedGit skips the test on a Windows that has no git.
func NeedGit(t *testing.T) {
	if _, err := exec.LookPath("git"); err != nil && runtime.GOOS == "windows" {
		t.Skip("there is no git, as under wine")
	}
}

// New returns a repository in which the files are committed. The test gets a home folder of its own.
func New(t *testing.T, files map[string]string) *Repo {
	t.Helper()
	NeedGit(t)
	for name, value := range map[string]string{
		"HOME": t.TempDir(), "GIT_CONFIG_GLOBAL": os.DevNull, "GIT_CONFIG_NOSYSTEM": "1",
		"GIT_AUTHOR_NAME": "test", "GIT_AUTHOR_EMAIL": "test@example.com",
		"GIT_COMMITTER_NAME": "test", "GIT_COMMITTER_EMAIL": "test@example.com",
	} {
		t.Setenv(name, value)
	}
	dir, err := filepath.EvalSymlinks(t.TempDir())
	Check(t, err)
	r := &Repo{Guard: &guard.Guard{Dir: dir}, t: t}
	for path, content := range files {
		r.WriteOutside(path, content)
	}
	r.Git("init", "-q", "-b", "main", "--template=")
	r.Git("add", "-A")
	r.Git("-c", "maintenance.auto=false", "commit", "-qm", "start")
	r.Reopen(guard.Options{})
	t.Cleanup(func() { r.Close() })
	return r
}

// Reopen replaces the guard with a new one, as after a restart.
func (r *Repo) Reopen(options guard.Options) {
	r.t.Helper()
	if r.Root != nil {
		r.Close()
	}
	options.Warn = func(err error) { r.t.Error(err) }
	g, err := guard.Open(r.Dir, options)
	Check(r.t, err)
	r.Guard = g
}

// Git runs git behind the guard's back, and returns what it prints.
func (r *Repo) Git(args ...string) string {
	r.t.Helper()
	output, err := exec.Command("git", append([]string{"-C", r.Dir}, args...)...).CombinedOutput()
	if err != nil {
		r.t.Fatalf("git %v: %v\n%s", args, err, output)
	}
	return string(output)
}

// WriteOutside writes a file behind the guard's back.
func (r *Repo) WriteOutside(path, content string) {
	r.t.Helper()
	path = filepath.Join(r.Dir, path)
	Check(r.t, os.MkdirAll(filepath.Dir(path), 0o755))
	Check(r.t, os.WriteFile(path, []byte(content), 0o644))
}

// Has checks a file's content.
func (r *Repo) Has(path, want string) {
	r.t.Helper()
	if got, err := os.ReadFile(filepath.Join(r.Dir, path)); string(got) != want || err != nil {
		r.t.Fatalf("%s holds %q, %v; want %q", path, got, err, want)
	}
}

// Lacks checks that there is nothing at path.
func (r *Repo) Lacks(path string) {
	r.t.Helper()
	if _, err := os.Lstat(filepath.Join(r.Dir, path)); !errors.Is(err, fs.ErrNotExist) {
		r.t.Fatalf("%s should be gone: %v", path, err)
	}
}

// Service returns the remedies of the workspace, as the user's dshfs has them.
func (r *Repo) Service() remedy.Service {
	place, _ := workspace.Locate(r.Dir)
	ws := workspace.Open(place, identity.Label{Actor: identity.User})
	r.t.Cleanup(ws.Close)
	return remedy.Service{Workspace: ws, Name: func(path string) string { return path }, Say: func(string) {}}
}

// Command is a made-up process. Its writes set no condition, so they are never refused.
type Command struct {
	*guard.Writer
	repo *Repo
}

var programs = identity.DefaultPrograms()

// Run starts a made-up command of an actor's, such as "gofmt -w f". No program really runs.
func (r *Repo) Run(actor identity.Actor, command string) Command {
	args := strings.Fields(command)
	r.lastPID++
	image := identity.Image{Actor: actor, Program: programs.Identify(args[0], args, args[0])}
	p := identity.NewProcess(r.lastPID, nil, image)
	return Command{&guard.Writer{Writer: policy.Writer{Process: p, Image: p.Image()}}, r}
}

// As is Run for a command that only copies a text into a file.
func (r *Repo) As(actor identity.Actor) Command { return r.Run(actor, "cp") }

var unconditional = guard.Intent{Unconditional: true}

// Write replaces or creates a file.
func (c Command) Write(path, content string) {
	c.repo.t.Helper()
	_, err := c.repo.Put(c.Writer, path, []byte(content), 0, unconditional)
	Check(c.repo.t, err)
}

// WriteStale has content that was made from base refused, so that it becomes a conflict.
func (c Command) WriteStale(path, base, content string) {
	c.repo.t.Helper()
	seen, err := c.repo.History.PutUnpublished([]byte(base), 0o644)
	Check(c.repo.t, err)
	_, err = c.repo.Put(c.Writer, path, []byte(content), 0, guard.Intent{Expect: seen, KeepRefused: true})
	if !guard.IsRefusal(err) {
		c.repo.t.Fatalf("got %v, want a refusal", err)
	}
}

// Remove deletes a file.
func (c Command) Remove(path string) {
	c.repo.t.Helper()
	Check(c.repo.t, c.repo.Delete(c.Writer, path, unconditional))
}

// Rename gives a file a name that is free.
func (c Command) Rename(from, to string) {
	c.repo.t.Helper()
	_, err := c.repo.Rename(c.Writer, from, to, false, func() error { return c.repo.Root.Rename(from, to) })
	Check(c.repo.t, err)
}

// Check fails the test if there is an error.
func Check(t *testing.T, err error) {
	t.Helper()
	if err != nil {
		t.Fatal(err)
	}
}

// Equal fails the test unless got is want.
func Equal[T comparable](t *testing.T, got, want T) {
	t.Helper()
	if got != want {
		t.Fatalf("got %#v, want %#v", got, want)
	}
}

// Contains fails the test unless text has every part.
func Contains(t *testing.T, text string, parts ...string) {
	t.Helper()
	for _, part := range parts {
		if !strings.Contains(text, part) {
			t.Fatalf("%q is missing from\n%s", part, text)
		}
	}
}
