//go:build linux && realeditors

package realeditors

import (
	"strings"
	"testing"
	"time"

	"github.com/chromedp/chromedp/kb"

	"github.com/dshfs/dshfs/test/support/mounttest"
)

// VS Code takes long to start, so each test plays several rows in one window. They do not run side by side.

const pool = `{
    "retries": 1,
    "timeout": 2,
    "workers": 3,
    "backlog": 4,
    "verbose": 5
}`

// story keeps what the file should hold.
type story struct {
	window
	want string
}

func (s *story) expect(pairs ...string) {
	s.t.Helper()
	s.want = strings.NewReplacer(pairs...).Replace(s.want)
	comesToHold(s.w, "pool.json", s.want, s.Text)
	s.isSaved()
	s.hasNoDialog()
}

func TestL1ToL5VSCode(t *testing.T) {
	for mode, guard := range map[string]func(*mounttest.Workspace){
		"mounted":   func(w *mounttest.Workspace) { w.Mount() },
		"unmounted": func(w *mounttest.Workspace) { w.Must("dshfs init") },
	} {
		t.Run(mode, func(t *testing.T) {
			w := mounttest.Repo(t, map[string]string{"pool.json": pool})
			guard(w)
			s := &story{vscode(w, "pool.json", `"verbose": 5`, vscodeSettings{"files.autoSaveDelay": 8000}), pool}
			s.awaitLocalHistory(`"verbose"`)
			for _, row := range []func(*story){rowsL1AndL5, rowL2, rowsL3AndL4, ownLinesRemoved} {
				row(s)
			}
			noRefusals(w)
		})
	}
}

func rowsL1AndL5(s *story) {
	s.toEndOf(`"timeout"`)
	s.keys(kb.ArrowLeft + "0")
	hasUnsavedText(s.w, "pool.json")
	agent(s.w, "sed -i 's/1/100/; s/4/40/' pool.json")
	s.shows(`"backlog": 40`)
	s.keys("7") // where the cursor was
	s.shows(`"timeout": 207,`)
	s.control("z")
	s.shows(`"timeout": 20,`)
	s.keys("  ") // for the formatter to remove
	time.Sleep(pause)
	s.control("s")
	s.expect(": 1,", ": 100,", ": 2,", ": 20,", ": 4,", ": 40,")

	// Auto save, after a change that leaves the size as it is: VS Code's own check does not see that.
	s.keys("9")
	agent(s.w, "sed -i s/100/101/ pool.json")
	s.shows(`"retries": 101`)
	s.expect(": 100,", ": 101,", ": 20,", ": 209,")
}

func rowL2(s *story) {
	s.toEndOf(`"workers"`)
	s.keys(kb.ArrowLeft + "2")
	agent(s.w, "sed -i s/workers/threads/ pool.json")
	s.Wait(`A (working on "Tune the pool") has changed lines that you are editing`)
	s.Wait(`"threads": 3`)
	s.screenshot("vscode.png")
	s.click(".monaco-button", "Merge")
	s.shows(`"threads": 32,`)
	s.control("s")
	s.expect(`"workers": 3,`, `"threads": 32,`)

	// A save before any answer keeps both, and the question can still be answered.
	s.toEndOf(`"verbose"`)
	s.keys("1")
	agent(s.w, "sed -i s/5/6/ pool.json")
	s.Wait("Keep mine")
	s.control("s")
	mounttest.Eventually(s.t, "both are saved", func() bool {
		saved := s.w.Read("pool.json")
		return strings.Contains(saved, `"verbose": 51`) && strings.Contains(saved, `"verbose": 6`)
	})
	s.click(".monaco-button", "Keep mine")
	s.lacks("=======")
	s.control("s")
	s.expect(`: 5`, `: 51`)
}

func rowsL3AndL4(s *story) {
	agent(s.w, "true") // it has heard all its news
	s.w.Must("git commit -qam so-far")
	agent(s.w, "sed -i s/101/777/ pool.json")
	s.shows("777")
	s.click(".codelens-decoration a", "A: Tune the pool | Undo")
	s.lacks("777")
	s.control("s")
	s.expect()

	agent(s.w, "sed -i s/101/888/ pool.json")
	s.shows("888")
	s.toEndOf(`"retries"`)
	s.keys(kb.ArrowLeft + strings.Repeat(kb.Backspace, 3) + "101")
	s.control("s")
	s.expect()
	mounttest.Contains(s.t, agent(s.w, "true"), "some of your uncommitted work there is gone", "888")
}

func ownLinesRemoved(s *story) {
	s.toEndOf(`"backlog"`)
	s.keys(kb.ArrowLeft + "4")
	s.control("s")
	s.expect(": 40,", ": 404,")
	agent(s.w, "sed -i /backlog/d pool.json")
	s.Wait("has removed uncommitted lines of yours from pool.json")
}

func TestVSCodeOffersToMountAndShowsConflicts(t *testing.T) {
	w := mounttest.Repo(t, map[string]string{"pool.json": pool})
	v := vscode(w, "pool.json", `"verbose": 5`, nil)
	v.Wait("dshfs: not guarded")
	v.click(".monaco-button", "Guard it")
	v.Wait("dshfs: 0 agents")
	w.Adopt(w.Dir)

	b := w.Agent("B")
	b.Must("cat pool.json > ../old")
	agent(w, "sed -i s/1/100/ pool.json")
	b.Refused("cat pool.json > /dev/null; sed s/5/50/ ../old > ../new; cp ../new new; mv new pool.json")
	v.click(".statusbar-item a", "1 conflict")
	v.click(".quick-input-list .monaco-list-row", "refused content of B")
	v.Until(`document.querySelector(".monaco-diff-editor")?.innerText.includes("50")`)
	v.click(".monaco-button", "Merge it in")
	comesToHold(w, "pool.json", strings.NewReplacer("1", "100", "5", "50").Replace(pool), v.Text)
}

// V5 and V6 are about the guard alone, so VS Code runs without the extension.

func TestV5VSCodeOlderThanTheMount(t *testing.T) {
	w := mounttest.Repo(t, map[string]string{"pool.json": pool})
	v := openWindow(w, startVSCode(w, false, vscodeSettings{"files.autoSaveDelay": 60_000}), "pool.json", `"verbose": 5`)
	v.toEndOf(`"verbose"`)
	v.keys("0")
	v.shows(`"verbose": 50`)
	w.Mount()
	agent(w, "sed -i s/1/9/ pool.json")
	time.Sleep(pause)
	v.control("s")
	mounttest.Eventually(t, "the save is refused", func() bool { return strings.Contains(w.Must("dshfs why"), "FS_STALE_VERSION") })
	w.Has("pool.json", strings.Replace(pool, "1", "9", 1))
}

func TestV6VSCodeSavesAgainAfterAMerge(t *testing.T) {
	w := mounttest.Mounted(t, map[string]string{"pool.json": pool}, "--merge")
	more := vscodeSettings{"files.autoSaveDelay": 60_000, "files.saveConflictResolution": "overwriteFileOnDisk"}
	v := openWindow(w, startVSCode(w, false, more), "pool.json", `"verbose": 5`)
	v.awaitLocalHistory(`"verbose"`)
	v.keys("0")
	v.shows(`"verbose": 50`)
	agent(w, "sed -i s/1/9/ pool.json")
	v.control("s")
	v.keys("0") // at once, so that it has unsaved text and does not reload
	time.Sleep(3 * time.Second)
	v.control("s")
	comesToHold(w, "pool.json", strings.NewReplacer("1", "9", "5", "500").Replace(pool), v.Text)
}
