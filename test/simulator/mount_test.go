//go:build linux

package simulator

import (
	"fmt"
	"os"
	"strings"
	"sync"
	"testing"
	"time"

	"github.com/dshfs/dshfs/test/support/mounttest"
)

func TestMain(m *testing.M) { mounttest.Main(m) }

// harness is an agent or an editor. It takes a command a line, and answers each with a line.
const harness = `import os, subprocess, sys
f, new = os.environ["F"], os.environ["NEW"]
def put(name):
    with open(new) as source, open(name, "w") as target: target.write(source.read())
for line in sys.stdin:
    verb, _, rest = line.strip().partition(" ")
    try:
        if verb == "sh": subprocess.run(["bash", "-c", rest], stdin=subprocess.DEVNULL)
        if verb in ("open", "reread", "rename"): open(f).read()
        if verb in ("write", "reread"): put(f)
        if verb == "rename":
            put(f + ".tmp")
            try: os.rename(f + ".tmp", f)
            except OSError: os.unlink(f + ".tmp")
    except OSError: pass
    print(flush=True)`

const (
	readAndPut = `f = os.environ["F"]; open(f).read(); %s; open(f, "w").write(open(os.environ["NEW"]).read())`
	// longest is the deadline of each mount. Hundreds of timelines can pass between two restarts.
	longest = 15 * time.Minute
	// maxPause caps each real sleep. No verdict depends on how much longer than this a pause is.
	maxPause = 2200 * time.Millisecond
)

var saves = map[Route]string{
	Redirect:        `cat $NEW > $F`,
	Copy:            `cp $NEW $F`,
	UnlinkAndCreate: `python3 -c 'import os; ` + fmt.Sprintf(readAndPut, "os.unlink(f)") + `'`,
	MoveAside:       `mv $F $F.bak; cp $NEW $F; [ -e $F ] || mv $F.bak $F; DSHFS_ACTOR=user setsid -w rm -f $F.bak`,
	Script:          `python3 save.py`,
	Sed:             `sed -i -e "1r $NEW" -e d $F`,
}

// mount is shared by all the timelines, each of which has a file.
type mount struct {
	*mounttest.Workspace
	// running is held shared by each timeline, so a restart comes only when all that are running want one.
	running sync.RWMutex
	git     sync.Mutex
}

type mountWorld struct {
	*mount
	file     string
	programs map[Writer]*mounttest.Dialogue
}

func (w *mountWorld) Launch(who Writer) {
	if old := w.programs[who]; old != nil {
		old.Close()
	}
	// The programs run outside the mount, so that they do not keep it from being unmounted at a restart.
	outside := []string{"env", "-C", "..", "F=" + w.Path(w.file), "NEW=" + w.file + ".new"}
	command := append(outside, map[Kind][]string{
		Agent: {"python3", "harness.py"}, Editor: {"./code", "harness.py"}, UnlistedEditor: {"python3", "harness.py"}, Terminal: {"bash"},
	}[who.Kind]...)
	if who.Kind == Agent {
		command = append([]string{"dshfs", "run", "--as", who.Name, "--"}, command...)
	}
	w.programs[who] = w.Dialogue(command...)
	w.shell(who, "true")
}

func (w *mountWorld) ask(who Writer, line string) {
	w.programs[who].Say(line)
	if said := w.programs[who].Hear(); said != "" {
		w.T.Errorf("%v: %s: %s", who, line, said)
	}
}

func (w *mountWorld) shell(who Writer, command string) {
	command = fmt.Sprintf("{ %s; } > %s.out 2>&1", command, w.file)
	if who.Kind == Terminal {
		w.ask(who, command+"; echo")
	} else {
		w.ask(who, "sh "+command)
	}
}

func (w *mountWorld) Read(who Writer, method ReadMethod) {
	if method == Open {
		w.ask(who, "open")
		return
	}
	w.shell(who, map[ReadMethod]string{Cat: "cat $F", RunTests: "python3 test.py", GitShow: "git -C repo show HEAD:" + w.file}[method])
}

func (w *mountWorld) Save(who Writer, route Route, text string) bool {
	w.Write("../"+w.file+".new", text)
	if verb, own := map[Route]string{InPlace: "write", RereadInPlace: "reread", RereadAndRename: "rename"}[route]; own {
		w.ask(who, verb)
	} else {
		w.shell(who, saves[route])
	}
	content, _ := os.ReadFile(w.Path(w.file))
	return string(content) == text
}

func (w *mountWorld) Why(who Writer) { w.shell(who, "dshfs why $F") }

func (w *mountWorld) Told(who Writer) string {
	if who.Kind != Agent {
		return w.Must("dshfs status --json")
	}
	w.shell(who, "(cd repo; dshfs hook --text)")
	return w.Workspace.Read("../" + w.file + ".out")
}

func (w *mountWorld) Pause(d time.Duration) { time.Sleep(min(d, maxPause)) }

func (w *mountWorld) Commit() {
	w.git.Lock()
	defer w.git.Unlock()
	w.Must(`git commit -q --allow-empty -m work -- "$1"`, w.file)
}

func (w *mountWorld) Restart() {
	daemon := w.PID()
	w.running.RUnlock()
	defer w.running.RLock()
	w.running.Lock()
	defer w.running.Unlock()
	if w.PID() == daemon {
		w.Unmount()
		w.Mount().Extend(longest)
	}
}

// TestMount plays DSHFS_MOUNT_TIMELINES timelines, of half the length, with real processes.
func TestMount(t *testing.T) {
	mounttest.Need(t, "python3")
	const atOnce = 24
	first, count := setting("DSHFS_SEED", 0), setting("DSHFS_MOUNT_TIMELINES", atOnce)
	files := map[string]string{
		"../harness.py": harness, "../test.py": `import os; open(os.environ["F"]).read()`, "../save.py": "import os; " + fmt.Sprintf(readAndPut, "pass"),
	}
	for seed := first; seed < first+count; seed++ {
		files[fmt.Sprint("f", seed)] = New(uint64(seed), "").Start()
	}
	m := &mount{Workspace: mounttest.Mounted(t, files)}
	m.Extend(longest)
	m.Must("ln -s $(python3 -c 'import sys; print(sys.executable)') ../code")
	playAll(t, count, atOnce, func(seed uint64, tally Tally) error {
		m.running.RLock()
		defer m.running.RUnlock()
		world := &mountWorld{mount: m, file: fmt.Sprint("f", seed), programs: map[Writer]*mounttest.Dialogue{}}
		err := New(seed, fmt.Sprint(seed)).Play(world, steps/2, tally)
		for _, program := range world.programs {
			program.Close()
		}
		if err != nil {
			err = fmt.Errorf("%w%s", err, strings.TrimSpace(m.Run(`dshfs log -n 6 "$1"; dshfs why "$1"`, world.file).Output))
		}
		return err
	})
}
