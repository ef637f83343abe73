//go:build linux

package scenarios

import "testing"

// What a shell knows of a file must not depend on when its children exit, or when its save is ended.

// startReader leaves a child that has read f, until endReader.
const (
	startReader = `rm -f ../seen; tail -f f > ../seen 2>&1 & reader=$!; until [ -s ../seen ]; do sleep 0.01; done`
	endReader   = `kill $reader; wait $reader; true`
)

func TestReadInsideOnesOwnSaveCounts(t *testing.T) {
	t.Parallel()
	for name, read := range map[string]string{"by a child": "cat f", "by the shell": "read -r line < f"} {
		t.Run(name, func(t *testing.T) {
			w := mounted(t, files{"f": "start\n", "g": "start\n"})
			user := w.Terminal()
			// The write to g makes the daemon notice that the child has exited.
			user.Must("exec 3> f; echo one >&3; " + read + "; echo > g; exec 3>&-")
			w.Must("echo two > f")
			user.Refused("echo three > f")
			w.Has("f", "two\n")
		})
	}
}

func TestReaderThatOutlivesItsShellsSaveDoesNotMakeItStale(t *testing.T) {
	t.Parallel()
	for name, save := range map[string]string{
		"redirection": "echo one > f", "child": "cp ../one f", "grandchild": "sh -c 'cp ../one f; true'",
		"rename": "cp ../one g; mv g f", "append": "echo one >> f",
		"a child's append": "echo one > f; echo more | tee -a f", "renames": "mv f old; echo one > g; mv g f; rm old",
	} {
		t.Run(name, func(t *testing.T) {
			w := mounted(t, files{"f": "start\n", "../one": "one\n"})
			for _, actor := range []string{"user", "A"} {
				shell := w.Agent(actor)
				shell.Must(startReader + "\n" + save + "\n" + endReader)
				shell.Must("echo two > f; git commit -qam two --allow-empty")
			}
			noRefusals(w)
		})
	}
}

func TestReaderThatOutlivesAnothersSaveMakesItsShellStale(t *testing.T) {
	t.Parallel()
	for name, save := range map[string]string{
		"after the shell's own": `echo one > f; setsid -w sh -c 'echo theirs > f'`,
		"an append after it":    `setsid -w sh -c 'echo theirs > f'; echo one >> f`,
		"a job that still runs": `(echo theirs > f; echo > ../saved; sleep 60; true) & until [ -e ../saved ]; do sleep 0.01; done`,
	} {
		t.Run(name, func(t *testing.T) {
			w := mounted(t, files{"f": "start\n"})
			user := w.Terminal()
			user.Must(startReader + "\n" + save + "\n" + endReader)
			user.Refused("echo two > f")
			contains(t, w.Read("f"), "theirs")
		})
	}
}

func TestTailThatBeganInsideASaveFollowsTheNext(t *testing.T) {
	t.Parallel()
	w := mounted(t, files{"f": "start\n"})
	w.Must(`cat f; exec 3> f; echo old >&3; { ` + startReader + `; } 3>&-; exec 3>&-
		timeout 20 sh -c 'echo 1; until grep -qx 1 ../seen; do sleep 0.01; done' > f; code=$?; kill $reader; exit $code`)
}
