//go:build linux && pictures

package dsh_test

import (
	"fmt"
	"html"
	"net/http"
	"net/http/httptest"
	"os"
	"regexp"
	"strings"
	"testing"
	"time"

	"github.com/chromedp/chromedp"

	"github.com/dshfs/dshfs/internal/paint"
	"github.com/dshfs/dshfs/test/support/browsertest"
	"github.com/dshfs/dshfs/test/support/mounttest"
	. "github.com/dshfs/dshfs/test/support/scripted"
)

// These make docs/images: go test -tags pictures -run Picture ./test/dsh
// The programs, the mount and the commands are real. The model's replies are scripted.

var project = map[string]string{
	".gitignore": "__pycache__/\n", "README.md": "# forecast\n", "cache.py": "TTL = 60\n", "cli.py": "import client\n",
	"client.py": `import json
import time
from urllib.request import urlopen

TIMEOUT = 30


def fetch(url, opener=urlopen):
    """Return the JSON document at url."""
    with opener(url, timeout=TIMEOUT) as response:
        return json.load(response)
`,
	"test_client.py": `import io, unittest, client

class Fetch(unittest.TestCase):
    def test_retries(self):
        replies = [OSError(), io.StringIO("1")]
        def opener(url, timeout):
            if isinstance(reply := replies.pop(0), OSError):
                raise reply
            return reply
        self.assertEqual(client.fetch("url", opener), 1)
`}

// trueColour starts a program in a terminal that has true colour, and tells its background.
const trueColour = `sh -c 'printf "\033]11;#14161b\007"; exec "$@"' - env -u TMUX TERM=xterm-256color COLORTERM=truecolor `

const request = "Make fetch in @client.py retry when the network fails"

func scene(t *testing.T) story {
	u := newUser(t)
	s := story{u, mounttest.Mounted(t, project)}
	u.dir = s.w.Dir
	const body = "    with opener(url, timeout=TIMEOUT) as response:\n        return json.load(response)"
	retry := edit("client.py", body, "    for delay in (0.5, 1, None):\n        try:\n        "+strings.ReplaceAll(body, "\n", "\n        ")+
		"\n        except OSError:\n            if delay is None:\n                raise\n            time.sleep(delay)")
	think := func(r Reply, reasoning string, before func()) Reply {
		r.Reasoning = reasoning
		return r.Once(func() { before(); time.Sleep(700 * time.Millisecond) })
	}
	u.server = Start(t, Agents(map[string][]Reply{
		request: {
			think(read("client.py"), "", func() {}),
			think(retry, "", func() { s.w.Run("dshfs run --as tuner -- sed -i 's/= 30/= 10/' client.py") }),
			think(retry, "tuner lowered the timeout while I worked. That stays; my change goes on top.", func() {}),
			think(bash("python3 -m unittest 2>&1 | tail -n 1"), "", func() {}),
			think(Say("`fetch` now makes **three attempts**, 0.5 s and 1 s apart, and the test passes.\nI kept tuner's `TIMEOUT = 10`."), "", func() {}),
		},
		"Where": {Say("In cache.py.")}, "List": {Say("There are none.")},
	}))
	return s
}

// crowd has several actors save, and two of them refused.
func (s story) crowd() {
	docs, tests, me := s.w.Agent("docs"), s.w.Agent("tests"), s.w.Terminal()
	for _, step := range []struct {
		who     *mounttest.Shell
		command string
	}{
		{docs, "echo 'Fetches the weather.' >> README.md"}, {tests, "echo 'import cache' > test_cache.py"}, {me, "sed -i s/60/300/ cache.py"},
		{tests, "echo 'import cli' > test_cli.py"}, {docs, "x=$(cat cli.py)"}, {me, "sed -i 's/client/cache, client/' cli.py"},
		{docs, `printf '"""The command line."""\n%s\n' "$x" > cli.py`}, {docs, `sed -i '1i """The command line."""' cli.py`},
		{tests, "echo 'assert cache.TTL' >> test_cache.py"}, {docs, "echo 'Run cli.py.' >> README.md"},
		{docs, `v=$(dshfs stat client.py); x=$(sed 's/at url\./at url. Retry twice if the network fails./' client.py)`},
		{me, "sed -i 's/^import json/import json\\nimport logging/' client.py"},
		{docs, `echo "$x" > ../new && dshfs write client.py --if-version "$v" < ../new`},
	} {
		step.who.Run(step.command)
		time.Sleep(600 * time.Millisecond)
	}
}

func (p page) save(name string, width, height int64) {
	p.Do(chromedp.EmulateViewport(width, height, chromedp.EmulateScale(2)), chromedp.Sleep(time.Second))
	image, err := chromedp.Run(p.Ctx, chromedp.CaptureScreenshot())
	if err == nil {
		err = os.WriteFile("../../docs/images/"+name+".png", image, 0o644)
	}
	if err != nil {
		p.T.Fatal(err)
	}
}

func TestPictureOfThePage(t *testing.T) {
	s := scene(t)
	s.dsh("Where is the cache's lifetime set?")
	s.dsh("List the open TODOs")
	p := browse(t, s.serve("--no-open"))
	p.Fill("Message", request+"\r")
	p.answered("three attempts")
	p.save("web-chat", 1280, 1010)
	s.crowd()
	p.Press("◐")
	p.Press("Workspace")
	p.Press("to resolve")
	browsertest.Evaluate[bool](p.Page, "!document.activeElement.blur()")
	p.save("web-workspace", 1280, 860)
}

func TestPictureOfTheTerminal(t *testing.T) {
	s := scene(t)
	screen := s.screen(s.w, trueColour+"dsh")
	screen.Wait("Ask for a change")
	screen.Resize(100, 44)
	say(screen, request)
	answered(screen, "three attempts")
	photograph(t, screen, "terminal")

	s.crowd()
	screen = s.w.Screen(trueColour + "dshfs watch")
	screen.Wait("Actors")
	screen.Resize(100, 40)
	screen.Keys("c")
	screen.Wait("The refused content is kept")
	photograph(t, screen, "watch")
}

var (
	sgr     = regexp.MustCompile(`\x1b\[([0-9;]*)m|(?s).`)
	colours = map[string]string{"31": "#ff8589", "32": "#56cf8e", "33": "#f0b34e", "34": "#7f9dff", "35": "#c896f5", "36": "#5fd0dc"}
)

// photograph draws the cells that tmux holds, each with its style.
func photograph(t *testing.T, screen *mounttest.Screen, name string) {
	time.Sleep(time.Second)
	var cells strings.Builder
	capture, style := screen.Styled(), map[string]string{}
	for _, match := range sgr.FindAllStringSubmatch(capture, -1) {
		switch {
		case match[0] == "\n":
			cells.WriteString("<br>")
		case match[0][0] != '\x1b':
			fmt.Fprintf(&cells, `<span style="width:%dpx;%s;%s;%s;color:%s;background:%s">%s</span>`,
				9*paint.Width(match[0]), style["1"], style["2"], style["3"], style["colour"], style["48"], html.EscapeString(match[0]))
		case strings.HasPrefix(match[1], "48;2;"):
			style["48"] = "rgb(" + strings.ReplaceAll(match[1][5:], ";", ",") + ")"
		default:
			for code := range strings.SplitSeq(match[1], ";") {
				if look := map[string]string{"1": "font-weight:bold", "2": "opacity:.6", "3": "font-style:italic"}[code]; look != "" {
					style[code] = look
				} else if code == "0" || code == "" {
					clear(style)
				} else if code == "49" {
					delete(style, "48")
				} else if code == "39" || colours[code] != "" {
					style["colour"] = colours[code]
				}
			}
		}
	}
	server := httptest.NewServer(http.HandlerFunc(func(w http.ResponseWriter, _ *http.Request) {
		fmt.Fprint(w, `<!doctype html><meta charset=utf-8>`+
			`<style>span{display:inline-block;white-space:pre;height:19px;vertical-align:top;overflow:hidden}</style>`,
			`<body style="margin:14px;overflow:hidden;background:#14161b;color:#e3e6ec;font:15px/19px 'JetBrains Mono','DejaVu Sans Mono',monospace">`, &cells)
	}))
	defer server.Close()
	browse(t, server.URL).save(name, 9*100+28, int64(19*strings.Count(capture, "\n")+28))
}
