package text

import (
	"context"

	"github.com/dshfs/dshfs/guard"
	"github.com/dshfs/dshfs/internal/guard/merge"
	"github.com/dshfs/dshfs/internal/guard/save"
	"github.com/dshfs/dshfs/internal/guard/workspace"
)

// merging makes this process's agents take turns at a file. Otherwise they would race, and each loser start again.
var merging save.Queue[string]

// Merge lets a stale edit land if it touches no line that has changed, as a mount
// with --merge does. A mount with --strict overrules it. Call it before any edit.
func (s *Service) Merge() { s.merge = true }

// merges reports whether a stale edit of f may be merged.
func (s *Service) merges(f file) bool {
	if !f.ws.Mounted() {
		return s.merge
	}
	status, known := s.mounts.Load(f.ws)
	if !known {
		var err error
		if status, err = workspace.Describe.Do(f.ws, workspace.None{}); err != nil {
			return false
		}
		s.mounts.Store(f.ws, status)
	}
	mount := status.(workspace.Status)
	return mount.Merge || s.merge && !mount.Strict
}

// editMerging makes a stale edit on top of what has changed since the state seen. If it cannot, it returns no result
// and no error.
func (s *Service) editMerging(ctx context.Context, f file, edit Edit, seen guard.Mark) (*Result, error) {
	if err := merging.Acquire(ctx, f.Key); err != nil {
		return nil, f.classify(err)
	}
	defer merging.Release(f.Key)
	s.mu.Lock()
	base, known := s.shown[seen.Hash]
	s.mu.Unlock()
	for ctx.Err() == nil {
		now, mark, err := f.read(MaxText, false)
		if err != nil || checkText(f, now) != nil {
			return nil, nil
		}
		content, clean := rebase(edit, string(base), string(now))
		if !known || !clean {
			s.remember(mark, now) // a refusal is about to show it, so the next edit starts from there
			return nil, nil
		}
		changes, err := s.changes(f, seen)
		if err != nil || changes == nil {
			return nil, err
		}
		if !changes.Current.SameBytes(mark) {
			continue
		}
		result := Result{Target: f.Target, Before: new(forDiff(string(now))), After: forDiff(content), Merged: changes}
		result, err = s.apply(ctx, f, content, guard.ReplaceIfUnchanged(mark), result)
		if guard.IsRefusal(err) {
			continue
		}
		if err != nil {
			return nil, err
		}
		// The mount takes a save as an observation of the whole file, but the actor has not seen the other change yet.
		_ = s.Observe(f.Key, seen) // the edit has landed, whatever becomes of the daemon now
		return &result, nil
	}
	return nil, f.classify(ctx.Err())
}

// rebase makes in now an edit that was meant for base. It fails unless the result is also the three-way merge, which
// shows that the edit means the same in both texts. A merge alone would take two equal changes, such as two increments
// of a counter, for one.
func rebase(edit Edit, base, now string) (string, bool) {
	ours, baseErr := edit.apply(base)
	content, nowErr := edit.apply(now)
	if baseErr != nil || nowErr != nil {
		return "", false
	}
	merged, clean := merge.Merge(base, ours, now, merge.Options{Adjacent: true})
	return content, clean && merged == content
}
