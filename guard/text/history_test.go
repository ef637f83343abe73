package text_test

import (
	"errors"
	"testing"

	"github.com/dshfs/dshfs/guard"
	"github.com/dshfs/dshfs/guard/report"
	"github.com/dshfs/dshfs/guard/text"
	"github.com/dshfs/dshfs/test/support/guardtest"
)

func openAsA(t *testing.T) (*guardtest.Repo, *text.Service) {
	r := guardtest.New(t, map[string]string{"f": guardtest.Base})
	s, err := text.Open(r.Dir, "A")
	guardtest.Check(t, err)
	t.Cleanup(s.Close)
	return r, s
}

func TestMergeLetsAStaleEditLandUnlessItsLineHasChanged(t *testing.T) {
	r, s := openAsA(t)
	s.Merge()
	file, err := s.Read(t.Context(), "f")
	guardtest.Check(t, err)
	r.As("B").Write("f", guardtest.WithB)

	result, err := s.Edit(t.Context(), "f", text.Edit{Old: "one", New: "alpha"}, guard.ReplaceIfUnchanged(file.Mark))
	guardtest.Check(t, err)
	r.Has("f", guardtest.WithBoth)
	guardtest.Contains(t, result.Merged.Diff, "+bravo")

	_, err = s.Edit(t.Context(), "f", text.Edit{Old: "five", New: "5"}, guard.ReplaceIfUnchanged(file.Mark))
	guardtest.Equal(t, errors.Is(err, guard.StaleVersion), true)
}

func TestCommandsChangesAreRecordedAsTheActors(t *testing.T) {
	r, s := openAsA(t)
	end, err := s.BeginCommand("1", "sed -i s/one/alpha/ f")
	guardtest.Check(t, err)
	r.WriteOutside("f", guardtest.WithA)
	guardtest.Check(t, end())

	entries, err := s.Log(report.LogQuery{Path: "f", Diffs: true})
	guardtest.Check(t, err)
	guardtest.Equal(t, len(entries), 1)
	guardtest.Equal(t, entries[0].Actor, "A")
	guardtest.Contains(t, entries[0].Diff, "-one\n+alpha\n")
}

func TestCheckAndChangesTellOfAnothersSaveWithoutWriting(t *testing.T) {
	r, s := openAsA(t)
	file, err := s.Read(t.Context(), "f")
	guardtest.Check(t, err)
	guardtest.Check(t, s.Check("f", guard.ReplaceIfUnchanged(file.Mark)))
	r.As("B").Write("f", guardtest.WithB)

	guardtest.Equal(t, errors.Is(s.Check("f", guard.ReplaceIfUnchanged(file.Mark)), guard.StaleVersion), true)
	changes, err := s.Changes("f", file.Mark)
	guardtest.Check(t, err)
	guardtest.Contains(t, changes.Summary, "changed by B")
}
