//go:build linux

package dsh_test

import (
	"os"
	"testing"
	"time"

	. "github.com/dshfs/dshfs/test/support/scripted"
)

// writers keep the files that they name growing, from outside the command's group or session.
const writers = `loop='while echo x >> "$0"; do sleep 0.02; done'
	(env -i setsid timeout 100 sh -c "$loop" detached >/dev/null 2>&1 &); timeout 100 sh -c "$loop" piped | tail`

func TestW7NothingIsWrittenAfterAStop(t *testing.T) {
	stop := func(u *user, args ...string) {
		r := u.command(args...)
		u.check(r.Start())
		for deadline := time.Now().Add(time.Minute); u.read("detached") == "(missing)" || u.read("piped") == "(missing)"; {
			time.Sleep(10 * time.Millisecond)
			if time.Now().After(deadline) {
				u.t.Fatal("the writers did not start")
			}
		}
		u.check(r.Process.Signal(os.Interrupt))
		r.exits(130)
		detached, piped := u.read("detached"), u.read("piped")
		time.Sleep(200 * time.Millisecond)
		u.expectFile("detached", detached)
		u.expectFile("piped", piped)
	}
	forEachBackend(t, func(_ *testing.T, u *user) {
		u.script(bash(writers))
		stop(u, "task")
	})
	t.Run("a job of a team's subagent", func(t *testing.T) {
		u := newUser(t)
		u.commitAll()
		u.server = Start(t, Agents(map[string][]Reply{
			"lead":   {Use("subagent", Args{"description": "Write", "prompt": "errand"})},
			"errand": {Use("bash", Args{"command": writers, "run_in_background": true}), {Hang: true}},
		}))
		stop(u, "team", "--no-mount", "lead")
	})
}
