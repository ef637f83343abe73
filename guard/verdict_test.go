package guard

import (
	"slices"
	"strings"
	"testing"

	"github.com/dshfs/dshfs/internal/guard/policy"
	"github.com/dshfs/dshfs/internal/guard/save"
)

// The verdicts as the guard gives them, with the file and its past loaded from the disk and from history.

func TestStaleWriterIsRefusedOnceOnRecordUntilAllowed(t *testing.T) {
	inWorld(t, Options{}, func(t *testing.T, w *world) {
		p := w.user("vim").missesAChange()
		p.isRefused(both, policy.Changed)
		if usage, _ := w.History.Usage(); usage.Changes != 2 {
			t.Errorf("the kernel's retry was recorded too: %+v", usage)
		}
		check(t, w.Allow("f"))
		p.saves(mine)
	})
}

func TestWhatCountsAsSeen(t *testing.T) {
	refused := func(p process) { p.read(); p.isRefused(mine, policy.Undoes) }
	for name, c := range map[string]struct {
		evidence      func(process)
		agent, person bool
	}{
		"a read that is part of the save":   {process.read, false, false},
		"a read that is no part of a save":  {func(p process) { p.read(); p.pause() }, false, true},
		"a test that reads it":              {func(p process) { p.run("python3 test.py", process.read); p.pause() }, false, false},
		"its own save keeps the change":     {func(p process) { p.read(); p.saves(theirs + "more\n"); p.pause() }, false, true},
		"a refusal alone":                   {func(p process) { refused(p); p.pause() }, false, false},
		"a refusal, and a test":             {func(p process) { refused(p); p.run("python3 test.py", process.read); p.pause() }, false, false},
		"a refusal, and a read":             {func(p process) { refused(p); p.read(); p.pause() }, true, true},
		"a refusal, and why":                {func(p process) { refused(p); p.run("dshfs", func(c process) { c.Why(c.writer(), "") }) }, true, true},
		"a refusal, and the hook":           {func(p process) { refused(p); p.NewRefusals(p.writer()) }, true, false},
		"a report that the lines are shown": {func(p process) { p.Show(p.writer(), "f", p.mark("f"), false) }, true, true},
	} {
		for who, passes := range map[string]bool{"agent": c.agent, "vim": c.person, "python3 notebook.py": c.person} {
			t.Run(name+", "+who, func(t *testing.T) {
				inWorld(t, Options{}, func(t *testing.T, w *world) {
					p := w.agent("A")
					if who != "agent" {
						p = w.user(who)
					}
					c.evidence(p.missesAChange())
					p.read()
					if passes {
						p.saves(mine)
					} else {
						p.isRefused(mine, policy.Undoes)
					}
				})
			})
		}
	}
}

func TestBeingToldCoversNoLaterChange(t *testing.T) {
	inWorld(t, Options{}, func(t *testing.T, w *world) {
		a := w.agent("A").missesAChange()
		a.isRefused(mine, policy.Changed)
		w.user("cp").saves(theirs + "later = 0\n")
		w.NewRefusals(a.writer())
		a.read()
		a.isRefused(mine, policy.Undoes)
		a.saves(mine + "later = 0\n")
	})
}

func TestAgentMustReadOthersWorkBeforeItReplacesIt(t *testing.T) {
	inWorld(t, Options{}, func(t *testing.T, w *world) {
		w.user("cp").saves(theirs)
		a := w.agent("A")
		a.isRefused(mine, policy.OthersWork)
		a.read()
		a.isRefused(mine, policy.Replaces)
		a.read()
		a.saves(both)
	})
}

func TestRemovalTakesBackEverything(t *testing.T) {
	inWorld(t, Options{}, func(t *testing.T, w *world) {
		a := w.agent("A").missesAChange()
		a.read()
		a.pause()
		a.run("rm f", func(rm process) {
			if err := w.Remove(rm.writer(), "f", func() error { return w.Root.Remove("f") }); !IsRefusal(err) {
				t.Errorf("got %v", err)
			}
		})
		a.isRefused("", policy.Undoes)
	})
}

func TestToolThatPatchesIsSparedAndTheLoserIsTold(t *testing.T) {
	inWorld(t, Options{}, func(t *testing.T, w *world) {
		a, b := w.agent("A"), w.agent("B")
		a.read()
		b.saves(theirs)
		a.run("python3 -c code", func(p process) { p.read(); p.isRefused(mine, policy.Undoes) })
		a.run("python3 fix.py", func(p process) { p.read(); p.saves(mine) })
		losses := w.NewLosses("B")
		if len(losses) != 1 || !slices.Equal(losses[0].Lines, []string{"-theirs = 0"}) || w.NewLosses("B") != nil {
			t.Errorf("got %+v", losses)
		}
	})
}

func TestOutputsAreNotWork(t *testing.T) {
	inWorld(t, Options{}, func(t *testing.T, w *world) {
		a, b := w.agent("A"), w.agent("B")
		generate := func(p process, content string) {
			p.run("make", func(p process) { p.run("sh -c recipe", func(p process) { p.saves(content) }) })
		}
		generate(a, "first\n")
		a.read()
		generate(b, "second\n")
		generate(a, "third\n")
		b.run("python3 other.py", func(p process) { p.isRefused("other\n", policy.OthersWork) })
		if losses := w.RecentLosses(); losses != nil {
			t.Errorf("got %+v", losses)
		}
	})
}

func TestTwoUnlistedAgentsAreNotOneTool(t *testing.T) {
	inWorld(t, Options{}, func(t *testing.T, w *world) {
		a := w.start(nil, *w.agent("A").id.Image(), "python3 harness.py")
		b := w.start(nil, *w.agent("B").id.Image(), "python3 harness.py")
		a.saves(mine)
		b.isRefused(theirs, policy.OthersWork)
	})
}

func TestMergeModeMergesAStaleSaveUnlessItOverlaps(t *testing.T) {
	inWorld(t, Options{Merge: true}, func(t *testing.T, w *world) {
		p := w.user("vim").missesAChange()
		check(t, p.save(mine))
		w.has("f", both)
		p.isRefused(strings.Replace(mine, "four = 4", "four = 40", 1), policy.Unmergeable)
	})
}

func TestStrictModeWantsAReadBeforeEveryOverwrite(t *testing.T) {
	inWorld(t, Options{Strict: true}, func(t *testing.T, w *world) {
		p := w.user("bash")
		p.isRefused(mine, policy.Unread)
		p.run("cat f", process.read)
		p.saves(mine)
	})
}

func TestSlowSave(t *testing.T) {
	for name, c := range map[string]struct {
		meanwhile  func(*world)
		rest, want string
	}{
		"is judged whole":      {func(*world) {}, theirs, "header\n" + theirs},
		"is refused whole":     {func(*world) {}, text, theirs},
		"loses to a later one": {func(w *world) { w.user("cp").saves("later\n") }, theirs, "later\n"},
	} {
		t.Run(name, func(t *testing.T) {
			inWorld(t, Options{}, func(t *testing.T, w *world) {
				a := w.agent("A").missesAChange()
				a.run("bash", func(p process) {
					p.read()
					s, err := p.open()
					check(t, err)
					s.Changing(nil)
					check(t, s.Write([]byte("header\n"), 0))
					check(t, s.Flush(func() bool { return false }))
					if s.Expire() != Suspend {
						t.Fatal("the header would be judged, or published")
					}
					s.Suspend()
					c.meanwhile(w)
					_ = s.Write([]byte(c.rest), int64(len("header\n")))
					_, err = s.Commit(false)
					w.has("f", c.want)
					conflicts, _ := w.History.ConflictIDs()
					if refused := !strings.HasPrefix(c.want, "header"); IsRefusal(err) != refused || len(conflicts) == 1 != refused {
						t.Errorf("got %v, and the conflicts %v", err, conflicts)
					}
				})
			})
		})
	}
}

func TestOpenSaveMakesAReaderStale(t *testing.T) {
	inWorld(t, Options{}, func(t *testing.T, w *world) {
		reader := w.user("vim")
		reader.read()
		s, err := w.user("make").open()
		check(t, err)
		defer s.Commit(false) //nolint:errcheck // the test is over
		if s.Expire() != Publish || s.State() != save.Begun {
			t.Error("a log must be published as it stands")
		}
		if err := s.JudgeOtherWriter(reader.writer(), policy.Replace); !IsRefusal(err) {
			t.Errorf("got %v", err)
		}
		check(t, s.JudgeOtherWriter(w.user("cp").writer(), policy.Replace))
	})
}

func TestOldCopyOfAGeneratedFileIsRefusedUnlessAToolMakesIt(t *testing.T) {
	const mark = "# This file is @generated by Cargo.\n"
	inWorld(t, Options{}, func(t *testing.T, w *world) {
		w.user("cp").saves(mark + text)
		a := w.agent("A")
		a.read()
		a.pause()
		w.user("cp").saves(mark + theirs)
		a.read()
		a.pause()
		a.isRefused(mark+mine, policy.Undoes)
		a.run("cp", func(p process) { p.isRefused(mark+mine, policy.Undoes) })
		a.run("python3 gen.py", func(p process) { p.read(); p.read(); p.saves(mark + mine) })
		w.agent("B").run("cp", func(p process) { p.saves(mark + theirs) })
	})
}

func TestEarlierFileOfTheSameNameHoldsNoUnseenChange(t *testing.T) {
	inWorld(t, Options{}, func(t *testing.T, w *world) {
		a, b := w.agent("A"), w.agent("B")
		a.read()
		a.saves(theirs)
		a.pause()
		check(t, w.Remove(a.writer(), "f", func() error { return w.Root.Remove("f") }))
		for _, content := range []string{text + "more = 1\n", text} {
			b.pause()
			_, err := w.Put(b.writer(), "f", []byte(content), 0, Intent{Unconditional: true})
			check(t, err)
		}
		b.saves(theirs + "more = 2\n")
	})
}
