//go:build linux

package scenarios

import (
	"fmt"
	"math/rand/v2"
	"os"
	"strings"
	"testing"
	"time"

	"github.com/dshfs/dshfs/test/support/mounttest"
)

// sharedWork has A edit f, B edit g and another part of f, and the user create h.
func sharedWork(t *testing.T) (w *mounttest.Workspace, text string) {
	text = numberedLines(20)
	w = mounted(t, files{"f": text, "g": "g\n", "old": "old\n", "moved": "moved\n"})
	a, b := w.Agent("A"), w.Agent("B")
	a.Must("sed -i 's/^line 2$/by A/' f; echo new > new; rm old; mv moved there")
	b.Must("sed -i 's/^line 15$/by B/' f; echo by B >> g")
	a.Must("sed -i '/^line 14$/d' f")
	w.Must("echo by U > h")
	return w, text
}

func TestH1Undo(t *testing.T) {
	t.Parallel()
	w, text := sharedWork(t)
	all := w.Read("f")
	contains(t, w.Must("dshfs blame f | grep 'by A'"), "A (sed)")
	contains(t, w.Must("dshfs blame f | grep 'line 15'"), "B (sed)")
	diff := w.Must("dshfs diff --by A")
	contains(t, diff, "+by A", "-line 14", "+new", "-old", "+++ b/there")
	if strings.Contains(diff, "by B") || strings.Contains(diff, "by U") {
		t.Fatal(diff)
	}

	output := w.Must("dshfs undo --by A")
	w.Has("f", edited(text, "line 15", "by B"))
	dirty(w, " M f\n M g\n?? h\n")

	_, takeBack, _ := strings.Cut(output, "To take this back: ")
	w.Must(takeBack)
	w.Has("f", all)
	dirty(w, " M f\n M g\n D moved\n D old\n?? h\n?? new\n?? there\n")
	contains(t, w.Must("dshfs blame f | grep 'by A'"), "A (sed)")

	w.Agent("B").Must("sed -i 's/by A/by both/' f")
	result := w.Run("dshfs undo --by A")
	equal(t, result.Code, 1)
	contains(t, result.Output, "f: overlaps")
	w.Has("new", "new\n")
	w.Must("dshfs undo --by B")
	w.Has("f", strings.Replace(edited(text, "line 2", "by A"), "line 14\n", "", 1))
}

func TestH2Commit(t *testing.T) {
	t.Parallel()
	w, text := sharedWork(t)
	w.Must(`printf '#!/bin/sh\ngit diff --cached --name-only >> ../hooked\n' > .git/hooks/pre-commit; chmod +x .git/hooks/pre-commit
		git add h; sed -i 's/^line 20$/by U/' f
		git show HEAD:f | sed 's/^line 20$/by U/' | git hash-object -w --stdin | xargs -I@ git update-index --cacheinfo 100644,@,f`)
	working := w.Read("f")
	staged := func() {
		t.Helper()
		equal(t, w.Must("git diff --cached -U0 | grep '^[+-][^+-]'"), "-line 20\n+by U\n+by U\n")
	}

	w.Must("dshfs commit --by B -m 'work of B'")
	equal(t, w.Must("git show HEAD:f HEAD:g"), edited(text, "line 15", "by B")+"g\nby B\n")
	w.Has("../hooked", "f\ng\n")
	staged()

	w.Must("dshfs commit --by A -m 'work of A'")
	equal(t, w.Must("git show HEAD:f"), edited(working, "by U", "line 20"))
	equal(t, w.Must("git show --format=%s --name-status HEAD"), "work of A\n\nM\tf\nA\tnew\nD\told\nR100\tmoved\tthere\n")
	staged()
	w.Has("f", working)
	dirty(w, "M  f\nA  h\n")
	equal(t, w.Run("dshfs commit --by A -m again").Code, 1)

	w.Agent("A").Must("echo more >> new")
	w.Must("echo 'exit 1' >> .git/hooks/pre-commit")
	equal(t, w.Run("dshfs commit --by A -m vetoed").Code, 1)
	dirty(w, "M  f\nA  h\n M new\n")
}

func TestH3Restore(t *testing.T) {
	t.Parallel()
	w := mounttest.Repo(t, files{".gitignore": ".env\nbuild/\n", "src/a": "a\n", "src/deep/b": "b\r\n\x00\xff", ".env": "SECRET=1\n"})
	w.Must("chmod 755 src/a; chmod 600 .env; chmod 750 src/deep; mkdir src/empty; ln -s a src/link; echo new > src/untracked; echo new > top")
	w.Mount()
	const look = `find . -name .git -prune -o -printf '%p %y %m %l\n' | sort; cat src/a src/deep/b src/untracked top .env`
	before := w.Must(look)
	for _, c := range [][2]string{
		{"rm -rf src", "dshfs restore src"},
		{"rm .env", "dshfs restore .env"},
		{"git clean -qfdx", "dshfs restore"},
		{"for f in src/a src/link src/untracked; do rm $f; done", "dshfs restore src"},
		{"find . -name .git -prune -o -type f -exec rm {} \\;", "dshfs restore"},
		{"mkdir build; mv src build; rm -r build", "dshfs restore src; mkdir src/empty; chmod 750 src/deep"},
	} {
		w.Must(c[0])
		w.Must(c[1])
		equal(t, w.Must(look), before)
		time.Sleep(600 * time.Millisecond) // one run of deletions ends here
	}
	w.Must("rm -rf src")
	w.Unmount()
	w.Must("dshfs restore src")
	w.Mount()
	equal(t, w.Must(look), before)
}

func TestLogShowAndRenames(t *testing.T) {
	t.Parallel()
	need(t, "vim")
	w := mounted(t, files{"d/f": "one\n", "h": "old\n"})
	// stat waits for the first save to end: an append that overtook its RELEASE would be part of it.
	w.Must(`dshfs run --as A -- bash -c "echo two > d/f; dshfs stat d/f; echo three >> d/f; mv d/f d/g; mv d e; sed -i s/two/four/ e/g; exit"`)
	w.Must(`vim -u NONE -i NONE -N -es -c 's/three/five/' -c wq e/g; touch e/g`)
	var log []string
	for _, entry := range decode[[]struct{ Actor, Program, Op, Path string }](t, w.Must("dshfs log --json e/g")) {
		log = append(log, fmt.Sprint(entry))
	}
	equal(t, strings.Join(log, ""), "{user vim write e/g}{A sed write e/g}{A mv move-in e/g}{A mv move-in d/g}{A bash append d/f}{A bash write d/f}")
	equal(t, strings.Count(w.Must("dshfs log"), "\n"), 6)
	for n, want := range []string{"four\nfive\n", "four\nthree\n", "two\nthree\n", "two\n", "one\n"} {
		equal(t, w.Must(fmt.Sprintf("dshfs show e/g@%d", n)), want)
	}
	equal(t, w.Must("cd e; dshfs show g"), "four\nthree\n")
	w.Must("sed -i s/old/new/ h")
	equal(t, len(decode[[]any](t, w.Must("dshfs log --json h"))), 1) // not the past of sed's temporary file
	w.Unmount()
	equal(t, w.Must("dshfs show e/g@4"), "one\n")
	contains(t, w.Run("dshfs show e/g@5").Output, "has 4 earlier versions")
	w.Must("dshfs restore e/g@4")
	w.Has("e/g", "one\n")
}

func TestH4Merge(t *testing.T) {
	t.Parallel()
	need(t, "python3", "vim")
	text := numberedLines(20)
	for route, save := range map[string]string{
		"in place":  `printf '%s\n' "$buffer" > f`,
		"by cp":     `printf '%s\n' "$buffer" > ../t$$; cp ../t$$ f`,
		"by rename": `printf '%s\n' "$buffer" > t; mv t f || ! rm t`,
	} {
		t.Run(route, func(t *testing.T) {
			w := mounted(t, files{"f": text}, "--merge")
			first, second := w.Agent("A"), w.Terminal()
			edit := func(from, to string) string { return fmt.Sprintf("buffer=${buffer/%s/%s}; %s", from, to, save) }
			first.Must("buffer=$(cat f)")
			second.Must("buffer=$(cat f)")
			w.Must("sed -i 's/line 19/early/' f")
			first.Must(edit("line 3", "first"))
			second.Must(edit("line 8", "second"))
			first.Must(edit("line 13", "third"))
			want := edited(text, "line 3", "first", "line 8", "second", "line 13", "third", "line 19", "early")
			w.Has("f", want)
			noRefusals(w)

			second.Refused(edit("line 3", "clash"))
			w.Has("f", want)
			contains(t, w.Must("dshfs conflicts"), "overlaps", "+clash")
			equal(t, w.Run("dshfs resolve f").Code, 1)
			w.Must("dshfs resolve --markers f")
			w.Has("f", edited(want, "first", "<<<<<<< current\nfirst\n=======\nclash\n>>>>>>> refused: "+
				map[string]string{"in place": "user (bash)", "by cp": "user (cp)", "by rename": "user (mv)"}[route]))
			dirty(w, " M f\n")
		})
	}
	t.Run("vim", func(t *testing.T) {
		e, w := editors["vim :w!"], mounted(t, files{"f": text}, "--merge")
		s := w.Screen(e.command)
		s.Wait("line 20")
		w.Agent("A").Must("sed -i 's/line 19/agent/' f")
		for _, line := range []string{"one", "two"} {
			e.typeLine(s, line)
			equal(t, e.save(s), true)
		}
		w.Has("f", "two\none\n"+edited(text, "line 19", "agent"))
	})
}

// crashWriter saves whole generations of a file, and notes each whose close has returned.
const crashWriter = `import os, sys
name, route = sys.argv[1:]
acknowledged = os.open("../" + name + ".ack", os.O_WRONLY | os.O_CREAT)
try:
    for n in range(int(os.environ["FIRST"]), 1 << 40):
        target = {"rename": name + ".tmp", "create": f"{name}.{n}"}.get(route, name)
        with open(target, "wb", buffering=0) as f:
            for part in range(4): f.write(b"%015d\n" % n * 512)
        if route == "rename": os.rename(target, name)
        os.pwrite(acknowledged, b"%015d" % n, 0)
except OSError:
    pass`

func generation(n int) string { return strings.Repeat(fmt.Sprintf("%015d\n", n), 2048) }

func TestH5DaemonKilledUnderWriters(t *testing.T) {
	need(t, "python3")
	w := mounttest.Repo(t, files{"truncate": generation(0), "rename": generation(0), "../writer.py": crashWriter})
	random := rand.New(rand.NewPCG(5, 5))
	routes := []string{"truncate", "rename", "create"}
	for round := 1; round <= 12; round++ {
		first := round * 1_000_000
		shell := w.Mount().Terminal()
		for _, route := range routes {
			shell.Must(fmt.Sprintf("FIRST=%d python3 ../writer.py %s %[2]s &", first, route))
		}
		acknowledged := func(route string) (n int) {
			note, _ := os.ReadFile(w.Path("../" + route + ".ack"))
			_, _ = fmt.Sscanf(string(note), "%d", &n)
			return n
		}
		for _, route := range routes {
			mounttest.Eventually(t, "the writers run", func() bool { return acknowledged(route) >= first })
		}
		time.Sleep(time.Duration(random.IntN(30_000)) * time.Microsecond)
		w.Kill()
		shell.Must("wait")
		shell.Close()

		kept := map[string]bool{}
		for _, conflict := range decode[[]struct{ Content string }](t, w.Must("dshfs conflicts --json")) {
			kept[conflict.Content] = true
		}
		for _, route := range routes[:2] {
			n, content := acknowledged(route), w.Read(route)
			if content != generation(n) && content != generation(n+1) && (content != generation(n-1) || !kept[generation(n)]) {
				t.Fatalf("%s: save %d was acknowledged, and the file has %d bytes from %.15s", route, n, len(content), content)
			}
		}
		for n := first; n <= acknowledged("create")+1; n++ {
			content, err := os.ReadFile(w.Path(fmt.Sprint("create.", n)))
			if err == nil && len(content) > 0 && string(content) != generation(n) || err != nil && n <= acknowledged("create") && !kept[generation(n)] {
				t.Fatalf("new file %d: %d bytes, %v", n, len(content), err)
			}
		}
		w.Must("rm -f create.* *.tmp; dshfs resolve --all --discard . || true")
		equal(t, w.Must("ls .dshfs/staging"), "")
	}
}

func TestH5ObservationsOutliveTheDaemon(t *testing.T) {
	t.Parallel()
	for _, stop := range []func(*mounttest.Workspace){(*mounttest.Workspace).Kill, (*mounttest.Workspace).Unmount} {
		w := mounted(t, files{"f": "one\n", "g": "one\n", "h": program})
		user, a := w.Terminal(), w.Agent("A")
		user.Must("cat f g; cd /")
		a.Must("old=$(cat h); cd /")
		w.Agent("B").Must("cd /; sed -i '2a func ByB() {}' " + w.Path("h"))
		stop(w)
		w.Mount().Must("echo two > f")
		user.Refused("cd " + w.Dir + "; echo x > f")
		user.Must("echo x > g")
		a.Refused("cd " + w.Dir + `; cat h; echo "$old" > h`)
		contains(t, w.Must("dshfs why h"), "B (sed)")
	}
}

func TestUnfinishedSaveBecomesAConflict(t *testing.T) {
	t.Parallel()
	w := mounted(t, files{"f": "old\n"})
	shell := w.Terminal()
	shell.Must("exec 3> f 4> new; echo half >&3; echo part >&4")
	w.Kill()
	w.Has("f", "old\n")
	dirty(w, "!! .dshfs/\n")
	contains(t, w.Mount().Must("dshfs conflicts"), "cut short", "+half", "+part")
	w.Must("dshfs resolve --take f")
	w.Has("f", "half\n")
}

func TestH6FullDisk(t *testing.T) {
	t.Parallel()
	if os.Geteuid() != 0 {
		mounttest.Missing(t, "a small disk can only be made by root")
	}
	w := mounttest.Folder(t, nil)
	w.Warns = true
	w.RunIn("/", `mount -t tmpfs -o size=4m small "$1"`, w.Dir)
	t.Cleanup(func() {
		w.Unmount()
		w.RunIn("/", `umount "$1"`, w.Dir)
	})
	w.Must("git init -q --template=; echo filler > .gitignore; echo old > f; head -c 600k /dev/urandom > big; cp big ../big; echo one > g")
	stale := w.Mount().Terminal()
	stale.Must("cat g")
	w.Must("echo two > g")
	fails := func(script string) {
		t.Helper()
		result := w.Run(script)
		contains(t, result.Output, "No space left on device")
		if result.Code == 0 {
			t.Fatal("it succeeded")
		}
	}

	fails("head -c 5m /dev/zero > f")
	w.Has("f", "old\n")

	w.Run("head -c 5m /dev/zero > filler")
	for _, script := range []string{"echo new > f", "echo new > big", "printf x | dd of=big conv=notrunc",
		"echo new | dshfs write f --if-version $(dshfs stat f)"} {
		fails(strings.ReplaceAll(script, "$(dshfs stat f)", "$(dshfs stat f) 2>&1 | sed 's/no space/No space/'; false"))
	}
	w.Has("f", "old\n")
	w.Must("cmp big ../big")
	stale.Refused("echo x > g")

	w.Must(`rm filler; until [ "$(stat -fc %a .)" -gt 256 ]; do sleep 0.01; done`) // the kernel lets go of a file after rm has returned
	w.Must("echo new > f; echo new > big; dshfs show big | cmp - ../big")
}

func TestBlameOfALongHistory(t *testing.T) {
	t.Parallel()
	w := mounted(t, files{"f": "start\n"})
	agents := []*mounttest.Shell{w.Agent("A"), w.Agent("B")}
	for i := range 100 {
		agents[i%2].Must(fmt.Sprintf("sed -i '$a line %d' f", i))
	}
	lines := strings.Split(strings.TrimSpace(w.Must("dshfs blame f")), "\n")
	equal(t, len(lines), 100)
	for i, line := range lines {
		contains(t, line, "AB"[i%2:i%2+1]+" (sed)", fmt.Sprint("+line ", i))
	}
}

func TestHistorySurvivesGitCleanWithoutAMount(t *testing.T) {
	t.Parallel()
	w := mounted(t, files{"f": "committed\n"})
	stale := w.Terminal()
	stale.Must("echo uncommitted > f; cat f")
	w.Must("echo later > f")
	stale.Refused(`python3 -c 'import os; open("t", "w").write("refused\n"); os.rename("t", "f")'`)
	stale.Must("cd /")
	w.Unmount()
	w.Must("git clean -fdxq")
	equal(t, w.Must("git status --porcelain; git add -A; git ls-files"), " M f\nf\n")
	equal(t, w.Must("dshfs show f"), "uncommitted\n")
	contains(t, w.Must("dshfs conflicts"), "+refused")
}
