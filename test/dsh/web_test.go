//go:build linux

package dsh_test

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

	"github.com/dshfs/dshfs/test/support/browsertest"
	"github.com/dshfs/dshfs/test/support/mounttest"
	. "github.com/dshfs/dshfs/test/support/scripted"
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
	p.Fill("Message", "first try\r")
	p.Wait("Here is the start of it")
	expect(t, []string{p.Text(), browsertest.Evaluate[string](p.Page, "location.href")}, "!pondering", "!ticket")
	p.Fill("Message", "typed ahead\r")
	p.Wait("waits for the next step")
	p.Fill("Message", kb.Escape)
	p.answered("Stopped.")
	p.Until(`document.querySelector("textarea").value === "typed ahead"`)

	p.Fill("Message", "\r")
	p.Wait("bash: echo approved-$((6*7))")
	p.Press("Allow once")
	p.answered("All finished.")
	expect(t, []string{p.Text()}, `approved-42.*refused.*alice.*five.*FIVE.*\+1 −1.*one.*ONE.*<img src=x.*\d+% cached`)
	p.Until(`!window.owned && !document.querySelector("main img, main a[href^=javascript]")`)
	s.expectFile("notes.txt", bothEdits)

	p.Press("Trajectory")
	p.Press("2.2 read notes.txt")
	p.Wait("Request of step 2.2")
	p.Wait("matches the hash of what was sent")
	p.Press("Exact bytes")
	p.Until(`document.querySelector(".detail > pre")`)
	if shown := browsertest.Evaluate[string](p.Page, `document.querySelector(".detail > pre").textContent`); shown != string(s.server.Requests()[2].Body) {
		t.Errorf("the request shown is not the one sent: %s", shown)
	}

	p.Confirm("Undo")
	p.Press("Chat")
	p.Wait("Undone in notes.txt")
	s.expectFile("notes.txt", alicesAlone)

	p.Press("Workspace")
	p.Wait("1 refused")
	p.Until(`document.querySelectorAll(".lane").length === 3 && document.querySelectorAll(".event.refuse").length === 1`)
	p.Press("user remedy Undo turn")
	p.Confirm("Take back")
	p.Wait("Restored notes.txt")
	s.expectFile("notes.txt", bothEdits)
	p.Press("alice changed notes.txt")
	p.Confirm("Undo alice everywhere")
	p.Wait("Undone in notes.txt")
	s.expectFile("notes.txt", "ONE\ntwo\nthree\nfour\nfive\n")

	ben := s.w.Agent("ben")
	ben.Must("mine=$(sed s/five/5/ notes.txt)")
	s.w.Must("sed -i s/two/2/ notes.txt")
	ben.Refused(`echo "$mine" > new && mv new notes.txt`)
	p.Press("1 conflict to resolve")
	p.Confirm("Merge")
	p.Wait("Merged into notes.txt")
	p.WaitGone("to resolve")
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
	p.Choose("Preset", "minimal")
	p.Choose("Model", "deepseek-v4-pro")
	p.Choose("Permission", "read-only")
	p.Fill("Message", "look at @prs")
	p.Wait("src/parser.go")
	p.Fill("Message", "\t")
	p.WaitGone("src/parser.go")
	p.Press("Send")
	p.Wait("Working…")
	pull(true)
	p.Wait("The connection to dsh is lost")
	close(gate)
	mounttest.Eventually(t, "the turn ends", func() bool { return strings.Count(u.dsh("sessions", "list").stdout.String(), "completed") == 2 })
	pull(false)
	p.answered("while you were away")
	request := u.server.Requests()[1]
	expect(t, []string{p.Text(), request.Model, request.Told(), strings.Join(request.ToolNames(), " ")},
		"!is lost", "pro", "@src/parser.go.*read-only", "!grep")

	p.Fill("Search sessions", "WALRUS")
	p.Until(`document.querySelectorAll(".sessions a").length === 1`)
	p.Press("earlier task")
	p.Wait("about walruses")
	p.Press("Fork")
	p.Until(`document.querySelector(".sessions [aria-current]")?.innerText.includes("fork")`)
	p.Press("Plan")
	p.Until(`document.querySelector(".controls [aria-pressed=true]")`)
	p.Fill("Message", "paint\r")
	p.Fill("Your own answer", "mauve\r")
	p.Press("Approve")
	p.answered("finished paint")
	expect(t, u.results(), `"custom":"mauve"`, "approved")
	expect(t, []string{u.told()}, "earlier task.*Plan mode is on")

	p.Press("Team")
	p.Fill("Tasks", "@ann write a\r@ben write b")
	p.Press("Start")
	p.Wait("a.txt\n")
	p.Wait("finished write b")
	u.expectFile("b.txt", "from ben\n")
	p.Press("ann")
	p.Wait("from ann")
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
		response.Body.Close()
		if path == "/enter" && response.StatusCode == http.StatusOK {
			token = strings.Trim(string(body), "\"\n")
		}
		expect(t, []string{response.Status + " " + c.request + " " + string(body), response.Header.Get("Content-Security-Policy")},
			c.want, "default-src 'self'")
	}
	u.command("web", "--no-open", "--port", address[strings.LastIndex(address, ":")+1:]).exits(1).prints("^$", "in use.*--port")
}

func TestPageStoresNothingThatLetsAnyoneIn(t *testing.T) {
	u := newUser(t)
	u.script(Say(strings.Repeat(">", 20_000) + "done")) // too deep to draw as Markdown
	link := u.serve("--no-open")
	p := browse(t, link)
	p.Fill("Message", "hello\r")
	p.answered("done")
	browsertest.Evaluate[bool](p.Page, "navigator.serviceWorker.ready.then(() => window.old = true)")
	expect(t, []string{browsertest.Evaluate[string](p.Page, "JSON.stringify([localStorage, sessionStorage, document.cookie, history.state, window.name])")},
		"![A-Z2-7]{26}")
	p.Do(chromedp.Reload())
	p.Until(`!window.old && document.body.innerText.includes("done")`)

	tab, closeTab := chromedp.NewContext(p.Ctx)
	defer closeTab()
	second := page{browsertest.Page{T: t, Ctx: tab}}
	second.Do(chromedp.Navigate(link))
	second.Wait("hello")
	browse(t, link).Wait("This page needs its link") // as it stands in the first browser's history
}

func TestAnotherUserGetsNothing(t *testing.T) {
	mounttest.Need(t, "setpriv", "curl")
	if os.Geteuid() != 0 {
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
	expect(t, []string{stranger("cd " + u.root + " && find .dsh tmp -mindepth 1 -readable 2>/dev/null"), stranger(enter), own()},
		"^.dsh/public\n$", "^401$", "^200$")
}
