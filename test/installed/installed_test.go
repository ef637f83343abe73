//go:build installed

// Package installed tries the dshfs and dsh that are on the PATH, as a user
// would, on any system. .ci/release and .ci/wine run it.
package installed

import (
	"context"
	"fmt"
	"os"
	"os/exec"
	"path/filepath"
	"regexp"
	"runtime"
	"strconv"
	"strings"
	"sync"
	"testing"
	"time"

	. "github.com/dshfs/dshfs/test/support/scripted"
)

const exitRefused = 3

// user has a folder to work in, a home, and a model that has nothing to say yet.
type user struct {
	t         *testing.T
	dir, home string
	model     *Server
}

func newUser(t *testing.T) *user {
	u := &user{t, t.TempDir(), t.TempDir(), Start(t, Steps())}
	u.check(os.Mkdir(filepath.Join(u.dir, ".dshfs"), 0o700))
	return u
}

func (u *user) check(err error) {
	u.t.Helper()
	if err != nil {
		u.t.Fatal(err)
	}
}

func (u *user) run(input string, argv ...string) (output string, code int) {
	ctx, cancel := context.WithTimeout(u.t.Context(), 3*time.Minute)
	defer cancel()
	cmd := exec.CommandContext(ctx, argv[0], argv[1:]...)
	cmd.Dir, cmd.Stdin = u.dir, strings.NewReader(input)
	cmd.Env = append(os.Environ(), "DSH_HOME="+u.home, "DEEPSEEK_API_KEY="+Key, "DEEPSEEK_BASE_URL="+u.model.URL)
	said, err := cmd.CombinedOutput()
	if cmd.ProcessState == nil {
		return err.Error(), -1
	}
	return strings.TrimSpace(string(said)), cmd.ProcessState.ExitCode()
}

// expect runs a command, which must exit with code and print something that matches.
func (u *user) expect(code int, pattern, input string, argv ...string) string {
	u.t.Helper()
	output, got := u.run(input, argv...)
	if got != code || !regexp.MustCompile("(?s)"+pattern).MatchString(output) {
		u.t.Fatalf("%q exited with %d, want %d and %q:\n%s", argv, got, code, pattern, output)
	}
	return output
}

func (u *user) has(name, want string) {
	u.t.Helper()
	if got, err := os.ReadFile(filepath.Join(u.dir, name)); string(got) != want {
		u.t.Fatalf("%s holds %q, %v; want %q", name, got, err, want)
	}
}

func TestVersion(t *testing.T) {
	for _, program := range []string{"dshfs", "dsh"} {
		newUser(t).expect(0, "^"+program+` version \S+$`, "", program, "--version")
	}
}

func TestDemo(t *testing.T) {
	u := newUser(t)
	if runtime.GOOS == "linux" {
		u.expect(0, `With the guard: +200 writes succeeded, 200 lines are there, +0 lost.*bob`, "", "dshfs", "demo")
		return
	}
	u.expect(1, "mounting needs FUSE", "", "dshfs", "demo")
	u.expect(1, "mounting needs FUSE.*dshfs init.*dshfs setup", "", "dshfs", "mount", "--strict", ".")
	u.expect(0, "warning +fuse.*ok +workspace", "", "dshfs", "doctor")
}

func TestWritesAndReports(t *testing.T) {
	u := newUser(t)
	first := u.expect(0, "", "one\n", "dshfs", "write", "sub/f", "--if-absent")
	u.expect(exitRefused, "FS_NOT_OBSERVED", "x\n", "dshfs", "write", "sub/f", "--if-absent")
	u.expect(0, "^"+first+"$", "", "dshfs", "stat", filepath.Join(u.dir, "sub", "f"))
	u.expect(0, "", "one\ntwo\n", "dshfs", "run", "--as", "bob", "--", "dshfs", "write", "sub/f", "--if-version", first)
	u.expect(exitRefused, "FS_STALE_VERSION", "late\n", "dshfs", "run", "--as", "alice", "--", "dshfs", "write", "sub/f", "--if-version", first)
	u.expect(1, "FS_NOT_FOUND", "x\n", "dshfs", "write", "sub/f/below", "--if-absent")
	u.has("sub/f", "one\ntwo\n")

	u.expect(0, `not mounted.*2 conflicts`, "", "dshfs", "status")
	u.expect(0, `alice.*bob`, "", "dshfs", "log")
	u.expect(0, `bob.*\+two`, "", "dshfs", "why")
	u.expect(0, `bob.*two`, "", "dshfs", "blame", "sub/f")
	u.expect(0, `alice`, "", "dshfs", "conflicts")
	u.expect(0, "", "", "dshfs", "undo", "--by", "bob")
	u.has("sub/f", "one\n")
}

func TestAFileInNoWorkspace(t *testing.T) {
	u := newUser(t)
	u.dir = t.TempDir()
	first := u.expect(0, "", "one\n", "dshfs", "write", "f", "--if-absent")
	u.expect(0, "", "two\n", "dshfs", "write", "f", "--if-version", first)
	u.expect(exitRefused, "FS_STALE_VERSION", "late\n", "dshfs", "write", "f", "--if-version", first)
	u.has("f", "two\n")
}

func TestCountersFromSeveralProcessesLoseNothing(t *testing.T) {
	const workers, each = 4, 10
	u := newUser(t)
	u.expect(0, "", "0", "dshfs", "write", "counter", "--if-absent")
	increment := func() (done bool) {
		version, code := u.run("", "dshfs", "stat", "counter")
		content, err := os.ReadFile(filepath.Join(u.dir, "counter"))
		if code == 0 && err != nil && runtime.GOOS == "windows" {
			return false // a plain read may come in the middle of ReplaceFileW
		}
		n, _ := strconv.Atoi(string(content))
		said, code := u.run(strconv.Itoa(n+1), "dshfs", "write", "counter", "--if-version", version)
		if code != 0 && code != exitRefused {
			t.Errorf("stat said %q, and write %q", version, said)
		}
		return code != exitRefused
	}
	var all sync.WaitGroup
	for range workers {
		all.Go(func() {
			for range each {
				for !increment() {
				}
			}
		})
	}
	all.Wait()
	u.has("counter", fmt.Sprint(workers*each))
	t.Log(u.expect(0, `\d+ conflicts`, "", "dshfs", "status")) // so they did race
}

func TestDshDoesATask(t *testing.T) {
	u := newUser(t)
	notes := filepath.Join(u.dir, "notes.txt")
	u.check(os.WriteFile(notes, []byte("one\r\ntwo\r\n"), 0o666))
	edit := Use("edit", Args{"file_path": "notes.txt", "old_string": "two", "new_string": "three"})
	shell := "^ran"
	if runtime.GOOS == "windows" {
		shell = "bash|SANDBOX_UNAVAILABLE"
	}
	steps := []struct {
		reply  Reply
		result string
	}{
		{Use("read", Args{"file_path": "notes.txt"}), "two"},
		{edit.Once(func() { _ = os.WriteFile(notes, []byte("by hand\r\ntwo\r\n"), 0o666) }), `\+by hand`},
		{edit, "notes.txt"},
		{Use("write", Args{"file_path": "sub/new.txt", "content": "new\n"}), "new.txt"},
		{Use("grep", Args{"pattern": "three"}), "notes.txt"},
		{Use("glob", Args{"pattern": "sub/*.txt"}), "new.txt"},
		{Use("bash", Args{"command": "echo ran", "description": "Say it"}), shell},
	}
	var replies []Reply
	for _, step := range steps {
		replies = append(replies, step.reply)
	}
	u.model = Start(t, Steps(append(replies, Say("all done"), Say("still here"))...))
	u.expect(0, "all done.*completed", "", "dsh", "--as", "api", "edit the notes")
	for i, step := range steps {
		if got := u.model.Requests()[i+1].Results()[0]; !regexp.MustCompile(step.result).MatchString(got) {
			t.Errorf("step %d: got %q, want %q", i, got, step.result)
		}
	}
	u.has("notes.txt", "by hand\r\nthree\r\n")
	u.has("sub/new.txt", "new\n")
	u.expect(0, "api.*three", "", "dshfs", "blame", "notes.txt")
	u.expect(0, "still here", "", "dsh", "--continue", "go on")
	u.expect(0, "edit the notes", "", "dsh", "sessions", "list")
}
