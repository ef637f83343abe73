package policy

import (
	"reflect"
	"slices"
	"testing"

	"github.com/dshfs/dshfs/internal/guard/history"
)

func TestUnreadRule(t *testing.T) {
	runRuleTests(t, []ruleTest{
		{name: "an agent may not overwrite uncommitted work that it never read", want: OthersWork, story: func(w *world) Verdict {
			w.user("cp").saves(theirs)
			return w.agent("A").tries(mine)
		}},
		{name: "nor remove it", want: OthersWork, story: func(w *world) Verdict {
			w.user("cp").saves(theirs)
			return w.agent("A").child("rm f").triesToRemove()
		}},
		{name: "it may overwrite a file that is as committed", want: accepted, story: func(w *world) Verdict {
			return w.agent("A").tries(mine)
		}},
		{name: "it may overwrite its own work", want: accepted, story: func(w *world) Verdict {
			w.agent("A").saves(theirs)
			return w.agent("A").tries(mine)
		}},
		{name: "an empty file holds no work", want: accepted, story: func(w *world) Verdict {
			w.user("cp").saves("")
			return w.agent("A").tries("pid 42\n")
		}},
		{name: "a person may overwrite an agent's work unread", want: accepted, story: func(w *world) Verdict {
			w.agent("A").saves(theirs)
			return w.user("cp").tries(mine)
		}},
		{name: "a read that is part of the save does not let an agent replace the work", want: Replaces, story: func(w *world) Verdict {
			w.user("cp").saves(theirs)
			a := w.agent("A")
			a.reads()
			return a.tries(mine)
		}},
		{name: "it does let it save beside the work", want: accepted, story: func(w *world) Verdict {
			w.user("cp").saves(theirs)
			a := w.agent("A")
			a.reads()
			return a.tries(both)
		}},
		{name: "being shown only a part is not reading", want: OthersWork, story: func(w *world) Verdict {
			w.user("cp").saves(theirs)
			a := w.agent("A")
			Step(w.state, Shown{Writer: a.Writer, Path: "f", File: w.copy(), Partial: true})
			return a.tries(mine)
		}},
		{name: "a tool cannot read, so its agent's having the diff must do", want: accepted, story: func(w *world) Verdict {
			w.user("cp").saves(theirs)
			a := w.agent("A")
			a.getsDiff(a.child("python3 gen.py").tries(mine))
			return a.child("python3 gen.py").tries(mine)
		}},
		{name: "in strict mode nobody overwrites any file unread", options: Options{Strict: true}, want: Unread, story: func(w *world) Verdict {
			return w.user("cp").tries(mine)
		}},
	})
}

func TestAcceptedWriteListsWhatOthersLose(t *testing.T) {
	w := newWorld(t, Options{})
	w.agent("A").saves(both)
	w.user("cp").saves(committed)

	want := []history.Loss{{Actor: "A", Count: 3, Lines: []string{"+one = 1", "-one = 100", "-theirs = 0"}}}
	if got := newest(w.file).Losses; !reflect.DeepEqual(got, want) {
		t.Fatalf("got %+v, want %+v", got, want)
	}
	if got := StillLost(want[0].Lines, mine); !slices.Equal(got, []string{"-theirs = 0"}) {
		t.Errorf("once the first line is back, %q is still lost", got)
	}
}
