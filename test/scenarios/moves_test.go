//go:build linux

package scenarios

import "testing"

func TestOldCopyAfterTheFileHasMovedAway(t *testing.T) {
	t.Parallel()
	for name, restore := range map[string]string{
		"its folder is swapped":    "mv d d.broken; mv d.bak d",
		"its folder is filled":     "mv d d.broken; cp -r d.bak d",
		"it has left the mount":    "mv d/f ../junk; cp d.bak/f d/f",
		"it is emptied, and grows": "cat d/f; : > d/f; cat d.bak/f >> d/f",
	} {
		t.Run(name, func(t *testing.T) {
			t.Parallel()
			w := mounted(t, files{"d/f": numberedLines(5)})
			a := w.Agent("A")
			a.Must("cp -r d d.bak")
			w.Agent("B").Must("sed -i 2atheirs d/f; git commit -qm theirs d/f")
			a.Must("cat d/f")
			a.Refused(restore)
			contains(t, a.Must("dshfs why"), "B (sed)", "+theirs")
			equal(t, w.Must("cat d/f 2> /dev/null || cat d.broken/f"), edited(numberedLines(5), "line 2", "line 2\ntheirs"))
		})
	}
}

func TestPersonWhoMovesAFileAsideAndRestoresABackup(t *testing.T) {
	t.Parallel()
	w := mounted(t, files{"f": numberedLines(5)})
	u, b := w.Terminal(), w.Agent("B")
	u.Must("cp f f.copy")
	b.Must("sed -i 2atheirs f")
	if u.Run("mv f f.broken; mv f.copy f").Code == 0 {
		contains(t, b.Must("dshfs hook --text"), "-theirs")
	} else {
		contains(t, u.Must("dshfs why"), "+theirs")
	}
}

func TestSaveInTwoCommandsIsAChangeToOthers(t *testing.T) {
	t.Parallel()
	w := mounted(t, files{"f": numberedLines(5)})
	b := w.Agent("B")
	w.Must("echo earlier >> f")
	b.Must("cp f ../old; " + pause)
	w.Agent("A").Must("sed 2atheirs f > ../new; mv f f.bak; cp ../new f; rm f.bak")
	equal(t, workOf(w, "user"), "+earlier\n")
	w.Must("git commit -qm theirs f")
	b.Refused("head -1 f; cp ../old f")
}

func TestStaleSaveOfARenamedFileNamesItsNewPlace(t *testing.T) {
	t.Parallel()
	w := mounted(t, files{"f": "one\n"})
	a := w.Agent("A")
	a.Must("cat f")
	w.Must("mv f g")
	a.Refused("echo two > f")
	contains(t, a.Must("dshfs why"), "It is now g")
}

func TestRemovalThatIsTakenBackIsNoLoss(t *testing.T) {
	t.Parallel()
	w := mounted(t, files{"f": "one\n"})
	b := w.Agent("B")
	b.Must("echo theirs >> f")
	w.Must(`perl -e 'link "f", "f~"; unlink "f"; rename "f~", "f"'`) // as vim does after a refusal
	equal(t, b.Must("dshfs hook --text; dshfs status | grep lost; true"), "")
}

func TestOutputsAndCachesCanBeRemoved(t *testing.T) {
	t.Parallel()
	need(t, "python3", "node")
	w := mounted(t, files{"gen.py": `import time; open("out", "w").write(str(time.time()))`})
	a, b := w.Agent("A"), w.Agent("B")
	a.Must("python3 gen.py; node --test > log; mkdir -p cache/v; echo '*' > cache/.gitignore; echo x > cache/v/ids; echo y > cache/top")
	b.Must("python3 gen.py && rm out && node --test > log && rm cache/.gitignore && rm -r cache")
	noRefusals(w)
}
