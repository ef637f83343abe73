package gitguard

import (
	"strings"
	"testing"
)

func TestRefLocks(t *testing.T) {
	for file, want := range map[string]bool{
		".git/HEAD.lock": true, ".git/refs/stash.lock": true, ".git/refs/heads/fix/login.lock": true,
		".git/worktrees/side/HEAD.lock": true, ".git/modules/lib/refs/heads/main.lock": true, "clone/.git/HEAD.lock": true,
		".git/index.lock": false, ".git/refs/tags/v1.lock": false, ".git/refs/remotes/origin/HEAD.lock": false, "my.git/HEAD.lock": false,
	} {
		if IsRefLock(file) != want {
			t.Errorf("%s: want %t", file, want)
		}
	}
}

func TestStashArguments(t *testing.T) {
	for command, want := range map[string][2]bool{
		"git stash": {true, false}, "git -C dir stash -u": {true, false}, "git stash save my message": {true, false},
		"git stash push -m message": {true, false}, "git stash -um message": {true, false},
		"git stash push -m message f": {true, true}, "git stash -- f": {true, true}, "git stash push --pathspec-from-file=list": {true, true},
		"git stash pop": {}, "git stash store abc": {}, "git stash drop": {},
	} {
		if pushes, namesPaths := parseStash(strings.Fields(command)); [2]bool{pushes, namesPaths} != want {
			t.Errorf("%s: pushes %t, names paths %t", command, pushes, namesPaths)
		}
	}
}
