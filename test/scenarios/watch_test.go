//go:build linux

package scenarios

import (
	"bufio"
	"encoding/json"
	"strings"
	"testing"
)

const fiveLines = "one\ntwo\nthree\nfour\nfive\n"

func TestWatchResolvesRestoresAndUndoes(t *testing.T) {
	w := mounted(t, files{"f": fiveLines})
	screen := w.Screen("dshfs watch")
	screen.Wait("No changes yet")
	screen.Resize(80, 24)
	confirm := func(key, question, outcome string) {
		t.Helper()
		screen.Keys(key)
		screen.Wait(question)
		screen.Keys("y")
		screen.Wait(outcome)
	}

	ann, ben := w.Agent("ann"), w.Agent("ben")
	ben.Must(`mine=$(sed s/five/FIVE/ f)`)
	ann.Must("sed -i s/one/ONE/ f")
	ben.Refused(`echo "$mine" > f.new && mv f.new f`)
	screen.Wait("kept; merges cleanly")
	screen.Keys("c", "Enter")
	screen.Wait("+ FIVE")
	contains(t, screen.Text(), "1 conflict", "ann", "+ ONE")
	screen.Keys("x")
	screen.Wait("discard the refused content of f")
	screen.Keys("n")
	confirm("m", "Merge ben's refused content of f", "Merged into f")
	w.Has("f", "ONE\ntwo\nthree\nfour\nFIVE\n")

	w.Must(`printf 'gone \033]0;owned\a\n' > f`)
	screen.Wait("user changed f")
	screen.Keys("Enter")
	screen.Wait(`+ gone \u001b]0;owned`)
	confirm("r", "Restore f to before user's change", "Restored f")
	w.Has("f", "ONE\ntwo\nthree\nfour\nFIVE\n")

	w.Agent("cid").Must("echo new > g")
	screen.Wait("cid created g")
	confirm("u", "remove g", "Undone in g")
	w.Must("test ! -e g")
	screen.Wait("user remedy Undo cid")
	confirm("b", "create g", "Restored g")
	w.Has("g", "new\n")
	screen.Keys("q")
	screen.WaitExit()
}

func TestWatchReachesAllOfHistory(t *testing.T) {
	w := mounted(t, files{"f": fiveLines})
	w.Must("mkdir -p pkg/deep; touch pkg/deep/{1..30} pkg/top")
	w.Must("dshfs run --as ann --force -- rm -r pkg")
	w.Agent("ben").Must("for i in {1..2100}; do : > $i; done")
	screen := w.Screen("dshfs watch")
	screen.Wait("ben")
	screen.WaitGone("reading older ones")
	screen.Keys("G")
	screen.Wait("user created 31 files in pkg/")
	screen.Keys("/", "PKG by:ann", "Enter")
	screen.Wait("31 changes found", "ann deleted 31 files in pkg/")
	screen.Keys("r")
	screen.Wait("Make 31 changes?")
	w.Must("mkdir pkg; echo mine > pkg/top")
	screen.Keys("y")
	screen.Wait("have changed since", "Make 30 changes?")
	screen.Keys("y")
	screen.Wait("and 27 more")
	contains(t, w.Must("ls pkg/deep | wc -l; cat pkg/top"), "30\nmine")
	screen.Keys("/", " on:2001-01-01", "Enter")
	screen.Wait("0 changes found")
}

func TestWatchInAPipe(t *testing.T) {
	w := mounted(t, files{"f": fiveLines})
	w.Must("echo old > older; dshfs stat older; echo old > earlier") // stat waits until the save is recorded
	lines := func(flags ...string) func() string {
		cmd := w.Command(append([]string{"dshfs", "watch", "-n", "1"}, flags...)...)
		stdout, _ := cmd.StdoutPipe()
		if err := cmd.Start(); err != nil {
			t.Fatal(err)
		}
		t.Cleanup(func() { _, _ = cmd.Cancel(), cmd.Wait() })
		reader := bufio.NewReader(stdout)
		next := func() string { line, _ := reader.ReadString('\n'); return line }
		contains(t, next(), "earlier")
		return next
	}
	plain, asJSON := lines(), lines("--json")

	ann := w.Agent("ann")
	ann.Must("cat f")
	w.Must("echo theirs > f")
	ann.Refused("echo mine > f")
	contains(t, plain(), "user", "changed f\n")
	contains(t, plain(), "ann", "refused f (FS_STALE_VERSION)\n")
	for _, want := range []string{"user write f", "ann refuse f FS_STALE_VERSION"} {
		var got struct{ Actor, Op, Path, Code string }
		if err := json.Unmarshal([]byte(asJSON()), &got); err != nil || strings.TrimSpace(got.Actor+" "+got.Op+" "+got.Path+" "+got.Code) != want {
			t.Errorf("got %+v (%v), want %s", got, err, want)
		}
	}
}
