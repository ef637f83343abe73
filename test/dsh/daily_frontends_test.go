//go:build linux

package dsh_test

import (
	"fmt"
	"os"
	"os/exec"
	"path/filepath"
	"slices"
	"strings"

	"github.com/dshfs/dshfs/test/support/mounttest"
)

type terminalFrontEnd struct {
	u      *user
	w      *mounttest.Workspace
	screen *mounttest.Screen
}

func openTerminal(u *user, w *mounttest.Workspace) frontEnd {
	f := &terminalFrontEnd{u: u, w: w}
	f.start("")
	return f
}

func (f *terminalFrontEnd) start(flags string) {
	f.screen = f.u.screen(f.w, fmt.Sprintf(`sh -c 'echo $$ > %s/pid; exec dsh %s'`, f.u.root, flags))
	f.sees("deepseek-flash")
}

func (f *terminalFrontEnd) enter(text string)    { say(f.screen, text) }
func (f *terminalFrontEnd) draft(text string)    { f.screen.Keys("-l", text) }
func (f *terminalFrontEnd) sees(text string)     { f.screen.Wait(text); f.saveScreenshot() }
func (f *terminalFrontEnd) answered(text string) { answered(f.screen, text) }
func (f *terminalFrontEnd) text() string         { return f.screen.Text() }
func (f *terminalFrontEnd) setMode(mode string)  { f.enter("/permission " + mode); f.hasMode(mode) }
func (f *terminalFrontEnd) hasMode(mode string)  { f.sees("· " + mode) }
func (f *terminalFrontEnd) hasDraft(text string) { f.sees("❯ " + text) }
func (f *terminalFrontEnd) newSession()          { f.enter("/new") }
func (f *terminalFrontEnd) fork()                { f.enter("/fork"); f.sees("This is a copy") }
func (f *terminalFrontEnd) stop()                { f.screen.Keys("Escape") }

// saveScreenshot adds the screen to a file for a person to look at, if DSH_SHOTS names a folder.
func (f *terminalFrontEnd) saveScreenshot() {
	if dir := os.Getenv("DSH_SHOTS"); dir != "" {
		path := filepath.Join(dir, screenshotName(f.u)+".txt")
		earlier, _ := os.ReadFile(path) // none at first
		f.u.write(path, string(earlier)+f.text())
	}
}

func screenshotName(u *user) string { return strings.ReplaceAll(u.t.Name(), "/", "-") }

func (f *terminalFrontEnd) approve(option string) {
	f.screen.Wait(option)
	f.screen.Wait("y allow once")
	_, menu, _ := strings.Cut(f.text(), "▸ ")
	above, _, _ := strings.Cut(menu, option)
	f.screen.Keys(append(slices.Repeat([]string{"Down"}, strings.Count(above, "\n")), "Enter")...)
}

func (f *terminalFrontEnd) deny(reason string) {
	f.sees("r deny with a reason")
	f.enter("r" + reason)
}

func (f *terminalFrontEnd) endJob() {
	f.sees("1 job running")
	f.enter("/jobs")
	f.sees("▸ bash-1")
	f.screen.Keys("Enter")
	f.screen.WaitGone("job running")
}

func (f *terminalFrontEnd) restart(signal string) {
	pid := strings.TrimSpace(f.u.read(f.u.root + "/pid"))
	f.u.check(exec.Command("sh", "-c", "kill -"+signal+" "+pid).Run())
	mounttest.Eventually(f.u.t, "dsh has ended", func() bool { _, err := os.Readlink("/proc/" + pid + "/exe"); return err != nil })
	f.start("--continue")
}

type pageFrontEnd struct {
	page
	u      *user
	server *run
	shots  int
}

func openPage(u *user, _ *mounttest.Workspace) frontEnd {
	server, link := u.startServer("--no-open")
	return &pageFrontEnd{page: browse(u.t, link), u: u, server: server}
}

func (f *pageFrontEnd) enter(text string)     { f.Fill("Message", text+"\r") }
func (f *pageFrontEnd) draft(text string)     { f.Fill("Message", text) }
func (f *pageFrontEnd) text() string          { return f.Text() }
func (f *pageFrontEnd) approve(option string) { f.Press(option) }
func (f *pageFrontEnd) deny(reason string)    { f.Fill("Why not", reason+"\r") }
func (f *pageFrontEnd) setMode(mode string)   { f.Choose("Permission", mode) }
func (f *pageFrontEnd) newSession()           { f.Press("New session") }
func (f *pageFrontEnd) fork()                 { f.Press("Fork"); f.sees("This is a copy") }
func (f *pageFrontEnd) stop()                 { f.Press("Stop") }
func (f *pageFrontEnd) endJob() {
	f.sees("bash-1 is running")
	f.Press("End job")
	f.WaitGone("is running")
}

func (f *pageFrontEnd) sees(text string) {
	f.Wait(text)
	f.shots++
	f.saveScreenshot(fmt.Sprint(screenshotName(f.u), f.shots))
}

func (f *pageFrontEnd) hasMode(mode string) {
	f.Until(fmt.Sprintf(`document.querySelector("[aria-label=Permission]")?.value === %q`, mode))
}

// hasDraft also waits for dsh to have it.
func (f *pageFrontEnd) hasDraft(text string) {
	f.Until(fmt.Sprintf(`document.querySelector("textarea")?.value === %q`, text))
	mounttest.Eventually(f.T, "the draft is saved", func() bool {
		files, _ := filepath.Glob(f.u.home + "/drafts/*")
		return len(files) == 1 && f.u.read(files[0]) == text
	})
}

func (f *pageFrontEnd) restart(signal string) {
	f.u.check(exec.Command("sh", "-c", fmt.Sprintf("kill -%s %d", signal, f.server.Process.Pid)).Run())
	_ = f.server.Wait() // a kill is an error
	var link string
	f.server, link = f.u.startServer("--no-open")
	f.Visit(link)
	f.Until(`location.hash.startsWith("#/session/") && [document.querySelector(".sessions a")].some(a => a && !a.click())`)
	f.Until(`document.querySelector(".user")`)
}
