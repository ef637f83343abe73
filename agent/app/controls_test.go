//go:build linux

package app_test

import (
	"context"
	"os"
	"os/exec"
	"path/filepath"
	"regexp"
	"strings"
	"testing"

	"github.com/dshfs/dshfs/agent/app"
	"github.com/dshfs/dshfs/agent/config"
	"github.com/dshfs/dshfs/internal/agent/core/permit"
	"github.com/dshfs/dshfs/internal/agent/tools/shell"
	. "github.com/dshfs/dshfs/test/support/scripted"
)

// attended is a session in a repository, whose user gives these answers in turn.
type attended struct {
	*app.Session
	t         *testing.T
	root, dir string
	server    *Server
	answers   []func(permit.Request) permit.Decision
}

func attend(t *testing.T, layer string, replies ...Reply) *attended {
	if testing.Short() {
		t.Skip("it runs bash in the sandbox")
	}
	a := &attended{t: t, root: t.TempDir(), server: Start(t, Steps(append(replies, Say("done"))...))}
	a.dir = filepath.Join(a.root, "work")
	a.check(exec.Command("git", "init", "-q", a.dir).Run())
	a.check(os.Mkdir(filepath.Join(a.root, "tmp"), 0o700))
	t.Setenv("TMPDIR", filepath.Join(a.root, "tmp"))
	t.Setenv("HOME", a.root)
	t.Setenv("XDG_CACHE_HOME", "")
	var err error
	a.Session, err = app.Start(&app.Launch{
		Selection: config.Selection{Home: filepath.Join(a.root, ".dsh")}, Dir: a.dir, Warn: func(string) {}, Layer: []byte(layer),
		Env: config.Env{
			"DEEPSEEK_BASE_URL": a.server.URL, "DEEPSEEK_API_KEY": Key, "PATH": os.Getenv("PATH"), "HOME": a.root,
			"GH_TOKEN": "ghp_0123456789abcdef",
		},
		Approver: func(_ context.Context, r permit.Request) (permit.Decision, error) {
			if len(a.answers) == 0 {
				t.Errorf("the user is asked once too often, about %s", r.Call.Arguments)
				return permit.Decision{}, nil
			}
			answer := a.answers[0]
			a.answers = a.answers[1:]
			return answer(r), nil
		},
	})
	a.check(err)
	t.Cleanup(func() { a.check(a.Close()) })
	return a
}

func (a *attended) check(err error) {
	a.t.Helper()
	if err != nil {
		a.t.Fatal(err)
	}
}

// play runs a turn, and matches each call's result against a pattern.
func (a *attended) play(patterns ...string) {
	a.t.Helper()
	a.check(a.Submit("task"))
	_, err := a.Run(a.t.Context())
	a.check(err)
	var results []string
	for _, request := range a.server.Requests()[1:] {
		results = append(results, request.Results()...)
	}
	if len(results) != len(patterns) || len(a.answers) > 0 {
		a.t.Fatalf("the results are %q, and %d answers are left", results, len(a.answers))
	}
	for i, pattern := range patterns {
		if !regexp.MustCompile("(?s)" + pattern).MatchString(results[i]) {
			a.t.Errorf("result %d is %q, want %s", i, results[i], pattern)
		}
	}
}

func (a *attended) choose(label string) {
	a.answers = append(a.answers, func(r permit.Request) permit.Decision {
		for _, offer := range r.Offers {
			if strings.Contains(offer.Label, label) {
				return permit.Decision{Allow: true, Grant: offer}
			}
		}
		a.t.Errorf("no offer for %s has %q", r.Call.Arguments, label)
		return permit.Decision{}
	})
}

// deny also checks that no folder is on offer.
func (a *attended) deny(reason string) {
	a.answers = append(a.answers, func(r permit.Request) permit.Decision {
		if len(r.Offers) != 1 {
			a.t.Errorf("%s has %d offers, want 1", r.Call.Arguments, len(r.Offers))
		}
		return permit.Decision{Reason: reason}
	})
}

func bash(command string) Reply { return Use("bash", Args{"command": command}) }
func write(path string) Reply   { return Use("write", Args{"file_path": path, "content": "x"}) }

func escalated(r Reply) Reply {
	args := r.Calls[0].Args.(Args)
	args["sandbox_permissions"], args["justification"] = "danger-full-access", "needed"
	return r
}

func TestApprovalForTheSessionCoversNoMoreThanWasShown(t *testing.T) {
	a := attend(t, `[{id: permissions, config: {rules: [
  {command: "echo *", action: ask}, {path: db, action: ask}, {path: db/prod, action: deny}]}}]`,
		bash("echo a"), bash("echo a"), bash("echo b"), escalated(bash("echo a")),
		write("db/new/1"), write("db/new/deep/2"), write("db/3"), write("db/prod"))
	a.choose("this command")
	a.deny("use printf")
	a.deny("")
	a.choose("db/new/ ")
	a.choose("db/ ")
	a.play("^a\n$", "^a\n$", "APPROVAL_REJECTED.*said no: use printf$", "said no$",
		"created", "created", "created", "PERMISSION_DENIED")
}

func TestApprovalOpensOneFolder(t *testing.T) {
	a := attend(t, `[{id: permissions, config: {writable: []}}]`,
		escalated(write("../lib/a")), escalated(write("../lib/b")), write("../lib/c"), bash("touch ../lib/d"),
		bash("touch ../other"), escalated(write("../lib/.git/hooks/pre-commit")), escalated(write("../other")))
	a.check(exec.Command("git", "init", "-q", filepath.Join(a.root, "lib")).Run())
	a.choose("lib/ ")
	a.deny("")
	a.deny("") // the home folder is not on offer
	a.play("created", "created", "created", "no output", "denied|Read-only", "REJECTED", "REJECTED")
	if err := a.OpenFolder("~"); err == nil {
		t.Error("the home folder was opened")
	}
}

func TestOutputIsShownAsItComes(t *testing.T) {
	a := attend(t, "", bash("echo first ghp_0123456789{abcdef,}; until [ -e go ]; do sleep 0.01; done; echo second"))
	a.Tools.Live.Add(func(_, tail string) {
		if tail == "first [redacted by dsh] ghp_0123456789\n" {
			_ = os.WriteFile(filepath.Join(a.dir, "go"), nil, 0o600) // or the command times out
		}
	})
	a.play("^first.*second\n$")
}

func TestPersonsCommandEntersTheConversation(t *testing.T) {
	a := attend(t, `[{id: permissions, config: {mode: read-only}}]`)
	a.check(a.RunCommand(t.Context(), `touch made; echo "$GH_TOKEN,$DEEPSEEK_API_KEY"; exit 3`, nil))
	_, err := os.Stat(filepath.Join(a.dir, "made"))
	a.check(err)
	a.play()
	if told := a.server.Requests()[0].Told(); !regexp.MustCompile(
		`(?s)^The user ran:\n\$ touch made.*\n\[redacted by dsh\],\n\[exit code: 3\].*task`).MatchString(told) {
		t.Errorf("the model was told %q", told)
	}
}

func TestPersonListsAndEndsJobs(t *testing.T) {
	a := attend(t, "", Use("bash", Args{"command": "sleep 100", "run_in_background": true}), Say("started"))
	changes := make(chan struct{}, 2)
	a.WatchJobs(func() { changes <- struct{}{} })
	a.play("bash-1")
	if jobs := a.Jobs(); len(jobs) != 1 || jobs[0].Status != shell.Running || jobs[0].Command != "sleep 100" {
		t.Fatalf("the jobs are %+v", jobs)
	}
	a.check(a.StopJob("bash-1"))
	<-changes
	<-changes
	a.Jobs() // the person's look must not count as the model's
	a.play("bash-1")
	if told := a.server.Requests()[2].Told(); !strings.Contains(told, "Job bash-1 killed") {
		t.Errorf("the model was told %q", told)
	}
}

func TestSkillIsListedAndInvoked(t *testing.T) {
	a := attend(t, "")
	a.check(os.MkdirAll(a.dir+"/.agents/skills", 0o700))
	for name, extra := range map[string]string{"review": "", "inner": "user-invocable: false\n"} {
		text := "---\nname: " + name + "\ndescription: Look\n" + extra + "---\nRead every hunk."
		a.check(os.WriteFile(a.dir+"/.agents/skills/"+name+".md", []byte(text), 0o600))
	}
	if skills := a.Skills(); len(skills) != 1 || skills[0].Name != "review" {
		t.Errorf("the skills are %v", skills)
	}
	a.check(a.Submit("/review the parser"))
	_, err := a.Run(t.Context())
	a.check(err)
	if told := a.server.Requests()[0].Told(); !strings.Contains(told, "Read every hunk.") {
		t.Errorf("the model was told %q", told)
	}
}
