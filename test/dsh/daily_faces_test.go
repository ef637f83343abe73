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

type terminalFace struct {
	u      *user
	w      *mounttest.Workspace
	screen *mounttest.Screen
}

func openTerminal(u *user, w *mounttest.Workspace) face {
	f := &terminalFace{u: u, w: w}
	f.start("")
	return f
}

func (f *terminalFace) start(flags string) {
	f.screen = f.u.screen(f.w, fmt.Sprintf(`sh -c 'echo $$ > %s/pid; exec dsh %s'`, f.u.root, flags))
	f.sees("deepseek-flash")
}

func (f *terminalFace) enter(text string)    { say(f.screen, text) }
func (f *terminalFace) draft(text string)    { f.screen.Keys("-l", text) }
func (f *terminalFace) sees(text string)     { f.screen.Wait(text); f.keepShot() }
func (f *terminalFace) answered(text string) { answered(f.screen, text) }
func (f *terminalFace) text() string         { return f.screen.Text() }
func (f *terminalFace) setMode(mode string)  { f.enter("/permission " + mode); f.hasMode(mode) }
func (f *terminalFace) hasMode(mode string)  { f.sees("· " + mode) }
func (f *terminalFace) hasDraft(text string) { f.sees("❯ " + text) }
func (f *terminalFace) newSession()          { f.enter("/new") }
func (f *terminalFace) fork()                { f.enter("/fork"); f.sees("This is a copy") }
func (f *terminalFace) stop()                { f.screen.Keys("Escape") }

// keepShot adds the screen to a file for a person to look at, if DSH_SHOTS names a folder.
func (f *terminalFace) keepShot() {
	if dir := os.Getenv("DSH_SHOTS"); dir != "" {
		path := filepath.Join(dir, shotName(f.u)+".txt")
		earlier, _ := os.ReadFile(path) // none at first
		f.u.write(path, string(earlier)+f.text())
	}
}

func shotName(u *user) string { return strings.ReplaceAll(u.t.Name(), "/", "-") }

func (f *terminalFace) approve(option string) {
	f.screen.Wait(option)
	f.screen.Wait("y allow once")
	_, menu, _ := strings.Cut(f.text(), "▸ ")
	above, _, _ := strings.Cut(menu, option)
	f.screen.Keys(append(slices.Repeat([]string{"Down"}, strings.Count(above, "\n")), "Enter")...)
}

func (f *terminalFace) deny(reason string) {
	f.sees("r deny with a reason")
	f.enter("r" + reason)
}

func (f *terminalFace) endJob() {
	f.sees("1 job running")
	f.enter("/jobs")
	f.sees("▸ bash-1")
	f.screen.Keys("Enter")
	f.screen.WaitGone("job running")
}

func (f *terminalFace) restart(signal string) {
	pid := strings.TrimSpace(f.u.read(f.u.root + "/pid"))
	f.u.check(exec.Command("sh", "-c", "kill -"+signal+" "+pid).Run())
	mounttest.Eventually(f.u.t, "dsh has ended", func() bool { _, err := os.Readlink("/proc/" + pid + "/exe"); return err != nil })
	f.start("--continue")
}

type pageFace struct {
	page
	u      *user
	server *run
	shots  int
}

func openPage(u *user, _ *mounttest.Workspace) face {
	server, link := u.startServer("--no-open")
	return &pageFace{page: browse(u.t, link), u: u, server: server}
}

func (f *pageFace) enter(text string)     { f.Fill("Message", text+"\r") }
func (f *pageFace) draft(text string)     { f.Fill("Message", text) }
func (f *pageFace) text() string          { return f.Text() }
func (f *pageFace) approve(option string) { f.Press(option) }
func (f *pageFace) deny(reason string)    { f.Fill("Why not", reason+"\r") }
func (f *pageFace) setMode(mode string)   { f.Choose("Permission", mode) }
func (f *pageFace) newSession()           { f.Press("New session") }
func (f *pageFace) fork()                 { f.Press("Fork"); f.sees("This is a copy") }
func (f *pageFace) stop()                 { f.Press("Stop") }
func (f *pageFace) endJob() {
	f.sees("bash-1 is running")
	f.Press("End job")
	f.WaitGone("is running")
}

func (f *pageFace) sees(text string) {
	f.Wait(text)
	f.shots++
	f.keepShot(fmt.Sprint(shotName(f.u), f.shots))
}

func (f *pageFace) hasMode(mode string) {
	f.Until(fmt.Sprintf(`document.querySelector("[aria-label=Permission]")?.value === %q`, mode))
}

// hasDraft also waits for dsh to have it.
func (f *pageFace) hasDraft(text string) {
	f.Until(fmt.Sprintf(`document.querySelector("textarea")?.value === %q`, text))
	mounttest.Eventually(f.T, "the draft is saved", func() bool {
		files, _ := filepath.Glob(f.u.home + "/drafts/*")
		return len(files) == 1 && f.u.read(files[0]) == text
	})
}

func (f *pageFace) restart(signal string) {
	f.u.check(exec.Command("sh", "-c", fmt.Sprintf("kill -%s %d", signal, f.server.Process.Pid)).Run())
	_ = f.server.Wait() // a kill is an error
	var link string
	f.server, link = f.u.startServer("--no-open")
	f.Visit(link)
	f.Until(`location.hash.startsWith("#/session/") && [document.querySelector(".sessions a")].some(a => a && !a.click())`)
	f.Until(`document.querySelector(".user")`)
}
