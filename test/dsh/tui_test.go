//go:build linux

package dsh_test

import (
	"slices"
	"strings"
	"testing"

	"github.com/dshfs/dshfs/test/support/mounttest"
	. "github.com/dshfs/dshfs/test/support/scripted"
)

func say(screen *mounttest.Screen, text string) {
	screen.Keys("-l", text)
	screen.Keys("Enter")
}

// answered waits for a text, and then for the turn to end.
func answered(screen *mounttest.Screen, text string) {
	screen.Wait(text)
	screen.WaitGone("Working")
}

func TestTerminalStory(t *testing.T) {
	s := newStory(t)
	screen := s.screen(s.w, "dsh")
	screen.Wait("deepseek-flash · workspace-write")
	say(screen, "first try")
	screen.Wait("Here is the start of it")
	expect(t, []string{screen.Text()}, "!pondering")
	say(screen, "typed ahead")
	screen.Wait("next step: typed ahead")
	screen.Keys("Escape")
	answered(screen, "Stopped.")
	screen.Wait("❯ typed ahead")

	screen.Keys("Enter")
	screen.Wait("bash: echo approved-$((6*7))")
	screen.Wait("y allow")
	screen.Keys("y")
	answered(screen, "All finished.")
	expect(t, []string{screen.Text()}, `approved-42.*refused.*alice.*- five.*\+ FIVE.*\+1 -1.*- one.*\+ ONE.*\\u001b\]0;owned.*\\u001b\[31m.*\d+% cached`)
	s.expectFile("notes.txt", bothEdits)

	say(screen, "/undo")
	screen.Wait("change notes.txt")
	screen.Keys("y")
	screen.Wait("Undone in notes.txt")
	s.expectFile("notes.txt", alicesAlone)
	expect(t, []string{s.w.Must("dshfs log -n 1")}, "user.*changed notes.txt")
	screen.Keys("C-o", "C-Home")
	screen.Wait("second thoughts")
	screen.Keys("C-d")
	screen.WaitExit()
	s.dsh("sessions", "verify").prints("^ok", "")
}

func TestTerminalInput(t *testing.T) {
	u := newUser(t)
	w := u.inRepository(false)
	u.write("src/parser.go", "")
	gate := make(chan struct{})
	u.script(read("src/parser.go").Once(func() { <-gate }), Say("steered"), Say("again"))
	screen := u.screen(w, "env NO_COLOR=1 dsh")
	screen.Wait("Ask for a change")
	screen.Resize(80, 24)
	screen.Keys("-l", "看看 @prs")
	screen.Wait("▸ @src/parser.go")
	screen.Keys("Tab", "C-j")
	screen.Paste("if x {\n\ttabbed\n}")
	screen.Wait("[3 pasted lines]")
	screen.Keys("Enter")
	screen.Wait("Working")
	mounttest.Eventually(t, "the first request", func() bool { return len(u.server.Requests()) == 1 })
	wide := strings.Repeat("宽字符", 30) + "终"
	say(screen, wide)
	screen.Wait("next step: 宽字符")
	close(gate)
	answered(screen, "steered")
	expect(t, []string{u.told(), u.server.Requests()[1].Told()}, "看看 @src/parser.go \nif x {\n\ttabbed\n}", wide)
	expect(t, []string{screen.Styled()}, "!\x1b\\[([0-9]+;)*(3[0-8]|9[0-7])[;m]")

	screen.Resize(40, 20)
	mounttest.Eventually(t, "the text is wrapped anew", func() bool {
		return strings.Contains(strings.NewReplacer("\n", "", " ", "", "┃", "").Replace(screen.Text()), wide)
	})
	screen.Keys("Up", "Enter")
	answered(screen, "again")
	expect(t, []string{u.server.Requests()[2].Told()}, "^"+wide+"$")
	screen.Keys("C-c", "C-c")
	screen.WaitExit()
}

func TestTerminalCommands(t *testing.T) {
	u := newUser(t)
	w := u.inRepository(false)
	u.script(Say(strings.Repeat("An earlier answer. ", 40)),
		write("f", "x"), Say("could not"), Say("short notes"),
		question("Which colours?", true, "red", "green", "blue"), Use("exit_plan_mode", Args{"plan": "# Paint it"}), Say("planned"))
	u.dsh("an earlier task")
	screen := u.screen(w, "dsh")
	screen.Wait("Ask for a change")
	say(screen, "/nonsense")
	screen.Wait("there is no command /nonsense")
	say(screen, "/res")
	screen.Wait("▸ an earlier task")
	screen.Keys("Enter")
	screen.Wait("An earlier answer.")
	say(screen, "/fork")
	screen.Wait("This is a copy of session")
	say(screen, "/model deepseek-v4-pro")
	screen.Wait("deepseek-v4-pro ·")
	say(screen, "/permission")
	screen.Wait("▸ workspace-write")
	screen.Keys("Up", "Enter")
	screen.Wait("· read-only")
	say(screen, "write it")
	answered(screen, "could not")
	expect(t, []string{screen.Text(), u.server.Requests()[1].Model}, "FS_SANDBOX_DENIED", "^deepseek-v4-pro$")
	say(screen, "/compact")
	answered(screen, "Compacted")

	say(screen, "/plan paint the shed")
	screen.Wait("Which colours?")
	screen.Wait("space tick")
	screen.Keys("Space", "Down", "Down", "Space", "Enter")
	screen.Wait("Carry out this plan?")
	screen.Wait("enter answer")
	screen.Keys("Enter")
	answered(screen, "planned")
	expect(t, u.results()[2:], `\["red","blue"\]`, "approved")
	expect(t, []string{u.told(), screen.Text()}, "short notes.*Plan mode is on", "!· plan mode")

	say(screen, "/export out.md")
	screen.Wait("Saved as out.md")
	say(screen, "/export out.md")
	screen.Wait("file exists")
	expect(t, []string{u.read("out.md")}, "Forked from.*paint the shed")
	say(screen, "/quit")
	screen.WaitExit()
}

func TestTerminalProfileNeedsATerminal(t *testing.T) {
	newUser(t).command("--profile", "tui").exits(1).prints("^$", "needs a terminal")
}

func TestTerminalShowsProgramsAndSubagents(t *testing.T) {
	u := newUser(t)
	w := u.inRepository(false)
	u.server = Start(t, Agents(map[string][]Reply{
		"lead":  {Use("run_code", Args{"code": `await tools.write({file_path: "f", content: "by a program"})`}), delegateTo("child", false)},
		"child": {read("f"), {Hang: true}},
	}))
	screen := u.screen(w, "env DSH_TOOLS_MODE=both dsh --profile tui --as boss lead")
	screen.Wait("boss.1: read f")
	screen.Wait("+ by a program")
	screen.Keys("Escape")
	answered(screen, "Stopped.")
	screen.WaitGone("boss.1: read f")
	screen.Keys("C-d")
	screen.WaitExit()
}

func TestTerminalTypingApprovesNothing(t *testing.T) {
	u := newUser(t)
	w := u.inRepository(false)
	u.configure("- {id: permissions, config: {rules: [{tool: write, action: ask}]}}")
	typing := make(chan struct{})
	u.script(write("f", "x").Once(func() { <-typing }))
	screen := u.screen(w, "dsh --profile tui task")
	screen.Wait("Working")
	screen.Keys("-l", "wait, ")
	screen.Wait("❯ wait,")
	// From one tmux command, so that a busy machine puts no pause between the keys.
	keys := []string{"y"}
	for range 40 {
		keys = append(keys, ";", "run-shell", "sleep 0.02", ";", "send-keys", "y")
	}
	close(typing)
	screen.Keys(keys...)
	screen.Wait("Allow once")
	screen.Keys("Escape")
	answered(screen, "Stopped.")
	screen.Wait("❯ wait, yyy")
	u.expectFile("f", "(missing)")
}

func TestW5TheTerminalApprovesNothingUnseen(t *testing.T) {
	u := newUser(t)
	w := u.inRepository(false)
	u.configure(askAboutAll)
	u.script(Together(bash("touch first"), bash("touch second"), tall))
	screen := u.screen(w, "dsh --profile tui task")
	screen.Wait("touch first")
	screen.Wait("y allow")
	keys := []string{"Enter"} // held down, and from one tmux command as above
	for range 30 {
		keys = append(keys, ";", "run-shell", "sleep 0.02", ";", "send-keys", "Enter")
	}
	screen.Keys(keys...)
	screen.Wait("bash: touch second")
	screen.Wait("y allow")
	expect(t, []string{u.read("first"), u.read("second")}, "^$", "missing")

	screen.Keys("n")
	screen.Wait("pgdn read the rest")
	screen.Keys("y")
	screen.WaitGone("Lines 1 to")
	u.expectFile("third", "(missing)")
	screen.Keys(slices.Repeat([]string{"PageDown"}, 12)...)
	screen.Wait("y allow")
	say(screen, "why not") // typed without a look at the screen
	screen.WaitGone("y allow")
	screen.Wait("y allow")
	u.expectFile("third", "(missing)")
	screen.Keys("y")
	answered(screen, "done")
	u.expectFile("third", "")
	screen.Wait("❯ why not")
}
