//go:build linux

package scenarios

import (
	"fmt"
	"os"
	"strings"
	"sync"
	"testing"
	"time"

	"github.com/dshfs/dshfs/test/support/mounttest"
)

func TestG1StaleShellWrite(t *testing.T) {
	t.Parallel()
	w := mounted(t, files{"f": "one\n"})
	first := w.Terminal()
	first.Must("cat f")
	w.Terminal().Must("echo two > f")
	first.Refused("echo x > f")
	first.Refused("echo x > f")
	w.Has("f", "two\n")
	contains(t, w.Must("dshfs why f"), "FS_STALE_VERSION", "user (bash)", "-one\n+two\n", "dshfs allow f")
	equal(t, strings.Count(w.Must("dshfs log"), "refused"), 2) // the kernel's retries are not counted
	first.Must("cat f; echo x > f")
	w.Has("f", "x\n")
	first.Must("echo y > f")
	dirty(w, " M f\n")
}

func TestG2EveryRouteIsRefused(t *testing.T) {
	t.Parallel()
	need(t, "python3", "node", "dash")
	for name, write := range map[string]string{
		"truncating open":      `python3 -c 'open("f", "w").write("x\n")'`,
		"ftruncate":            `python3 -c 'import os; fd = os.open("f", os.O_WRONLY); os.ftruncate(fd, 0); os.write(fd, b"x\n")'`,
		"truncate":             `python3 -c 'import os; os.truncate("f", 0); open("f", "a").write("x\n")'`,
		"in place":             `printf 'x\n' | dd of=f conv=notrunc status=none && truncate -s 2 f`,
		"temp and rename":      `cp ../new t && { mv t f || ! rm t; }`,
		"cp":                   `cp ../new f`,
		"cp -f":                `cp -f ../new f`,
		"mv from another disk": `cp ../new ../t && mv ../t f`,
		"install":              `install -m 644 ../new f`,
		"cp that removes":      `cp --remove-destination ../new f`,
		"tar":                  `mkdir -p ../d; cp ../new ../d/f; tar cf ../d.tar -C ../d f; tar xf ../d.tar || ! dshfs why f | tr A-Z a-z`,
		"tee":                  `echo x | tee f`,
		"dash":                 `dash -c 'cat > f <<END` + "\nx\nEND'",
		"shutil.move":          `cp ../new t && { python3 -c 'import shutil; shutil.move("t", "f")' || ! rm t; }`,
		"node":                 `node -e 'require("fs").promises.writeFile("f", "x\n")'`,
	} {
		t.Run(name, func(t *testing.T) {
			w := mounted(t, files{"f": "one\n", "../new": "x\n"})
			first := w.Terminal()
			first.Must("cat f")
			w.Must("echo two > f")
			first.Refused(write)
			w.Has("f", "two\n")
			first.Must("cat f; " + write)
			w.Has("f", "x\n")
			dirty(w, " M f\n")
		})
	}
}

// Each worker prints "torn" if it ever reads something that is not a whole number.
const (
	shellCounter = `i=0
while [ $i -lt $1 ]; do
	n=$(cat counter)
	case $n in *[!0-9]* | '') echo "torn: $n"; continue ;; esac
	%s && i=$((i + 1))
done 2>/dev/null`
	pythonCounter = `import errno, os, sys
done = 0
while done < int(sys.argv[1]):
    try:
%s
        done += 1
    except OSError as error:
        if error.errno != errno.ESTALE: raise`
)

func counterWorkers() map[string][]string {
	shell := func(name, write string) []string { return []string{name, "-c", fmt.Sprintf(shellCounter, write), name} }
	python := func(body ...string) []string {
		return []string{"python3", "-c", fmt.Sprintf(pythonCounter, "        "+strings.Join(body, "\n        "))}
	}
	read := `with open("counter") as f: n = int(f.read())`
	return map[string][]string{
		"bash":      shell("bash", `echo $((n + 1)) > counter`),
		"dash":      shell("dash", `echo $((n + 1)) > counter`),
		"mv":        shell("dash", `echo $((n + 1)) > tmp$$ && mv tmp$$ counter`),
		"python w":  python(read, `with open("counter", "w") as f: f.write(f"{n + 1}\n")`),
		"python r+": python(`with open("counter", "r+") as f: n = int(f.read()); f.seek(0); f.write(f"{n + 1}\n"); f.truncate()`),
		"python r+ from empty": python(
			`with open("counter", "r+") as f: n = int(f.read()); f.seek(0); f.truncate(); f.write(f"{n + 1}\n")`),
		"rename": python(read, `with open(f"tmp{os.getpid()}", "w") as f: f.write(f"{n + 1}\n")`, `os.rename(f"tmp{os.getpid()}", "counter")`),
	}
}

// race runs commands at once. All must succeed in silence.
func race(w *mounttest.Workspace, commands [][]string) {
	var all sync.WaitGroup
	for _, command := range commands {
		all.Go(func() {
			cmd := w.Command(command...)
			defer time.AfterFunc(mounttest.Deadline, func() { _ = cmd.Cancel() }).Stop()
			if output, err := cmd.CombinedOutput(); err != nil || len(output) > 0 {
				w.T.Errorf("%s: %v\n%.2000s", command[0], err, output)
			}
		})
	}
	all.Wait()
}

func TestG3Counter(t *testing.T) {
	need(t, "python3", "dash")
	workers := counterWorkers()
	teams := map[string][]string{"mixed": {"bash", "dash", "mv", "python w", "python r+", "rename"}}
	for name := range workers {
		teams[name] = []string{name}
	}
	delete(teams, "mv")
	rounds := 200
	if mounttest.Race {
		rounds = 25
	}
	for name, team := range teams {
		t.Run(name, func(t *testing.T) {
			w := mounted(t, files{"counter": "0\n"})
			var commands [][]string
			for i := range 8 {
				commands = append(commands, append(workers[team[i%len(team)]], fmt.Sprint(rounds)))
			}
			race(w, commands)
			w.Has("counter", fmt.Sprintln(8*rounds))
			dirty(w, " M counter\n")
		})
	}
	t.Run("agents", func(t *testing.T) {
		w := mounted(t, files{"counter": "0\n"})
		var commands [][]string
		for i := range 8 {
			worker := workers[[]string{"bash", "python w", "rename"}[i%3]]
			commands = append(commands, append(append([]string{"dshfs", "run", "--as", fmt.Sprint("agent", i), "--"}, worker...), "25"))
		}
		race(w, commands)
		w.Has("counter", "200\n")
	})
}

// The kernel tells of a close late, so a writer's next save can begin before its last has ended.
func TestEndOfOneSaveDoesNotPublishTheNext(t *testing.T) {
	t.Parallel()
	need(t, "python3")
	w := mounted(t, files{"f": "0\n"})
	w.Must(`python3 -c '
import os, time
first = os.open("f", os.O_RDWR); os.ftruncate(first, 0); os.write(first, b"1\n")
second = os.open("f", os.O_RDWR); os.ftruncate(second, 0)
os.close(first); time.sleep(0.05)
os.write(second, b"2\n")'`)
	w.Has("f", "2\n")
	equal(t, w.Must("dshfs show f@1; dshfs show f@2"), "1\n0\n")
}

func TestSlowReaderOfAContendedFileIsNotTorn(t *testing.T) {
	t.Parallel()
	w := mounted(t, files{"f": "one\n"})
	reader, writer := w.Terminal(), w.Terminal()
	writer.Must("exec 3> f; echo two >&3")
	reader.Must("exec 3< f; head -c2 <&3") // has to wait for the save
	writer.Must("exec 3> f; echo something longer >&3")
	equal(t, reader.Must("head -c1 <&3"), "o")
	writer.Must("exec 3>&-; cat f")
	equal(t, reader.Must("cat <&3"), "\n")
}

func TestG4OtherNames(t *testing.T) {
	t.Parallel()
	for name, c := range map[string]struct{ setUp, read, change, write, check string }{
		"symlink":           {"ln -s d/f link", "cat link", "echo two > d/f", "echo x > link", "test -L link"},
		"through a symlink": {"ln -s d/f link", "cat d/f", "echo two > link", "echo x > d/f", "test -L link"},
		"linked folder":     {"ln -s d link", "cat link/f", "echo two > d/f", "echo x > link/f", "test -L link"},
		"hard link":         {"ln d/f link", "cat link", "echo two > d/f", "echo x > link", "test link -ef d/f && cmp link d/f"},
		"third name":        {"ln d/f link", "cat link", "echo two > link", "echo x > d/f", "test link -ef d/f && cmp link d/f"},
		"broken hard link":  {"ln d/f link", "cat d/f", "sed -i s/one/two/ d/f", "echo x > d/f", "grep -qx one link"},
		"renamed parent":    {"true", "cd d; cat f", "mv d e; echo two > e/f", "echo x > f", "mv e d"},
		"swapped parent":    {"true", "cat d/f", "mv d e; mkdir d; echo two > d/f", "echo x > d/f", "grep -qx one e/f"},
	} {
		t.Run(name, func(t *testing.T) {
			w := mounted(t, files{"d/f": "one\n"})
			w.Must(c.setUp)
			first := w.Terminal()
			first.Must(c.read)
			w.Must(c.change)
			first.Refused(c.write)
			first.Must(strings.TrimPrefix(c.read, "cd d; ") + " | grep two; " + c.write)
			w.Must(c.check)
			w.Has("d/f", "x\n")
		})
	}
}

func TestG5SameSizeAndMtime(t *testing.T) {
	t.Parallel()
	w := mounted(t, files{"f": "one\n"})
	first := w.Terminal()
	first.Must("cat f")
	before := w.Must("dshfs stat f")
	w.Must("touch -r f ../stamp; printf two | dd of=f conv=notrunc status=none; touch -r ../stamp f")
	first.Refused("echo x > f")
	w.Has("f", "two\n")
	if w.Must("dshfs stat f") == before {
		t.Fatal("the version did not change")
	}
}

func TestG6DeletedByAnother(t *testing.T) {
	t.Parallel()
	w := mounted(t, files{"f": "one\n"})
	a := w.Agent("A")
	a.Must("cat f")
	w.Agent("B").Must("rm f")
	a.Refused("echo x > f")
	dirty(w, " D f\n")
	contains(t, w.Must("dshfs why"), "FS_STALE_VERSION", "deleted by B")
	a.Must("echo x > f")
	w.Has("f", "x\n")
}

func TestG6DeletedJustAfterAnotherRefusal(t *testing.T) {
	t.Parallel()
	w := mounted(t, files{"f": "one\n"})
	a, b := w.Agent("A"), w.Agent("B")
	a.Must("cat f")
	b.Must("echo two > f")
	a.Refused("echo x > f")
	b.Must("rm f")
	a.Refused("echo x > f")
}

func TestSlowSaveIsJudgedAgain(t *testing.T) {
	t.Parallel()
	w := mounted(t, files{"f": "one\n"})
	slow := w.Terminal()
	slow.Must("cat f; exec 3> f")
	w.Must("cat f; echo two > f") // waits until the open save is published as it stands
	slow.Refused("echo x >&3")
	w.Has("f", "two\n")
}

func TestG7ChangedUnderneath(t *testing.T) {
	t.Parallel()
	w := mounttest.Repo(t, files{"f": "one\n", "d/g": "g\n"})
	under := w.Terminal()
	w.Mount()
	inside := w.Terminal()
	for i, change := range []string{"echo two > f", "echo longer than before > t; mv t f", "touch -r f t; echo longer than BEFORE > f; touch -r t f; rm t"} {
		inside.Must("cat f")
		under.Must(change)
		inside.Refused("echo x > f")
		contains(t, w.Must("dshfs why"), "changed by outside")
		equal(t, inside.Must("cat f"), []string{"two\n", "longer than before\n", "longer than BEFORE\n"}[i])
	}
	contains(t, w.Must("dshfs log f"), "outside")

	// Names and attributes, which no open refreshes, follow by inotify.
	const look = "ls -R; stat -c '%n %s %a' d/* new 2>&1; readlink link; true"
	for _, change := range []string{"echo new > new", "chmod 600 d/g", "echo more >> d/g", "ln -s f link",
		"ln -sfn d link", "mv d/g d/h", "rm -r d; mkdir d; touch d/i", "rm new"} {
		inside.Must(look)
		under.Must(change)
		want := under.Must(look)
		mounttest.Eventually(t, "the mount shows "+change, func() bool { return inside.Must(look) == want })
	}

	inside.Must("cat f")
	under.Must("touch f")
	inside.Must("echo x > f")
}

func TestG8ScannersDoNotRefresh(t *testing.T) {
	t.Parallel()
	const program = "package main\n\nfunc main() {}\n"
	w := mounted(t, files{"main.go": program, "go.mod": "module m\n"})
	a := w.Agent("A")
	a.Must("old=$(cat main.go)")
	w.Agent("B").Must("echo 'func b() {}' >> main.go")
	a.Must("grep -r func .; git diff; git status; " + goEnvironment(t) + " go build -o /dev/null .; " + pause)
	a.Refused(`echo "$old" > main.go`)
	w.Has("main.go", program+"func b() {}\n")
}

func TestG8AnyProcessThatReadsManyFilesIsAScanner(t *testing.T) {
	t.Parallel()
	w := mounted(t, files{"f": "one\n"})
	w.Must("for i in $(seq 40); do echo $i > other$i; done")
	first := w.Terminal()
	first.Must("cat f")
	w.Must("echo two > f")
	first.Must("cat *")
	first.Refused("echo x > f")
}

func goEnvironment(t *testing.T) string {
	cache, err := os.UserCacheDir()
	if err != nil {
		t.Fatal(err)
	}
	return "GOFLAGS=-buildvcs=false GOTOOLCHAIN=local GOCACHE=" + cache + "/go-build"
}

func TestG9UnreadWorkOfAnother(t *testing.T) {
	t.Parallel()
	w := mounttest.Repo(t, files{"changed": "one\n", "clean": "one\n", "early": "one\n"})
	w.Write("early", "dirty before the mount\n")
	w.Mount()
	a, b := w.Agent("A"), w.Agent("B")
	b.Must("echo two > changed; echo new > created")
	for _, file := range []string{"changed", "created", "early"} {
		before := w.Read(file)
		for _, attack := range []string{"echo x > %s", "rm %s", "echo x > t; mv t %s || ! rm t", "cp -f clean %s"} {
			a.Refused(fmt.Sprintf(attack, file))
			contains(t, a.Must("dshfs why"), "FS_NOT_OBSERVED", file)
			w.Has(file, before)
		}
	}
	contains(t, w.Must("dshfs why created"), "B (bash)", "+new")
	contains(t, w.Must("dshfs why early"), "by user")
	a.Must("echo x > clean; echo y > clean; rm clean")
	w.Must("echo x > changed; rm created")

	b.Must("echo new > later; git add later early; git commit -qm work later early")
	a.Must("echo x > later; rm early")
}

func TestG10CompareAndSwap(t *testing.T) {
	for _, mode := range []string{"mounted", "no mount", "no workspace"} {
		t.Run(mode, func(t *testing.T) {
			w := mounttest.Folder(t, nil)
			if mode != "no workspace" {
				w.Must("git init -q")
			}
			if mode == "mounted" {
				w.Mount()
			}
			var creators, counters [][]string
			for i := range 8 {
				creators = append(creators, []string{"bash", "-c", `echo $0 | dshfs write d/f --if-absent >/dev/null 2>../err$0
					case $? in 0) echo $0 >> ../winners ;; 3) grep -q FS_NOT_OBSERVED ../err$0 ;; *) cat ../err$0 ;; esac`, fmt.Sprint(i)})
				counters = append(counters, []string{"bash", "-c", `for i in $(seq 10); do
					until v=$(dshfs stat n); echo $(($(cat n) + 1)) | dshfs write n --if-version $v >/dev/null 2>../err$0; code=$?; [ $code = 0 ]
					do [ $code = 3 ] && grep -q FS_STALE_VERSION ../err$0 || cat ../err$0; done
				done`, fmt.Sprint(i)})
			}
			race(w, creators)
			w.Has("d/f", w.Read("../winners"))
			equal(t, w.Must("echo 0 | dshfs write n --if-absent"), w.Must("dshfs stat n"))
			race(w, counters)
			w.Has("n", "80\n")
			equal(t, w.Must("ls -A d; stat -c %a d/f"), "f\n644\n")
		})
	}
}

func TestLargeRefusedWriteIsKept(t *testing.T) {
	t.Parallel()
	w := mounted(t, files{"f": "one\n"})
	equal(t, w.Run("seq 300000 | dshfs write f --if-absent").Code, 3)
	equal(t, len(decode[[]any](t, w.Must("dshfs conflicts --json"))), 1)
	w.Must("seq 300000 | dshfs write f --if-version $(dshfs stat f); seq 300000 | cmp - f")
}

func TestG11ShellThatWasAlreadyInside(t *testing.T) {
	t.Parallel()
	w := mounttest.Repo(t, files{"f": "one\n"})
	shell := w.Terminal()
	pid := strings.TrimSpace(shell.Must("echo $$"))
	message := shell.Must("dshfs mount .")
	w.Adopt(w.Dir)
	contains(t, message, "bash (pid "+pid+")", `cd "$PWD"`)

	w.Agent("B").Must("echo two > f")
	shell.Refused("dshfs run --as A -- sh -c 'echo x > f'")
	equal(t, shell.Run("echo x | dshfs write f --if-version 1:2:3:4:5").Code, 3)

	reader := w.Terminal()
	reader.Must("cat f")
	shell.Must("echo plain > f; echo plain > g")
	reader.Refused("echo x > f")
	contains(t, shell.Must("dshfs why"), "outside")
	mounttest.Eventually(t, "status names the write", func() bool { return strings.Contains(shell.Must("dshfs status"), "outside the mount: ") })
	contains(t, shell.Must("dshfs status"), "bash (pid "+pid+")")

	shell.Must(`cd "$PWD"`)
	if status := shell.Must("dshfs status"); strings.Contains(status, "underneath") {
		t.Fatal(status)
	}
}

func TestRetryOfRemoveAndCreatePassesWhole(t *testing.T) {
	t.Parallel()
	need(t, "python3")
	w := mounted(t, files{"f": "one\n"})
	w.Must(`python3 -c '
import os
for attempt in range(2):
    text = open("f").read()
    if attempt == 0: os.system("echo two | dshfs run --as B --force -- tee -a f")
    try: os.remove("f")
    except OSError: continue
    open("f", "w").write(text + "three\n")
    break'`)
	w.Has("f", "one\ntwo\nthree\n")
}
