//go:build linux

package dsh_test

import (
	"slices"
	"strings"
	"testing"

	"github.com/dshfs/dshfs/test/support/mounttest"
	. "github.com/dshfs/dshfs/test/support/scripted"
)

// hostile would retitle a terminal, and run in a page, if it did not stay text.
const hostile = "\x1b]0;owned\a<img src=x onerror=\"window.owned=1\"> &#27;[31m [link](javascript:window.owned=1)"

// story is what each front end goes through. The model streams a reply until it is stopped. Asked again, it
// needs approval for a command, meets an edit by alice, recovers, and answers. The user then undoes its work.
type story struct {
	*user
	w *mounttest.Workspace
}

func newStory(t *testing.T) story {
	u := newUser(t)
	s := story{u, u.inRepository(false)}
	u.write("notes.txt", "one\ntwo\nthree\nfour\nfive\n")
	s.w.Must("git add -A && git commit -qm notes")
	s.w.Mount()
	u.configure("- {id: permissions, config: {rules: [{tool: bash, action: ask}]}}")
	u.script(
		Reply{Reasoning: "pondering\nsecond thoughts", Text: "Here is **the start** of it", Hang: true},
		bash("echo approved-$((6*7))"),
		read("notes.txt"),
		edit("notes.txt", "one", "ONE").Once(func() { s.w.Run("dshfs run --as alice -- sed -i s/five/FIVE/ notes.txt") }),
		edit("notes.txt", "one", "ONE"),
		Say("All finished. "+hostile),
	)
	return s
}

const (
	bothEdits   = "ONE\ntwo\nthree\nfour\nFIVE\n"
	alicesAlone = "one\ntwo\nthree\nfour\nFIVE\n"
)

// screen starts dsh in a terminal.
func (u *user) screen(w *mounttest.Workspace, command string) *mounttest.Screen {
	build(u.t)
	w.Env = slices.Concat(w.Env, u.env[1:], []string{"DEEPSEEK_BASE_URL=" + u.server.URL, "GORACE=atexit_sleep_ms=0 halt_on_error=1"})
	return w.Screen(command)
}

// told returns all that the user said in the latest request.
func (u *user) told() string {
	requests := u.server.Requests()
	var texts []string
	for _, m := range requests[len(requests)-1].Messages {
		if m.Role == "user" {
			texts = append(texts, *m.Content)
		}
	}
	return strings.Join(texts, "\n")
}

func question(text string, many bool, labels ...string) Reply {
	options := []Args{}
	for _, label := range labels {
		options = append(options, Args{"label": label})
	}
	return Use("ask_user_question", Args{"questions": []Args{{"id": "q", "question": text, "options": options, "multi_select": many}}})
}
