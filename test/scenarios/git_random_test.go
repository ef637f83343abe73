//go:build linux

package scenarios

import (
	"fmt"
	"math/rand/v2"
	"slices"
	"strings"
	"testing"

	"github.com/dshfs/dshfs/test/support/mounttest"
)

// A held commit passes the second time, and a rebase that stops is given up.
var (
	sharedCommands = []string{
		"git add -A; git commit -qm $t || git commit -qm $t", "git commit -qam $t || git commit -qam $t", "git add $p; git commit -qm $t",
		"dshfs commit --by me -m $t", "dshfs commit --by me -m $t $p", "git add $p", "git reset -q",
		"git rebase --autostash upstream || git rebase --abort", "git pull -q --rebase --autostash . upstream || git rebase --abort",
		"git switch -qc $t", "git switch -q -", "git switch -q main",
	}
	agentCommands = []string{
		"git stash && git stash pop", "git stash -u && git stash pop", "git stash push -- $p && git stash pop",
		"git reset -q --hard", "git checkout -- .", "git restore --source HEAD $p", "git clean -fd", "git checkout -qf main",
		"git add -A; { git commit -qm $t || git commit -qm $t; } && git reset -q --hard HEAD~",
	}
	personCommands = []string{"git stash -u && git stash pop", "git diff HEAD > ~/patch && git reset -q --hard && git apply ~/patch"}
)

// gitTeam is two agents and a person in one checkout. Each writes lines that start with their name.
type gitTeam struct {
	w      *mounttest.Workspace
	shells map[string]*mounttest.Shell
	story  []string
}

func TestGitAtRandom(t *testing.T) {
	t.Parallel()
	for seed := range uint64(count("DSHFS_SEEDS", 6)) {
		hooks := []string{"no hooks", "pre-commit", "husky and lint-staged"}[seed%3]
		t.Run(fmt.Sprint(seed, " ", hooks), func(t *testing.T) {
			t.Parallel()
			random := rand.New(rand.NewPCG(seed, 13))
			runner := hookRunners[hooks]
			if runner.install == "" {
				runner.install = "true"
			}
			w := runner.repo(t, files{"f": numberedLines(30), "g": numberedLines(30)})
			w.Must("git branch upstream; git worktree add -q ~/upstream upstream")
			w.Mount()
			team := &gitTeam{w: w, shells: map[string]*mounttest.Shell{"A": w.Agent("A"), "B": w.Agent("B"), "user": w.Terminal()}}
			for step := range 40 {
				team.step(random, step)
			}
		})
	}
}

func (g *gitTeam) step(random *rand.Rand, n int) {
	pick := func(choices []string) string { return choices[random.IntN(len(choices))] }
	who := random.IntN(len(authors))
	actor, file := authors[who], pick([]string{"f", "g"})
	// Each actor has a place of its own in each file, since work that does not merge becomes a conflict.
	command := fmt.Sprintf("sed -i '/^line %d$/a %s $t' $p", 5+9*who+random.IntN(2), actor)
	switch kind := random.IntN(10); {
	case kind == 0:
		command = fmt.Sprintf("echo %s $t > new-$t", actor)
	case kind == 1:
		command = "(cd ~/upstream; echo upstream $t >> $p; git -c core.hooksPath=/none commit -qam $t)"
	case kind < 5 && actor == "user":
		command = pick(slices.Concat(sharedCommands, personCommands))
	case kind < 6 && actor != "user":
		command = pick(slices.Concat(sharedCommands, agentCommands, agentCommands))
	}
	command = strings.NewReplacer("$t", fmt.Sprint("n", n), "$p", file).Replace(command)

	before := g.uncommitted()
	g.story = append(g.story, fmt.Sprintf("%s: %s\n%s", actor, command, g.shells[actor].Run(command).Output))
	fail := func(format string, args ...any) {
		g.w.T.Fatalf("%s\n%s", strings.Join(g.story, ""), fmt.Sprintf(format, args...))
	}
	present := strings.Split(g.w.Must("cat f g; cat new-* 2> /dev/null; git grep -h . HEAD -- f g 'new-*'"), "\n")
	for _, line := range before {
		if !strings.HasPrefix(line, actor+" ") && !slices.Contains(present, line) {
			fail("%q is lost", line)
		}
	}
	now := g.uncommitted()
	for _, author := range authors {
		credited := strings.Split(workOf(g.w, author), "\n")
		for _, line := range now {
			if strings.HasPrefix(line, author+" ") != slices.Contains(credited, "+"+line) {
				fail("%q has the wrong author: %s has %q", line, author, credited)
			}
		}
	}
	const stuck = `find .git -name '*.lock' -o -name 'rebase-*' -o -name MERGE_HEAD; git ls-files -u; git stash list; grep '<<<<' f g; true`
	if signs := g.w.Must(stuck); signs != "" {
		fail("the repository is stuck:\n%s", signs)
	}
}

// uncommitted returns the lines that HEAD lacks, as git sees it.
func (g *gitTeam) uncommitted() []string {
	const script = `cat f g new-* 2> /dev/null | grep -vxFf <(git grep -h . HEAD -- f g 'new-*'); true`
	return strings.FieldsFunc(g.w.Must(script), func(c rune) bool { return c == '\n' })
}
