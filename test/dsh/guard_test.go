//go:build linux

package dsh_test

import (
	"fmt"
	"os"
	"strings"
	"sync/atomic"
	"syscall"
	"testing"

	"golang.org/x/sys/unix"

	"github.com/dshfs/dshfs/test/support/mounttest"
	. "github.com/dshfs/dshfs/test/support/scripted"
)

func mountedAndNot(t *testing.T, test func(t *testing.T, u *user)) {
	for name, mounted := range map[string]bool{"mounted": true, "unmounted": false} {
		t.Run(name, func(t *testing.T) {
			u := newUser(t)
			u.inRepository(mounted)
			test(t, u)
		})
	}
}

// bob is another dsh, which edits f while the model thinks.
func (u *user) bob(old, replacement string) func() {
	other := *u
	other.env = append([]string{"DSH_HOME=" + u.root + "/bob"}, u.env...)
	other.script(read("f"), edit("f", old, replacement))
	r := other.command("--as", "bob", "task")
	return func() {
		if err := r.Run(); err != nil || strings.Contains(r.stderr.String(), "Error") {
			u.t.Errorf("bob: %v: %s", err, &r.stderr)
		}
	}
}

func editor(command, path string, args Args) Reply {
	args["command"], args["path"] = command, path
	return Use("str_replace_editor", args)
}

const staleByBob = "^Error: FS_STALE_VERSION: f: [^\n]*bob.*\n-two\n\\+TWO\n"

func TestT1StaleChangeCostsOneRoundTrip(t *testing.T) {
	for name, c := range map[string]struct{ stale, fresh Reply }{
		"edit":        {edit("f", "no such text", "x"), edit("f", "one", "ONE")},
		"write":       {write("f", "ONE\ntwo\n"), write("f", "ONE\nTWO\n")},
		"str_replace": {editor("str_replace", "f", Args{"old_str": "no such text"}), editor("str_replace", "f", Args{"old_str": "one", "new_str": "ONE"})},
		"insert":      {editor("insert", "f", Args{"insert_line": 9, "new_str": "x"}), write("f", "ONE\nTWO\n")},
	} {
		t.Run(name, func(t *testing.T) {
			mountedAndNot(t, func(t *testing.T, u *user) {
				u.write("f", "one\ntwo\n")
				expect(t, u.play(read("f"), c.stale.Once(u.bob("two", "TWO")), c.fresh), ok, staleByBob, ok)
				u.expectFile("f", "ONE\nTWO\n")
			})
		})
	}
}

func TestResultCountsOnlyOnceTheModelHasSeenIt(t *testing.T) {
	mountedAndNot(t, func(t *testing.T, u *user) {
		u.write("f", "one\ntwo\n")
		blind := Together(write("f", "a"), write("f", "b"), read("f"), write("f", "c"))
		expect(t, u.play(read("f"), blind.Once(u.bob("two", "TWO"))), ok, staleByBob, staleByBob, ok, staleByBob)
		u.expectFile("f", "one\nTWO\n")

		expect(t, u.play(Together(read("f"), edit("f", "one", "1"), edit("f", "TWO", "2")), write("f", "mine")), ok, ok, ok, ok)
	})
}

func TestPartialReadDoesNotLetTheShellOverwriteOthersWork(t *testing.T) {
	u := newUser(t)
	u.inRepository(true)
	u.write("f", "one\ntwo\n")
	u.bob("two", "TWO")()
	expect(t, u.play(Use("read", Args{"file_path": "f", "limit": 1}), bash("sleep 2.1; echo mine > f")), ok, "FS_NOT_OBSERVED")
	u.expectFile("f", "one\nTWO\n")
}

func TestT3PartialReadPermitsNoOverwrite(t *testing.T) {
	var text string
	for n := 1; n <= 1000; n++ {
		text += fmt.Sprintf("line %d\n", n)
	}
	lines := func(offset, limit int) Reply {
		return Use("read", Args{"file_path": "f", "offset": offset, "limit": limit})
	}
	mountedAndNot(t, func(t *testing.T, u *user) {
		u.write("f", text)
		expect(t, u.play(lines(1, 1).Once(u.bob("line 900\n", "theirs\n")), write("f", text), write("f", text)),
			"1: line 1\n\n", "FS_NOT_OBSERVED.*lines 2-1000", "FS_NOT_OBSERVED")
		// Nor does a partial read renew an earlier whole read.
		expect(t, u.play(read("f"), lines(1, 1).Once(u.bob("line 901\n", "more\n")), write("f", text)), ok, ok, "FS_STALE_VERSION.*\\+more")
		expect(t, []string{u.read("f")}, "theirs\nmore\n")
		expect(t, u.play(lines(1, 1), edit("f", "more", "MORE"), lines(500, 600), lines(1, 499), write("f", "new")), ok, ok, ok, ok, ok)
	})
}

func TestT4EveryOtherByteStays(t *testing.T) {
	contents := []string{"a\r\nword\r\nb\r\n", "a\r\nword\nb\r\nc\n", "\ufeffword\n", "a\nword", "caf\xe9 word\n"}
	mountedAndNot(t, func(t *testing.T, u *user) {
		var calls []Reply
		for i, content := range contents {
			u.write(fmt.Sprint(i), content)
			calls = append(calls, read(fmt.Sprint(i)), edit(fmt.Sprint(i), "word", "WORD"))
		}
		expect(t, u.play(calls...), "!\r", ok, ok, ok, "\n1: word", ok, ok, ok, "FS_NOT_TEXT", "FS_NOT_TEXT")
		for i, content := range contents[:4] {
			u.expectFile(fmt.Sprint(i), strings.Replace(content, "word", "WORD", 1))
		}
		u.expectFile("4", contents[4])

		u.write("f", "\ufeffa\r\nb")
		expect(t, u.play(read("f"), write("f", "x\ny"), editor("insert", "f", Args{"insert_line": 0, "new_str": "w"}),
			editor("insert", "f", Args{"insert_line": 3, "new_str": "z\n"})), ok, ok, ok, ok)
		u.expectFile("f", "\ufeffw\r\nx\r\ny\r\nz")
	})
}

func TestT5LinksAndMetadataStay(t *testing.T) {
	mountedAndNot(t, func(t *testing.T, u *user) {
		for _, name := range []string{"target", "first", "script", "tagged"} {
			u.write(name, "old")
		}
		u.check(os.Symlink("target", u.path("symlink")))
		u.check(os.Link(u.path("first"), u.path("second")))
		u.check(os.Chmod(u.path("script"), 0o755))
		u.check(unix.Setxattr(u.path("tagged"), "user.tag", []byte("kept"), 0))
		calls := []Reply{write("dir/new", "new")}
		for _, name := range []string{"symlink", "first", "script", "tagged"} {
			calls = append(calls, read(name), edit(name, "old", "new"))
		}
		defer syscall.Umask(syscall.Umask(0o027))
		u.play(calls...)

		for _, name := range []string{"target", "second", "script", "tagged", "dir/new"} {
			u.expectFile(name, "new")
		}
		for name, want := range map[string]os.FileMode{"symlink": os.ModeSymlink | 0o777, "script": 0o755, "dir/new": 0o640} {
			if info, err := os.Lstat(u.path(name)); err != nil || info.Mode() != want {
				t.Errorf("%s: %v, %v", name, info, err)
			}
		}
		if n, err := unix.Getxattr(u.path("tagged"), "user.tag", nil); n != len("kept") {
			t.Error("the attribute is gone:", err)
		}
	})
}

func TestT6NameInAnotherNormalForm(t *testing.T) {
	const nfd, nfc = "cafe\u0301.txt", "caf\u00e9.txt"
	mountedAndNot(t, func(t *testing.T, u *user) {
		u.write(nfd, "old")
		expect(t, u.play(read(nfc), edit(nfc, "old", "mid"), write(nfc, "new")), "old", ok, ok)
		u.expectFile(nfd, "new")
		u.expectFile(nfc, "(missing)")
	})
}

func TestT7ObservationsSurviveResume(t *testing.T) {
	mountedAndNot(t, func(t *testing.T, u *user) {
		u.write("f", "one\ntwo\n")
		u.write("g", "old")
		u.play(read("f"), read("g"))
		u.bob("two", "TWO")()
		u.script(edit("g", "old", "new"), edit("f", "one", "ONE"), edit("f", "one", "ONE"))
		u.dsh("--continue", "more")
		requests := u.server.Requests()
		expect(t, append(u.results(), requests[0].Told(), requests[1].Told()), ok, staleByBob, ok, "f was changed by bob[^\n]*$", "^$")
		u.expectFile("f", "ONE\nTWO\n")
	})
}

func TestT8NoAcknowledgedEditIsLost(t *testing.T) {
	agents, edits := 4, 250
	if mounttest.Race {
		edits = 50 // the detector makes the full run take over a minute
	}
	mountedAndNot(t, func(t *testing.T, u *user) {
		u.configure("- {id: loop, config: {maxSteps: 0, maxRepeats: 0}}\n- {id: model, config: {contextWindow: 12000}}")
		u.write("f", "end\n")
		var runs []*run
		var refusals atomic.Int32
		for agent := range agents {
			done := 0
			u.server = Start(t, func(q *Request) Reply {
				if q.Number == 0 {
					return read("f")
				} else if strings.Contains(q.Told(), "call no tool") {
					return Say("notes")
				}
				switch result := q.Results()[0]; {
				case result == "f is updated.":
					done++
				case strings.Contains(result, "FS_STALE_VERSION"):
					refusals.Add(1)
				case q.Number > 1:
					return Error(400, result)
				}
				if done == edits {
					return Say("done")
				}
				return edit("f", "end\n", fmt.Sprintf("%d-%d\nend\n", agent, done))
			})
			runs = append(runs, u.command("-q", "task"))
			u.check(runs[agent].Start())
		}
		for _, r := range runs {
			r.exits(0)
		}
		text := "\n" + u.read("f")
		for i := range agents * edits {
			if line := fmt.Sprintf("\n%d-%d\n", i%agents, i/agents); strings.Count(text, line) != 1 {
				t.Fatalf("%q is there %d times", line, strings.Count(text, line))
			}
		}
		t.Log(refusals.Load(), "refusals")
		if refusals.Load() == 0 {
			t.Error("the agents never met")
		}
	})
}

func TestTouchIsNoChange(t *testing.T) {
	mountedAndNot(t, func(t *testing.T, u *user) {
		u.write("f", "old")
		expect(t, u.play(read("f"), edit("f", "old", "new").Once(func() { u.write("f", "old") })), ok, ok)
	})
}

func TestUnseenDeletedAndOutsideChanges(t *testing.T) {
	mountedAndNot(t, func(t *testing.T, u *user) {
		u.write("f", "theirs\n")
		expect(t, u.play(
			edit("f", "theirs", "x"), write("f", "x"), write("f", "theirs\nmine\n"),
			write("f", "y").Once(func() { u.write("f", "by hand\n") }),
			write("f", "z").Once(func() { u.check(os.Remove(u.path("f"))) }), edit("f", "a", "b"), write("f", "back"),
			read("g"), write("g", "x").Once(func() { u.write("g", "first\n") }),
		), "FS_NOT_OBSERVED", "FS_NOT_OBSERVED.*\\+theirs", ok, "FS_STALE_VERSION.*\\+by hand",
			"FS_STALE_VERSION.*deleted", "FS_NOT_FOUND", ok, "FS_NOT_FOUND", "FS_NOT_OBSERVED.*\\+first")
		u.expectFile("f", "back")
	})
}

func TestLongDiffDoesNotCountAsSeen(t *testing.T) {
	u := newUser(t)
	u.write("f", "short\n")
	long := strings.Repeat("a line that somebody else wrote\n", 1000)
	expect(t, u.play(read("f"), write("f", "x").Once(func() { u.write("f", long) }), write("f", "y")), ok, "read the file", "FS_STALE_VERSION")
	u.expectFile("f", long)
}

func TestReadAndViewLimits(t *testing.T) {
	u := newUser(t)
	u.write("many", strings.Repeat("x\n", 2500))
	u.write("wide", strings.Repeat(strings.Repeat("x", 999)+"\n", 100))
	u.write("long", strings.Repeat("é", 3000))
	u.write("d/empty", "")
	u.write("d/e/f/deep", "a\na\n")
	u.check(syscall.Mkfifo(u.path("fifo"), 0o644))
	expect(t, u.play(
		read("many"), read("wide"), read("long"), write("long", "x"), Use("read", Args{"file_path": "long", "limit": 1}), write("long", "x"),
		read("d/empty"), write("d/empty", "x"), Use("read", Args{"file_path": "many", "offset": 2501}), read("d"), read("fifo"), read(""),
		editor("view", "d", Args{}), editor("view", "d/e/f/deep", Args{"view_range": []int{2, -1}}), editor("view", "many", Args{"view_range": []int{3}}),
		edit("d/e/f/deep", "a", "b"), Use("edit", Args{"file_path": "d/e/f/deep", "old_string": "a", "new_string": "b", "replace_all": true}),
		editor("create", "d/empty", Args{"file_text": ""}), editor("create", "new", Args{}),
	),
		"Lines 1-2000 of 2500", "Lines 1-51 of 100", "cut; the line has 6000 bytes", "FS_NOT_OBSERVED.*lines 1 ", "!cut", ok,
		"at line 0", ok, "FS_NOT_FOUND.*2500", "FS_NOT_REGULAR_FILE", "FS_NOT_REGULAR_FILE", "FS_NOT_FOUND",
		"^d\td/e\nd\td/e/f\nf\td/empty\n$", "^     2  a\n", "INVALID_ARGS", "FS_AMBIGUOUS_EDIT", ok, "FS_NOT_OBSERVED", "INVALID_ARGS")
}

func TestE8RevertOfWhatTheHarnessHasShown(t *testing.T) {
	u := newUser(t)
	u.inRepository(true)
	u.write("f", "one\ntwo\n")
	expect(t, u.play(read("f"), read("f").Once(u.bob("two", "TWO")), bash(`printf 'one\ntwo\n' > f`)), ok, "TWO", ok)
	u.expectFile("f", "one\ntwo\n")
}

func TestV12SessionIsToldOfItsLostLines(t *testing.T) {
	u := newUser(t)
	u.inRepository(true)
	u.write("f", "one\n")
	u.write("g", "other\n")
	expect(t, u.play(read("f"), edit("f", "one", "mine"), read("g").Once(u.bob("mine", "theirs")), read("g")),
		ok, ok, "bob.* has changed f.*\n[|]-mine\n", "!mine")
}
