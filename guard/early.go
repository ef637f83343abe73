package guard

import (
	"bytes"
	"slices"
	"strings"

	"github.com/dshfs/dshfs/guard/merge"
	"github.com/dshfs/dshfs/identity"
	"github.com/dshfs/dshfs/publish"
)

const (
	// earlyWrites is how many of a save's writes are checked as they arrive.
	earlyWrites = 64
	// bufferUnit divides the size of a full buffer: after such a write, more is coming.
	bufferUnit = 512
)

// earlyCheck is the state of refusing a staged save before it ends. Many
// programs ignore an error from close, but few ignore one from write.
type earlyCheck struct {
	writes int
	reason Reason
	last   []byte // the latest write that was refused
}

// Write adds data to a staged save. It fails once the content so far shows
// that the save will be refused. The data is kept all the same, for the conflict.
func (s *Save) Write(data []byte, offset int64) error {
	s.Changing()
	file := s.pending.File()
	if s.early.reason != "" {
		// A failed write does not move the writer's offset, and some writers repeat it.
		if stat, err := publish.Stat(file); err == nil && !bytes.Equal(data, s.early.last) {
			_, _ = file.WriteAt(data, stat.Size)
		}
		s.early.last = slices.Clone(data)
	} else if _, err := file.WriteAt(data, offset); err != nil {
		s.Fail(err)
	}
	if s.early.writes++; s.failed != nil || s.early.writes > earlyWrites || len(data)%bufferUnit == 0 {
		return s.failed
	}
	// An agent program writes a file in one piece.
	if s.early.reason = s.foresee(offset == 0 && s.w.is(identity.Agent)); s.early.reason != "" {
		s.early.last = slices.Clone(data)
		s.failed = &Error{Code: s.early.reason.Code(), Path: s.f.path, Message: string(s.early.reason)}
	}
	return s.failed
}

// Flush reports what would happen if the save ended now. It may not be the
// last flush, so it decides nothing.
func (s *Save) Flush() error {
	if s.failed != nil || !s.wrote || s.pending == nil {
		return s.failed
	}
	if reason := s.foresee(true); reason != "" {
		return &Error{Code: reason.Code(), Path: s.f.path, Message: string(reason)}
	}
	return nil
}

func (s *Save) foresee(finished bool) Reason {
	if s.merging == nil && !s.isReviewed() {
		return ""
	}
	s.f.mu.Lock()
	defer s.f.mu.Unlock()
	if !finished && s.merging == nil && len(s.unseen()) == 0 {
		return ""
	}
	content, whole, _ := s.stagedContent()
	switch {
	case !whole || len(content) == 0:
		return ""
	case finished:
		_, reason := s.judgeContent(content, true, s.merging)
		return reason
	case s.merging != nil:
		completed := complete(string(content), s.merging.Content)
		if _, clean := merge.Merge(s.merging.Content, string(s.now.content), completed, merge.Options{}); !clean {
			return ReasonUnmergeable
		}
		return ""
	}
	situation := s.situation()
	situation.fallsBack = false
	situation.objection = func() Reason { return s.review(complete(string(content), string(s.now.content)), false) }
	return verdict(situation)
}

// complete guesses the whole of a content from its start, in the writer's
// favour: below the last line that surely came from reference, nothing changes.
func complete(start, reference string) string {
	lines, original := merge.Lines(start), merge.Lines(reference)
	unique := map[string]int{}
	for i, line := range original {
		if _, repeated := unique[line]; repeated || words(line) == "" {
			i = -1
		}
		unique[line] = i
	}
	last, lastOriginal := -1, -1
	for i, line := range lines {
		if at, found := unique[line]; found && at > lastOriginal {
			last, lastOriginal = i, at
		}
	}
	return strings.Join(lines[:last+1], "") + strings.Join(original[lastOriginal+1:], "")
}
