//go:build linux

package dsh_test

import (
	"fmt"
	"strings"
	"syscall"
	"testing"

	. "github.com/dshfs/dshfs/test/support/scripted"
)

func delegateTo(prompt string, background bool) Reply {
	return Use("subagent", Args{"description": prompt, "prompt": prompt, "run_in_background": background})
}

func TestSiblingsAreGuardedAgainstEachOther(t *testing.T) {
	for name, stale := range map[string]Reply{"a tool": write("f", "ONE\ntwo\n"), "a command": bash("printf 'ONE\\ntwo\\n' > f")} {
		t.Run(name, func(t *testing.T) {
			u := newUser(t)
			w := u.inRepository(true)
			u.write("f", "one\ntwo\n")
			hasRead, hasWritten := newCue(t), newCue(t)
			u.cast(map[string][]Reply{
				"lead":  {Together(delegateTo("slow", false), delegateTo("quick", false))},
				"slow":  {read("f"), stale.Once(func() { hasRead.give(); hasWritten.await() })},
				"quick": {bash("sed -i s/two/TWO/ f").Once(hasRead.await), Say("shouted").Once(hasWritten.give)},
			})
			u.dsh("--as", "boss", "lead").prints("finished lead", `boss\.\d > read f`)
			expect(t, append(u.heardBy("slow", "tool"), u.heardBy("lead", "tool")...), ok, `FS_STALE_VERSION.*boss\.\d`, "^finished slow$", "^shouted$")
			u.expectFile("f", "one\nTWO\n")
			expect(t, []string{w.Must("dshfs log f")}, `boss\.\d`)
		})
	}
}

func TestBackgroundSubagentIsSteered(t *testing.T) {
	u := newUser(t)
	hanging := newCue(t)
	u.cast(map[string][]Reply{
		"lead": {
			Use("subagent", Args{"description": "the helper", "prompt": "help"}), Use("list_agents", Args{"scope": "descendants"}).Once(hanging.await),
			Use("interrupt_agent", Args{"agent_id": "boss.1"}), Use("list_agents", Args{}), Use("interrupt_agent", Args{"agent_id": "boss.9"}),
		},
		"help":   {Use("report", Args{"output": "halfway"}), Reply{Hang: true}.Once(hanging.give)},
		"ask it": {Use("send_message", Args{"subagent_id": "boss.1", "message": "go on"})},
		"go on":  {write("f", "x")},
	})
	u.dsh("--as", "boss", "lead")
	expect(t, append(u.heardBy("lead", "tool"), u.toldTo("lead")), "Started subagent boss.1",
		`"the helper","status":"running"`, "stopped", `"idle"`, "AGENT_NOT_FOUND",
		"boss.1 reports:\nhalfway.*boss.1 stopped early")

	// In another process the child goes on from its log, and dsh waits for it.
	u.dsh("--continue", "ask it")
	expect(t, []string{u.toldTo("lead"), u.toldTo("help")}, "boss.1 has finished:\nfinished go on", "You are boss.1.*go on")
	u.expectFile("f", "x")
	for id := range strings.Lines(u.dsh("sessions", "list").stdout.String()) {
		u.dsh("sessions", "verify", id[:8])
	}
}

func TestInterruptStopsSubagents(t *testing.T) {
	u := newUser(t)
	hanging, waiting := newCue(t), newCue(t)
	u.cast(map[string][]Reply{"lead": {delegateTo("help", true), {Text: "waiting", After: waiting.give}}, "help": {Reply{Hang: true}.Once(hanging.give)}})
	r := u.command("lead")
	u.check(r.Start())
	hanging.await()
	waiting.await()
	u.check(r.Process.Signal(syscall.SIGINT))
	r.exits(130)
	u.dsh("sessions", "list").prints("aborted.*aborted", "")
	u.script(bash("true"))
	u.dsh("--continue")
	expect(t, []string{u.server.Requests()[0].Told(), u.server.Requests()[1].Told()}, `\.1 was stopped before it answered`, "^$")
}

func TestForkStartsFromTheConversation(t *testing.T) {
	u := newUser(t)
	u.write("f", "one\n")
	u.cast(map[string][]Reply{
		"lead":   {read("f"), Use("subagent_fork", Args{"description": "d", "prompt": "branch", "run_in_background": false})},
		"branch": {edit("f", "one", "ONE")},
	})
	u.dsh("lead")
	expect(t, u.heardBy("lead", "tool"), ok, "^finished branch$")
	u.expectFile("f", "ONE\n")
}

func TestSubagentsGainNothing(t *testing.T) {
	u := newUser(t)
	u.configure("- {id: subagents, config: {maxDepth: 1}}")
	u.write("extra.yml", "[]")
	u.cast(map[string][]Reply{
		"lead": {delegateTo("help", false).Once(func() { u.write("extra.yml", "- {id: subagents, config: {maxDepth: 9}}") })},
		"help": {write("f", "x"), Use("bash", Args{"command": "true", "sandbox_permissions": "workspace-write", "justification": "x"}),
			delegateTo("deeper", false), Use("create_goal", Args{"objective": "x"})},
	})
	u.dsh("--patch", "extra.yml", "--permission", "read-only", "lead")
	expect(t, u.heardBy("help", "tool"), "FS_SANDBOX_DENIED", "never asks", "UNKNOWN_TOOL", "UNKNOWN_TOOL")
}

func TestWorkflowDirectsAgents(t *testing.T) {
	u := newUser(t)
	u.configure("- {id: tool-workflow, config: {maxCalls: 7}}")
	workflow := func(script string) Reply {
		return Use("workflow", Args{"script": script, "meta": Args{"name": "w"}, "args": Args{"items": []string{"a", "b"}}})
	}
	u.cast(map[string][]Reply{
		"lead": {workflow(`phase("first"); log(await parallel([() => agent("job a"), () => agent("broken")]));
			return pipeline(args.items, item => agent("job " + item), (text, item) => item + text.length)`), workflow(`for (;;) await agent("job a")`)},
		"job a": {Say("A")}, "job b": {Say("BB")}, "broken": {Error(400, "no")},
	})
	u.dsh("lead")
	expect(t, u.heardBy("lead", "tool"), `^== first\n.*SUBAGENT_FAILED.*\["A",null\]\n\["a1","b2"\]$`, "call-limit")
}

func TestRalphGoesInRounds(t *testing.T) {
	u := newUser(t)
	ralph := func(rounds int) Reply { return Use("ralph", Args{"objective": "polish", "maxRounds": rounds}) }
	u.script(ralph(5), Say("half of it; not yet STATUS: complete"), Say("all of it\nSTATUS: complete"), ralph(1), Say("some\nSTATUS: continue"), ralph(65))
	u.dsh("lead")
	second := u.server.Requests()[2]
	expect(t, append(u.heardBy("lead", "tool"), second.Told(), fmt.Sprint(strings.Count(string(second.Body), `"assistant"`))),
		"^Round 2 says that it is complete:\nall of it", "^Unfinished after 1", "INVALID_ARGS", "^polish.*round 2 .*half of it", "^0$")
}
