package remedy_test

import (
	"errors"
	"fmt"
	"os"
	"path/filepath"
	"strings"
	"testing"

	"github.com/dshfs/dshfs/guard/report"
	"github.com/dshfs/dshfs/internal/guard/remedy"
	"github.com/dshfs/dshfs/test/support/guardtest"
)

// apply plans a request and carries it out.
func apply(t *testing.T, r *guardtest.Repo, request remedy.Request) remedy.Result {
	t.Helper()
	service := r.Service()
	plan, err := service.Plan(request)
	guardtest.Check(t, err)
	done, err := service.Execute(t.Context(), plan)
	guardtest.Check(t, err)
	return done
}

func TestRestoreBringsBackAnEarlierContent(t *testing.T) {
	r := guardtest.New(t, map[string]string{"f": guardtest.Base})
	r.As("A").Write("f", guardtest.WithA)
	r.As("B").Write("f", guardtest.WithB)
	apply(t, r, remedy.Request{Action: remedy.Restore, Path: "f", Number: 1})
	r.Has("f", guardtest.WithA)
}

func TestUndoTakesOutOneActorsWorkAndCanBeTakenBack(t *testing.T) {
	r := guardtest.New(t, map[string]string{"f": guardtest.Base})
	r.As("A").Write("f", guardtest.WithA)
	r.As("A").Write("new/file", "a\n")
	r.As("B").Write("f", guardtest.WithBoth)

	done := apply(t, r, remedy.Request{Action: remedy.Undo, Actor: "A"})
	r.Has("f", guardtest.WithB)
	r.Lacks("new/file")

	apply(t, r, remedy.Request{Action: remedy.TakeBack, Command: done.ID})
	r.Has("f", guardtest.WithBoth)
	r.Has("new/file", "a\n")
}

func TestUndoOfARenameBringsTheOldNameBack(t *testing.T) {
	r := guardtest.New(t, map[string]string{"f": guardtest.Base})
	r.Run("A", "mv").Rename("f", "g")
	apply(t, r, remedy.Request{Action: remedy.Undo, Actor: "A"})
	r.Has("f", guardtest.Base)
	r.Lacks("g")
}

func TestUndoChangesNothingIfAnyFileOverlaps(t *testing.T) {
	r := guardtest.New(t, map[string]string{"f": guardtest.Base})
	r.As("A").Write("f", guardtest.WithA)
	r.As("A").Write("other", "a\n")
	r.As("B").Write("f", strings.Replace(guardtest.WithA, "alpha", "alpha edited", 1))
	_, err := r.Service().Plan(remedy.Request{Action: remedy.Undo, Actor: "A"})
	guardtest.Contains(t, fmt.Sprint(err), "overlaps")
}

func TestRecoverBringsBackWhatTheLastCommandRemoved(t *testing.T) {
	r := guardtest.New(t, map[string]string{"dir/a": "a\n", "dir/sub/b": "b\n"})
	rm := r.Run("A", "rm -r dir")
	rm.Remove("dir/a")
	rm.Remove("dir/sub/b")
	guardtest.Check(t, os.RemoveAll(filepath.Join(r.Dir, "dir")))

	apply(t, r, remedy.Request{Action: remedy.Recover})
	r.Has("dir/a", "a\n")
	r.Has("dir/sub/b", "b\n")
}

func TestRevertOfOneCommandKeepsLaterChanges(t *testing.T) {
	r := guardtest.New(t, map[string]string{"f": guardtest.Base})
	first := r.As("A")
	first.Write("f", guardtest.WithA)
	r.As("B").Write("f", guardtest.WithBoth)
	changes := report.Selection{Command: first.Author().Command, To: r.LatestID()}
	apply(t, r, remedy.Request{Action: remedy.Revert, Changes: changes})
	r.Has("f", guardtest.WithB)
}

func TestResolveSettlesAConflictInEachWay(t *testing.T) {
	for way, want := range map[report.Way]string{report.Merge: guardtest.WithBoth, report.Take: guardtest.WithA, report.Discard: guardtest.WithB} {
		t.Run(string(way), func(t *testing.T) {
			r := guardtest.New(t, map[string]string{"f": guardtest.Base})
			r.As("B").Write("f", guardtest.WithB)
			r.As("A").WriteStale("f", guardtest.Base, guardtest.WithA)

			apply(t, r, remedy.Request{Action: remedy.Resolve, Path: "f", Way: way})
			r.Has("f", want)
			conflicts, err := report.Conflicts(r.Guard, ".")
			guardtest.Check(t, err)
			guardtest.Equal(t, len(conflicts), 0)
		})
	}
}

func TestRequestIsCarriedOutOnlyAsItWasShown(t *testing.T) {
	r := guardtest.New(t, map[string]string{"f": guardtest.Base})
	r.As("A").Write("f", guardtest.WithA)
	service, request := r.Service(), remedy.Request{Action: remedy.Undo, Actor: "A"}
	plan, err := service.Plan(request)
	guardtest.Check(t, err)
	preview, err := service.Preview(plan)
	guardtest.Check(t, err)
	guardtest.Contains(t, preview.Items[0].Diff, "-alpha\n+one\n")

	r.As("B").Write("f", guardtest.WithBoth)
	_, err = service.Confirm(t.Context(), request, preview.Digest)
	guardtest.Equal(t, errors.Is(err, remedy.ErrOutdated), true)
	r.Has("f", guardtest.WithBoth)
}

func TestFileThatIsTooLargeForMemoryIsRecovered(t *testing.T) {
	r := guardtest.New(t, map[string]string{"f": guardtest.Base, ".dshfs.yaml": "history: {max_file: 10}"})
	rm := r.Run("A", "rm f")
	guardtest.Check(t, r.Remove(rm.Writer, "f", func() error { return r.Root.Remove("f") }))
	apply(t, r, remedy.Request{Action: remedy.Recover})
	r.Has("f", guardtest.Base)
}

func TestRevertOfASessionKeepsOthersChanges(t *testing.T) {
	r := guardtest.New(t, map[string]string{"f": guardtest.Base})
	r.As("A").Write("f", guardtest.WithA)
	r.As("A").Write("new", "a\n")
	r.As("B").Write("f", guardtest.WithBoth)
	apply(t, r, remedy.Request{Action: remedy.Revert, Changes: report.Selection{Session: "A"}})
	r.Has("f", guardtest.WithB)
	r.Lacks("new")
}

func TestRevertCanLeaveAloneAFileThatHasChangedSince(t *testing.T) {
	r := guardtest.New(t, map[string]string{"f": guardtest.Base})
	r.As("A").Write("f", guardtest.WithA)
	r.As("A").Write("new", "a\n")
	r.As("B").Write("f", guardtest.WithBoth)
	done := apply(t, r, remedy.Request{Action: remedy.Revert, Changes: report.Selection{Session: "A", Later: report.SkipIfLater}})
	r.Has("f", guardtest.WithBoth)
	r.Lacks("new")
	guardtest.Contains(t, fmt.Sprint(done.LeftAlone), "f: has changed since")
}

func TestTakingBackAResolveReopensTheConflict(t *testing.T) {
	r := guardtest.New(t, map[string]string{"f": guardtest.Base})
	r.As("B").Write("f", guardtest.WithB)
	r.As("A").WriteStale("f", guardtest.Base, strings.Replace(guardtest.Base, "five", "cinq", 1))
	done := apply(t, r, remedy.Request{Action: remedy.Resolve, Path: "f", Way: report.Markers})
	guardtest.Contains(t, r.Git("diff"), "+<<<<<<<", "+bravo", "+cinq")

	apply(t, r, remedy.Request{Action: remedy.TakeBack, Command: done.ID})
	r.Has("f", guardtest.WithB)
	conflicts, err := report.Conflicts(r.Guard, ".")
	guardtest.Check(t, err)
	guardtest.Equal(t, len(conflicts), 1)
}

func TestSymlinkIsRecovered(t *testing.T) {
	r := guardtest.New(t, map[string]string{"f": guardtest.Base})
	link := filepath.Join(r.Dir, "link")
	if err := os.Symlink("f", link); err != nil {
		t.Skip(err) // Windows wants a privilege
	}
	guardtest.Check(t, r.Remove(r.Run("A", "rm link").Writer, "link", func() error { return os.Remove(link) }))
	apply(t, r, remedy.Request{Action: remedy.Recover})
	target, err := os.Readlink(link)
	guardtest.Check(t, err)
	guardtest.Equal(t, target, "f")
}

func TestRecoverOfANamedCommandBringsBackWhatItOverwrote(t *testing.T) {
	r := guardtest.New(t, map[string]string{"f": guardtest.Base, "g": guardtest.Base})
	r.As("B").Write("f", guardtest.WithB)
	overwrite := r.As("A")
	overwrite.Write("f", "overwritten\n")
	r.Run("A", "rm g").Remove("g")

	apply(t, r, remedy.Request{Action: remedy.Recover, Command: overwrite.Author().Command})
	r.Has("f", guardtest.WithB)
	r.Lacks("g")
}

func TestRestoreCanWriteRefusedContent(t *testing.T) {
	r := guardtest.New(t, map[string]string{"f": guardtest.Base})
	r.As("B").Write("f", guardtest.WithB)
	r.As("A").WriteStale("f", guardtest.Base, guardtest.WithA)
	ids, err := r.History.ConflictIDs()
	guardtest.Check(t, err)
	apply(t, r, remedy.Request{Action: remedy.Restore, Path: "f", Conflict: ids[0]})
	r.Has("f", guardtest.WithA)
}

func TestPlanIsNotCarriedOutOverALaterChange(t *testing.T) {
	r := guardtest.New(t, map[string]string{"f": guardtest.Base})
	r.As("A").Write("f", guardtest.WithA)
	r.As("A").Write("new", "a\n")
	service := r.Service()
	plan, err := service.Plan(remedy.Request{Action: remedy.Undo, Actor: "A"})
	guardtest.Check(t, err)

	r.As("B").Write("f", guardtest.WithBoth)
	if _, err := service.Execute(t.Context(), plan); err == nil {
		t.Error("the outdated plan was carried out")
	}
	r.Has("f", guardtest.WithBoth)
	r.Has("new", "a\n")
}
