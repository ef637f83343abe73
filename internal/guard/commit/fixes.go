package commit

import (
	"context"
	"errors"
	"fmt"
	"io/fs"
	"math"
	"slices"

	"github.com/dshfs/dshfs/guard"
	"github.com/dshfs/dshfs/identity"
	"github.com/dshfs/dshfs/internal/guard/merge"
	"github.com/dshfs/dshfs/internal/guard/view"
	"github.com/dshfs/dshfs/internal/guard/workspace"
)

const fixNotApplied = "The hooks' change to %s is not in the checkout: %v"

var errOverlap = errors.New("someone else has changed the same lines")

// applyFixes makes in the checkout the changes that the hooks, such as formatters, made in the view. They are recorded
// as the actor's. Only tracked and newly staged files count.
func (c *committer) applyFixes(ctx context.Context, v *view.View, staged []change) {
	paths := v.Changed()
	for _, change := range staged {
		if !v.Before(change.path).Exists && v.After(change.path).Exists {
			paths = append(paths, change.path)
		}
	}
	ws := workspace.Open(c.remedies.Place, identity.Label{Actor: c.Actor})
	defer ws.Close()
	for _, path := range slices.Sorted(slices.Values(paths)) {
		file, inside := c.repo.InWorkspace(path)
		if !inside {
			c.remedies.Say(fmt.Sprintf(fixNotApplied, identity.Quote(path), "it is outside the workspace"))
			continue
		}
		if err := applyFix(ctx, ws, file, v.Before(path), v.After(path)); err != nil {
			c.remedies.Say(fmt.Sprintf(fixNotApplied, c.remedies.Name(file), err))
		} else {
			c.remedies.Say("The hooks changed " + c.remedies.Name(file))
		}
	}
}

// applyFix merges one fix into its file. It tries again if someone saves the file between the read and the write.
func applyFix(ctx context.Context, ws *workspace.Workspace, path string, before, after view.File) (err error) {
	if (before.Mode|after.Mode)&fs.ModeSymlink != 0 {
		return errors.New("it is a symlink")
	}
	for range tries {
		err = mergeFix(ctx, ws, path, before, after)
		if !guard.IsRefusal(err) {
			break
		}
	}
	return err
}

func mergeFix(ctx context.Context, ws *workspace.Workspace, path string, before, after view.File) error {
	now, mark, err := ws.Read(path, math.MaxInt32, false)
	if err != nil && !errors.Is(err, fs.ErrNotExist) && !errors.Is(err, guard.NotFound) {
		return err
	}
	if !mark.Exists() && !after.Exists {
		return nil
	}
	options := merge.Options{Adjacent: true}
	merged, clean := merge.Merge(string(before.Content), string(now), string(after.Content), options)
	deletedByOther := before.Exists && !mark.Exists()
	wouldDeleteOthersLines := !after.Exists && merged != ""
	if !clean || deletedByOther || wouldDeleteOthersLines {
		return errOverlap
	}
	write := workspace.Write{
		Path: path, Content: []byte(merged), Delete: !after.Exists, Intent: guard.ReplaceIfUnchanged(mark),
	}
	if after.Mode != before.Mode {
		write.Mode = after.Mode
	}
	_, err = ws.Apply(ctx, write)
	return err
}
