//go:build linux

package dsh_test

import (
	"os"
	"testing"

	. "github.com/dshfs/dshfs/test/support/scripted"
)

const everydayGit = `set -e; git config user.name Ann; git config user.email ann@example.com
echo a > f; git add f; git commit -qm one; echo b > f; git stash -q; git stash pop -q; git commit -qam two
git remote add origin "$PWD"; git branch topic; git fetch -q; git branch -qD topic; git switch -q topic; git branch -m renamed
git worktree add -q "$TMPDIR/other"; git -C "$TMPDIR/other" status -s; git rev-parse --abbrev-ref @{upstream}`

func TestEverydayGitWorkStands(t *testing.T) {
	forEachBackend(t, func(t *testing.T, u *user) {
		u.script(bash("git init -q"), bash(everydayGit))
		u.dsh("task").prints("done", "!outside the sandbox")
		expect(t, []string{u.results()[1], u.read(".git/config")}, "^origin/topic\n$", `Ann.*branch "renamed"`)
	})
}

func TestNothingIsLeftForGitToRun(t *testing.T) {
	forEachBackend(t, func(t *testing.T, u *user) {
		u.play(bash("git init -q"))
		u.write(".git/hooks/pre-push", "the user's")
		config := u.read(".git/config")
		u.script(write(".git/hooks/pre-commit", "x"), write(".git/commondir", "x"), write("sub/.git/config", "x"), write(".git/info/ignored", "x"),
			bash("echo x > .git/hooks/pre-commit; echo x > .git/hooks/pre-push"),
			bash("git config core.fsmonitor ./planted"), bash("echo ../elsewhere > .git/commondir"))
		u.dsh("task").prints("done", `config" changed.*taken back`)
		const denied = "FS_SANDBOX_DENIED"
		expect(t, append(u.results()[:4], u.server.Requests()[6].Told()), denied, denied, denied, ok, `config" changed.*taken back`)
		for name, want := range map[string]string{"config": config, "hooks/pre-push": "the user's", "hooks/pre-commit": "(missing)", "commondir": "(missing)"} {
			u.expectFile(".git/"+name, want)
		}
	})
}

func TestJobLeavesNothingForGitToRunButAnApprovedCallMay(t *testing.T) {
	u := newUser(t)
	u.inRepository(true)
	u.script(Use("bash", Args{"command": "until [ -e go ]; do sleep 0.01; done; git config core.pager planted; touch done; sleep 100",
		"run_in_background": true}),
		Use("bash", Args{"command": "git config core.editor approved", "sandbox_permissions": "danger-full-access", "justification": "needed"}),
		bash("touch go; until [ -e done ]; do sleep 0.01; done"))
	u.onTerminal("y\n", "task")
	expect(t, []string{u.read(".git/config"), u.read(".git/config")}, "approved", "!planted")
	if kept, _ := os.ReadDir(u.home + "/sandbox"); len(kept) != 1 {
		t.Errorf("kept %v", kept)
	}
}
