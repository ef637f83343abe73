//go:build linux && realeditors

package realeditors

import (
	"encoding/json"
	"fmt"
	"maps"
	"net/url"
	"os"
	"regexp"
	"strings"
	"testing"
	"time"

	"github.com/chromedp/chromedp"
	"github.com/chromedp/chromedp/kb"

	"github.com/dshfs/dshfs/test/support/browsertest"
	"github.com/dshfs/dshfs/test/support/mounttest"
)

// window is VS Code on one file.
type window struct {
	browsertest.Page
	t testing.TB
	w *mounttest.Workspace
}

type vscodeSettings = map[string]any

// baseSettings turn on what makes saving hard to judge, and turn off what would reach for the network.
var baseSettings = vscodeSettings{
	"editor.formatOnSave": true, "files.autoSave": "afterDelay", "files.autoSaveDelay": 3000, "workbench.localHistory.enabled": true,
	"workbench.localHistory.mergeWindow": 0, "editor.quickSuggestions": map[string]string{"other": "off"},
	"editor.autoClosingQuotes": "never",
	"editor.minimap.enabled":   false, "workbench.startupEditor": "none", "workbench.secondarySideBar.defaultVisibility": "hidden",
	"telemetry.telemetryLevel": "off", "chat.disableAIFeatures": true, "extensions.autoCheckUpdates": false,
	"json.schemaDownload.enable": false, "git.enabled": false,
}

// startVSCode serves VS Code on loopback, from a folder outside the workspace, and returns its address.
func startVSCode(w *mounttest.Workspace, withExtension bool, more vscodeSettings) string {
	// conda-forge's own script splits its arguments, and keeps extensions outside the home folder.
	entry := installed(w, "code-server/bin") + "/../share/code-server/out/node/entry.js"
	w.Write("../bin/code-server", "#!/bin/sh\nexec node '"+entry+"' \"$@\"\n")
	w.Must("chmod +x ../bin/code-server")
	w.Env[0] = "PATH=" + w.Path("../bin") + ":" + strings.TrimPrefix(w.Env[0], "PATH=")
	w.Env = append(w.Env, `EXTENSIONS_GALLERY={"serviceUrl":""}`)
	all := maps.Clone(baseSettings)
	maps.Copy(all, more)
	encoded, _ := json.Marshal(all)
	w.Write("../home/.local/share/code-server/User/settings.json", string(encoded))
	if withExtension {
		w.Must("dshfs setup vscode")
	}
	server := w.Dialogue("-C", "/", "code-server", "--auth", "none", "--bind-addr", "127.0.0.1:0", "--disable-telemetry",
		"--disable-update-check", "--disable-workspace-trust", "--disable-getting-started-override")
	for listening := regexp.MustCompile(`http://127\.0\.0\.1:\d+/`); ; {
		if address := listening.FindString(server.Hear()); address != "" {
			go server.Drain()
			return address
		}
	}
}

func openWindow(w *mounttest.Workspace, address, file, lastLine string) window {
	payload := fmt.Sprintf(`[["openFile","vscode-remote://%s%s"]]`, strings.Trim(strings.TrimPrefix(address, "http:"), "/"), w.Path(file))
	link := address + "?" + url.Values{"folder": {w.Dir}, "payload": {payload}}.Encode()
	v := window{browsertest.Open(w.T, link), w.T, w}
	w.T.Cleanup(func() {
		if w.T.Failed() {
			w.T.Logf("%s has:\n%s\nThe window shows:\n%s", file, w.Read(file), strings.ReplaceAll(v.Text(), "\n", " | "))
		}
	})
	v.shows(lastLine)
	return v
}

// vscode opens a file in VS Code with the extension, and waits until that is at work.
func vscode(w *mounttest.Workspace, file, lastLine string, more vscodeSettings) window {
	v := openWindow(w, startVSCode(w, true, more), file, lastLine)
	v.Wait("dshfs: ")
	return v
}

const bufferText = `[...document.querySelectorAll(".editor-instance .view-line")].sort((a, b) => a.offsetTop - b.offsetTop)
	.map((line) => line.innerText.replaceAll("\u00a0", " ")).join("\n")`

func (v window) shows(text string) {
	v.t.Helper()
	v.Until(fmt.Sprintf("%s.includes(%q)", bufferText, text))
}

func (v window) lacks(text string) {
	v.t.Helper()
	v.Until(fmt.Sprintf("!%s.includes(%q)", bufferText, text))
}

func (v window) keys(text string) { v.t.Helper(); v.Do(chromedp.KeyEvent(text)) }

func (v window) control(key string) {
	v.t.Helper()
	v.Do(chromedp.KeyEvent(key, chromedp.KeyModifiers(chromedp.ModifierCtrl)))
}

// click presses the last element that has a text, among those that a selector finds.
func (v window) click(selector, text string) {
	v.t.Helper()
	found := fmt.Sprintf(`[...document.querySelectorAll(%q)].findLast((e) => e.innerText.replaceAll("\u00a0", " ").includes(%q))`, selector, text)
	// A toast slides in, so its place counts only once it is the same twice.
	v.Until(fmt.Sprintf(`((box) => box && (window.lastTop === (window.lastTop = box.top)) && box.bottom <= innerHeight)(%s?.getBoundingClientRect())`, found))
	time.Sleep(500 * time.Millisecond)
	at := browsertest.Evaluate[[2]float64](v.Page, fmt.Sprintf("((box) => [box.right - 4, box.top + box.height / 2])(%s.getBoundingClientRect())", found))
	v.Do(chromedp.MouseClickXY(at[0], at[1]))
}

// toEndOf puts the cursor at the end of the line that has a text.
func (v window) toEndOf(text string) {
	v.t.Helper()
	v.click(".editor-instance .view-line > span", text)
	v.keys(kb.End)
}

func (v window) isSaved() {
	v.t.Helper()
	v.Until(`!document.querySelector(".tab.dirty")`)
}

func (v window) hasNoDialog() {
	v.t.Helper()
	if text := v.Text(); strings.Contains(text, "Failed to save") {
		v.t.Fatal(text)
	}
}

// screenshot writes a screenshot, if DSHFS_PICTURES names a folder.
func (v window) screenshot(name string) {
	if dir := os.Getenv("DSHFS_PICTURES"); dir != "" {
		time.Sleep(time.Second)
		if err := os.WriteFile(dir+"/"+name, v.Screenshot(), 0o644); err != nil {
			v.t.Fatal(err)
		}
	}
}

// awaitLocalHistory saves until VS Code copies the file at each save, which it begins to do some seconds after its start.
func (v window) awaitLocalHistory(line string) {
	v.t.Helper()
	v.toEndOf(line)
	mounttest.Eventually(v.t, "Local History is at work", func() bool {
		v.keys(" " + kb.Backspace)
		v.control("s")
		time.Sleep(time.Second)
		return v.w.Run("ls ~/.local/share/code-server/User/History/*/*.json").Code == 0
	})
	v.isSaved()
}
