package hook

import (
	"fmt"
	"maps"
	"path"
	"path/filepath"
	"slices"
	"strings"
	"unicode"

	"github.com/dshfs/dshfs/guard"
	"github.com/dshfs/dshfs/identity"
	"github.com/dshfs/dshfs/internal/guard/authorship"
	"github.com/dshfs/dshfs/internal/guard/history"
)

const (
	// maxAnswerBytes is the most that one answer holds. Claude Code takes 10,000 characters from a hook.
	maxAnswerBytes = 9000
	// A change of a file that the model has read comes with its diff only while that is short.
	maxNoticeLines, maxNoticeBytes = 12, 1000
	maxNoticeDiffs, maxNotices     = 3, 20
)

// notices returns what the model has not been told yet. Anything said at a Stop costs the model another turn, so there
// it is told only of refusals and lost lines.
func (x *exchange) notices() string {
	items := x.refusals()
	if x.unmounted != nil {
		items = append(items, x.unmounted.overwrites...)
		x.unmounted.overwrites = nil
	}
	for _, loss := range x.g.NewLosses(x.w.Actor()) {
		items = append(items, loss.Brief(x.name(loss.Path)))
	}
	if x.Kind != Stop && x.hasSession {
		items = slices.Concat(items, x.branchSwitch(), x.unsavedText(), x.changedFiles())
	}
	return x.limit(items)
}

func (x *exchange) refusals() (items []string) {
	for _, refusal := range x.g.NewRefusals(x.w) {
		items = append(items, refusal.Brief(x.name(refusal.Path)))
	}
	return items
}

// limit joins as many items as fit.
func (x *exchange) limit(items []string) string {
	const roomForCount = 100
	var text strings.Builder
	for i, item := range items {
		if text.Len()+len(item) > maxAnswerBytes-roomForCount {
			fmt.Fprintf(&text, "dshfs: %d more notices do not fit here. See `dshfs status` and `dshfs log`.",
				len(items)-i)
			break
		}
		text.WriteString(item + "\n\n")
	}
	return printable(strings.TrimSpace(text.String()))
}

// printable replaces control and invisible characters. The text quotes other actors' files, which could otherwise send
// escape sequences to a terminal, or hide a part of what they say.
func printable(text string) string {
	return strings.Map(func(r rune) rune {
		switch {
		case r == '\r':
			return -1
		case r == '\n' || r == '\t' || unicode.IsGraphic(r):
			return r
		}
		return unicode.ReplacementChar
	}, text)
}

// name returns a file's name as the agent would type it.
func (x *exchange) name(file string) string {
	if x.Dir == "." {
		return identity.Quote(file)
	}
	return identity.Quote(filepath.Join(x.Root, file))
}

// branch returns the id of the session's checkout and its branch, with a NUL between them. It returns "" while no
// branch is checked out, as in a rebase.
func (x *exchange) branch() string {
	if x.Dir == "" {
		return ""
	}
	checkout := x.g.Repos.Checkout(path.Join(x.Dir, "any"))
	if name, isBranch := strings.CutPrefix(checkout.Head(), "ref: refs/heads/"); isBranch && checkout.ID != "" {
		return checkout.ID + "\x00" + name
	}
	return ""
}

// branchSwitch returns a notice if someone else has switched the branch since the session's last hook.
func (x *exchange) branchSwitch() []string {
	now := x.branch()
	if now == "" {
		return nil
	}
	var before string
	x.g.UpdateNoticeCursor(x.w.Actor(), func(b *guard.NoticeCursor) {
		before = b.Branch
		b.Branch = now
	})
	oldCheckout, from, _ := strings.Cut(before, "\x00")
	checkout, to, _ := strings.Cut(now, "\x00")
	ownDoing := slices.ContainsFunc(x.Calls, func(c Call) bool { return runsGit(c.Command, "switch", "checkout") })
	if from == to || ownDoing || path.Base(oldCheckout) != path.Base(checkout) {
		return nil
	}
	return []string{fmt.Sprintf("dshfs: someone has switched this checkout from the branch %q to %q. "+
		"Files that you have read may differ.", from, to)}
}

// changedFiles returns a notice of others' changes to the files that the model has read. The notice does not count as
// having seen those changes: by the time that the model gets it, it may have written its next call.
func (x *exchange) changedFiles() []string {
	latest := x.g.LatestID()
	var after history.ID
	x.g.UpdateNoticeCursor(x.w.Actor(), func(b *guard.NoticeCursor) {
		after = b.Changes
		b.Changes = max(b.Changes, latest)
	})
	if latest <= after {
		return nil
	}
	var text strings.Builder
	known := x.g.FilesRead(x.w.Actor())
	count := 0
	for _, file := range slices.Sorted(maps.Keys(known)) {
		var changes []history.Change
		for c := range x.g.History.Records(file) {
			if c.ID <= after || c.After.Exists() && c.After.SameBytes(known[file].Whole.State()) {
				break
			}
			if c.ID <= latest && c.Actor != x.w.Actor() {
				changes = append(changes, c)
			}
		}
		if len(changes) == 0 || changes[0].After.SameBytes(changes[len(changes)-1].Before) {
			continue
		}
		count++
		if count <= maxNotices {
			text.WriteString(x.describe(changes, count <= maxNoticeDiffs))
		}
	}
	if count == 0 {
		return nil
	}
	if count > maxNotices {
		fmt.Fprintf(&text, "So were %d more.\n", count-maxNotices)
	}
	return []string{"dshfs: others have changed files that you have read. Read them again before you rely on them.\n" +
		strings.TrimSpace(text.String())}
}

// describe returns the notice for one file. It takes that file's changes, newest first.
func (x *exchange) describe(changes []history.Change, withDiff bool) string {
	var authors []string
	for _, c := range changes {
		if name := x.g.DescribeActor(c.Actor); !slices.Contains(authors, name) && len(authors) < 3 {
			authors = append(authors, name)
		}
	}
	last := changes[0]
	verb := "changed"
	if last.Op == history.MoveOut {
		verb = "moved to " + x.name(last.Other)
	} else if !last.After.Exists() {
		verb = "deleted"
	}
	line := fmt.Sprintf("%s was %s by %s.\n", x.name(last.Path), verb, strings.Join(authors, " and "))
	if !withDiff || !last.After.Exists() {
		return line
	}
	trail, _ := x.g.FileHistory(last.Path)
	before, after := trail.Find(changes[len(changes)-1].Before), trail.Find(last.After)
	var edits []string
	for edit := range strings.Lines(authorship.Unified("", before, after)) {
		isHeader := strings.HasPrefix(edit, "--- ") || strings.HasPrefix(edit, "+++ ")
		if !isHeader && (edit[0] == '+' || edit[0] == '-') {
			edits = append(edits, edit)
		}
	}
	if diff := strings.Join(edits, ""); diff != "" && len(edits) <= maxNoticeLines && len(diff) <= maxNoticeBytes {
		return line + guard.QuoteAsData(diff)
	}
	return line
}
