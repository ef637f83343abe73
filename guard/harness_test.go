package guard

import (
	"errors"
	"testing"
	"time"

	"github.com/dshfs/dshfs/internal/guard/policy"
	"github.com/dshfs/dshfs/internal/guard/review"
)

// What an agent's hooks report, and what they find after a command where nothing is mounted.

// reportingAgent returns an agent whose harness reports what its model is shown. It has missed a change.
func (w *world) reportingAgent() process {
	a := w.agent("A")
	w.MarkReporting(a.writer())
	a.isShown(text)
	return a.missesAChange()
}

func (p process) isShown(output string) {
	p.ShowOutput(p.writer(), p.path, review.ParseOutput(output), time.Now(), false)
}

// callsWriteTool asks for the verdict on a file tool's write before it runs.
func (p process) callsWriteTool(content string) error {
	return p.JudgeToolWrite(p.writer(), p.path, new([]byte(content)))
}

func TestFileToolMayRemoveOnlyTheLinesThatItsModelKnows(t *testing.T) {
	for name, c := range map[string]struct {
		learns func(a process)
		want   error
	}{
		"nothing":                   {func(a process) {}, StaleVersion},
		"other lines":               {func(a process) { a.isShown("1: one = 1\n") }, StaleVersion},
		"the line, from grep":       {func(a process) { a.isShown("f:5:theirs = 0\n") }, nil},
		"the whole file":            {func(a process) { a.isShown(theirs) }, nil},
		"the line, which it quotes": {func(a process) { a.ShowQuoted(a.writer(), "f", []string{"theirs = 0"}) }, nil},
		"what it has written":       {func(a process) { a.ShowWritten(a.writer(), "f", theirs) }, nil},
	} {
		t.Run(name, func(t *testing.T) {
			inWorld(t, Options{}, func(t *testing.T, w *world) {
				a := w.reportingAgent()
				c.learns(a)
				if err := a.callsWriteTool(mine); !errors.Is(err, c.want) {
					t.Errorf("got %v, want %v", err, c.want)
				}
				w.has("f", theirs)
			})
		})
	}
}

func TestWhatWasShownCanBeStoredAndRecalled(t *testing.T) {
	inWorld(t, Options{}, func(t *testing.T, w *world) {
		a := w.reportingAgent()
		a.isShown(theirs)
		b := w.agent("B")
		w.RestoreKnowledge("B", w.Knowledge("A"))
		check(t, b.callsWriteTool(mine))
		hasCode(t, w.agent("C").callsWriteTool(mine), NotObserved)
	})
}

func TestReportedBufferOutweighsItsEditorsReads(t *testing.T) {
	inWorld(t, Options{}, func(t *testing.T, w *world) {
		nvim := w.user("nvim")
		server := w.start(nvim.id, *nvim.id.Image(), "dshfs lsp")
		w.Buffer(server.writer(), "f", w.mark("f"))
		w.user("cp").saves(theirs)
		nvim.read()
		nvim.isRefused(both, policy.Changed)

		w.Buffer(server.writer(), "f", w.mark("f"))
		nvim.saves(both)
	})
}

func TestFoundChangeIsRecordedAndSaysWhoseWorkItTookOut(t *testing.T) {
	inWorld(t, Options{}, func(t *testing.T, w *world) {
		a := w.agent("A")
		a.read()
		a.pause()
		w.agent("B").saves(theirs)
		w.onDisk("f", mine)

		refusal, err := w.RecordFound(FoundChange{Path: "f", By: a.writer()})
		check(t, err)
		contains(t, refusal.BriefAfterwards("f"), "taken out work by B", "|-theirs = 0")
		w.hasRecords("f", "write by B", "write by A")
	})
}

func TestFoundChangeOfACleanFileKeepsWhatGitHad(t *testing.T) {
	inFolder(t, newRepo(t), Options{}, func(t *testing.T, w *world) {
		head, _ := w.Repos.Checkout("f").Commit("")
		was := Mark{Version: w.mark("f").Version}
		w.onDisk("f", mine)

		refusal, err := w.RecordFound(FoundChange{Path: "f", Was: was, Commit: head})
		check(t, err)
		equal(t, refusal, nil)
		w.hasRecords("f", "write by outside")
		equal(t, w.replaced("f"), text)
	})
}

func TestFoundRenameIsRecordedAsOne(t *testing.T) {
	inWorld(t, Options{}, func(t *testing.T, w *world) {
		check(t, w.Root.Rename("f", "g"))
		_, err := w.RecordFound(FoundChange{Path: "g", From: "f", By: w.agent("A").writer()})
		check(t, err)
		w.hasRecords("g", "move-out by A", "move-in by A")
	})
}
