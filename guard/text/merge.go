package text

import (
	"context"

	"github.com/dshfs/dshfs/guard"
	"github.com/dshfs/dshfs/internal/guard/merge"
	"github.com/dshfs/dshfs/internal/guard/save"
	"github.com/dshfs/dshfs/internal/guard/workspace"
)

// merging lets this process's agents take turns at a file, where they would race and start again.
var merging save.Queue[string]

// Merge lets a stale edit land if it touches no line that has changed, as a mount
// with --merge does. A mount with --strict overrules it. Call it before any edit.
func (s *Service) Merge() { s.merge = true }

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

// editMerging makes a refused edit on top of what has changed since seen. If it cannot, it returns no result and no error.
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
		if result, err = s.apply(ctx, f, content, guard.ReplaceIfUnchanged(mark), result); guard.IsRefusal(err) {
			continue
		} else if err != nil {
			return nil, err
		}
		// The mount takes a save for a sight of the whole file, but nobody has seen the other change yet.
		_ = s.Observe(f.Key, seen) // the edit has landed, whatever becomes of the daemon now
		return &result, nil
	}
	return nil, f.classify(ctx.Err())
}

// rebase wants the edit to mean the same in both texts: making it in the new one must give the
// three-way merge. A merge alone would take two equal changes, such as two increments, for one.
func rebase(edit Edit, base, now string) (string, bool) {
	ours, baseErr := edit.apply(base)
	content, nowErr := edit.apply(now)
	if baseErr != nil || nowErr != nil {
		return "", false
	}
	merged, clean := merge.Merge(base, ours, now, merge.Options{Adjacent: true})
	return content, clean && merged == content
}
