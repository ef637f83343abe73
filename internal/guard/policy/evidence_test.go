package policy

import (
	"strings"
	"testing"
)

// In each story a writer has missed a change, does something, and then takes that change back.
func TestWhatCountsAsSeen(t *testing.T) {
	refused := func(p process) Verdict {
		p.reads()
		return p.tries(mine)
	}
	for _, c := range []struct {
		name              string
		does              func(p process)
		byAgent, byPerson bool
	}{
		{"a read that is part of the save", func(p process) {}, false, false},
		{"a read that is not part of a save", func(p process) { p.reads(); p.pause() }, false, true},
		{"a test's read", func(p process) { p.runs("python3 test.py", process.reads); p.pause() }, false, false},
		{"its own save that keeps the change", func(p process) { p.reads(); p.saves(theirs + "more\n"); p.pause() }, false, true},
		{"a refusal alone", func(p process) { refused(p); p.pause() }, false, false},
		{"a refusal and then a read", func(p process) { refused(p); p.pause(); p.reads(); p.pause() }, true, true},
		{"a refusal and its diff", func(p process) { p.getsDiff(refused(p)) }, true, true},
		{"a report that the file was shown", process.isShown, true, true},
	} {
		for who, seen := range map[string]bool{"an agent": c.byAgent, "an editor": c.byPerson} {
			t.Run(c.name+" by "+who, func(t *testing.T) {
				w := newWorld(t, Options{})
				p := w.user("vim")
				if who == "an agent" {
					p = w.agent("A")
				}
				c.does(p.missesAChange())
				want := Undoes
				if seen {
					want = accepted
				}
				if got := refused(p).Reason; got != want {
					t.Errorf("got %q, want %q", got, want)
				}
			})
		}
	}
}

func TestLimitsOfEvidence(t *testing.T) {
	runRuleTests(t, []ruleTest{
		{name: "a diff covers no later change", want: Undoes, story: func(w *world) Verdict {
			a := w.agent("A").missesAChange()
			a.getsDiff(a.tries(mine))
			w.user("cp").saves(theirs + "later = 0\n")
			a.reads()
			return a.tries(mine)
		}},
		{name: "emacs reads a changed file without reloading its buffer", want: Undoes, story: func(w *world) Verdict {
			emacs := w.user("emacs").rereadsWithoutLooking()
			w.pause()
			return emacs.tries(mine)
		}},
		{name: "one agent's diff is not another's", want: Undoes, story: func(w *world) Verdict {
			a, b := w.agent("A"), w.agent("B")
			b.reads()
			a.getsDiff(a.missesAChange().tries(mine))
			b.reads()
			return b.tries(mine)
		}},
	})
}

// reportingAgent returns an agent whose harness reports all that its model is shown. It has missed a change.
func (w *world) reportingAgent() process {
	a := w.agent("A")
	Step(w.state, Reporting{a.Writer, w.tick()})
	a.isShown()
	return a.rereadsWithoutLooking()
}

func TestReportsOfWhatTheModelWasShown(t *testing.T) {
	runRuleTests(t, []ruleTest{
		{name: "a line that was shown may be removed", want: accepted, story: func(w *world) Verdict {
			a := w.reportingAgent()
			a.isShownLines("5: theirs = 0\n")
			return a.tries(mine)
		}},
		{name: "being shown other lines does not help", want: Undoes, story: func(w *world) Verdict {
			a := w.reportingAgent()
			a.isShownLines("1: one = 1\n")
			return a.tries(mine)
		}},
		{name: "a line that was not shown may not even get a third value", want: Undoes, story: func(w *world) Verdict {
			return w.reportingAgent().tries(strings.Replace(theirs, "theirs = 0", "theirs = 1", 1))
		}},
		{name: "an output that the model has not got yet does not cover the same reply's write", want: Undoes, story: func(w *world) Verdict {
			a := w.reportingAgent()
			Step(w.state, AboutToShow{a.Writer, "f", w.tick()})
			a.isShown()
			return a.tries(mine)
		}},
		{name: "it covers a later write", want: accepted, story: func(w *world) Verdict {
			a := w.reportingAgent()
			Step(w.state, AboutToShow{a.Writer, "f", w.tick()})
			a.isShown()
			w.pause()
			return a.tries(mine)
		}},
	})
}

// restart replaces the state with one that is built from its records, as a new daemon does.
func (w *world) restart() {
	old := w.state
	w.state = NewState(old.Options)
	for key := range old.Keys() {
		if record, worthKeeping := key.Record(); worthKeeping {
			Step(w.state, record)
		}
	}
}

func TestWhatOutlivesTheState(t *testing.T) {
	runRuleTests(t, []ruleTest{
		{name: "a stale editor is stale after a restart", want: Changed, story: func(w *world) Verdict {
			vim := w.user("vim").missesAChange()
			w.restart()
			return vim.tries(mine)
		}},
		{name: "an agent's unseen change is unseen after a restart", want: Undoes, story: func(w *world) Verdict {
			a := w.agent("A").rereadsWithoutLooking()
			w.restart()
			return a.tries(mine)
		}},
		{name: "stored knowledge has what the model was shown", want: accepted, story: func(w *world) Verdict {
			a := w.reportingAgent()
			a.isShownLines("theirs = 0\n")
			knowledge := w.state.Knowledge("A")
			w.state = NewState(Options{})
			Step(w.state, Recalled{"A", knowledge})
			a.reads()
			return a.tries(mine)
		}},
		{name: "a sweep keeps the observations of a file that exists", want: Changed, story: func(w *world) Verdict {
			vim := w.user("vim").missesAChange()
			w.state.Sweep(func(string) bool { return false })
			return vim.tries(mine)
		}},
	})
}
