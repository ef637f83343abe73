package report_test

import (
	"fmt"
	"strings"
	"testing"

	"github.com/dshfs/dshfs/guard/report"
	"github.com/dshfs/dshfs/test/support/guardtest"
)

// sharedFile returns a repository in whose file f the agents A and B have each changed a line.
func sharedFile(t *testing.T) *guardtest.Repo {
	r := guardtest.New(t, map[string]string{"f": guardtest.Base})
	r.As("A").Write("f", guardtest.WithA)
	r.As("B").Write("f", guardtest.WithBoth)
	return r
}

func TestLogListsChangesNewestFirstWithTheirDiffs(t *testing.T) {
	r := sharedFile(t)
	entries, err := report.Log(r.Guard, report.LogQuery{Path: "f", Diffs: true})
	guardtest.Check(t, err)
	guardtest.Equal(t, len(entries), 2)
	guardtest.Equal(t, entries[0].Actor, "B")
	guardtest.Contains(t, entries[0].Diff, "-five\n+bravo\n")

	entries, err = report.Log(r.Guard, report.LogQuery{Path: ".", Actor: "A"})
	guardtest.Check(t, err)
	guardtest.Equal(t, len(entries), 1)
	guardtest.Equal(t, entries[0].Actor, "A")
}

func TestShowCountsBackFromTheCurrentContent(t *testing.T) {
	r := sharedFile(t)
	for number, want := range []string{guardtest.WithBoth, guardtest.WithA, guardtest.Base} {
		content, err := report.Show(r.Guard, report.Reference{Path: "f", Number: number})
		guardtest.Check(t, err)
		guardtest.Equal(t, content.Text.Content, want)
	}
	if _, err := report.Show(r.Guard, report.Reference{Path: "f", Number: 3}); err == nil {
		t.Error("there is no f@3")
	}
}

func TestBlameNamesTheAuthorOfEachUncommittedLine(t *testing.T) {
	r := sharedFile(t)
	lines, err := report.Blame(r.Guard, report.BlameQuery{Path: "f"})
	guardtest.Check(t, err)
	var added []string
	for _, line := range lines {
		if !line.Removed {
			added = append(added, fmt.Sprint(line.Number, " ", line.Author.Actor))
		}
	}
	guardtest.Equal(t, strings.Join(added, ", "), "1 A, 5 B")
}

func TestConflictSaysHowItWouldMerge(t *testing.T) {
	r := guardtest.New(t, map[string]string{"f": guardtest.Base})
	r.As("B").Write("f", guardtest.WithB)
	r.As("A").WriteStale("f", guardtest.Base, guardtest.WithA)
	conflicts, err := report.Conflicts(r.Guard, ".")
	guardtest.Check(t, err)
	guardtest.Equal(t, len(conflicts), 1)
	guardtest.Equal(t, conflicts[0].Clean, true)
	guardtest.Equal(t, conflicts[0].Merged, guardtest.WithBoth)
}

func TestEventsIncludeRefusalsAndCanBeInspected(t *testing.T) {
	r := guardtest.New(t, map[string]string{"f": guardtest.Base})
	r.As("B").Write("f", guardtest.WithB)
	r.As("A").WriteStale("f", guardtest.Base, guardtest.WithA)
	events, err := report.Events(r.Guard, report.RecentQuery{})
	guardtest.Check(t, err)
	guardtest.Equal(t, len(events), 2)

	change, err := report.Inspect(r.Guard, report.ChangeRef{Path: "f", ID: events[0].ID})
	guardtest.Check(t, err)
	guardtest.Contains(t, change.Diff, "+bravo")
	refusal, err := report.Inspect(r.Guard, report.ChangeRef{Path: "f", ID: events[1].ID})
	guardtest.Check(t, err)
	guardtest.Contains(t, refusal.Summary, "changed by B")
}

func TestShareOfAFolderIsEachFilesDiffByOneActor(t *testing.T) {
	r := sharedFile(t)
	r.As("A").Write("dir/new", "a\n")
	shares, err := report.Shares(r.Guard, report.ShareQuery{Actor: "A", Use: report.ForDiff, Paths: []string{"./"}})
	guardtest.Check(t, err)
	var diffs string
	for _, share := range shares {
		diffs += share.Diff
	}
	guardtest.Contains(t, diffs, "+alpha\n", "+++ b/dir/new")
	guardtest.Equal(t, strings.Contains(diffs, "bravo"), false)
}
