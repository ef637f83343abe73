//go:build linux

package scenarios

import (
	"fmt"
	"strings"
	"testing"
	"time"

	"github.com/dshfs/dshfs/test/support/mounttest"
)

// editor drives one real editor on the file f.
type editor struct {
	command string
	// typeLine puts a line at the top of the buffer.
	typeLine func(s *mounttest.Screen, line string)
	// save confirms every warning of the editor's own, and reports whether it says it saved.
	save   func(s *mounttest.Screen) bool
	reload func(s *mounttest.Screen)
	quit   []string
}

func vim(command, write string) editor {
	return editor{
		command: command + " -u NONE -i NONE -N f",
		typeLine: func(s *mounttest.Screen, line string) {
			s.Keys(":call append(0, '"+line+"') | redraw!", "Enter")
			s.Wait(line + "\n")
		},
		save: func(s *mounttest.Screen) bool {
			s.Keys("C-l", write, "Enter")
			outcomes := []string{" written", "E212", "E514", "E667", "E512"}
			if s.Wait(append(outcomes, "(y/n)")...) == "(y/n)" {
				s.Keys("y")
			}
			saved := s.Wait(outcomes...) == " written"
			s.Keys("Escape", ":redraw! | echo 'idle'", "Enter")
			s.Wait("idle\n")
			return saved
		},
		reload: func(s *mounttest.Screen) { s.Keys(":e!", "Enter") },
		quit:   []string{":q!", "Enter"},
	}
}

// answer replies to an editor's questions until it shows one of the outcomes.
func answer(s *mounttest.Screen, replies map[string][]string, outcomes ...string) string {
	for {
		texts := outcomes
		for question := range replies {
			texts = append(texts, question)
		}
		shown := s.Wait(texts...)
		keys, asked := replies[shown]
		if !asked {
			return shown
		}
		delete(replies, shown)
		s.Keys(keys...)
	}
}

var emacs = editor{
	command: "emacs -Q -nw --eval '(setq use-short-answers t)' f",
	typeLine: func(s *mounttest.Screen, line string) {
		s.Keys("M-<", "C-o")
		answer(s, map[string][]string{"really edit": {"y"}}, "**-")
		s.Keys(line)
		s.Wait(line)
	},
	save: func(s *mounttest.Screen) bool {
		s.Keys("C-g")
		s.Wait("Quit")
		s.Keys("C-x", "C-s")
		return answer(s, map[string][]string{"Save anyway": {"y"}, "really edit": {"y"}}, "Wrote ", "Stale file handle") == "Wrote "
	},
	reload: func(s *mounttest.Screen) { s.Keys("M-:", "(revert-buffer t t)", "Enter") },
	quit:   []string{"M-:", "(progn (set-buffer-modified-p nil) (kill-emacs))", "Enter"},
}

var nano = editor{
	command: "nano -I f",
	typeLine: func(s *mounttest.Screen, line string) {
		s.Keys(`M-\`, line, "Enter")
		s.Wait(line)
	},
	save: func(s *mounttest.Screen) bool {
		s.Keys("C-o")
		s.Wait("to Write")
		s.Keys("Enter")
		return answer(s, map[string][]string{"continue saving": {"y"}}, "Wrote ", "Stale file handle") == "Wrote "
	},
	reload: func(s *mounttest.Screen) { s.Keys("C-r", "M-f", "f", "Enter") }, // into a new buffer
}

var editors = map[string]editor{
	"vim :w":       vim("vim", ":w"),
	"vim :w!":      vim("vim", ":w!"),
	"vim copy :w":  vim("vim --cmd 'set backupcopy=yes'", ":set backupcopy=yes | w"),
	"vim copy :w!": vim("vim --cmd 'set backupcopy=yes'", ":set backupcopy=yes | w!"),
	"nvim :w":      vim("nvim", ":w"),
	"nvim :w!":     vim("nvim", ":w!"),
	"emacs":        emacs,
	"nano":         nano,
}

func TestE1StaleEditor(t *testing.T) {
	t.Parallel()
	need(t, "vim", "nvim", "emacs", "nano")
	text := numberedLines(5)
	theirs := edited(text, "line 3", "changed by the agent")
	for name, e := range editors {
		for _, way := range []string{"reload", "allow"} {
			t.Run(name+", then "+way, func(t *testing.T) {
				w := mounttest.Repo(t, files{"f": text})
				w.Must("touch -d '1 hour ago' f") // so that the editor sees a newer file
				s := w.Mount().Screen(e.command)
				s.Wait("line 5")
				// emacs reads the file again at the first keystroke, if it has changed.
				if way == "allow" {
					e.typeLine(s, "mine")
				}
				w.Agent("A").Must("sed -i 's/line 3/changed by the agent/' f")
				if way == "reload" {
					e.typeLine(s, "mine")
					time.Sleep(2100 * time.Millisecond)
				}
				for range 2 {
					if e.save(s) {
						t.Fatalf("the editor reported success:\n%s", s.Text())
					}
					w.Has("f", theirs)
				}
				contains(t, w.Must("dshfs why f"), "A (sed)", "+changed by the agent", "Reload")

				want := "mine\n" + text
				if way == "allow" {
					w.Must("dshfs allow f")
				} else {
					e.reload(s)
					s.Wait("changed by the agent")
					e.typeLine(s, "again")
					want = "again\n" + theirs
				}
				if !e.save(s) {
					t.Fatalf("the editor could not save:\n%s\n%s", s.Text(), w.Must("dshfs why"))
				}
				w.Has("f", want)
				if e.quit != nil {
					s.Keys(e.quit...)
					s.WaitExit()
				}
				dirty(w, " M f\n")
			})
		}
	}
}

func TestEditorIsGuardedAgainstItsOwnUsersTerminal(t *testing.T) {
	t.Parallel()
	need(t, "vim")
	e, w := editors["vim copy :w!"], mounted(t, files{"f": "one\n"})
	s := w.Screen(e.command)
	s.Wait("one")
	e.typeLine(s, "mine")
	w.Must("echo from the terminal >> f")
	equal(t, e.save(s), false)
	w.Has("f", "one\nfrom the terminal\n")
}

// pausingWriter reads f, waits for ../go, and writes f back in upper case.
const pausingWriter = `import os, sys, time
text = open("f").read()
open("../read", "w").close()
while not os.path.exists("../go"): time.sleep(0.01)
if sys.argv[1] == "in place":
    with open("f", "w") as f: f.write(text.upper())
else:
    with open("f.tmp", "w") as f: f.write(text.upper())
    try: os.rename("f.tmp", "f")
    except OSError: os.unlink("f.tmp"); raise`

func TestE2SlowFormatter(t *testing.T) {
	t.Parallel()
	need(t, "python3")
	for _, route := range []string{"in place", "by rename"} {
		w := mounted(t, files{"f": "one\n", "../format.py": pausingWriter})
		shell := w.Terminal()
		shell.Must("python3 ../format.py '" + route + "' 2> ../error & until [ -e ../read ]; do sleep 0.01; done")
		w.Agent("A").Must("sed -i '$a two' f")
		shell.Refused("touch ../go; wait $! || ! cat ../error")
		w.Has("f", "one\ntwo\n")
		dirty(w, " M f\n")
	}
}

func TestE3FormatOnSave(t *testing.T) {
	need(t, "vim", "gofmt", "prettier", "inotifywait")
	const saves = 100
	for name, c := range map[string]struct{ setUp, save, watcher string }{
		"in the editor":     {setUp: "autocmd BufWritePre f.go silent %!gofmt", save: "write"},
		"as its child":      {save: "write | call system('gofmt -w f.go') | edit"},
		"in copy mode":      {setUp: "set backupcopy=yes", save: "write | call system('gofmt -w f.go') | edit"},
		"from a watcher":    {save: "write | call writefile([''], '../saved') | call readfile('../formatted') | edit", watcher: "gofmt -w f.go"},
		"by a watcher's mv": {save: "write | call writefile([''], '../saved') | call readfile('../formatted') | edit", watcher: "gofmt f.go > t; mv t f.go"},
	} {
		t.Run(name, func(t *testing.T) {
			script := fmt.Sprintf("%s\nfor i in range(%d)\ncall append('$', 'var  v' . i . '=' . i)\n%s\nendfor\nquit\n", c.setUp, saves, c.save)
			script = strings.ReplaceAll(script, "call writefile([''], '../saved') | call readfile('../formatted')",
				"call system('echo > ../saved; cat ../formatted')")
			w := mounted(t, files{"f.go": "package p\n", "../script.vim": script})
			w.Must("mkfifo ../saved ../formatted")
			w.Terminal().Must("while read < ../saved; do " + c.watcher + "\necho > ../formatted; done &")
			commands := [][]string{{"vim", "-u", "NONE", "-i", "NONE", "-N", "-es", "-S", "../script.vim", "f.go"}}
			for _, agent := range []string{"A", "B"} {
				commands = append(commands, []string{"dshfs", "run", "--as", agent, "--", "bash", "-c",
					`echo > $0.txt; for i in $(seq 100); do old=$(cat $0.txt); echo "$old $i" > $0.txt; done`, agent})
			}
			race(w, commands)
			equal(t, w.Must("gofmt -l f.go; grep -c '^var v[0-9]* = ' f.go"), fmt.Sprintln(saves))
			noRefusals(w)
			dirty(w, " M f.go\n?? A.txt\n?? B.txt\n")
		})
	}
	t.Run("prettier", func(t *testing.T) {
		w := mounted(t, files{"f.js": "", "../script.vim": "for i in range(3)\ncall append('$', \"let  v\" . i . \"='x'\")\n" +
			"write | call system('prettier --write f.js') | edit\nendfor\nquit\n"})
		w.Must("vim -u NONE -i NONE -N -es -S ../script.vim f.js")
		w.Has("f.js", "let v0 = \"x\";\nlet v1 = \"x\";\nlet v2 = \"x\";\n")
		noRefusals(w)
	})
}

// graphicalEditor replays the calls of VS Code or a JetBrains IDE, one command a line.
const graphicalEditor = `import os, shutil, sys, threading
def put(data, flags, finish):
    fd = os.open("f", os.O_WRONLY | os.O_CREAT | os.O_TRUNC | flags)
    try: os.write(fd, data); finish(fd)
    finally: os.close(fd)
def sync_quietly(fd):
    try: os.fdatasync(fd)
    except OSError: pass
def code(data):
    for attempt in range(3):
        try: return put(data, 0, sync_quietly)
        except OSError:
            if attempt == 2: raise
def code_after_comparing(data):
    open("f", "rb").read(); code(data)
def idea(data):
    backup = threading.Thread(target=shutil.copyfile, args=("f", "f~")); backup.start(); backup.join()
    try: put(data, os.O_SYNC, lambda fd: None)
    except OSError: shutil.copyfile("f~", "f"); raise
    finally: os.unlink("f~")
buffer = open("f", "rb").read()
os.system(sys.argv[2])
try: globals()[sys.argv[1]](b"mine\n" + buffer)
except OSError as error: sys.exit(error)`

func TestE4GraphicalEditors(t *testing.T) {
	t.Parallel()
	need(t, "python3")
	text := numberedLines(5)
	for _, sequence := range []string{"code", "code_after_comparing", "idea"} {
		t.Run(sequence, func(t *testing.T) {
			w := mounted(t, files{"f": text, "../editor.py": graphicalEditor})
			program := "../" + strings.TrimSuffix(sequence, "_after_comparing")
			w.Must("ln -s $(python3 -c 'import sys; print(sys.executable)') " + program)
			shell := w.Terminal()
			shell.Refused(program + " ../editor.py " + sequence + ` "dshfs run --as A -- sed -i 's/line 3/line X/' f"`)
			w.Has("f", edited(text, "line 3", "line X"))
			shell.Must(program + " ../editor.py " + sequence + " true")
			w.Has("f", "mine\n"+edited(text, "line 3", "line X"))
			dirty(w, " M f\n")
		})
	}
}
