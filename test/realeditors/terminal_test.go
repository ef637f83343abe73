//go:build linux && realeditors

package realeditors

import (
	"strings"
	"testing"
	"time"

	"github.com/dshfs/dshfs/test/support/mounttest"
)

// pause outlasts the time within which a read is part of a save.
const pause = 2200 * time.Millisecond

// An ordinary file of Windows's, with a character that takes two UTF-16 units.
var windows = "\ufeff" + strings.ReplaceAll(edited("timeout = 2", "timeout = 😀"), "\n", "\r\n")

func neovim(w *mounttest.Workspace) *mounttest.Screen {
	installed(w, "editors/bin")
	w.Must("dshfs setup nvim")
	s := w.Screen("nvim -n f.toml")
	s.Wait("verbose = 5")
	awaitServer(w)
	return s
}

// awaitServer waits until the editor has started `dshfs lsp`, and that has looked at its file.
func awaitServer(w *mounttest.Workspace) {
	mounttest.Eventually(w.T, "the server has the file", func() bool {
		return w.Run(`for p in $(pgrep -f 'dshfs lsp'); do grep -qz "^HOME=$HOME$" /proc/$p/environ && exit; done; false`).Code == 0
	})
	time.Sleep(time.Second)
}

func TestL1Neovim(t *testing.T) {
	inBothModes(t, map[string]string{"f.toml": windows}, func(w *mounttest.Workspace) {
		s := neovim(w)
		agent(w, "sed -i s/1/11/ f.toml")
		s.Wait("retries = 11")
		s.Keys("2G", "A", " # mine")
		hasUnsavedText(w, "f.toml")
		agent(w, "sed -i s/3/30/ f.toml")
		s.Wait("workers = 30")
		time.Sleep(pause)
		s.Keys(" too", "Escape")
		s.Keys(":checktime", "Enter", ":w", "Enter")
		want := strings.NewReplacer("1", "11", "😀", "😀 # mine too", "3", "30").Replace(windows)
		comesToHold(w, "f.toml", want, s.Text)
		s.Wait("A: Tune the pool | Undo")
		s.Keys("u")
		s.WaitGone("mine too")
		noRefusals(w)
	})
}

func TestL2Neovim(t *testing.T) {
	inBothModes(t, map[string]string{"f.toml": settings}, func(w *mounttest.Workspace) {
		s := neovim(w)
		s.Keys("3G", "A", " # mine")
		hasUnsavedText(w, "f.toml")
		agent(w, "sed -i s/workers/threads/ f.toml")
		s.Wait("has changed these lines too")
		s.Keys(" too", "Escape")
		s.Wait("Take theirs")
		mounttest.Contains(w.T, s.Text(), `A (working on "Tune the pool")`, "+threads = 3")
		s.Keys("1", "Enter")
		s.Wait("threads = 3 # mine too")
		s.Keys(":w", "Enter")
		comesToHold(w, "f.toml", edited("workers = 3", "threads = 3 # mine too"), s.Text)
		noRefusals(w)
	})
}

// helixConfig is what docs/editors.md gives.
const helixConfig = `[language-server.dshfs]
command = "dshfs"
args = ["lsp"]

[[language]]
name = "toml"
language-servers = ["dshfs"]
`

func helix(w *mounttest.Workspace) *mounttest.Screen {
	installed(w, "editors/bin")
	w.Write("../home/.config/helix/languages.toml", helixConfig)
	w.Write("../home/.config/helix/config.toml", "editor.lsp.display-inlay-hints = true\n")
	s := w.Screen("hx f.toml")
	s.Wait("verbose = 5")
	awaitServer(w)
	return s
}

// escape leaves insert mode. A key right behind it would be read as one with Alt.
func escape(s *mounttest.Screen) {
	s.Keys("Escape")
	s.Wait(" NOR ")
}

func TestL1Helix(t *testing.T) {
	inBothModes(t, map[string]string{"f.toml": windows}, func(w *mounttest.Workspace) {
		s := helix(w)
		s.Keys("j", "A", " # mine")
		hasUnsavedText(w, "f.toml")
		agent(w, "sed -i s/3/30/ f.toml")
		s.Wait("workers = 30")
		time.Sleep(pause)
		s.Keys(" too")
		escape(s)
		s.Keys(":w!", "Enter")
		comesToHold(w, "f.toml", strings.NewReplacer("😀", "😀 # mine too", "3", "30").Replace(windows), s.Text)
		s.Wait("A: Tune the pool")
		noRefusals(w)
	})
}

func TestL2Helix(t *testing.T) {
	inBothModes(t, map[string]string{"f.toml": settings}, func(w *mounttest.Workspace) {
		s := helix(w)
		s.Keys("jj", "A", " # mine")
		escape(s)
		hasUnsavedText(w, "f.toml")
		agent(w, "sed -i s/workers/threads/ f.toml")
		s.Wait("+threads = 3")
		s.Keys("Space", "a")
		s.Wait("Take theirs")
		s.Keys("Enter")
		s.Wait("threads = 3 # mine")
		s.Keys(":w!", "Enter")
		comesToHold(w, "f.toml", edited("workers = 3", "threads = 3 # mine"), s.Text)
		noRefusals(w)
	})
}

func TestL1AndL2Emacs(t *testing.T) {
	mounttest.Need(t, "emacs")
	inBothModes(t, map[string]string{"f.toml": settings}, func(w *mounttest.Workspace) {
		w.Must("dshfs setup emacs")
		s := w.Screen("emacs -Q -nw --eval '(setq make-backup-files nil)' -l ~/.config/dshfs/dshfs.el f.toml")
		s.Wait("verbose = 5")
		awaitServer(w)
		agent(w, "sed -i s/5/50/ f.toml")
		s.Wait("verbose = 50")
		s.Keys("C-n", "C-e", " # mine")
		hasUnsavedText(w, "f.toml")
		agent(w, "sed -i s/4/40/ f.toml")
		s.Wait("backlog = 40")
		s.Keys(" too")
		s.Wait("mine too")
		agent(w, "sed -i s/timeout/wait/ f.toml")
		s.Wait("dshfs-act answers")
		s.Keys("M-x", "dshfs-act", "Enter")
		s.Wait("dshfs:")
		s.Keys("Merge", "Tab", "Enter")
		s.Wait("wait = 2 # mine too")
		time.Sleep(pause)
		s.Keys("C-x", "C-s")
		comesToHold(w, "f.toml", edited("timeout = 2", "wait = 2 # mine too", "4", "40", "5", "50"), s.Text)
		noRefusals(w)
	})
}

func TestNeovimWithOtherNames(t *testing.T) {
	t.Parallel()
	w := mounttest.Mounted(t, map[string]string{"f.toml": settings})
	s := neovim(w)
	s.Keys("A", " # mine", "Escape", ":w other.toml", "Enter")
	time.Sleep(pause)
	agent(w, "echo appended = 6 >> f.toml")
	s.Wait("appended = 6")
	s.Keys(":w", "Enter")
	want := edited("= 1", "= 1 # mine") + "appended = 6\n"
	comesToHold(w, "f.toml", want, s.Text)

	for _, start := range [][]string{{":saveas renamed.toml"}, {":e new.toml", "Enter", ":0r f.toml | $d | w"}} {
		name := strings.Fields(start[0])[1]
		s.Keys(append(start, "Enter")...)
		comesToHold(w, name, want, s.Text)
		s.Keys("2G", "A", " # more", "Escape")
		hasUnsavedText(w, name)
		agent(w, "sed -i s/4/40/ "+name)
		s.Wait("backlog = 40")
		s.Keys(":w", "Enter")
		comesToHold(w, name, strings.NewReplacer("= 2", "= 2 # more", "4", "40").Replace(want), s.Text)
	}
}

func TestEmacsWithOtherNames(t *testing.T) {
	t.Parallel()
	mounttest.Need(t, "emacs")
	w := mounttest.Mounted(t, map[string]string{"[é].txt": ""})
	w.Must("dshfs setup emacs")
	s := w.Screen("emacs -Q -nw --eval '(setq make-backup-files nil)' -l ~/.config/dshfs/dshfs.el '[é].txt'")
	s.Wait("(Text)")
	awaitServer(w)
	agent(w, "seq -f line%g 3 | tee -a *.txt")
	s.Wait("line3")
	s.Keys("M-<", "C-e", " mine")
	s.Wait("line1 mine")
	agent(w, "sed -i s/3/30/ *.txt")
	s.Wait("line30")
	s.Keys("C-x", "C-w", "copy.md", "Enter")
	comesToHold(w, "copy.md", "line1 mine\nline2\nline30\n", s.Text)
	s.Keys(" too")
	hasUnsavedText(w, "copy.md")
	agent(w, "sed -i s/2/old/ *.txt; sed -i s/30/31/ copy.md")
	s.Wait("line31")
	time.Sleep(pause) // Emacs checks the file before any hook runs, so it must have heard of the merge by then
	s.Keys("C-x", "C-s")
	comesToHold(w, "copy.md", "line1 mine too\nline2\nline31\n", s.Text)
}
