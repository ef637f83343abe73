package guard

import (
	"slices"

	"github.com/dshfs/dshfs/guard/credit"
	"github.com/dshfs/dshfs/guard/history"
	"github.com/dshfs/dshfs/guard/merge"
	"github.com/dshfs/dshfs/identity"
)

// The check on content. Agents and editors read a file just before they write
// it, so a current observation does not show that their text is current.

// reviewer holds the changes by others that a writer has not really seen.
type reviewer struct {
	unseen []unseenChange
}

type unseenChange struct {
	author history.Author
	hunks  []hunkPrint
}

// isReviewed reports whether w's reads may be mere glances.
func (w *Writer) isReviewed() bool { return w.Actor().IsAgent() || w.is(identity.Editor) }

func (a *attempt) isReviewed() bool {
	return a.w.isReviewed() && !a.w.is(identity.Filter) && a.w.intent == nil &&
		a.seen != nil && a.seen.base.rev != nil && a.now.read && merge.IsText(a.now.content)
}

func (a *attempt) unseen() []unseenChange {
	if a.reviewer == nil {
		a.reviewer = &reviewer{}
		if a.seen.base.rev != a.now.rev {
			a.reviewer.unseen = a.findUnseen()
		}
	}
	return a.reviewer.unseen
}

func (a *attempt) findUnseen() (unseen []unseenChange) {
	trail := a.g.trail(a.f.path, a.now)
	prints := map[history.ID][]hunkPrint{}
	for i, step := range stepsSince(trail, a.seen.base) {
		// One person's editor and terminal can overwrite each other too.
		own := step.Actor == a.w.Actor() && (step.Actor.IsAgent() || step.PID == a.w.process.PID)
		if own || !step.After.Exists() {
			continue
		}
		// Past the limit, all the earlier changes count as one.
		rest := i >= maxUnseen
		hunks, cached := a.f.prints[step.ID]
		if rest {
			hunks = printChange(a.g.findText(trail, a.seen.base.state()), step.New())
		} else {
			if !cached {
				hunks = printChange(step.Old(), step.New())
			}
			prints[step.ID] = hunks
		}
		if step.Actor == a.w.Actor() {
			hunks = slices.DeleteFunc(slices.Clone(hunks), func(h hunkPrint) bool { return h.cosmetic }) // format on save
		}
		if unseen = append(unseen, unseenChange{step.Author, hunks}); rest {
			break
		}
	}
	a.f.prints = prints
	if len(unseen) > 1 {
		unseen = append(unseen, a.combined(trail, unseen)...)
	}
	return unseen
}

func printChange(before, after credit.Text) []hunkPrint {
	if before.Lost || after.Lost {
		return nil
	}
	return printHunks(before.Content, after.Content)
}

// combined adds the hunks that only several changes together make, as when one
// actor adds a line and another edits it.
func (a *attempt) combined(trail *credit.Trail, unseen []unseenChange) (sums []unseenChange) {
	base := a.g.findText(trail, a.seen.base.state())
	// An empty base may be a glimpse of a save in place. replacesWholly covers a real one.
	if base.Lost || base.Content == "" || a.w.is(identity.Editor) {
		return nil
	}
	authors := map[string]history.Author{}
	for _, change := range unseen {
		for _, h := range change.hunks {
			for _, line := range h.added {
				authors[line] = change.author
			}
		}
	}
	for _, h := range printHunks(base.Content, trail.Now.Content) {
		h.added = slices.DeleteFunc(h.added, func(line string) bool { return authors[line].Actor == "" })
		if len(h.added) > 0 {
			sums = append(sums, unseenChange{authors[h.added[0]], []hunkPrint{h}})
		}
	}
	return sums
}

// review objects to new content that takes back what the writer has not seen.
func (a *attempt) review(content string, finished bool) Reason {
	unseen := a.unseen()
	if len(unseen) == 0 && a.seen.trusted || content == string(a.now.content) {
		return ""
	}
	c := compare(string(a.now.content), content)
	a.against = nil
	for _, change := range unseen {
		if author := change.author.String(); a.undoes(c, change) && !slices.Contains(a.against, author) {
			a.against = append(a.against, author)
		}
	}
	switch {
	case len(a.against) > 0:
		return ReasonUndoes
	case finished && a.replacesWholly(c):
		return ReasonReplaces
	}
	return ""
}

// undoes needs one hunk from an agent, which may rewrite a part from memory. An
// editor has one buffer, so any hunk that is left shows that it has reloaded.
func (a *attempt) undoes(c *comparison, change unseenChange) bool {
	editor := a.w.is(identity.Editor)
	undone := false
	for _, h := range change.hunks {
		switch fate := c.fate(h); {
		case fate == hunkUndone, fate == hunkRewritten && editor && change.author.Actor != a.w.Actor():
			undone = true
		case fate == hunkKept && editor:
			return false
		}
	}
	return undone
}

// replacesWholly reports whether nothing is left of others' uncommitted lines,
// because the whole file is new or because the committed lines are back.
func (a *attempt) replacesWholly(c *comparison) bool {
	if a.ownsAll || !c.losesLines() {
		return false
	}
	if !c.wipes(merge.Lines(c.old)) {
		head := a.g.Repos.Head(a.f.path)
		if !head.Exists {
			return false
		}
		committed, _ := head.Content()
		if !slices.ContainsFunc(printHunks(committed, c.old), func(h hunkPrint) bool { return c.fate(h) == hunkUndone }) {
			return false
		}
	}
	var theirs, authors []string
	for line := range a.openAccount().Lines() {
		if line.By.Actor != a.w.Actor() && !line.Removed {
			theirs = append(theirs, line.Text)
			if author := line.By.Author.String(); !slices.Contains(authors, author) {
				authors = append(authors, author)
			}
		}
	}
	if !c.wipes(theirs) {
		return false
	}
	a.against = authors
	return true
}
