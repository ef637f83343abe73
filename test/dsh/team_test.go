//go:build linux

package dsh_test

import (
	"encoding/json"
	"fmt"
	"os"
	"regexp"
	"slices"
	"strings"
	"sync"
	"syscall"
	"testing"
	"time"

	"github.com/dshfs/dshfs/agent/team"
	"github.com/dshfs/dshfs/test/support/mounttest"
	. "github.com/dshfs/dshfs/test/support/scripted"
)

// forTeam moves the user to a repository that dsh will mount, and makes sure that no mount outlives the test.
func (u *user) forTeam(files map[string]string) *mounttest.Workspace {
	if _, err := os.Stat("/dev/fuse"); err != nil {
		mounttest.Missing(u.t, "no FUSE: %v", err)
	}
	w := mounttest.Repo(u.t, files)
	u.dir = w.Dir
	u.env = append(u.env, slices.DeleteFunc(slices.Clone(w.Env), func(entry string) bool { return !strings.HasPrefix(entry, "GIT_") })...)
	u.t.Cleanup(func() {
		if mounttest.IsMounted(w.Dir) {
			u.t.Error("the team left its mount behind")
			w.Adopt(w.Dir)
		}
	})
	return w
}

// cast makes the model play several agents.
func (u *user) cast(scripts map[string][]Reply) { u.server = Start(u.t, Agents(scripts)) }

// heardBy returns the messages of one role in the last request of the agent whose first message starts with task.
func (u *user) heardBy(task, role string) (texts []string) {
	for _, r := range slices.Backward(u.server.Requests()) {
		if !strings.HasPrefix(*r.Messages[1].Content, task) {
			continue
		}
		for _, m := range r.Messages {
			if m.Role == role {
				texts = append(texts, *m.Content)
			}
		}
		break
	}
	return texts
}

func (u *user) toldTo(task string) string { return strings.Join(u.heardBy(task, "user"), "\n") }

// cue orders the replies of agents that run at once.
type cue struct {
	t    *testing.T
	once sync.Once
	done chan struct{}
}

func newCue(t *testing.T) *cue { return &cue{t: t, done: make(chan struct{})} }
func (c *cue) give()           { c.once.Do(func() { close(c.done) }) }

func (c *cue) await() {
	select {
	case <-c.done:
	case <-c.t.Context().Done():
	case <-time.After(time.Minute):
		c.t.Error("a cue never came")
	}
}

func (r *run) statuses() (statuses []team.Status) {
	r.t.Helper()
	if err := json.Unmarshal(r.stdout.Bytes(), &statuses); err != nil {
		r.t.Fatal(err, &r.stdout)
	}
	return statuses
}

func TestTeamSharesAFileAndCommitsApart(t *testing.T) {
	u := newUser(t)
	w := u.forTeam(map[string]string{"f": "one\ntwo\n"})
	u.write("mine", "the user's own\n")
	hasRead, hasWritten := newCue(t), newCue(t)
	u.cast(map[string][]Reply{
		"shout one": {read("f"), bash("printf 'ONE\\ntwo\\n' > f").Once(func() { hasRead.give(); hasWritten.await() }),
			Use("list_teammates", Args{}), edit("f", "one", "ONE")},
		"shout two": {read("f").Once(hasRead.await), edit("f", "two", "TWO"), bash("echo new > g"), Say("two is loud").Once(hasWritten.give)},
	})
	u.write(u.root+"/tasks", "\ufeff# the list\r\n\r\n@ann shout one\r\n  and be quick\r\n\r\n")
	u.dsh("team", "--commit", "--file", u.root+"/tasks", "@bea: shout two").prints(
		`== ann: shout one and be quick\n.*-one\n\+ONE.*== bea: shout two\ntwo is loud\n.*\+TWO.*\+new.*`+
			`ann +completed +1 +\+1 -1 +1 +0 +[1-9].*bea +completed +2 +\+2 -1 +0 `,
		"ann: running.*bea: completed")
	expect(t, u.heardBy("shout one", "tool"), ok, "FS_STALE_VERSION.*bea", `"name":"bea".*"changed":\["f","g"\]`, ok)
	u.expectFile("f", "ONE\nTWO\n")
	expect(t, []string{u.toldTo("shout one"), w.Must("git log --format=%s --stat"), w.Must("git show HEAD~"), w.Must("git status --short")},
		"You are ann.*bea: shout two", "^shout two\n.* f .* g .*shout one\n.* f .*start", `Agent: ann.*\+ONE\n two`, `^\?\? mine\n?$`)
}

func TestTeammatesMessageEachOther(t *testing.T) {
	u := newUser(t)
	u.forTeam(nil)
	answered, woken := newCue(t), newCue(t)
	tell := func(to, message string) Reply { return Use("message_teammate", Args{"to": to, "message": message}) }
	u.cast(map[string][]Reply{
		"early": {{Text: "nothing to do", After: answered.give}, tell("late", "pong"), Say("replied").Once(woken.give)},
		"slow":  {Together(tell("nobody", "x"), tell("soon", "ping")).Once(answered.await), Say("waiting").Once(woken.await)},
	})
	statuses := u.dsh("team", "--json", "@soon early", "@late slow").statuses()
	expect(t, append(u.heardBy("slow", "tool"), u.toldTo("early"), u.toldTo("slow"), statuses[0].Answer),
		"AGENT_NOT_FOUND", "Sent", "teammate late:\nping", "teammate soon:\npong", "replied")
}

func TestTeamIsResumableAfterFailureAndInterrupt(t *testing.T) {
	u := newUser(t)
	w := u.forTeam(nil)
	refused, hanging := newCue(t), newCue(t)
	u.cast(map[string][]Reply{
		"help": {write("c", "1\n")},
		"fail": {Together(write("a", "1\n"), delegateTo("help", false)), Error(402, "Insufficient balance").Once(refused.give)},
		"hang": {write("b", "1\n"), Reply{Hang: true}.Once(func() { refused.await(); hanging.give() })},
	})
	r := u.command("team", "--commit", "@x fail", "@y hang")
	r.SysProcAttr = &syscall.SysProcAttr{Setpgid: true}
	u.check(r.Start())
	hanging.await()
	u.check(syscall.Kill(-r.Process.Pid, syscall.SIGINT)) // as a terminal does
	r.exits(130).prints("x +(failed|interrupted).*y +interrupted", "")
	ids := regexp.MustCompile(`dsh team --resume (\w+,\w+)`).FindStringSubmatch(r.stdout.String())
	if ids == nil || mounttest.IsMounted(w.Dir) {
		t.Fatalf("mounted: %v\n%s", mounttest.IsMounted(w.Dir), &r.stdout)
	}

	u.cast(map[string][]Reply{"fail": {{}, edit("a", "1", "2")}, "hang": {{}, Error(402, "Insufficient balance")}})
	u.command("team", "--commit", "--resume", ids[1]).exits(1).prints("QUOTA.*x +completed.*y +failed", "not every agent")
	expect(t, []string{w.Must("git show HEAD:a HEAD:c"), w.Must("git status --short")}, "^2\n1", `^\?\? b`)

	u.script(edit("b", "1", "2"))
	u.dsh("--resume", ids[1][strings.Index(ids[1], ",")+1:])
	expect(t, []string{w.Must("dshfs diff --by y")}, `\+2`)
}

func TestTeamKeepsAMountThatItFound(t *testing.T) {
	u := newUser(t)
	w := u.inRepository(true)
	u.cast(map[string][]Reply{"one": {bash("echo 1 > f")}})
	u.dsh("team", "one").prints(`== dsh-\w+-1: one.*\+1`, "")
	if !mounttest.IsMounted(w.Dir) {
		t.Error("the mount is gone")
	}
}

func TestTeamRedrawsItsLinesOnATerminal(t *testing.T) {
	u := newUser(t)
	u.cast(map[string][]Reply{"one": {bash("sleep 0.3 # \x1b]0;title\a")}, "two": nil})
	shown := u.onTerminal("", "team", "--no-mount", "@a one", "@b two")
	expect(t, []string{shown, shown}, "dsh: not mounted.*\x1b\\[2A[^\n]*a +completed +\\d+s +step 2[^\n]*\nb +completed[^\n]*\n[^\n]*$", "!\a")
}

func TestTeamRefusesBadInput(t *testing.T) {
	u := newUser(t)
	u.forTeam(nil)
	u.write("empty", "# nothing\n")
	for want, args := range map[string][]string{
		"give the team tasks":            {"--file", "empty"},
		"task 2: it is empty":            {"x", "@b"},
		`task 2: .*already called "a"`:   {"@a x", "@a y"},
		`cannot be called "user"`:        {"@user x"},
		"no such file":                   {"--file", "missing"},
		"1 to 128 tasks, not 129":        slices.Repeat([]string{"x"}, 129),
		`unknown permission mode "most"`: {"--permission", "most", "x"},
	} {
		u.command(append([]string{"team"}, args...)...).exits(1).prints("^$", "^dsh: [^\n]*"+want)
	}
	u.command("--plan", "team", "x").exits(1).prints("^$", "after the word team")
	if len(u.server.Requests()) > 0 {
		t.Error("an agent ran")
	}
}

func TestEightAgentsLoseNoEdit(t *testing.T) {
	work := Editors{Agents: 8, Edits: 50}
	if mounttest.Race {
		work.Edits = 5
	}
	for _, merge := range []bool{false, true} {
		u := newUser(t)
		u.forTeam(map[string]string{SharedFile: work.File(0)})
		u.server = Start(t, work.Reply)
		u.dsh(append([]string{"team", "-q", fmt.Sprint("--merge=", merge)}, work.Tasks()...)...)
		u.expectFile(SharedFile, work.File(work.Edits))
		extra := work.ExtraTrips(len(u.server.Requests()))
		t.Logf("merge %v: %.2f extra round trips an edit", merge, extra)
		if merge && extra != 0 {
			t.Error("merging cost a round trip")
		}
	}
}

func TestThirtyTwoAgentsRunAtOnce(t *testing.T) {
	const agents = 32
	u := newUser(t)
	u.forTeam(nil)
	var arriving sync.WaitGroup
	arriving.Add(agents)
	everyone := newCue(t)
	go func() { arriving.Wait(); everyone.give() }()
	scripts, args := map[string][]Reply{}, []string{"team", "--json"}
	for i := range agents {
		task := fmt.Sprintf("task %d.", i)
		scripts[task], args = []Reply{write(fmt.Sprint(i), "x\n").Once(func() { arriving.Done(); everyone.await() })}, append(args, task)
	}
	u.cast(scripts)
	for i, s := range u.dsh(args...).statuses() {
		if len(s.Changes) != 1 || s.Changes[0].Path != fmt.Sprint(i) {
			t.Errorf("%+v", s)
		}
	}
}

func TestKilledTeamLeavesNoMount(t *testing.T) {
	u := newUser(t)
	w := u.forTeam(nil)
	u.cast(map[string][]Reply{"one": {bash("echo > started; exec sleep 100")}})
	r := u.command("team", "one")
	u.check(r.Start())
	mounttest.Eventually(t, "the agent works", func() bool { return u.read("started") == "\n" })
	u.check(r.Process.Kill())
	r.exits(-1)
	mounttest.Eventually(t, "the mount ends", func() bool { return !mounttest.IsMounted(w.Dir) })
}

func TestTeamsCommitRunsHooksInTheSandbox(t *testing.T) {
	u := newUser(t)
	w := u.forTeam(map[string]string{"f": "1\n"})
	u.configure(closeTmp)
	u.write(".git/hooks/pre-commit", "#!/bin/sh\necho > ~/outside\necho > \"$TMPDIR/ran\"\n")
	u.check(os.Chmod(u.path(".git/hooks/pre-commit"), 0o755))
	u.cast(map[string][]Reply{"one": {bash("echo 2 >> f")}})
	u.dsh("team", "--commit", "one")
	expect(t, []string{w.Must("git show HEAD:f"), u.read(u.root + "/tmp/ran"), u.read(u.root + "/outside")}, "^1\n2", "^\n$", "missing")
}
