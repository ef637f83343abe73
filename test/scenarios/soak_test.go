//go:build linux

package scenarios

import (
	"cmp"
	"fmt"
	"os"
	"slices"
	"strings"
	"sync"
	"testing"
	"time"

	"github.com/dshfs/dshfs/test/support/mounttest"
)

// soakAgent adds numbered lines to shared files: it reads, thinks for up to 10 s, perhaps with
// a second read of the file, and saves its copy by one of the routes that real agents use. It reports every outcome.
const soakAgent = `import errno, os, random, sys, time
me = sys.argv[1]; random.seed(me); n = 0
def load(name):
    with open(name) as f: return f.read()
def think(name):
    pause = random.random() * (10 if random.random() < 0.02 else 0.1)
    reread = random.random() * 2
    time.sleep(pause * min(reread, 1))
    if reread < 1: load(name)
    time.sleep(pause * max(0, 1 - reread))
def save(name, text, route):
    if route.startswith("reread"): load(name)
    if route.endswith("rename"):
        with open(me + ".tmp", "w") as f: f.write(text)
        try: os.rename(me + ".tmp", name)
        except OSError: os.unlink(me + ".tmp"); raise
    else:
        with open(name, "w") as f: f.write(text); f.flush(); os.fsync(f.fileno())
while not os.path.exists("../stop"):
    n += 1; name = f"shared{random.randrange(4)}.go"; mark = f"{me}x{n}"; start = time.time_ns()
    try: lines = load(name).splitlines(True)
    except FileNotFoundError: continue  # the editor is between its rename and its create
    try: think(name)
    except FileNotFoundError: continue
    lines.insert(random.randint(2, len(lines)), f"var {mark} = 0\n")
    try: save(name, "".join(lines), random.choice(["write", "rename", "reread, write", "reread, rename"])); outcome = "saved"
    except FileNotFoundError: continue
    except OSError as error:
        if error.errno != errno.ESTALE: raise
        outcome = "refused"
    print(outcome, name, mark, start, time.time_ns(), flush=True)`

// soakEditor does the same in vim, with gofmt on every save.
const soakEditor = `set nomore
autocmd BufWritePre *.go silent %!gofmt
let n = 0
while !filereadable('../stop')
	let n += 1
	let [name, start] = ['shared' . n % 4 . '.go', trim(system('date +%s%N'))]
	let &backupcopy = n % 3 ? 'auto' : 'yes'
	silent! %bwipeout!
	execute 'edit' name
	call append('$', 'var   editorx' . n . '=0')
	sleep 50m
	let outcome = 'saved'
	try
		write!
	catch
		let outcome = v:exception =~ 'E166\|E949\|E212\|E514\|E667\|E512' ? 'refused' : 'failed:' . substitute(v:exception, ' ', '_', 'g')
	endtry
	let result = &modified && outcome == 'saved' ? 'declined' : outcome
	call writefile([join([result, name, 'editorx' . n, start, trim(system('date +%s%N'))])], '../editor.out', 'a')
endwhile
qall!`

type soakSave struct {
	outcome, file, mark string
	start, end          int64
}

// TestSoak runs for DSHFS_SOAK, such as 10m.
func TestSoak(t *testing.T) {
	need(t, "python3", "vim", "gofmt", "inotifywait")
	duration, err := time.ParseDuration(cmp.Or(os.Getenv("DSHFS_SOAK"), "20s"))
	check(t, err)
	start := files{"go.mod": "module m\n", ".gitignore": "*.tmp\n", "../editor.vim": soakEditor}
	for i := range 4 {
		start[fmt.Sprintf("shared%d.go", i)] = fmt.Sprintf("package p\n\nvar first%d = 0\n", i)
	}
	w := mounted(t, start)
	w.Extend(duration + 3*time.Minute)
	const repeat = `until [ -e ../stop ]; do %s; sleep %s; done`
	scripts := []string{
		"yes | vim -u NONE -i NONE -N -n --not-a-term -S ../editor.vim > /dev/null 2>&1; cat ../editor.out",
		fmt.Sprintf(repeat, "inotifywait -qq -t 1 -e close_write,moved_to . && gofmt -l . > /dev/null 2>&1", "0.2"),
		fmt.Sprintf(repeat, goEnvironment(t)+" go build -o ../built . > /dev/null 2>&1", "1"),
		fmt.Sprintf(repeat, "{ git add --ignore-removal '*.go' && git commit -qm soak; } > /dev/null 2>&1", "2"),
		fmt.Sprintf(repeat, "dshfs commit --by agent0 -m own > /dev/null 2>&1", "5"),
	}
	for i := range 8 {
		scripts = append(scripts, fmt.Sprintf(`exec dshfs run --as agent%d -- python3 -c "$1" agent%[1]d`, i))
	}
	outputs := make([][]byte, len(scripts))
	var all sync.WaitGroup
	for i, script := range scripts {
		all.Go(func() { outputs[i], _ = w.Command("bash", "-c", script, "bash", soakAgent).CombinedOutput() })
	}
	time.Sleep(duration)
	w.Write("../stop", "")
	all.Wait()

	saves, counts := map[string][]soakSave{}, map[string]int{}
	for line := range strings.Lines(string(slices.Concat(outputs...))) {
		var s soakSave
		if _, err := fmt.Sscan(line, &s.outcome, &s.file, &s.mark, &s.start, &s.end); err != nil || strings.HasPrefix(s.outcome, "failed") {
			t.Errorf("unexpected output: %s", line)
			continue
		}
		saves[s.file] = append(saves[s.file], s)
		counts[strings.TrimRight(s.mark, "x0123456789")+" "+s.outcome]++
	}
	for file, list := range saves {
		checkSoakedFile(t, w, file, list)
	}
	t.Log(counts, "commits:", strings.TrimSpace(w.Must("git rev-list --count HEAD")), w.Must(`grep VmHWM /proc/$1/status`, fmt.Sprint(w.PID())))
	if counts["agent saved"] == 0 || counts["agent refused"] == 0 || counts["editor saved"] == 0 {
		t.Fatal("the writers did not contend")
	}
	// vim keeps its backup when it loses a race after its open.
	equal(t, w.Must("git fsck --no-dangling; git ls-files --others --exclude '*~'"), "")
}

func checkSoakedFile(t *testing.T, w *mounttest.Workspace, file string, saves []soakSave) {
	present := map[string]int{}
	for word := range strings.FieldsSeq(w.Read(file)) {
		present[word]++
	}
	for _, s := range saves {
		if want := map[string]int{"saved": 1}[s.outcome]; present[s.mark] != want {
			t.Errorf("%s was %s, and is in %s %d times", s.mark, s.outcome, s.file, present[s.mark])
			t.Log(w.Run(`dshfs log -p "$1" | grep -E "^[@ ]+[0-9]* +20|^[-+]var $2 " | grep -B4 -A4 -e "$2 "`, file, s.mark).Output)
		}
		// A real conflict: another save of that file succeeded between this one's read and
		// its end, or the editor had moved the file aside for a save of its own.
		if s.outcome == "refused" && !slices.ContainsFunc(saves, func(other soakSave) bool {
			return (other.outcome == "saved" || other != s && strings.HasPrefix(other.mark, "editor")) && other.end >= s.start && other.start <= s.end
		}) {
			t.Errorf("%s was refused in %s without a conflict, at %s", s.mark, s.file, time.Unix(0, s.end))
		}
	}
}
