package mend

import (
	"context"
	"fmt"
	"slices"

	"github.com/dshfs/dshfs/guard"
	"github.com/dshfs/dshfs/guard/merge"
	"github.com/dshfs/dshfs/guard/report"
	"github.com/dshfs/dshfs/guard/workspace"
	"github.com/dshfs/dshfs/identity"
)

// Resolution says what becomes of refused content. The zero Resolution merges it, if that is clean.
type Resolution struct {
	Markers bool // write conflict markers where the merge is not clean
	Take    bool // replace the file with the refused content
	Discard bool // leave the file as it is
	All     bool // every conflict, oldest first, and not just the latest
}

// Outlook says how a merge of the conflict would go.
func Outlook(c report.Conflict) string {
	switch {
	case guard.Reason(c.Reason) == guard.ReasonInterrupted:
		return "was cut short, and may be incomplete"
	case c.Clean:
		return "merges cleanly"
	}
	return "overlaps the current content"
}

// Resolve settles the conflict with this id or, if that is empty, the latest at or below path.
func (m Mender) Resolve(ctx context.Context, path, id string, how Resolution) error {
	conflicts, err := workspace.Conflicts.Do(m.Workspace, path)
	conflicts = slices.DeleteFunc(conflicts, func(c report.Conflict) bool { return id != "" && c.Conflict != id })
	switch {
	case err != nil:
		return err
	case len(conflicts) == 0:
		return fmt.Errorf("%s has no such conflict: `dshfs conflicts` lists them", m.Name(path))
	case !how.All:
		return m.resolve(ctx, conflicts[len(conflicts)-1], how)
	}
	for _, listed := range conflicts {
		// Each merge changes what the next is merged into.
		c, err := workspace.ConflictNow.Do(m.Workspace, listed.Conflict)
		if c != nil {
			err = m.resolve(ctx, *c, how)
		}
		if err != nil {
			return err
		}
	}
	return nil
}

func (m Mender) resolve(ctx context.Context, c report.Conflict, how Resolution) error {
	name, content, outcome := m.Name(c.Path), c.Merged, "Merged into"
	chosen := how.Take || how.Discard
	switch {
	case how.Discard:
		outcome = "Discarded the refused content of"
	case how.Take:
		content, outcome = c.Refused, "Replaced"
	case !c.Clean && how.Markers && c.Merged != "" && merge.IsText(c.Merged) && merge.IsText(c.Refused):
		outcome = "Left conflict markers in"
	case !c.Clean:
		return fmt.Errorf("the refused content of %s overlaps what is there now, so nothing was changed: use --markers, --take or --discard", name)
	}
	if !chosen && guard.Reason(c.Reason) == guard.ReasonInterrupted && len(c.Refused) < int(c.Before.Version.Size) {
		return fmt.Errorf("that save of %s was cut short, so a merge could drop the end of the file: check it with `dshfs conflicts`, then use --take or --discard", name)
	}
	if !how.Discard {
		// The lines are their writer's, whoever brings them in.
		author := workspace.Open(m.Place, identity.Label{Actor: c.Actor})
		defer author.Close()
		if _, err := author.Apply(ctx, workspace.Write{Path: c.Path, Content: []byte(content), Intent: guard.ReplaceIfUnchanged(c.Current)}); err != nil {
			return err
		}
	}
	_, err := workspace.DropConflict.Do(m.Workspace, c.Conflict)
	if err == nil {
		m.Say(outcome + " " + name)
	}
	return err
}
