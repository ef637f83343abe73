package policy

import (
	"fmt"
	"strings"
	"testing"
)

// rereadsWithoutLooking has p miss a change and then open the file again, as a harness does before it writes.
// That satisfies the version rule, so the content rule decides.
func (p process) rereadsWithoutLooking() process {
	p.missesAChange().reads()
	return p
}

func TestContentRule(t *testing.T) {
	runRuleTests(t, []ruleTest{
		{name: "a save that takes back an unseen change is refused", want: Undoes, story: func(w *world) Verdict {
			return w.agent("A").rereadsWithoutLooking().tries(mine)
		}},
		{name: "an editor's is too", want: Undoes, story: func(w *world) Verdict {
			return w.user("vim").rereadsWithoutLooking().tries(mine)
		}},
		{name: "a save that keeps the change passes", want: accepted, story: func(w *world) Verdict {
			return w.agent("A").rereadsWithoutLooking().tries(both)
		}},
		{name: "the change may be indented anew", want: accepted, story: func(w *world) Verdict {
			return w.agent("A").rereadsWithoutLooking().tries(strings.Replace(both, "theirs", "\ttheirs", 1))
		}},
		{name: "emptying the file takes back every change", want: Undoes, story: func(w *world) Verdict {
			return w.agent("A").rereadsWithoutLooking().tries("")
		}},
		{name: "so does removing it", want: Undoes, story: func(w *world) Verdict {
			return w.agent("A").rereadsWithoutLooking().triesToRemove()
		}},
		{name: "a writer may take back its own change", want: accepted, story: func(w *world) Verdict {
			a := w.agent("A")
			a.reads()
			w.pause()
			a.saves(theirs)
			return a.tries(mine)
		}},
		{name: "a change from before the writer's first read is not unseen", want: accepted, story: func(w *world) Verdict {
			w.user("cp").saves(theirs)
			a := w.agent("A")
			a.reads()
			w.pause()
			return a.tries(mine)
		}},
		{name: "putting back a line that another has removed is refused", want: Undoes, story: func(w *world) Verdict {
			a := w.agent("A")
			a.reads()
			w.pause()
			w.user("cp").saves(strings.Replace(committed, "four = 4\n", "", 1))
			a.reads()
			return a.tries(mine)
		}},
		{name: "a third value for a line passes, as a counter needs", want: accepted, story: func(w *world) Verdict {
			a := w.agent("A")
			a.reads()
			w.pause()
			w.user("cp").saves(mine)
			a.reads()
			return a.tries(strings.Replace(mine, "100", "101", 1))
		}},
		{name: "an editor keeps no counter", want: Undoes, story: func(w *world) Verdict {
			vim := w.user("vim")
			vim.reads()
			w.pause()
			w.user("cp").saves(mine)
			vim.reads()
			return vim.tries(strings.Replace(mine, "100", "101", 1))
		}},
		{name: "a change is protected however many have followed it", want: Undoes, story: func(w *world) Verdict {
			a := w.agent("A").missesAChange()
			text := theirs
			for i := range maxLookBack + 1 {
				text = theirs + fmt.Sprintf("count = %d\n", i)
				w.user("cp").saves(text)
			}
			a.reads()
			return a.tries(strings.Replace(text, "theirs = 0\n", "", 1))
		}},
		{name: "a stash and its pop do not make the writer's lines another's", want: accepted, story: func(w *world) Verdict {
			a := w.agent("A")
			a.saves(theirs)
			a.isShown()
			w.user("git stash").saves(committed)
			w.user("git stash pop").saves(theirs)
			w.user("cp").saves(theirs + "later = 0\n")
			a.reads()
			return a.tries(mine + "later = 0\n")
		}},
		{name: "nor do they if the writer once read the file as the stash left it", want: accepted, story: func(w *world) Verdict {
			a := w.agent("A")
			a.reads()
			a.saves(both)
			w.user("git stash").saves(committed)
			w.user("git stash pop").saves(both)
			w.pause()
			a.reads()
			return a.tries(mine)
		}},
		{name: "a copy from between a stash and its pop lacks what was popped", want: Undoes, story: func(w *world) Verdict {
			a := w.agent("A")
			a.reads()
			a.saves(theirs)
			w.user("git stash").saves(committed)
			w.pause()
			a.reads()
			w.user("git stash pop").saves(theirs)
			w.pause()
			a.reads()
			return a.tries(mine)
		}},
		{name: "a program that is older than the mount may hold a copy from then", want: Undoes, story: func(w *world) Verdict {
			vim := w.user("vim")
			vim.Process.Started = 1
			w.user("cp").saves(theirs)
			return vim.tries(mine)
		}},
	})
}

func TestPartOfASaveIsRefusedOnlyOnceItShowsTheLoss(t *testing.T) {
	w := newWorld(t, Options{})
	bash := w.agent("A").missesAChange().child("bash")
	bash.reads()
	d := Step(w.state, bash.attempt(Replace))
	if !d.AwaitsContent(w.file) {
		t.Fatal("a part of the save could be published")
	}
	for part, want := range map[string]Reason{"one = 100\ntwo = 2\n": accepted, mine: Undoes, both: accepted} {
		if got := d.JudgeStart(w.file, part).Reason; got != want {
			t.Errorf("at the write of %q: got %q, want %q", part, got, want)
		}
		if got := d.JudgeClose(w.file, asText(part)).Reason; got != want {
			t.Errorf("at a close after %q: got %q, want %q", part, got, want)
		}
	}
}
