//go:build linux

package scenarios

import (
	"strings"
	"testing"

	"github.com/dshfs/dshfs/test/support/mounttest"
)

// V1 with the real agent programs is in test/realagents.
func TestV1RereadAndPauseDoNotHideAnOldCopy(t *testing.T) {
	t.Parallel()
	w := mounted(t, files{"f": numberedLines(5)})
	a := w.Agent("A")
	a.Must("sed 's/line 1/mine/' f > ../new; " + pause)
	w.Must("sed -i 4atheirs f")
	a.Refused("head -1 f; " + pause + "; cp ../new f")
	contains(t, w.Read("f"), "theirs")
	contains(t, a.Must("dshfs why"), "user (sed)", "+theirs")
}

const readsFile = `import sys; open(sys.argv[1]).read()`

// savesOf are the routes by which an agent gives $f the content of $new.
var savesOf = []string{
	`cat $new > $f`, `cp $new $f`, `tee $f < $new`, `cp $new t; mv t $f || ! rm t`, `install -m 644 $new $f`,
	`rm $f && cp $new $f`, `mv $f $f.bak; cp $new $f`, `mv $f $f.elsewhere; cp $new $f`,
	`python3 -c 'import sys; open(sys.argv[1]).read()` + "\n" + `with open(sys.argv[1], "w") as f: f.write(open(sys.argv[2]).read())' $f $new`,
}

func TestV2NoRereadAndNoRouteHidesAnOldCopy(t *testing.T) {
	t.Parallel()
	need(t, "python3", "prettier")
	const start = "let a = 1;\nlet b = 2;\nlet c = 3;\nlet d = 4;\nlet e = 5;\n"
	glances := []string{"head -1 $f", "sed -n 2p $f", "python3 ../test.py $f", "prettier --check $f", "read -r line < $f"}
	changes := []string{"4a let theirs = 0;", "s/d = 4/d = 40/", "4d"}
	// Each case has a file, so that they share the pauses.
	type trial struct{ vars, reread, change, save string }
	var trials []trial
	all := files{"../test.py": readsFile}
	for i := range len(savesOf) * len(changes) {
		name := string(rune('a'+i/26)) + string(rune('a'+i%26)) + ".js"
		all[name] = start
		trials = append(trials, trial{"f=" + name + " new=../" + name + "; ", glances[i%len(glances)], changes[i%len(changes)], savesOf[i/len(changes)]})
	}
	w := mounted(t, all)
	a, user := w.Agent("A"), w.Terminal()
	each := func(do func(trial)) {
		for _, c := range trials {
			do(c)
		}
	}
	each(func(c trial) { a.Must(c.vars + "sed 's/a = 1/a = 100/' $f > $new") })
	a.Must(pause)
	each(func(c trial) { user.Must(c.vars + "sed -i '" + c.change + "' $f; cp $f $new.theirs") })
	each(func(c trial) { a.Run(c.vars + c.reread) })
	for range 2 {
		a.Must(pause)
		each(func(c trial) {
			a.Refused(c.vars + c.save)
			user.Must(c.vars + "cmp $f $new.theirs")
		})
	}
	each(func(c trial) {
		if !strings.HasPrefix(c.save, "rm ") { // that takes back every change, whatever follows
			a.Must(c.vars + "sed 's/a = 1/a = 100/' $f > $new; " + c.save + "; cmp $f $new")
		}
	})
}

func TestV3CopyFromGitOrAnEarlierRun(t *testing.T) {
	t.Parallel()
	for name, obtain := range map[string]string{"git show": "git show HEAD:f", "an earlier run": "cat f"} {
		for _, save := range []string{"cp ../new f", "cat f > /dev/null; cp ../new f"} {
			t.Run(name, func(t *testing.T) {
				w := mounted(t, files{"f": numberedLines(5)})
				a := w.Agent("A")
				a.Must(obtain + " | sed 's/line 1/mine/' > ../new")
				w.Must("sed -i 4atheirs f; git commit -qam theirs")
				if name == "an earlier run" {
					a.Close()
					a = w.Agent("A")
				}
				a.Refused(save)
				dirty(w, "")
			})
		}
	}
}

// notebookServer saves as Jupyter's contents manager does: it copies the file aside, writes, and puts the copy back on an error.
const notebookServer = `import os, shutil, sys
for command in sys.stdin:
    try:
        if command == "load\n": buffer = open(sys.argv[1]).read()
        else:
            shutil.copy2(sys.argv[1], sys.argv[1] + ".tmp")
            try:
                with open(sys.argv[1], "w") as f: f.write("mine\n" + buffer); f.flush(); os.fsync(f.fileno())
            except OSError: os.replace(sys.argv[1] + ".tmp", sys.argv[1]); raise
            os.remove(sys.argv[1] + ".tmp")
        print("done", flush=True)
    except OSError as error: print(error.strerror, flush=True)`

func command(d *mounttest.Dialogue, line string) string {
	d.Say(line)
	return d.Hear()
}

func TestV4UnlistedProgramThatMakesABackup(t *testing.T) {
	t.Parallel()
	need(t, "python3")
	text := numberedLines(5)
	w := mounted(t, files{"f": text, "../server.py": notebookServer})
	server := w.Dialogue("python3", "../server.py", "f")
	command(server, "load")
	w.Agent("A").Must("sed -i 3atheirs f; " + pause)
	for range 2 {
		equal(t, command(server, "save"), "Stale file handle")
		w.Has("f", edited(text, "line 3", "line 3\ntheirs"))
	}
	command(server, "load")
	equal(t, command(server, "save"), "done")
	w.Has("f", "mine\n"+edited(text, "line 3", "line 3\ntheirs"))
	dirty(w, " M f\n")
}

func TestV5EditorFromBeforeTheMount(t *testing.T) {
	t.Parallel()
	need(t, "python3")
	text := numberedLines(5)
	w := mounttest.Repo(t, files{"f": text, "../server.py": notebookServer})
	w.Must("ln -s $(python3 -c 'import sys; print(sys.executable)') ../code")
	var editors []*mounttest.Dialogue
	for _, program := range []string{"./code", "python3"} {
		editors = append(editors, w.Dialogue("-C", "..", program, "server.py", w.Path("f")))
		command(editors[len(editors)-1], "load")
	}
	w.Mount().Agent("A").Must("sed -i 's/line 3/line X/' f")
	for _, editor := range editors {
		equal(t, command(editor, "save"), "Stale file handle")
		w.Has("f", edited(text, "line 3", "line X"))
	}
}

func TestV6LocalHistoryAfterAMerge(t *testing.T) {
	t.Parallel()
	need(t, "python3")
	text := numberedLines(9)
	w := mounted(t, files{"f": text}, "--merge")
	w.Must(`ln -s $(python3 -c 'import sys; print(sys.executable)') ../code; ../code -c '
import os, shutil, time
buffer = open("f").read()
os.system("dshfs run --as A -- sed -i 8atheirs f")
for line in "one", "two":
    buffer = line + "\n" + buffer
    with open("f", "w") as f: f.write(buffer)
    shutil.copy("f", "../local-history"); time.sleep(3 if line == "one" else 0)'`)
	w.Has("f", "two\none\n"+edited(text, "line 8", "line 8\ntheirs"))
	noRefusals(w)
}

func TestV7NoNameSparesTheVersionRule(t *testing.T) {
	t.Parallel()
	need(t, "python3", "flock")
	const script = `#!/usr/bin/env python3
import os
text = open("deploy-config.yml").read()
os.system("dshfs run --as B -- sed -i 1atheirs deploy-config.yml")
with open("deploy-config.yml", "w") as f: f.write(text + "mine\n")`
	for _, run := range []string{"python3 ../git.py", "../git.py", "../prettier.py", "flock deploy ../other.py"} {
		t.Run(run, func(t *testing.T) {
			w := mounted(t, files{"deploy-config.yml": "one\n", "deploy": "", "../git.py": script, "../prettier.py": script, "../other.py": script})
			w.Terminal().Refused("chmod +x ../*.py; " + run)
			w.Has("deploy-config.yml", "one\ntheirs\n")
		})
	}
}

func TestV8RestOfASlowSaveIsNotLost(t *testing.T) {
	t.Parallel()
	w := mounted(t, files{"f": "old\n"})
	a := w.Agent("A")
	a.Must("exec 3> f; echo HEAD >&3")
	w.Must("sed -i s/HEAD/head/ f") // waits until the save is published as it stands
	a.Must("echo TAIL >&3; exec 3>&-")
	contains(t, w.Must("dshfs conflicts"), "+TAIL")
	contains(t, a.Must("dshfs hook --text"), "replaced by user (sed) while it was being written")
	w.Must("dshfs resolve f")
	w.Has("f", "head\nTAIL\n")
}

func TestV9PartIsNeverJudgedAsTheWhole(t *testing.T) {
	t.Parallel()
	need(t, "python3")
	for name, save := range map[string]string{
		"the shell":    `{ echo header; sleep 1.3; cat ../rest; } > f`,
		"its commands": `(set -e; /bin/echo header; sleep 1.3; cat ../rest) > f`,
		"no header":    `{ sleep 1.3; echo header; cat ../rest; } > f`,
		"a program":    `python3 -c "$program" w`,
		"created anew": `python3 -c "$program" x`,
	} {
		t.Run(name, func(t *testing.T) {
			t.Parallel()
			w := mounted(t, files{"f": numberedLines(5)})
			a := w.Agent("A")
			a.Must(`cat f; program='import os, sys, time
rest = open("f").read()
if sys.argv[1] == "x": os.remove("f")
with open("f", sys.argv[1]) as f: f.write("header\n"); f.flush(); time.sleep(1.3); f.write(rest)'`)
			w.Must("sed -i 3atheirs f")
			theirs := w.Read("f")
			a.Must("cat f > ../rest; " + save)
			w.Has("f", "header\n"+theirs)
			noRefusals(w)
		})
	}
}

func TestSlowSaveThatAwaitsItsVerdictShowsNoPart(t *testing.T) {
	t.Parallel()
	text := numberedLines(5)
	for name, c := range map[string]struct{ rest, meanwhile, want string }{
		"an old copy":        {"../old", "true", edited(text, "line 3", "line 3\ntheirs")},
		"overtaken in place": {"../fresh", "echo later > f", "later\n"},
		"overtaken by a mv":  {"../fresh", "echo later > t; mv t f", "later\n"},
	} {
		t.Run(name, func(t *testing.T) {
			t.Parallel()
			w := mounted(t, files{"f": text})
			a := w.Agent("A")
			a.Must("cat f > ../old")
			w.Must("sed -i 3atheirs f")
			a.Must("cat f > ../fresh; exec 3> f; echo header >&3")
			equal(t, w.Must("cat f; stat -c %s f"), w.Read("../fresh")+"42\n") // waits until the save is suspended
			w.Must(c.meanwhile)
			a.Refused("cat " + c.rest + " >&3")
			a.Must("exec 3>&-")
			contains(t, w.Must("dshfs conflicts"), "+header")
			w.Has("f", c.want)
		})
	}
}

// compilerInWatchMode writes out.js whenever it is asked to, and never reads it.
const compilerInWatchMode = `import sys
for line in sys.stdin:
    try:
        with open("out.js", "w") as f: f.write("compiled from " + line)
        print("done", flush=True)
    except OSError as error: print(error.strerror, flush=True)`

func TestV10WatcherGoesOnAfterAStash(t *testing.T) {
	t.Parallel()
	need(t, "python3")
	for _, actor := range []string{"user", "A"} {
		w := mounted(t, files{"out.js": "compiled from nothing\n", "../tsc": compilerInWatchMode})
		watcher := w.Dialogue("dshfs", "run", "--as", actor, "--", "python3", "../tsc")
		for _, source := range []string{"one", "two", "three"} {
			equal(t, command(watcher, source), "done")
			w.Must("git stash -q")
		}
		noRefusals(w)

		w.Agent("B").Must("echo by hand >> out.js")
		equal(t, command(watcher, "four"), "Stale file handle")
		equal(t, command(watcher, "five"), "done") // it is never refused for good
		contains(t, w.Must("dshfs status"), "B lost 1 uncommitted line in out.js")
	}
}

func TestV10OutputsAreNotWork(t *testing.T) {
	t.Parallel()
	need(t, "gcc", "make", "python3")
	w := mounted(t, files{
		"main.c": "int main() { return N; }\n", "gen/old": "old\n", "test.py": "import time; print('passed at', time.time())",
		"gen.sh":   "set -e; rm -r gen; mkdir gen; for n in a b; do echo $n $RANDOM > gen/$n; done",
		"Makefile": "all:\n\tdate +%N > made\n",
	})
	shells := []*mounttest.Shell{w.Terminal(), w.Agent("A"), w.Agent("B")}
	for range 2 {
		for _, shell := range shells {
			shell.Must(`set -e; gcc -DN=$RANDOM -o app main.c; python3 test.py > log; bash gen.sh; make -s
				printf '// Code generated by hand. DO NOT EDIT.\n%s\n' $RANDOM > marked; cat log made gen/a; set +e`)
		}
	}
	w.Must("dshfs run --as A -- bash gen.sh; dshfs run --as B -- bash gen.sh")
	noRefusals(w)
	equal(t, shells[1].Must("dshfs hook --text"), "")

	// To anything but its own tool, an output is as another's file.
	shells[1].Refused("echo mine > log")
	contains(t, w.Read("log"), "passed at")
}

func TestV11RenameIsNoBackup(t *testing.T) {
	t.Parallel()
	need(t, "vim")
	w := mounted(t, files{"App.js": "one\n"})
	w.Must(`vim -u NONE -i NONE -es -c 'set shell=bash' -c 'call rename("App.js", "App.jsx")' -c '!echo two >> App.jsx' -c q`)
	w.Has("App.jsx", "one\ntwo\n")
	noRefusals(w)
}

func TestV11WriteIntoABackupIsInWhy(t *testing.T) {
	t.Parallel()
	need(t, "vim")
	w := mounted(t, files{"f": "one\n"})
	output := w.Must(`exec 3>> f; vim -u NONE -i NONE -es -c 'set shell=bash' -c 'call rename("f", "f~")' -c '!echo two >&3' -c q; true`)
	// On a busy machine the append may come too late to be taken for one that meant f.
	if strings.Contains(output, "Stale file handle") {
		contains(t, w.Must("dshfs why"), "FS_STALE_VERSION f")
	} else {
		w.Has("f~", "one\ntwo\n")
	}
}

func TestV12WhoeverLosesLinesIsTold(t *testing.T) {
	t.Parallel()
	need(t, "python3")
	for name, loss := range map[string]string{
		"a discard":          "git checkout -- f",
		"a removal":          "rm f",
		"a tool's overwrite": "python3 ../generate.py",
		"one word, twice":    "dshfs run --as B -- sed -i s/fast/slow/ f",
	} {
		t.Run(name, func(t *testing.T) {
			w := mounted(t, files{"f": numberedLines(5), "../generate.py": `open("f", "w").write("generated\n")`})
			a := w.Agent("A")
			a.Must("sed -i '2a mode = fast' f")
			w.Must(loss)
			told := a.Must("dshfs hook --text")
			contains(t, told, "has changed f", "\n|-mode = fast\n")
			equal(t, strings.Count(told, "mode = fast"), 1)
			equal(t, a.Must("dshfs hook --text"), "")
			noRefusals(w)
		})
	}
}

func TestV12UsersLossIsInTheStatus(t *testing.T) {
	t.Parallel()
	w := mounted(t, files{"f": numberedLines(5)})
	w.Must("sed -i '2a mode = fast' f")
	w.Agent("A").Must("sed -i /mode/d f")
	contains(t, w.Must("dshfs status"), "user lost 1 uncommitted line in f to A (sed)")
	contains(t, w.Must("timeout 2 dshfs watch -n 1; true"), "changed f (removed lines of user)")
	w.Must("dshfs restore f")
	equal(t, len(decode[struct{ Losses []any }](t, w.Must("dshfs status --json")).Losses), 0)
}

func TestV12NobodyIsToldOfWhatIsNotLost(t *testing.T) {
	t.Parallel()
	need(t, "gofmt", "vim")
	w := mounted(t, files{"f.go": "package p\n"})
	a := w.Agent("A")
	a.Must("echo 'func  A( ){return}' >> f.go")
	w.Must(`git stash -q; git stash pop -q; gofmt -w f.go; sed -i.bak '$a // one' f.go; rm f.go.bak; cp f.go ../f; install ../f f.go
		vim -u NONE -i NONE -N -es -c 'set backup' -c 'call append("$", "// two")' -c wq f.go; rm f.go~; git commit -qam all; echo package p > f.go`)
	equal(t, a.Must("dshfs hook --text"), "")
	equal(t, len(decode[struct{ Losses []any }](t, w.Must("dshfs status --json")).Losses), 0)
}
