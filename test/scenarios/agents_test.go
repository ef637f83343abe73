//go:build linux

package scenarios

import (
	"fmt"
	"slices"
	"strings"
	"testing"
	"time"

	"github.com/dshfs/dshfs/test/support/mounttest"
)

const (
	program   = "package p\n\nfunc First() int {\n\treturn 1\n}\n\nfunc Second() int {\n\treturn 2\n}\n"
	functionB = "\nfunc ByB() int {\n\treturn 3\n}\n"
)

// rereadAndSave are the ways in which an agent reads f and at once gives it the content of ../new.
var rereadAndSave = map[string]string{
	"in place":  `python3 -c 'open("f").read()` + "\n" + `with open("f", "w") as f: f.write(open("../new").read())'`,
	"by rename": `cp ../new t; python3 -c 'import os; open("f").read(); os.rename("t", "f")' || ! rm t`,
	"write, then truncate": `python3 -c 'open("f").read()` + "\n" +
		`with open("f", "r+") as f: f.write(open("../new").read()); f.truncate()'`,
	"by cp": `cat f > /dev/null; cp ../new f`,
	"unlink and create": `python3 -c 'import os; open("f").read(); os.unlink("f")` + "\n" +
		`with open("f", "w") as f: f.write(open("../new").read())'`,
}

func TestE5RereadDoesNotHideAStaleCopy(t *testing.T) {
	t.Parallel()
	need(t, "python3")
	for edit, mine := range map[string]string{
		"another line":     strings.Replace(program, "return 1", "return 100", 1),
		"the same place":   program + "\nfunc ByA() int {\n\treturn 3\n}\n",
		"with indentation": strings.ReplaceAll(strings.Replace(program, "return 1", "return 100", 1), "\t", "  "),
	} {
		for route, save := range rereadAndSave {
			t.Run(edit+", "+route, func(t *testing.T) {
				w := mounted(t, files{"f": program, "../new": mine, "../b": functionB})
				a := w.Agent("A")
				a.Must("cat f")
				w.Agent("B").Must("cat ../b >> f")
				for range 2 {
					a.Refused(save)
					w.Has("f", program+functionB)
				}
				conflicts := decode[[]struct{ Actor, Content string }](t, w.Must("dshfs conflicts --json"))
				equal(t, conflicts[0], struct{ Actor, Content string }{"A", mine})
				contains(t, a.Must(`echo '{"hook_event_name": "PostToolUse"}' | dshfs hook`), "FS_STALE_VERSION", "B (bash)", "+func ByB()")
				equal(t, a.Must(`echo '{"hook_event_name": "PostToolUse"}' | dshfs hook`), "")
				dirty(w, " M f\n")
			})
		}
	}
}

func TestE5ShellsAreToldAtTheWrite(t *testing.T) {
	t.Parallel()
	w := mounted(t, files{"f": program})
	a := w.Agent("A")
	a.Must("old=$(cat f)")
	w.Agent("B").Must(`sed -i '2a func ByB() {}' f`)
	theirs := w.Read("f")
	a.Refused(`cat f; echo "${old/return 2/return 200}" > f`)
	w.Has("f", theirs)
	w.Must("dshfs resolve f")
	w.Has("f", strings.Replace(theirs, "return 2", "return 200", 1))
	contains(t, w.Must("dshfs blame f | grep 200"), "A (dshfs)")
	equal(t, w.Must("dshfs conflicts"), "No conflicts.\n")
}

func TestMovingLinesIsNoUndo(t *testing.T) {
	t.Parallel()
	const lastToTop = `x=$(tail -1 f; head -n -1 f)`
	start := numberedLines(9)
	w := mounted(t, files{"f": start})
	a := w.Agent("A")
	a.Must("cat f")
	w.Must("sed -i 5atheirs f")
	a.Must(lastToTop + `; /bin/echo "$x" > f`)
	want := "line 9\n" + edited(numberedLines(8), "line 5", "line 5\ntheirs")
	w.Has("f", want)

	w = mounted(t, files{"f": start}, "--merge")
	a = w.Agent("A")
	a.Must(lastToTop)
	w.Must("sed -i 5atheirs f")
	a.Must(`/bin/echo "$x" > f`)
	w.Has("f", want)
}

func TestReadFollowsTheFileThatItsReaderMoves(t *testing.T) {
	t.Parallel()
	w := mounted(t, files{"f": "one\n"})
	a := w.Agent("A")
	w.Must("echo theirs >> f")
	a.Must("sed -i.bak s/one/ONE/ f && rm f.bak")
	a.Must("cp f ../f; mv f g; echo mine | cat ../f - > g")
	noRefusals(w)
	w.Must("echo more >> g")
	a.Must("mv g h")
	a.Refused("rm h")
	w.Has("h", "ONE\ntheirs\nmine\nmore\n")
}

func TestMoverOfAFolderKnowsThatItsFilesAreGone(t *testing.T) {
	t.Parallel()
	w := mounted(t, files{"d/f": "one\n"})
	a := w.Agent("A")
	a.Must("cat d/f; mv d e")
	w.Must("mkdir d; echo theirs > d/f; rm d/f")
	a.Must("echo mine > d/f")
}

func TestWriterDoesNotReadBackItsRefusedSave(t *testing.T) {
	t.Parallel()
	w := mounted(t, files{"f": program, "../b": functionB})
	a := w.Agent("A")
	a.Must("old=$(cat f)")
	w.Agent("B").Must("cat ../b >> f")
	// The shell's own descriptor keeps the save open after cat's close has failed.
	a.Refused(`cat f > /dev/null; exec 3> f; cat <<< "$old" >&3`)
	equal(t, a.Must("cat f"), program+functionB)
}

func TestReaderOfARefusedSaveIsStale(t *testing.T) {
	t.Parallel()
	w := mounted(t, files{"f": program})
	a, slow := w.Agent("A"), w.Terminal()
	a.Must("old=$(cat f)")
	w.Agent("B").Must("echo 'var b = 1' >> f")
	slow.Must("exec 3< f")
	a.Must(`cat f > /dev/null; exec 3> f; echo "$old" >&3`)
	slow.Must(`read -rd '' text <&3; exec 3<&-`)
	a.Must("exec 3>&-")
	slow.Refused(`echo "$text" > f`)
	w.Has("f", program+"var b = 1\n")
}

func TestSaveDoesNotFollowItsFileIntoABackup(t *testing.T) {
	t.Parallel()
	w := mounted(t, files{"f": "one\n"})
	saver, editor := w.Terminal(), w.Terminal()
	saver.Must("cat f; exec 3> f")
	editor.Must("mv f f~")
	saver.Refused("echo two >&3")
	w.Has("f~", "one\n")
}

// An open can find a file by name, and reach it after both it and its successor have left that name.
func TestSaveDoesNotGoIntoAReplacedFile(t *testing.T) {
	t.Parallel()
	w := mounted(t, files{"f": "one\n", "next": "two\n"})
	saver, other := w.Terminal(), w.Terminal()
	saver.Must("exec 3< f")
	start := time.Now()
	other.Must("mv next f; mv f f~")
	result := saver.Run("echo three > /dev/fd/3")
	if time.Since(start) < time.Second && !strings.Contains(result.Output, "Stale file handle") {
		t.Errorf("the save went nowhere: %+v", result)
	}
	saver.Must("exec 4> scratch; rm scratch; echo own > /dev/fd/4")
	equal(t, saver.Must("cat /dev/fd/4"), "own\n")
}

func TestAgentThatFirstReadAReplacedFileCanEditAfterARead(t *testing.T) {
	t.Parallel()
	w := mounted(t, files{"counter": "0\n"})
	w.Must(`exec 3< counter; echo 1 > next; mv next counter; dshfs run --as A -- bash -c "$1"`, `read n < /dev/fd/3
		for i in 2 3; do dshfs run --as B --force -- sh -c "echo $i > counter"; done
		read n < counter; echo $((n + 1)) > counter`)
	w.Has("counter", "4\n")
}

func TestAgentThatFirstReadAnEmptyFileCanEditAfterARead(t *testing.T) {
	t.Parallel()
	w := mounted(t, files{"counter": ""})
	a, b := w.Agent("A"), w.Agent("B")
	a.Must("cat counter")
	b.Must("echo 1 > counter; echo 2 > counter")
	a.Must("n=$(cat counter); echo $((n + 1)) > counter")
	w.Has("counter", "3\n")
}

func TestAppendDoesNotGoAstrayDuringAnEditorsSave(t *testing.T) {
	t.Parallel()
	need(t, "vim")
	for name, meanwhile := range map[string]string{"into the backup": "true", "into a replaced file": "mv next f"} {
		t.Run(name, func(t *testing.T) {
			w := mounted(t, files{"f": "one\n", "next": "two\n"})
			shell := w.Terminal()
			shell.Must("exec 3>> f")
			w.Must(meanwhile)
			// The editor stops between moving f away and creating it again.
			output := shell.Must(`vim -u NONE -i NONE -es -c 'set shell=bash' -c 'call rename("f", "f~")' \
				-c 'let start = reltime()' -c '!echo more >&3' -c 'call writefile([reltimefloat(reltime(start)) < 0.5], "../prompt")' -c q; true`)
			if w.Read("../prompt") == "1\n" && !strings.Contains(output, "Stale file handle") {
				t.Errorf("the append went nowhere: %s", output)
			}
		})
	}
}

func TestE6PatchOfTheFreshText(t *testing.T) {
	t.Parallel()
	need(t, "python3")
	for route, save := range rereadAndSave {
		t.Run(route, func(t *testing.T) {
			w := mounted(t, files{"f": program, "../b": functionB})
			a := w.Agent("A")
			a.Must("cat f")
			w.Agent("B").Must("cat ../b >> f")
			text := program + functionB
			for _, patch := range [][2]string{{"return 1", "return 100"}, {"return 3", "return 300"}, {"func First() int {\n\treturn 100\n}\n", ""}} {
				text = strings.Replace(text, patch[0], patch[1], 1)
				w.Write("../new", text)
				a.Must(save)
				w.Has("f", text)
			}
			noRefusals(w)
		})
	}
}

func TestE7ReplacingAnothersFileWholly(t *testing.T) {
	t.Parallel()
	need(t, "python3")
	for route, save := range rereadAndSave {
		for _, theirs := range []string{"notes by B\n", "package p\n" + functionB} {
			t.Run(route, func(t *testing.T) {
				w := mounted(t, files{"../new": "package p\n\nvar byA = true\n", "../b": theirs})
				w.Agent("B").Must("cp ../b f")
				w.Agent("A").Refused(save)
				w.Has("f", theirs)
				contains(t, w.Must("dshfs why"), "FS_NOT_OBSERVED", "B (cp)")
			})
		}
	}
}

func TestE7ShellsAreToldAtTheWrite(t *testing.T) {
	t.Parallel()
	w := mounted(t, nil)
	a := w.Agent("A")
	w.Agent("B").Must("echo one > f; printf 'one\\ntwo\\n' > g")
	a.Refused("cat f; echo other > f")
	w.Has("f", "one\n")
	a.Must(`old=$(cat g); { echo heading; echo "$old"; } > g`)
	w.Has("g", "heading\none\ntwo\n")
}

func TestE8DeliberateRevert(t *testing.T) {
	t.Parallel()
	need(t, "python3", "vim")
	for name, evidence := range map[string]string{"why": "dshfs why", "the hook": "dshfs hook --text", "another read": "cat f; " + pause} {
		t.Run("an agent, after "+name, func(t *testing.T) {
			t.Parallel()
			w := mounted(t, files{"f": program, "../new": program, "../b": functionB})
			a := w.Agent("A")
			a.Must("cat f; " + pause)
			w.Agent("B").Must("cat ../b >> f")
			a.Refused("cat f; " + pause + "; cp ../new f")
			contains(t, a.Must(evidence), "func ByB()")
			a.Must("cp ../new f")
			w.Has("f", program)
		})
	}
	for name, revert := range map[string]string{
		"an agent whose first read has it": `dshfs run --as A -- bash -c 'cat f; ` + pause + `; cat f; cp ../new f; exit'`,
		"vim":                              `vim -u NONE -i NONE -N -es -c 'set backupcopy=yes' -c 'sleep 2100m' -c '10,$d' -c wq f`,
	} {
		t.Run(name, func(t *testing.T) {
			t.Parallel()
			w := mounted(t, files{"f": program, "../new": program, "../b": functionB})
			w.Agent("B").Must("cat ../b >> f")
			w.Must(revert)
			w.Has("f", program)
		})
	}
}

func TestE10GitRightAfterACommit(t *testing.T) {
	t.Parallel()
	w := mounted(t, files{"f": numberedLines(40), "g": "g\n"})
	a, b := w.Agent("A"), w.Agent("B")
	for i := range 10 {
		b.Must(fmt.Sprintf("git switch -qC topic; sed -i '%ds/$/ topic/' f; echo %d > new%[2]d; git add -A; git commit -qm topic", 2*i+1, i))
		a.Must("git switch -q main; git diff --exit-code")
		b.Must(fmt.Sprintf("git switch -q main; sed -i '%ds/$/ main/' f; git commit -qam main", 40-2*i))
		a.Must("git rebase -q topic")
		b.Must("echo more >> g; git commit -qam more")
		a.Must("git reset -q --hard HEAD~")
		if i == 5 {
			b.Must("git gc -q")
		}
	}
	noRefusals(w)
	dirty(w, "")
	equal(t, w.Must("grep -c -e topic -e main f"), "20\n")
}

func TestCheckoutsThatDifferFromTheirBlobsAreClean(t *testing.T) {
	t.Parallel()
	w := mounttest.Folder(t, files{".gitattributes": "*.bat eol=crlf\n*.enc filter=rot\n", "a.bat": "one\r\n", "b.enc": "one\n"})
	w.Must(`git init -q -b main; git config filter.rot.clean 'tr a-z n-za-m'; git config filter.rot.smudge 'tr a-z n-za-m'
		git add -A; git commit -qm one; git branch old; printf 'two\r\n' > a.bat; echo two > b.enc; git commit -qam two`)
	w.Mount().Agent("A").Must("git switch -q old; git switch -q main; git switch -q old")
	noRefusals(w)
	equal(t, w.Must("cat a.bat b.enc"), "one\r\none\n")
}

func TestWorktreesAndSubfoldersKnowTheirCommits(t *testing.T) {
	t.Parallel()
	for _, dir := range []string{"../linked", "sub"} {
		w := mounttest.Repo(t, files{"sub/f": "one\n", "sub/g": "one\n", ".gitignore": "*.log\nbuild/\n"})
		w.Must("git worktree add -q ../linked")
		w.Dir = w.Path(dir)
		file := map[string]string{"../linked": "sub/", "sub": ""}[dir]
		w.Mount().Must("echo dirty >> " + file + "g; mkdir build; echo x > build/out")
		a := w.Agent("A")
		a.Must("echo two > " + file + "f; echo y > build/out")
		a.Refused("echo two > " + file + "g")
		w.Must("dshfs commit --by A -m two")
		equal(t, w.Must("GIT_DISCOVERY_ACROSS_FILESYSTEM=1 git show HEAD:sub/f HEAD:sub/g"), "two\none\n")
	}
}

func TestRecognisedAgentsAreActors(t *testing.T) {
	t.Parallel()
	w := mounttest.Repo(t, files{".dshfs.yaml": "programs:\n  agents: [robot]\n"})
	w.Mount().Must("cp /bin/bash ../claude; cp /bin/bash ../robot")
	first, second := w.Shell("../claude"), w.Shell("../claude")
	first.Must("../robot -c 'echo 1 > f; true'") // the outermost one counts
	second.Must("echo 2 > g; dshfs run --as inner -- sh -c 'echo 3 > h'")
	second.Refused("echo 2 > f")
	w.Must("../robot -c 'echo 4 > i; true'")
	first.Close()
	w.Shell("../claude").Must("echo new > j")
	var actors []string
	for _, entry := range decode[[]struct{ Actor, Path, Op string }](t, w.Must("dshfs log --json")) {
		actors = append(actors, entry.Actor+" "+entry.Op+" "+entry.Path)
	}
	slices.Sort(actors)
	equal(t, strings.Join(actors, "; "), "claude create f; claude-2 create g; claude-2 refuse f; claude-3 create j; inner create h; robot create i")
}
