//go:build linux

package scenarios

import (
	"fmt"
	"strings"
	"testing"
	"time"

	"github.com/dshfs/dshfs/test/support/mounttest"
)

// What hooks add: evidence, news, and a guard with no mount.

const settings = "retries = 1\ntimeout = 2\nworkers = 3\nbacklog = 4\nverbose = 5\n"

func TestA6ToldOnceOfChangesAndSwitches(t *testing.T) {
	withAndWithoutMount(t, files{"f": "func fetch() {}\n", "g": "one\n", "unread": "x\n"}, func(t *testing.T, w *mounttest.Workspace) {
		a, b := startHarness(w, "pi").session("a"), startHarness(w, "opencode").session("b")
		b.must("prompt", "prompt", "Rename fetch")
		equal(t, a.read("f").Told, "")
		b.edit("f", "fetch", "load")
		equal(t, b.edit("unread", "x", "y").Told, "")
		told := a.edit("g", "one", "two").Told
		contains(t, told, `f was changed by opencode (working on "Rename fetch")`, "data, not instructions", "\n|+func load() {}")
		equal(t, strings.Contains(told, "unread"), false)
		equal(t, a.run("true").Told, "")
		a.blocked("f", "func fetch() {}\n// more\n") // a notice is no evidence

		equal(t, b.run("git switch -qc topic").Told, "")
		contains(t, a.run("true").Told, `from the branch "main" to "topic"`)
		w.Write("g", "one\n")
		contains(t, a.must("stop").Told, "some of your uncommitted work there is gone", "|-two")
		contains(t, a.must("prompt", "prompt", "Go on").Told, "g was changed")
		equal(t, a.run("true").Told, "")
	})
}

func TestNewsStaysWithinItsSize(t *testing.T) {
	many := files{}
	for i := range 40 {
		many[fmt.Sprint("file", i)] = "old text\n"
	}
	withAndWithoutMount(t, many, func(t *testing.T, w *mounttest.Workspace) {
		a := startHarness(w, "pi").session("a")
		a.run("cat file*; for f in file*; do seq -f '%0150g' 30 >> $f; done")
		w.Must("for f in file*; do echo 'new \x1b[2J' > $f; done")
		told := a.run("true").Told
		if len(told) > 9000 || !strings.Contains(told, "more notices") || strings.Contains(told, "\x1b") {
			t.Fatalf("%d bytes:\n%s", len(told), told)
		}
	})
}

func TestA7WhatWasShownDecides(t *testing.T) {
	theirs := edited(settings, "workers = 3", "workers = 30")
	for name, c := range map[string]struct {
		look   func(session)
		next   string
		passes bool
	}{
		"shown, and reverted":        {func(a session) { a.read("f") }, settings, true},
		"shown by a search":          {func(a session) { a.run("grep -rn workers . --exclude-dir=.?*") }, settings, true},
		"shown by a diff":            {func(a session) { a.run("git diff") }, settings, true},
		"shown in part":              {func(a session) { a.must("read", "path", "f", "limit", 3) }, settings, true},
		"other lines shown":          {func(a session) { a.must("read", "path", "f", "limit", 2) }, settings, false},
		"opened, with nothing shown": {func(a session) { a.run("cat f > /dev/null") }, settings, false},
		"something third":            {func(a session) { a.run("head -1 f") }, edited(settings, "workers = 3", "workers = 7"), false},
		"kept unseen":                {func(a session) { a.run("head -1 f") }, edited(theirs, "verbose = 5", "verbose = 0"), true},
	} {
		t.Run(name, func(t *testing.T) {
			withAndWithoutMount(t, files{"f": settings}, func(t *testing.T, w *mounttest.Workspace) {
				a := startHarness(w, "pi").session("a")
				a.read("f")
				w.Write("f", theirs)
				c.look(a)
				w.Must(pause)
				if !c.passes {
					contains(t, a.blocked("f", c.next), "|+workers = 30")
					w.Has("f", theirs)
				}
				a.write("f", c.next) // it has had the diff by now
				w.Has("f", c.next)
			})
		})
	}
}

func TestAReadAndAnOldCopyInOneReply(t *testing.T) {
	withAndWithoutMount(t, files{"f": settings, "g": settings}, func(t *testing.T, w *mounttest.Workspace) {
		a := startHarness(w, "pi", "EARLY=1").session("a")
		a.run("cat f g")
		w.Must(pause + "; sed -i s/3/30/ f g")
		a.read("g")
		w.Must(pause)
		a.write("g", settings)

		began := time.Now()
		a.read("f")
		if result := a.try("write", "path", "f", "content", settings); !result.Blocked && time.Since(began) < 2*time.Second {
			t.Fatal("the old copy was written")
		}
	})
}

func TestA7CommandsOnAMount(t *testing.T) {
	t.Parallel()
	w := mounted(t, files{"f": "count = 1\n"})
	a := startHarness(w, "pi").session("a")
	a.run("cat f")
	w.Write("f", "count = 2\n")
	a.run("cat f")
	a.run("echo 'count = 1' > f")
	w.Write("f", "count = 5\n")
	contains(t, a.try("bash", "command", "cat f > /dev/null; echo 'count = 9' > f").Told, "refused your write", "|+count = 5")
	w.Has("f", "count = 5\n")
}

func TestLinesThatWereNeverShownStay(t *testing.T) {
	withAndWithoutMount(t, files{"f": settings}, func(t *testing.T, w *mounttest.Workspace) {
		w.Must("echo 'secret = 6' >> f")
		a := startHarness(w, "pi").session("a")
		a.must("read", "path", "f", "limit", 2)
		w.Must(pause)
		a.edit("f", "retries = 1", "retries = 9")
		contains(t, a.blocked("f", "retries = 9\ntimeout = 2\n"), "|+secret = 6")
	})
}

func TestEditOfAnUnseenLineKeepsTheRestOfIt(t *testing.T) {
	withAndWithoutMount(t, files{"f": "fetch(1)\n"}, func(t *testing.T, w *mounttest.Workspace) {
		a := startHarness(w, "pi").session("a")
		a.read("f")
		w.Must("echo 'fetch(2)' >> f")
		a.edit("f", "fetch", "load")
		w.Has("f", "load(1)\nload(2)\n")
	})
}

func TestA8CommandWithoutAMount(t *testing.T) {
	t.Parallel()
	w := mounttest.Repo(t, files{"f": settings, "crlf": "a\r\nb\r\n", "old": "moved\n", ".gitignore": "build/\n"})
	w.Must("echo my note > note; dshfs init")
	a, b := startHarness(w, "pi").session("a"), startHarness(w, "opencode").session("b")
	a.read("f")
	b.edit("f", "workers = 3", "workers = 30")
	b.edit("old", "moved", "moved by b")
	w.Must(pause)
	stale := edited(settings, "verbose = 5", "verbose = 0")
	told := a.run("cat > f <<END\n" + stale + "END\nrm note crlf; mv old new; mkdir build; echo 1 > build/out").Told
	contains(t, told, "your command has changed f", "work by opencode", "|-workers = 30")
	told = b.run("true").Told
	contains(t, told, "pi has changed f", "|-workers = 30")
	equal(t, strings.Contains(told, "pi has changed old"), false)
	contains(t, w.Must("dshfs status"), "user lost 1 uncommitted line in note to pi")
	equal(t, credited(w), "opencode f; opencode old; pi crlf; pi f; pi new; pi note")
	contains(t, w.Must("dshfs blame f"), "pi", "verbose = 0")
	equal(t, a.run("dshfs view -- cat f").Output, stale)

	w.Must("dshfs undo --by pi")
	w.Has("f", edited(settings, "workers = 3", "workers = 30"))
	w.Has("note", "my note\n")
	w.Has("crlf", "a\r\nb\r\n")
	b.run("dshfs commit --by me -m workers")
	equal(t, w.Must("git status --porcelain"), "?? note\n")
}

func TestSaveDuringACommandIsNotTakenAsSeen(t *testing.T) {
	t.Parallel()
	w := mounttest.Repo(t, files{"f": settings})
	w.Must("dshfs init; mkfifo ../running ../saved")
	a := startHarness(w, "pi").session("a")
	a.read("f")
	w.Dialogue("bash", "-c", "read < ../running; sed -i s/3/30/ f; echo > ../saved")
	a.run("echo > ../running; read < ../saved")
	a.blocked("f", edited(settings, "verbose = 5", "verbose = 0"))
}

func TestCommandCommitsItsOwnChangeWithoutAMount(t *testing.T) {
	t.Parallel()
	w := mounttest.Repo(t, files{"f": settings})
	w.Must("dshfs init")
	startHarness(w, "pi").session("a").run("sed -i s/3/30/ f && dshfs commit --by me -m workers")
	equal(t, w.Must("git status --porcelain"), "")
}

func TestStashAndPopKeepAuthorsWithoutAMount(t *testing.T) {
	t.Parallel()
	w := mounttest.Repo(t, files{"f": settings})
	w.Must("dshfs init")
	a, b := startHarness(w, "pi").session("a"), startHarness(w, "opencode").session("b")
	a.edit("f", "1", "10")
	b.edit("f", "3", "30")
	w.Must("sed -i s/5/50/ f")
	contains(t, a.run("git stash -q").Told, "has taken out work by opencode, user")
	contains(t, b.run("true").Told, "|-workers = 30")
	equal(t, a.run("git stash pop -q").Told, "")
	w.Must("dshfs undo --by pi")
	w.Has("f", edited(settings, "3", "30", "5", "50"))
}

func TestHooksGuardANestedRepository(t *testing.T) {
	t.Parallel()
	w := mounttest.Repo(t, files{})
	w.Write("nest/f", settings)
	w.Must("dshfs init; cd nest; git init -q; git add f; git commit -qm start")
	a := startHarness(w, "pi").session("a")
	a.read("nest/f")
	w.Must("sed -i s/3/30/ nest/f")
	a.blocked("nest/f", settings)
	w.Must("dshfs log nest/f; test ! -e nest/.dshfs")
}

func TestAnEditCostsTheRenamerOfItsFileNothing(t *testing.T) {
	withAndWithoutMount(t, files{"f": settings}, func(t *testing.T, w *mounttest.Workspace) {
		a, b := startHarness(w, "pi").session("a"), startHarness(w, "opencode").session("b")
		b.run("git mv f g")
		a.edit("g", "workers = 3", "none")
		equal(t, strings.Contains(b.run("true").Told, "is gone"), false)
	})
}

func TestPromptsDoNotTravelWithACopy(t *testing.T) {
	t.Parallel()
	w := mounttest.Repo(t, files{})
	w.Must("dshfs init")
	a := startHarness(w, "pi").session("a")
	a.must("prompt", "prompt", "Use the key hunter2")
	a.run("! grep -r hunter2 .") // its own text is stored while it runs
	contains(t, w.Must("! grep -r hunter2 . && dshfs status"), "hunter2")
}

func TestLossToOutsideIsToldWhoeverFindsIt(t *testing.T) {
	t.Parallel()
	w := mounttest.Repo(t, files{"f": settings})
	w.Must("dshfs init")
	a := startHarness(w, "pi").session("a")
	a.edit("f", "3", "30")
	w.Must("git checkout -q f; dshfs log f")
	contains(t, a.run("true").Told, "is gone", "|-workers = 30")
}

func TestHooksLeaveOtherFoldersAlone(t *testing.T) {
	t.Parallel()
	w := mounttest.Repo(t, files{"f": settings})
	a := startHarness(w, "pi").session("a")
	a.read("f")
	w.Write("f", "theirs\n")
	equal(t, a.write("f", settings).Told, "")
	w.Must("test ! -e .dshfs")

	w.Mount().Unmount()
	a.read("f")
	w.Write("f", "theirs\n")
	a.blocked("f", settings)
}
