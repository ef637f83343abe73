//go:build linux

package dsh_test

import (
	"bytes"
	"encoding/base64"
	"encoding/json"
	"fmt"
	"image"
	"image/png"
	"net/http"
	"net/http/httptest"
	"os"
	"regexp"
	"strings"
	"testing"

	. "github.com/dshfs/dshfs/test/support/scripted"
)

func TestStandardPresetIsWholeAndSmall(t *testing.T) {
	u := newUser(t)
	u.env = append(u.env, "DEEPSEEK_SEARCH_BASE_URL="+u.server.URL)
	u.onTerminal("", "--model", "deepseek-v4-flash-vision-exp", "task")
	first := u.server.Requests()[0]
	expect(t, []string{strings.Join(first.ToolNames(), " ")},
		"^ask_user_question bash create_goal edit exit_plan_mode get_goal glob grep "+
			"interrupt_agent job_kill job_list job_output list_agents ralph read read_image send_message skill str_replace_editor "+
			"subagent subagent_fork todo_write update_goal web_fetch web_search workflow write$")
	t.Log(len(first.Body), "bytes")
	if len(first.Body) > 16_000 {
		t.Error("the first request is over 16 KB")
	}

	u.env = u.env[:len(u.env)-1]
	u.play()
	expect(t, []string{fmt.Sprint(u.server.Requests()[0].ToolNames())}, "!ask_user|web_search")
}

func TestOwnPreset(t *testing.T) {
	u := newUser(t)
	u.write(u.home+"/presets/quiet.yml", "\ufeff- {id: tool-bash, disabled: true}\r\n")
	u.dsh("--preset", "quiet", "task")
	u.script(bash("true"))
	u.dsh("--continue", "more")
	expect(t, u.results(), "UNKNOWN_TOOL")
}

func TestPlanModeWritesNothing(t *testing.T) {
	u := newUser(t)
	u.env = append(u.env, "DSH_TOOLS_MODE=both")
	propose := Use("exit_plan_mode", Args{"plan": "# Make f"})
	u.cast(map[string][]Reply{
		"lead": {write("f", "x"), bash("echo x > f"), code("await tools.write({file_path: 'f', content: 'x'})"), delegateTo("help", false), propose},
		"help": {bash("echo x > f")},
	})
	u.dsh("--plan", "--permission", "danger-full-access", "lead")
	expect(t, append(u.heardBy("lead", "tool"), u.heardBy("help", "tool")...), "PLAN_MODE", "denied", "PLAN_MODE", ok, "APPROVAL_UNAVAILABLE", "denied")
	u.expectFile("f", "(missing)")

	u.script(Use("exit_plan_mode", Args{"plan": "no heading"}), propose, write("f", "early"), propose, write("f", "x"), propose)
	shown := u.onTerminal("call it g\ny\n", "--continue", "more")
	expect(t, append(u.results(), shown, u.server.Requests()[4].Told()),
		"INVALID_ARGS", "REJECTED.*call it g", "PLAN_MODE", "approved", ok, "not on", "# Make f.*Carry out", "Plan mode is off")
	u.expectFile("f", "x")

	u.script()
	u.dsh("--plan", "again")
	u.script(write("g", "x"))
	u.dsh("--continue", "--plan=false", "go ahead")
	u.expectFile("g", "x")
}

func TestAskUserQuestion(t *testing.T) {
	u := newUser(t)
	options := []Args{{"label": "red\x1b[2J"}, {"label": "blue"}}
	u.script(Use("ask_user_question", Args{"questions": []Args{
		{"id": "a", "question": "Which?", "options": options},
		{"id": "b", "question": "Which ones?", "options": options, "multi_select": true},
		{"id": "c", "question": "Why?"},
	}}), Use("ask_user_question", Args{"questions": []Args{}}))
	shown := u.onTerminal("2\n1, 2\n2 reasons\n", "task")
	expect(t, append(u.results(), shown, shown), `"a","selected":\["blue"\].*"b","selected":\["red.*","blue"\].*"custom":"2 reasons"`,
		"INVALID_ARGS", "Which.*2. blue", "!\x1b")
}

func TestGoalEarnsRounds(t *testing.T) {
	u := newUser(t)
	// play fills in the goal's id, which only the conversation has.
	play := func(replies ...Reply) {
		steps := Steps(replies...)
		u.server = Start(t, func(r *Request) Reply {
			reply := steps(r)
			for _, call := range reply.Calls {
				if call.Name == "update_goal" {
					call.Args.(Args)["goal_id"] = string(regexp.MustCompile(`goal-[0-9a-f]{8}`).Find(r.Body))
				}
			}
			return reply
		})
	}
	update := func(revision int, action string) Reply {
		return Use("update_goal", Args{"revision": revision, "action": action, "blocked_reason": "hard", "max_goal_rounds": 9})
	}
	get := Use("get_goal", Args{})
	play(get, Use("create_goal", Args{"objective": "tidy up", "max_goal_rounds": 2}), Say("set"),
		update(1, "blocked"), update(1, "edit"), Say("round one"), Say("round two"))
	u.dsh("task").prints("round two", "")
	expect(t, append(u.results(), u.server.Requests()[6].Told()), "null", `"active"`, "3 rounds", "only the user", "Round 2 of at most 2.*tidy up")

	play(get, update(1, "edit"), update(2, "edit"), update(3, "pause"), update(4, "resume"), Say("on"), update(5, "complete"), Say("met"))
	u.dsh("--continue", "go on").prints("met", "")
	expect(t, u.results(), `"blocked".*all its rounds`, "GOAL_STALE", `"maxGoalRounds":9`, "paused", `"running":true`, "complete")

	play(Use("create_goal", Args{"objective": "more"}), Error(400, "no"))
	u.command("--continue", "next").exits(1)
	play(get, Say("no round follows a restart"))
	u.dsh("--continue", "look").prints("no round", "")
	expect(t, u.results(), `"active".*"running":false`)
}

func TestSkills(t *testing.T) {
	u := newUser(t)
	skill := func(name, more, body string) string {
		return fmt.Sprintf("---\nname: %s\ndescription: About %[1]s.\n%s---\n%s\n", name, more, body)
	}
	u.write(".agents/skills/release/SKILL.md", "\ufeff\r\n"+strings.ReplaceAll(skill("release", "", "Tag it."), "\n", "\r\n"))
	u.write(u.home+"/skills/release.md", skill("release", "", "Shadowed."))
	u.write(u.home+"/skills/deploy.md", skill("deploy", "disable-model-invocation: true\n", "Ship it."))
	u.write(".dsh/skills/bare.md", "no front matter")
	u.write(u.root+"/private.md", skill("private", "", "Not the project's."))
	u.check(os.Symlink(u.root+"/private.md", u.path(".dsh/skills/linked.md")))
	load := func(name string) Reply { return Use("skill", Args{"name": name}) }
	u.script(load("release"), load("deploy"), load("private").Once(func() { u.write(".dsh/skills/new.md", skill("new", "", "x")) }))
	u.dsh("now /deploy, please").prints("done", "bare.md is not used: it must open.*linked.md is not used: it links")
	requests := u.server.Requests()
	expect(t, append(u.results(), requests[0].Told(), requests[1].Told(), requests[3].Told()),
		"skills/release\n\nTag it.$", "SKILL_NOT_FOUND", "SKILL_NOT_FOUND", "Ship it.*load:\nrelease: About release.$", "^$", "new: About new")
}

func TestReadImage(t *testing.T) {
	u := newUser(t)
	var picture bytes.Buffer
	u.check(png.Encode(&picture, image.NewGray(image.Rect(0, 0, 3, 2))))
	u.write("p.png", picture.String())
	u.write("fake.png", "text")
	u.write("huge.png", "")
	u.check(os.Truncate(u.path("huge.png"), 21<<20))
	look := func(path string) Reply { return Use("read_image", Args{"file_path": path}) }
	u.script(Together(look("p.png"), look("fake.png"), look("huge.png")))
	u.dsh("--model", "deepseek-flash", "task")
	messages := u.server.Requests()[1].Messages
	expect(t, append(u.results(), messages[len(messages)-1].Images...), "3 by 2", "NOT_AN_IMAGE", "FS_TOO_LARGE",
		"^data:image/png;base64,"+regexp.QuoteMeta(base64.StdEncoding.EncodeToString(picture.Bytes()))+"$")

	u.script()
	u.dsh("--continue", "--model", "one-that-cannot-see", "more")
	expect(t, []string{string(u.server.Requests()[0].Body)}, "!image_url")
	u.dsh("sessions", "verify").prints("3 of them matched", "")
}

func TestWebSearch(t *testing.T) {
	u := newUser(t)
	engine := httptest.NewServer(http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		var request struct {
			Messages []struct{ Content string }
			Tools    []struct{ Type string }
		}
		if json.NewDecoder(r.Body).Decode(&request) != nil || r.URL.Path != "/v1/messages" ||
			r.Header.Get("X-Api-Key") != Key || request.Tools[0].Type != "web_search_20250305" {
			t.Errorf("a bad search: %+v", request)
		}
		switch query := request.Messages[0].Content[strings.LastIndex(request.Messages[0].Content, " ")+1:]; query {
		case "down":
			http.Error(w, "overloaded", http.StatusServiceUnavailable)
		case "prose":
			fmt.Fprint(w, `{"content": [{"type": "text", "text": "Try https://invented.example"}]}`)
		default:
			fmt.Fprintf(w, `{"content": [{"type": "web_search_tool_result", "content": [{"url": "https://%s.example", "title": "T"},
				{"url": "https://both.example"}]},
				{"type": "text", "citations": [{"url": "https://%[1]s.example", "cited_text": "on %[1]s"}]}]}`, query)
		}
	}))
	defer engine.Close()
	u.env = append(u.env, "DEEPSEEK_SEARCH_BASE_URL="+engine.URL+"/v1")
	search := func(queries ...string) Reply { return Use("web_search", Args{"queries": queries}) }
	expect(t, u.play(search("a", "b"), search("down"), search("prose"), search("1", "2", "3", "4", "5")),
		`^\[{"url":"https://a.example","title":"T","snippet":"on a"},{"url":"https://b.example"[^{]*{"url":"https://both.example"[^{]*$`,
		"SEARCH_FAILED: 503.*overloaded", "SEARCH_FAILED.*no search$", "INVALID_ARGS")
}
