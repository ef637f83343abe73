//go:build linux

package dsh_test

import (
	"fmt"
	"strings"
	"testing"
	"time"

	"github.com/chromedp/chromedp"

	"github.com/dshfs/dshfs/agent/app"
	"github.com/dshfs/dshfs/internal/agent/frontend/viewmodel"
	"github.com/dshfs/dshfs/sessionlog"
	"github.com/dshfs/dshfs/test/support/browsertest"
	. "github.com/dshfs/dshfs/test/support/scripted"
)

// tall hides its last line below what fits in an approval.
var tall = bash("true" + strings.Repeat("\n", 80) + "touch third")

func TestW5ThePageApprovesNothingUnseen(t *testing.T) {
	u := newUser(t)
	u.configure(askAboutAll)
	u.script(Together(bash("touch first"), bash("touch second"), tall))
	p := browse(t, u.serve("--no-open"))
	p.Fill("Message", "task\r")
	const allow = `document.querySelector(".ask .primary")`
	p.Until(allow + `?.disabled === false`)
	at := browsertest.Evaluate[[]float64](p.Page, `(r => [r.x + 9, r.y + 9])(`+allow+`.getBoundingClientRect())`)
	// A click as soon as the next question is there, which no load on the machine can delay.
	browsertest.Evaluate[bool](p.Page, `!new MutationObserver((_, observer) => {
		if (document.querySelector(".ask")?.innerText.includes("second")) { `+allow+`.click(); observer.disconnect() }
	}).observe(document.body, {subtree: true, childList: true})`)
	p.Click(at[0], at[1], 1)
	p.Until(`document.querySelector(".ask")?.innerText.includes("second") && !` + allow + `.disabled`)
	p.Click(at[0], at[1], 2)
	time.Sleep(viewmodel.AnswerDelay)
	expect(t, []string{u.read("first"), u.read("second")}, "^$", "missing")

	p.Press("Deny")
	p.Wait("Scroll to the end")
	time.Sleep(2 * viewmodel.AnswerDelay)
	p.Until(allow + ".disabled")
	p.saveScreenshot("tall")
	p.Until(`document.querySelector(".ask .subject").scrollTop = 1e6`)
	p.Press("Allow once")
	p.answered("done")
	u.expectFile("third", "")
}

func TestW7StoppingATeamEndsAllItsProcesses(t *testing.T) {
	u := newUser(t)
	u.inRepository(true)
	u.cast(map[string][]Reply{"loop": {inBackground, escaping}})
	p := browse(t, u.serve("--no-open"))
	p.Wait("What should change")
	p.Press("Team")
	p.Fill("Tasks", "@ann loop")
	p.Press("Start")
	u.waitFor("job", "own-session", "own-group")
	p.Press("Stop")
	p.Wait("interrupted")
	p.WaitGone("Stop")
	u.expectStill("job", "own-session", "own-group")
}

func TestW8EverySessionCanBeFoundAndToldApart(t *testing.T) {
	u := newUser(t)
	for i := range 101 {
		log, err := app.Store(u.home).Create(sessionlog.Header{Cwd: u.dir})
		u.check(err)
		u.check(log.Add(sessionlog.Title, sessionlog.TitleData{Title: fmt.Sprint("filler ", i)}))
		u.check(log.Close())
	}
	u.script(write("quokka.txt", "x"), Say(strings.Repeat("About walruses. ", 200)), Say("second answer"), Say("short notes"))
	p := browse(t, u.serve("--no-open"))
	p.Wait("What should change") // the message box takes the focus when it appears
	p.Press("Show older")
	p.Until(`document.querySelectorAll(".sessions a").length === 101`)
	p.Fill("Message", "first task\r")
	p.answered("About walruses")
	p.Fill("Message", "next\r")
	p.answered("second answer")
	p.Press("Compact")
	p.answered("Compacted")
	p.Fill("Search sessions", "walruses quokka.txt")
	p.Until(`document.querySelectorAll(".sessions a").length === 1`)

	p.Press("Fork")
	p.Wait("This is a copy")
	p.Fill("Message", "try it in Rust\r")
	p.Until(`document.querySelector(".sessions [aria-current]")?.innerText.includes("try it in Rust")`)
	p.saveScreenshot("forks")

	p.Fill("Message", "not sent yet")
	(&pageFrontEnd{page: p, u: u}).hasDraft("not sent yet")
	p.Do(chromedp.Reload())
	p.Until(`document.querySelector("textarea")?.value === "not sent yet"`)
}

func TestW9TrajectoryShowsAttemptsFailuresAndTheTimeSoFar(t *testing.T) {
	u := newUser(t)
	u.script(Error(503, "overloaded"), Say("at last"), Error(401, "wrong key"), Reply{Hang: true})
	p := browse(t, u.serve("--no-open"))
	for _, turn := range [][2]string{{"one", "at last"}, {"two", "AUTH"}} {
		p.Fill("Message", turn[0]+"\r")
		p.answered(turn[1])
	}
	p.Fill("Message", "three\r")
	p.Press("Trajectory")
	p.Until(`/2\.1\s+AUTH.*wrong key[^]*3\.1\s+waiting for the model\s+\d+\.\d s/.test(document.body.innerText)`)
	p.Press("1.1 attempt 2: answer")
	p.Until(`/Attempt 1, .*SERVER.*overloaded\s+Attempt 2, .*answered/.test(document.body.innerText)`)
	p.saveScreenshot("trajectory")
}

func TestW11ATeamsSummaryComesFirst(t *testing.T) {
	u := newUser(t)
	w := u.forTeam(map[string]string{"f": ""})
	many := bash("for i in $(seq 300); do echo $i > n$i; done")
	u.cast(map[string][]Reply{"many": {many}, "fail": {Error(400, "no such model")}})
	p := browse(t, u.serve("--no-open"))
	p.Wait("What should change")
	p.Press("Team")
	p.Fill("Tasks", "@ann many\r@ben fail")
	p.Until(`document.querySelector("[name=commit]").checked = true`)
	p.Press("Start")
	p.Wait("290 more files")
	summary := browsertest.Evaluate[string](p.Page,
		`[document.querySelector("table")].find(e => e.getBoundingClientRect().bottom < innerHeight)?.innerText ?? "out of sight"`)
	expect(t, []string{summary}, `ann\s+completed\s+300\s+`+w.Must("git rev-parse HEAD")[:7]+`.*ben\s+failed.*no such model`)
	p.saveScreenshot("team")
}
