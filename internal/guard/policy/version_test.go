package policy

import (
	"fmt"
	"strings"
	"testing"
)

func TestVersionRule(t *testing.T) {
	runRuleTests(t, []ruleTest{
		{name: "a writer whose copy is current passes", want: accepted, story: func(w *world) Verdict {
			vim := w.user("vim")
			vim.reads()
			return vim.tries(mine)
		}},
		{name: "a writer whose copy is outdated is refused", want: Changed, story: func(w *world) Verdict {
			vim := w.user("vim")
			vim.reads()
			w.user("cp").saves(theirs)
			return vim.tries(mine)
		}},
		{name: "it is refused even if its content has the change", want: Changed, story: func(w *world) Verdict {
			return w.user("vim").missesAChange().tries(both)
		}},
		{name: "trying again does not help", want: Changed, story: func(w *world) Verdict {
			vim := w.user("vim").missesAChange()
			vim.tries(mine)
			return vim.tries(mine)
		}},
		{name: "reading again does", want: accepted, story: func(w *world) Verdict {
			vim := w.user("vim").missesAChange()
			vim.reads()
			return vim.tries(both)
		}},
		{name: "a writer's own save does not make it stale", want: accepted, story: func(w *world) Verdict {
			vim := w.user("vim")
			vim.reads()
			vim.saves(mine)
			return vim.tries(both)
		}},
		{name: "a new version with the same bytes makes nobody stale", want: accepted, story: func(w *world) Verdict {
			vim := w.user("vim")
			vim.reads()
			w.touch()
			return vim.tries(mine)
		}},
		{name: "in strict mode it does", options: Options{Strict: true}, want: Changed, story: func(w *world) Verdict {
			vim := w.user("vim")
			vim.reads()
			w.touch()
			return vim.tries(mine)
		}},
		{name: "unless the writer itself has touched the file", options: Options{Strict: true}, want: accepted, story: func(w *world) Verdict {
			vim := w.user("vim")
			vim.reads()
			before := w.copy()
			w.touch()
			Step(w.state, Touched{vim.Writer, "f", before.Version, w.copy().Version})
			return vim.tries(mine)
		}},
		{name: "a file that another actor has deleted does not come back by accident", want: Deleted, story: func(w *world) Verdict {
			a := w.agent("A")
			a.reads()
			w.user("rm").triesToRemove()
			return a.tries(mine)
		}},
		{name: "it comes back at the second try", want: accepted, story: func(w *world) Verdict {
			a := w.agent("A")
			a.reads()
			w.user("rm").triesToRemove()
			a.tries(mine)
			return a.tries(mine)
		}},
		{name: "nobody creates a file that an editor has moved aside to save it", want: Changed, story: func(w *world) Verdict {
			w.file.absence = SetAside
			return w.user("cp").tries(mine)
		}},
		{name: "an editor's read for its backup does not count", want: Changed, story: func(w *world) Verdict {
			vim := w.user("vim").missesAChange()
			vim.reads()
			Step(w.state, Created{vim.Writer, "f~", w.tick()})
			return vim.tries(mine)
		}},
		{name: "a stale tool is refused when it moves the file to a backup", want: Changed, story: func(w *world) Verdict {
			sed := w.user("sed -i.bak").missesAChange()
			d := Step(w.state, sed.attempt(Overwrite))
			return d.JudgeMove(w.file, "f.bak")
		}},
		{name: "a stale editor is not, since it puts its backup back", want: accepted, story: func(w *world) Verdict {
			vim := w.user("vim").missesAChange()
			d := Step(w.state, vim.attempt(Overwrite))
			return d.JudgeMove(w.file, "f~")
		}},
	})
}

func TestWhoseObservationCounts(t *testing.T) {
	runRuleTests(t, []ruleTest{
		{name: "a shell has what its command has read", want: Changed, story: func(w *world) Verdict {
			bash := w.user("bash")
			bash.runs("cat f", process.reads)
			w.user("cp").saves(theirs)
			return bash.tries(mine)
		}},
		{name: "its next command has that too", want: Changed, story: func(w *world) Verdict {
			bash := w.user("bash")
			bash.runs("cat f", process.reads)
			w.user("cp").saves(theirs)
			return bash.child("tee f").tries(mine)
		}},
		{name: "another terminal has not", want: accepted, story: func(w *world) Verdict {
			w.user("bash").runs("cat f", process.reads)
			w.user("cp").saves(theirs)
			return w.user("bash").tries(mine)
		}},
		{name: "a scanner hands nothing up", want: accepted, story: func(w *world) Verdict {
			bash := w.user("bash")
			bash.runs("grep one f", process.reads)
			w.user("cp").saves(theirs)
			return bash.tries(mine)
		}},
		{name: "nor does any program that has read many files", want: accepted, story: func(w *world) Verdict {
			bash := w.user("bash")
			bash.runs("cat *", func(cat process) {
				cat.reads()
				for i := range scannerFiles {
					Step(w.state, Read{cat.Writer, fmt.Sprint("other", i), w.copy()})
				}
			})
			w.user("cp").saves(theirs)
			return bash.tries(mine)
		}},
		{name: "a shell is not made stale by its own command's save", want: accepted, story: func(w *world) Verdict {
			bash := w.user("bash")
			bash.runs("cat f", process.reads)
			bash.runs("cp new f", func(cp process) { cp.saves(theirs) })
			return bash.tries(mine)
		}},
		{name: "nor by a reader that outlives such a save", want: accepted, story: func(w *world) Verdict {
			bash := w.user("bash")
			tail := bash.child("tail -f f")
			tail.reads()
			bash.runs("cp new f", func(cp process) { cp.saves(theirs) })
			tail.exits()
			return bash.tries(mine)
		}},
		{name: "an append does not bring an outdated copy up to date", want: Changed, story: func(w *world) Verdict {
			bash := w.user("bash").missesAChange()
			bash.triesToAppend("six = 6\n")
			return bash.tries(mine)
		}},
		{name: "a person may remove a file that their terminal once showed", want: accepted, story: func(w *world) Verdict {
			return w.user("bash").missesAChange().child("rm f").triesToRemove()
		}},
		{name: "an agent may not", want: Changed, story: func(w *world) Verdict {
			return w.agent("A").missesAChange().child("rm f").triesToRemove()
		}},
		{name: "a read follows the file that its reader renames", want: Changed, story: func(w *world) Verdict {
			bash := w.user("bash")
			Step(w.state, Read{bash.Writer, "old", w.copy()})
			Step(w.state, Renamed{bash.Writer, "old", "f", w.copy()})
			w.user("cp").saves(theirs)
			return bash.tries(mine)
		}},
		{name: "everybody's reads follow a folder's rename", want: Changed, story: func(w *world) Verdict {
			vim := w.user("vim")
			Step(w.state, Read{vim.Writer, "old/f", w.copy()})
			Step(w.state, FolderRenamed{w.user("mv").Writer, map[string]string{"old/f": "f"}, w.tick()})
			w.user("cp").saves(theirs)
			return vim.tries(mine)
		}},
		{name: "what a language server reports outweighs its editor's reads", want: Changed, story: func(w *world) Verdict {
			nvim := w.user("nvim")
			Step(w.state, Buffered{nvim.child("dshfs lsp").Writer, "f", w.copy()})
			w.user("cp").saves(theirs)
			nvim.reads()
			w.pause()
			return nvim.tries(mine)
		}},
	})
}

func TestRefusalNamesTheAuthorsAndWhatTheWriterHadSeen(t *testing.T) {
	w := newWorld(t, Options{})
	vim := w.user("vim").missesAChange()
	a := w.agent("A")
	a.reads()
	a.saves(both)

	v := vim.tries(mine)
	if got := fmt.Sprint(v.Against); got != "[A (claude) user (cp)]" {
		t.Errorf("it is against %s", got)
	}
	if v.Seen.Content != committed {
		t.Errorf("its diff starts from %q", v.Seen.Content)
	}
}

func TestStatedIntent(t *testing.T) {
	w := newWorld(t, Options{})
	outdated := w.copy().State()
	w.user("cp").saves(theirs)
	for name, c := range map[string]struct {
		intent Intent
		want   Reason
	}{
		"expects the current state": {Intent{Expect: w.copy().State()}, accepted},
		"expects an outdated state": {Intent{Expect: outdated}, Changed},
		"expects no file":           {Intent{}, Exists},
		"knows only a part":         {Intent{Expect: w.copy().State(), Unread: true}, Unread},
		"sets no condition":         {Intent{Expect: outdated, Unconditional: true}, accepted},
	} {
		attempt := w.agent("A").attempt(Replace)
		attempt.Intent = &c.intent
		d := Step(w.state, attempt)
		if got := d.JudgeWhole(w.file, asText(mine)).Reason; got != c.want {
			t.Errorf("a writer that %s: got %q, want %q", name, got, c.want)
		}
	}
}

func TestMergeModeMergesEachSaveOfAStaleBuffer(t *testing.T) {
	w := newWorld(t, Options{Merge: true})
	vim := w.user("vim").missesAChange()
	if v := vim.tries(mine); v.Merged != both {
		t.Fatalf("the first save: got %+v", v)
	}
	if v := vim.tries("zero = 0\n" + mine); v.Merged != "zero = 0\n"+both {
		t.Fatalf("the second save: got %+v", v)
	}
	if v := vim.tries(strings.Replace(mine, "four = 4", "four = 40", 1)); v.Reason != Unmergeable {
		t.Fatalf("a save that touches their change: got %+v", v)
	}
}
