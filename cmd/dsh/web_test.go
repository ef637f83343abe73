//go:build linux

package main

import (
	"io"
	"net/http"
	"net/http/httptest"
	"net/http/httputil"
	"net/url"
	"os"
	"os/exec"
	"path/filepath"
	"strings"
	"sync/atomic"
	"testing"

	"github.com/chromedp/chromedp"
	"github.com/chromedp/chromedp/kb"

	"github.com/dshfs/dshfs/internal/mounttest"
	. "github.com/dshfs/dshfs/internal/scripted"
)

// cable carries the page's connections, and can be pulled.
func cable(u *user, link string) (through string, pull func(bool)) {
	target, err := url.Parse(link)
	u.check(err)
	proxy := httputil.NewSingleHostReverseProxy(target)
	proxy.ErrorHandler = func(http.ResponseWriter, *http.Request, error) { panic(http.ErrAbortHandler) }
	var pulled atomic.Bool
	server := httptest.NewServer(http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		if pulled.Load() {
			panic(http.ErrAbortHandler)
		}
		proxy.ServeHTTP(w, r)
	}))
	u.t.Cleanup(server.Close)
	return server.URL + "/#" + target.Fragment, func(out bool) {
		pulled.Store(out)
		server.CloseClientConnections()
	}
}

func TestPageStory(t *testing.T) {
	s := newStory(t)
	p := browse(t, s.serve("--no-open"))
	p.fill("Message", "first try\r")
	p.wait("Here is the start of it")
	expect(t, []string{p.text(), evaluate[string](p, "location.href")}, "!pondering", "!ticket")
	p.fill("Message", "typed ahead\r")
	p.wait("waits for the next step")
	p.fill("Message", kb.Escape)
	p.answered("Stopped.")
	p.until(`document.querySelector("textarea").value === "typed ahead"`)

	p.fill("Message", "\r")
	p.wait("bash: echo approved-$((6*7))")
	p.press("Allow once")
	p.answered("All finished.")
	expect(t, []string{p.text()}, `approved-42.*refused.*alice.*five.*FIVE.*\+1 −1.*one.*ONE.*<img src=x.*\d+% cached`)
	p.until(`!window.owned && !document.querySelector("main img, main a[href^=javascript]")`)
	s.expectFile("notes.txt", bothEdits)

	p.press("Trajectory")
	p.press("2.2 read notes.txt")
	p.wait("Request of step 2.2")
	p.wait("matches the hash of what was sent")
	p.press("Exact bytes")
	p.until(`document.querySelector(".detail > pre")`)
	if shown := evaluate[string](p, `document.querySelector(".detail > pre").textContent`); shown != string(s.server.Requests()[2].Body) {
		t.Errorf("the request shown is not the one sent: %s", shown)
	}

	p.confirm("Undo")
	p.press("Chat")
	p.wait("Undone in notes.txt")
	s.expectFile("notes.txt", alicesAlone)

	p.press("Workspace")
	p.wait("1 refused")
	p.until(`document.querySelectorAll(".lane").length === 3 && document.querySelectorAll(".event.refuse").length === 1`)
	p.press("user remedy Undo turn")
	p.confirm("Take back")
	p.wait("Restored notes.txt")
	s.expectFile("notes.txt", bothEdits)
	p.press("alice changed notes.txt")
	p.confirm("Undo alice everywhere")
	p.wait("Undone in notes.txt")
	s.expectFile("notes.txt", "ONE\ntwo\nthree\nfour\nfive\n")

	ben := s.w.Agent("ben")
	ben.Must("mine=$(sed s/five/5/ notes.txt)")
	s.w.Must("sed -i s/two/2/ notes.txt")
	ben.Refused(`echo "$mine" > new && mv new notes.txt`)
	p.press("1 conflict to resolve")
	p.confirm("Merge")
	p.wait("Merged into notes.txt")
	p.waitGone("to resolve")
	s.expectFile("notes.txt", "ONE\n2\nthree\nfour\n5\n")
}

func TestPageSessionsAndTeam(t *testing.T) {
	u := newUser(t)
	u.inRepository(true)
	u.write("src/parser.go", "")
	gate := make(chan struct{})
	u.server = Start(t, Agents(map[string][]Reply{
		"earlier": {Say("about walruses")},
		"look at": {Say("while you were away").Once(func() { <-gate })},
		"paint":   {question("Which colour?", false, "red"), Use("exit_plan_mode", Args{"plan": "# Paint it"})},
		"write a": {write("a.txt", "from ann\n")},
		"write b": {write("b.txt", "from ben\n")},
	}))
	u.dsh("earlier task")
	link, pull := cable(u, u.serve("--no-open"))
	p := browse(t, link)
	p.choose("Preset", "minimal")
	p.choose("Model", "deepseek-v4-pro")
	p.choose("Permission", "read-only")
	p.fill("Message", "look at @prs")
	p.wait("src/parser.go")
	p.fill("Message", "\t")
	p.waitGone("src/parser.go")
	p.press("Send")
	p.wait("Working…")
	pull(true)
	p.wait("The connection to dsh is lost")
	close(gate)
	mounttest.Eventually(t, "the turn ends", func() bool { return strings.Count(u.dsh("sessions", "list").stdout.String(), "completed") == 2 })
	pull(false)
	p.answered("while you were away")
	request := u.server.Requests()[1]
	expect(t, []string{p.text(), request.Model, request.Told(), strings.Join(request.ToolNames(), " ")}, "!is lost", "pro", "@src/parser.go.*read-only", "!grep")

	p.fill("Search sessions", "WALRUS")
	p.until(`document.querySelectorAll(".sessions a").length === 1`)
	p.press("earlier task")
	p.wait("about walruses")
	p.press("Fork")
	p.until(`document.querySelector(".sessions [aria-current]")?.innerText.includes("fork")`)
	p.press("Plan")
	p.until(`document.querySelector(".controls [aria-pressed=true]")`)
	p.fill("Message", "paint\r")
	p.fill("Your own answer", "mauve\r")
	p.press("Approve")
	p.answered("finished paint")
	expect(t, u.results(), `"custom":"mauve"`, "approved")
	expect(t, []string{u.told()}, "earlier task.*Plan mode is on")

	p.press("Team")
	p.fill("Tasks", "@ann write a\r@ben write b")
	p.press("Start")
	p.wait("a.txt\n")
	p.wait("finished write b")
	u.expectFile("b.txt", "from ben\n")
	p.press("ann")
	p.wait("from ann")
}

func TestServerLetsInOnlyItsOwnPage(t *testing.T) {
	u := newUser(t)
	u.write(u.root+"/bin/xdg-open", "#!/bin/sh\necho \"$1\" > opening && mv opening opened\n")
	u.check(os.Chmod(u.root+"/bin/xdg-open", 0o755))
	u.write("bin/xdg-open", "#!/bin/sh\necho the repository\\'s own > opened\n")
	u.check(os.Chmod(u.path("bin/xdg-open"), 0o755))
	u.env = append(u.env, "PATH="+u.path("bin")+":"+u.root+"/bin:"+os.Getenv("PATH"))
	address, printed, _ := strings.Cut(u.serve(), "/#ticket=")
	token := "" // once a ticket has been traded for it
	mounttest.Eventually(t, "a browser is started", func() bool { return u.read("opened") != "(missing)" })
	_, ticket, _ := strings.Cut(strings.TrimSpace(u.read("opened")), "/#ticket=")
	expect(t, []string{address, u.read("opened")}, `^http://127\.0\.0\.1:\d+$`, "!"+printed)

	for _, c := range []struct{ request, secret, host, origin, body, want string }{
		{"GET /", "", "", "", "", "^200.*<title>dsh"},
		{"POST /enter", printed, "", "", "", "^200"},
		{"POST /enter", printed, "", "", "", "^401"},
		{"GET /api/sessions", "", "", "", "", "^401"},
		{"GET /api", "", "", "", "", "^401"},
		{"GET /api/nothing", "", "", "", "", "^401"},
		{"POST /api/sessions", "TOKENx", "", "", "", "^401"},
		{"GET /api/sessions", ticket, "", "", "", "^401"},
		{"GET /api/sessions", "TOKEN", "", address, "", `^200.*\[\]`},
		{"GET /api/sessions", "TOKEN", "other.example", "", "", "^403"},
		{"GET /", "", "127.0.0.1.other.example", "", "", "^403"},
		{"POST /api/sessions", "TOKEN", "", "http://other.example", "", "^403"},
		{"POST /api/sessions", "TOKEN", "", "http://127.0.0.1:1", "", "^403"},
		{"POST /enter", "", "", "", "", "^401"},
		{"POST /enter", ticket, "", "", "", "^200"},
		{"POST /enter", ticket, "", "", "", "^401"},
		{"GET /api/sessions/none", "TOKEN", "", "", "", "^404.*no session"},
		{"POST /api/team", "TOKEN", "", "", "{", "^400.*malformed"},
		{"POST /api/team", "TOKEN", "", "", "{}", "^409.*a task on each line"},
		{"POST /api/workspace/remedy", "TOKEN", "", "", `{"request":{"action":"undo"}}`, "^409.*no history"},
	} {
		method, path, _ := strings.Cut(c.request, " ")
		request, err := http.NewRequest(method, address+path, strings.NewReader(c.body))
		u.check(err)
		request.Host = c.host
		request.Header = http.Header{"Authorization": {"Bearer " + strings.Replace(c.secret, "TOKEN", token, 1)}, "Origin": {c.origin}}
		response, err := http.DefaultClient.Do(request)
		u.check(err)
		body, _ := io.ReadAll(response.Body)
		if response.Body.Close(); path == "/enter" && response.StatusCode == http.StatusOK {
			token = strings.Trim(string(body), "\"\n")
		}
		expect(t, []string{response.Status + " " + c.request + " " + string(body), response.Header.Get("Content-Security-Policy")}, c.want, "default-src 'self'")
	}
	u.command("web", "--no-open", "--port", address[strings.LastIndex(address, ":")+1:]).exits(1).prints("^$", "in use.*--port")
}

func TestPageStoresNothingThatLetsAnyoneIn(t *testing.T) {
	u := newUser(t)
	u.script(Say(strings.Repeat(">", 20_000) + "done")) // too deep to draw as Markdown
	link := u.serve("--no-open")
	p := browse(t, link)
	p.fill("Message", "hello\r")
	p.answered("done")
	evaluate[bool](p, "navigator.serviceWorker.ready.then(() => window.old = true)")
	expect(t, []string{evaluate[string](p, "JSON.stringify([localStorage, sessionStorage, document.cookie, history.state, window.name])")}, "![A-Z2-7]{26}")
	p.do(chromedp.Reload())
	p.until(`!window.old && document.body.innerText.includes("done")`)

	tab, closeTab := chromedp.NewContext(p.ctx)
	defer closeTab()
	second := page{t, tab}
	second.do(chromedp.Navigate(link))
	second.wait("hello")
	browse(t, link).wait("This page needs its link") // as it stands in the first browser's history
}

func TestAnotherUserGetsNothing(t *testing.T) {
	if mounttest.Need(t, "setpriv", "curl"); os.Geteuid() != 0 {
		t.Skip("only root can become another user")
	}
	u := newUser(t)
	for dir := u.home; dir != os.TempDir(); dir = filepath.Dir(dir) {
		u.check(os.Chmod(dir, 0o755))
	}
	stranger := func(script string) string {
		output, _ := exec.Command("setpriv", "--reuid=65534", "--regid=65534", "--clear-groups", "sh", "-c", script).CombinedOutput()
		return string(output)
	}
	u.write(u.home+"/public", "")
	u.write("hooks.json", hookFile(map[string]string{"Stop": "true"}))
	u.dsh("plugin", "add", "h", "--hooks", "hooks.json")
	expect(t, u.play(bash("seq 100000")), "output-")
	address, ticket, _ := strings.Cut(u.serve("--no-open"), "/#ticket=")
	enter := "curl -s --noproxy '*' -o /dev/null -w '%{http_code}' -X POST -H 'Authorization: Bearer " + ticket + "' " + address + "/enter"
	own := func() string {
		output, _ := exec.Command("sh", "-c", enter).Output()
		return string(output)
	}
	expect(t, []string{stranger("cd " + u.root + " && find .dsh tmp -mindepth 1 -readable 2>/dev/null"), stranger(enter), own()}, "^.dsh/public\n$", "^401$", "^200$")
}
