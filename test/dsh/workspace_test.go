//go:build linux

package dsh_test

import (
	"fmt"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"testing"
	"time"

	"github.com/chromedp/chromedp"

	"github.com/dshfs/dshfs/guard"
	"github.com/dshfs/dshfs/identity"
	"github.com/dshfs/dshfs/internal/guard/history"
	"github.com/dshfs/dshfs/test/support/browsertest"
	"github.com/dshfs/dshfs/test/support/mounttest"
	. "github.com/dshfs/dshfs/test/support/scripted"
)

const fiveLines = "one\ntwo\nthree\nfour\nfive\n"

// inWorkspace returns a user of a repository that is not mounted yet.
func inWorkspace(t testing.TB, files map[string]string) story {
	s := story{newUser(t), mounttest.Repo(t, files)}
	s.dir = s.w.Dir
	s.script()
	return s
}

func (s story) workspacePage() page {
	p := browse(s.t, s.serve("--no-open"))
	p.Wait("What should change")
	p.Press("Workspace")
	return p
}

// refuse leaves a conflict by ben, whose change to the last line has not seen the user's to the first.
func (s story) refuse(file string) {
	s.w.Must(`v=$(dshfs stat $1); sed '$s/.*/BEN/' $1 > ../refused; sed -i 1s/.*/USER/ $1
		! dshfs run --as ben -- dshfs write $1 --if-version $v < ../refused`, file)
}

// journal adds the records of n changes, each by a command of its own, to a workspace that is not mounted.
func (s story) journal(n int, at time.Time) {
	g, err := guard.Open(s.w.Dir, guard.Options{})
	s.check(err)
	defer g.Close()
	const churned = 2000
	var changes []history.Change
	for i := range n {
		state := func(n int) history.State {
			version := identity.Version{Ino: uint64(1000 + n), Size: 100, MtimeNs: at.UnixNano(), CtimeNs: at.UnixNano()}
			return history.State{Version: version, Hash: history.Sum(fmt.Append(nil, n)), Mode: 0o644}
		}
		author := history.Author{Actor: identity.Actor(fmt.Sprint("busy", i%4)), Program: "sed", PID: i, Command: fmt.Sprintf("%08x", i)}
		change := history.Change{
			Op: history.Write, Path: fmt.Sprintf("churn/file%d.go", i%churned), Time: at.Add(time.Duration(i) * time.Microsecond),
			Author: author, Before: state(i), After: state(i + 1),
		}
		if i >= n-churned { // the files are not there, so their histories must say so
			change.Op, change.After = history.Delete, history.State{}
		}
		changes = append(changes, change)
		if len(changes) == 1000 || i == n-1 {
			s.check(g.History.Append(changes...))
			changes = nil
		}
	}
}

func TestW1FolderIsRestoredInOneAction(t *testing.T) {
	mounttest.Need(t, "python3")
	files := map[string]string{}
	for i := range 1200 {
		files[fmt.Sprintf("pkg/part%d/file%d.go", i%12, i)] = fmt.Sprintln("package", i)
	}
	s := inWorkspace(t, files)
	s.w.Must("mkdir -m 750 pkg/empty")
	s.w.Mount().Agent("api").Must(`python3 -c 'import os, shutil; os.rmdir("pkg/empty"); shutil.rmtree("pkg")'`)
	p := s.workspacePage()
	p.Press("api deleted 1,200 files in pkg/")
	p.Until(`document.querySelectorAll(".list .row").length === 1`)
	p.Press("Restore")
	p.Wait("1,200 changes, which can be taken back")
	p.Press("Restore")
	p.Wait("1,200 changes made")
	expect(t, []string{s.w.Must("git status --porcelain; stat -c %a pkg/empty")}, "^750\n$")
}

func TestW2UndoHasAWayBackAndGoesByFile(t *testing.T) {
	s := inWorkspace(t, map[string]string{"f": fiveLines, "g": fiveLines})
	s.w.Mount().Agent("api").Must("sed -i s/one/API/ f; sed -i s/one/API/ g")
	s.w.Must("sed -i s/five/USER/ f")
	p := s.workspacePage()
	p.Press("api changed f")
	p.Confirm("Undo api everywhere")
	p.Wait("user\nremedy\nUndo api")
	s.expectFile("g", fiveLines)
	expect(t, []string{p.Text()}, "!Undo user")

	p.Do(chromedp.Reload())
	p.Wait("Last remedy: Undo api")
	p.Confirm("Take back")
	p.Wait("Undo api (taken back)")
	expect(t, []string{s.w.Must("dshfs blame f")}, `api \(sed\)[^\n]*\+API.*user \(sed\)[^\n]*\+USER`)

	// The file changes while the question is open.
	p.Press("api changed g")
	p.Press("Undo in this file")
	p.Wait("Undo api in g")
	s.w.Must("sed -i s/five/LATER/ g")
	p.Press("Undo in this file")
	p.Wait("have changed since they were shown")
	s.expectFile("g", "API\ntwo\nthree\nfour\nLATER\n")
	p.Press("Undo in this file")
	p.Wait("Undone in g")
	s.expectFile("g", "one\ntwo\nthree\nfour\nLATER\n")
	s.expectFile("f", "API\ntwo\nthree\nfour\nUSER\n")
}

func TestW3AllOfHistoryCanBeFound(t *testing.T) {
	s := inWorkspace(t, map[string]string{"notes.txt": fiveLines, "plan.md": "the plan\n"})
	s.journal(3, time.Date(2020, 3, 4, 12, 0, 0, 0, time.Local))
	s.w.Mount().Must("dshfs run --as api -- rm plan.md")
	s.refuse("notes.txt")
	s.w.Unmount()
	s.journal(5000, time.Now())
	s.w.Mount()
	p := s.workspacePage()
	p.Wait("5,006 changes")
	p.Wait("Rows 1–100 of 5,006")
	p.Press("Older")
	p.Wait("Rows 101–200 of 5,006")
	p.Press("Oldest")
	p.Wait("Rows 4,907–5,006 of 5,006")
	p.Wait("Mar 4, 2020")

	p.Press("notes.txt 1 refused")
	p.Wait("2 changes found")
	p.Press("1 conflict to resolve")
	p.Wait("The refused content merges cleanly")
	p.Wait("BEN") // the diff comes after the row
	expect(t, slices.Repeat([]string{p.Text()}, 2), "USER.*BEN", "!no longer in history|No changes yet")
	p.Press("Show all")
	p.Choose("Actor", "busy1")
	p.Wait("1,251 changes found")
	p.Fill("Path", "nothing like it")
	p.Wait("No change matches")
	p.Press("Show all")
	browsertest.Evaluate[bool](p.Page, `[document.querySelector("[aria-label=Day]")].some(e => (e.value = "2020-03-04", e.dispatchEvent(new Event("input"))))`)
	p.Wait("3 changes found")
	p.Press("Show all")
	p.Wait("5,006 changes")
	p.Fill("Path", "PLAN")
	p.Wait("1 change found")
	p.Wait("the plan")
	p.Confirm("Restore")
	p.Wait("Restored plan.md")
	s.expectFile("plan.md", "the plan\n")
}

func TestW4ConflictStandsOutAndNamesCanBeRead(t *testing.T) {
	const long = "services/billing/internal/reconciliation/monthly_statement_test.go"
	s := inWorkspace(t, map[string]string{long: fiveLines, "notes.txt": fiveLines, "docs/guide.md": fiveLines})
	s.w.Mount()
	stale := s.w.Agent("docs")
	stale.Must("cat notes.txt; sed -i s/two/2/ docs/guide.md")
	s.w.Must("sed -i s/two/2/ notes.txt")
	stale.Refused("echo stale > notes.txt")
	s.refuse(long)
	p := s.workspacePage()
	p.Press("to resolve")
	p.Wait("merges cleanly")
	for _, width := range []int64{1024, 390} {
		p.Do(chromedp.EmulateViewport(width, 800))
		p.Until(fmt.Sprintf("innerWidth === %d && document.documentElement.scrollWidth <= innerWidth", width))
		p.Until(`[...document.querySelectorAll(".row code, .detail h2 code")].every(name => {
			const box = name.getBoundingClientRect();
			return name.scrollWidth <= Math.ceil(box.width) && box.right <= innerWidth && box.width >= Math.min(130, 7 * name.textContent.length);
		})`)
		p.Until(`document.querySelector(".waiting .row").getBoundingClientRect().bottom < innerHeight / 2`)
		p.Until(`(rows => rows.length === 2 && getComputedStyle(rows[0]).boxShadow !== getComputedStyle(rows[1]).boxShadow)(
			[...document.querySelectorAll(".list .row")].filter(row => /conflict|refused/.test(row.textContent)))`)
		p.saveScreenshot(fmt.Sprint("workspace-", width))
	}
	p.Press("Take")
	p.Wait("which can be taken back")
	p.Until(`document.querySelector("dialog .primary").getBoundingClientRect().right <= innerWidth`)
	p.Until(`(plan => plan.scrollWidth <= plan.clientWidth)(document.querySelector("dialog .plan"))`)
	p.saveScreenshot("question-390")
}

func TestTitlesStandBesideActorsAsText(t *testing.T) {
	mounttest.Need(t, "python3")
	s := inWorkspace(t, map[string]string{"f": fiveLines})
	s.w.Write("../opencode", `import json, os, subprocess, sys
event = {"kind": "prompt", "dir": os.getcwd(), "session": "one", "prompt": sys.argv[1]}
subprocess.run(["dshfs", "hook", "opencode"], input=json.dumps(event), text=True, check=True)
open("new", "w").write("new")`)
	s.w.Mount().Must(`python3 ../opencode "$1"`, "Fix <img src=x> \x1b]0;owned\a")
	p := s.workspacePage()
	p.Until(`document.querySelector(".lane .about")?.textContent.startsWith("Fix <img src=x>") && !document.querySelector("main img")`)
	s.w.Screen("dshfs watch").Wait("“Fix <img src=x>", "0;owned")
}

// saveScreenshot saves a screenshot for a person to look at, if DSH_SHOTS names a folder.
func (p page) saveScreenshot(name string) {
	if dir := os.Getenv("DSH_SHOTS"); dir != "" {
		image, err := chromedp.Run(p.Ctx, chromedp.CaptureScreenshot())
		if err == nil {
			err = os.WriteFile(filepath.Join(dir, name+".png"), image, 0o644)
		}
		if err != nil {
			p.T.Fatal(err)
		}
	}
}

func TestK8UndoTakesBackOneTurn(t *testing.T) {
	s := inWorkspace(t, map[string]string{"f": fiveLines, "old": "old\n", "run.sh": "true\n"})
	s.w.Mount()
	s.server = Start(t, Agents(map[string][]Reply{
		"first": {
			read("f"), edit("f", "one", "FIRST"), write("kept", "kept\n"), Say("First done."),
			edit("f", "FIRST", "SECOND"), bash("rm old; chmod +x run.sh; echo made > made"),
			Use("subagent", Args{"description": "help", "prompt": "helper's task", "run_in_background": false}), Say("Second done."),
		},
		"helper's task": {write("helped", "helped\n"), Say("Helped.")},
	}))
	screen := s.screen(s.w, "dsh")
	screen.Wait("workspace-write")
	screen.Resize(100, 60)
	say(screen, "first")
	answered(screen, "First done.")
	say(screen, "second")
	answered(screen, "Second done.")
	s.w.Agent("alice").Must("sed -i s/five/ALICE/ f")
	status := func() string { return strings.Join(strings.Fields(s.w.Must("git status --porcelain")), " ") }
	whole := status()

	say(screen, "/undo")
	screen.Wait("Undo turn 2 of 2: “second”", "change f", "remove helped", "remove made", "create old", "run.sh (mode 0755 to 0644)")
	screen.Keys("n")
	screen.WaitGone("remove helped")
	expect(t, []string{status()}, "^M f D old M run.sh \\?\\? helped \\?\\? kept \\?\\? made$")
	undo := func(command, question, outcome string) {
		t.Helper()
		say(screen, command)
		screen.Wait(question)
		screen.Keys("y")
		mounttest.Eventually(t, command+" is done", func() bool { return status() == outcome })
		screen.WaitGone(question)
	}
	undo("/undo", "remove helped", "M f ?? kept")
	s.expectFile("f", "FIRST\ntwo\nthree\nfour\nALICE\n")
	expect(t, []string{s.w.Must("dshfs blame f")}, `dsh-[^\n]*\+FIRST`)
	actor := strings.Fields(s.w.Must("dshfs blame kept"))[0]
	expect(t, slices.Repeat([]string{s.w.Must("dshfs diff --by $1", actor)}, 2), `\+FIRST`, "!SECOND")

	undo("/undo", "Undo turn 1 of 2", "M f")
	s.expectFile("f", "one\ntwo\nthree\nfour\nALICE\n")
	undo("/redo", "create kept", "M f ?? kept")
	screen.Wait("Restored kept")
	_, printed, _ := strings.Cut(screen.Text(), "To take this back: ")
	s.w.Must(printed[:strings.IndexByte(printed, '\n')])
	if now := status(); now != whole {
		t.Errorf("the command that /undo printed has left %q", now)
	}
}

// BenchmarkWorkspacePage times from choosing the page, on a server that has not shown it, until a frame has its
// rows and the first one's detail; until all 100,000 changes are counted; and a search of them.
func BenchmarkWorkspacePage(b *testing.B) {
	s := inWorkspace(b, map[string]string{"f": "one\n"})
	s.journal(100_000, time.Now())
	p := browse(b, "about:blank")
	var opens, counts, searches []float64
	for b.Loop() {
		s.w.Mount()
		p.Do(chromedp.Navigate(s.serve("--no-open")))
		p.Wait("What should change")
		times := browsertest.Evaluate[[]float64](p.Page, `(async () => {
			const frame = () => new Promise(requestAnimationFrame), status = () => document.querySelector(".filters [role=status]").textContent;
			let start = performance.now();
			const until = async (holds) => { while (!holds()) await frame(); await frame(); return performance.now() - start; };
			location.hash = "#/workspace";
			const times = [await until(() => document.querySelector(".detail .actions button")), await until(() => status() === "100,000 changes")];
			const box = document.querySelector("[aria-label=Path]");
			start = performance.now();
			box.value = "file1234.";
			box.dispatchEvent(new Event("input"));
			return [...times, await until(() => status() === "50 changes found")];
		})()`)
		opens, counts, searches = append(opens, times[0]), append(counts, times[1]), append(searches, times[2])
		p.Do(chromedp.Navigate("about:blank"))
		s.w.Kill() // so that the next round meets a daemon which has not read the journal
	}
	report(b, "open", opens)
	report(b, "counted", counts)
	report(b, "search", searches)
}
