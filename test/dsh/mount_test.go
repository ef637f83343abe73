//go:build linux

package dsh_test

import (
	"fmt"
	"os"
	"strings"
	"testing"

	"github.com/dshfs/dshfs/test/support/mounttest"
)

// inRepository moves the user to a git repository.
func (u *user) inRepository(mounted bool) *mounttest.Workspace {
	w := mounttest.Repo(u.t, nil)
	u.dir = w.Dir
	if mounted {
		w.Mount()
	}
	return w
}

func TestT2ShellOverwriteIsRefused(t *testing.T) {
	// Each returns the directory to start dsh in.
	for name, mount := range map[string]func(*user, *mounttest.Workspace) string{
		"in the mount": func(_ *user, w *mounttest.Workspace) string { return w.Mount().Dir },
		"from underneath it": func(u *user, w *mounttest.Workspace) string {
			underneath, err := os.Open(w.Dir)
			u.check(err)
			u.t.Cleanup(func() { underneath.Close() })
			w.Mount()
			return fmt.Sprintf("/proc/%d/fd/%d", os.Getpid(), underneath.Fd())
		},
		"mounted elsewhere": func(_ *user, w *mounttest.Workspace) string { return w.MountAt(w.Home).Dir },
	} {
		t.Run(name, func(t *testing.T) {
			u := newUser(t)
			w := u.inRepository(false)
			u.write("f", "one\ntwo\n")
			start := mount(u, w)
			var between string
			u.script(read("f"),
				bash("printf 'ONE\\ntwo\\n' > f || true").Once(u.bob("two", "TWO")),
				bash("printf 'ONE\\nTWO\\n' > f").Once(func() { between = u.read("f") }))
			r := u.command("task")
			r.Dir = start
			r.exits(0)
			expect(t, append(u.results(), between), ok, "FS_STALE_VERSION.*bob.*-two\n\\+TWO", "no output", "^one\nTWO\n$")
			u.expectFile("f", "ONE\nTWO\n")
		})
	}
}

func TestT7HoldsForTheShellAcrossAMount(t *testing.T) {
	u := newUser(t)
	w := u.inRepository(false)
	u.write("f", "one\ntwo\n")
	u.play(read("f"))
	u.bob("two", "TWO")()
	w.Must("git add f && git commit -qm theirs") // so that only the earlier read can cause a refusal
	w.Mount()
	u.script(bash("echo mine > f"))
	u.dsh("--continue", "more")
	expect(t, u.results(), "FS_STALE_VERSION")
	u.expectFile("f", "one\nTWO\n")
}

func TestToolsAndShellShareObservations(t *testing.T) {
	for _, backend := range []string{"landlock", "bwrap"} {
		u := newUser(t)
		u.inRepository(true)
		u.configure("- {id: sandbox, config: {backends: [" + backend + "]}}")
		for _, name := range []string{"a", "b", "c"} {
			u.write(name, "one\ntwo\n"+name+"\n")
		}
		u.script(
			bash("cat a"), write("a", "seen by cat"),
			read("b"), bash("sed -i s/one/1/ b"), edit("b", "two", "2"), bash("echo 3 >> b"), write("b", "all mine"), bash("echo again > b"),
			bash("head -1 c"), write("c", "only its start was seen"),
		)
		u.dsh("task").prints("done", "!not mounted")
		expect(t, u.results(), ok, ok, ok, ok, ok, ok, ok, "no output", ok, "FS_NOT_OBSERVED")
		requests := u.server.Requests()
		expect(t, []string{string(requests[len(requests)-1].Body)}, "!Since you last looked")
	}
}

func TestWithoutAMountDshSaysSoOnce(t *testing.T) {
	u := newUser(t)
	u.script(bash("true"), bash("false"))
	if said := u.dsh("task").stderr.String(); strings.Count(said, "dshfs mount") != 1 {
		t.Error(said)
	}
}
