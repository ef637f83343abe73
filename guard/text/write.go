package text

import (
	"context"
	"errors"
	"strings"

	"github.com/dshfs/dshfs/guard"
	"github.com/dshfs/dshfs/identity"
	"github.com/dshfs/dshfs/internal/guard/workspace"
	"github.com/dshfs/dshfs/internal/plain"
)

// MaxBaseline is the size from which a write returns no baseline for a diff.
const MaxBaseline = 10 << 20

// Result describes a write that happened.
type Result struct {
	Target  identity.Target
	Created bool
	Mark    guard.Mark
	// Before and After have LF line endings and no byte order mark, for diffs.
	// Before is nil for a new file, and after a Write if either side is too large or not text.
	Before *string
	After  string
	// Merged is set if a stale edit landed. It is what else had changed.
	Merged *guard.Refusal
}

// Write replaces or creates a file with exactly content, if intent holds.
// Mode, owner, extended attributes and links are kept.
func (s *Service) Write(ctx context.Context, path, content string, intent guard.Intent) (Result, error) {
	f, err := s.locate(path)
	if err != nil {
		return Result{}, err
	}
	result := Result{Target: f.Target, After: forDiff(content)}
	old, mark, err := f.read(MaxBaseline-1, false)
	result.Created = errors.Is(err, guard.NotFound)
	if !intent.Unconditional {
		result.Created = !intent.Expect.Exists()
	}
	replaced := intent.Unconditional || intent.Expect.SameBytes(mark)
	if err == nil && replaced && len(content) < MaxBaseline && checkText(f, old) == nil {
		result.Before = new(forDiff(string(old)))
	}
	return s.apply(ctx, f, content, intent, result)
}

// Edit replaces literal text in a file, if intent holds. Staleness is checked
// before any matching; see Merge for the exception. Every byte outside the replaced text stays as it is.
func (s *Service) Edit(ctx context.Context, path string, edit Edit, intent guard.Intent) (Result, error) {
	f, err := s.locate(path)
	if err != nil {
		return Result{}, err
	}
	mayMerge := !intent.Unconditional && intent.Expect.Exists() && s.merges(f)
	for {
		old, mark, err := f.read(MaxText, false)
		missing := errors.Is(err, guard.NotFound)
		if err != nil && (!missing || !intent.Expect.Exists()) {
			return Result{}, err
		}
		if !intent.Unconditional && !intent.Expect.SameBytes(mark) {
			if mayMerge {
				merged, err := s.editMerging(ctx, f, edit, intent.Expect)
				if err != nil {
					return Result{}, err
				}
				if merged != nil {
					return *merged, nil
				}
			}
			if err := s.explain(f, intent, f.ws.Check(f.path, intent)); err != nil {
				return Result{}, err
			}
			continue // it has just been changed back
		}
		if err := checkText(f, old); err != nil {
			return Result{}, err
		}
		before := string(old)
		content, err := edit.apply(before)
		if err != nil {
			return Result{}, f.classify(err)
		}
		result := Result{Target: f.Target, Before: new(forDiff(before)), After: forDiff(content)}
		stated := intent
		if intent.Unconditional {
			stated = guard.ReplaceIfUnchanged(mark)
		}
		result, err = s.apply(ctx, f, content, stated, result)
		// Someone may have saved since the read. An edit that need not be made on one version starts again.
		mayRetry := intent.Unconditional || mayMerge
		if !guard.IsRefusal(err) || !mayRetry {
			return result, err
		}
	}
}

// apply writes content, and completes the result.
func (s *Service) apply(
	ctx context.Context, f file, content string, intent guard.Intent, result Result,
) (_ Result, err error) {
	data := []byte(content)
	result.Mark, err = f.ws.Apply(ctx, workspace.Write{Path: f.path, Content: data, Intent: intent})
	if err != nil {
		return Result{}, s.explain(f, intent, err)
	}
	s.remember(result.Mark, data)
	return result, nil
}

// explain completes a refusal's diff from the content that the service was shown.
func (s *Service) explain(f file, intent guard.Intent, err error) error {
	err = f.classify(err)
	if refused, ok := errors.AsType[*guard.Error](err); ok && refused.Refusal != nil {
		refused.Refusal.Path = f.Display
		if report, _ := s.changes(f, intent.Expect); report != nil && intent.Expect.Exists() {
			refused.Refusal.Diff = report.Diff
			refused.Refusal.Current = report.Current
			refused.Refusal.Against = report.Against
			refused.Refusal.Authors = report.Authors
		}
	}
	return err
}

func forDiff(content string) string { return fold(plain.TrimBOM(content)) }

// fold turns CRLF into LF.
func fold(content string) string { return strings.ReplaceAll(content, "\r\n", "\n") }
