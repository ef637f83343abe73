package guard

import (
	"bytes"
	"math"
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
	// end is how far the writes have come, in order from the start; -1 if they jump.
	end    int64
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
	if offset == s.early.end {
		s.early.end += int64(len(data))
	} else {
		s.early.end = -1
	}
	if s.early.writes++; s.failed != nil || s.early.writes > earlyWrites || s.early.end < 0 || len(data)%bufferUnit == 0 {
		return s.failed
	}
	// An agent program writes a file in one piece.
	if s.early.reason = s.foresee(s.early.end, offset == 0 && s.w.is(identity.Agent)); s.early.reason != "" {
		_ = file.Truncate(s.early.end)
		s.early.last = slices.Clone(data)
		s.failed = &Error{Code: s.early.reason.Code(), Path: s.f.path, Message: string(s.early.reason)}
	}
	return s.failed
}

// mayBeRefused reports whether the save's content has yet to be judged.
func (s *Save) mayBeRefused() bool { return s.pending != nil && (s.merging != nil || s.isReviewed()) }

// Doubtful reports whether a staged save looks like being refused for its content.
// Nobody should then be refused for its sake: see Overtaken.
func (s *Save) Doubtful() bool {
	if !s.mayBeRefused() || s.created.Exists() || len(s.carried) > 0 {
		return false
	}
	if s.wrote {
		return s.Flush() != nil
	}
	s.f.mu.Lock()
	defer s.f.mu.Unlock()
	return s.merging != nil || len(s.unseen()) > 0
}

// Overtaken refuses a doubtful save, because w has replaced or removed its file. Commit must follow.
func (s *Save) Overtaken(w *Writer) {
	s.f.mu.Lock()
	defer s.f.mu.Unlock()
	s.now, s.against = snapshot{State: s.f.state(), rev: s.f.rev}, []string{w.author().String()}
	s.early.reason = ReasonChanged
	s.failed = &Error{Code: StaleVersion, Path: s.f.path, Message: string(ReasonChanged)}
}

// Flush reports what would happen if the save ended now. It may not be the
// last flush, so it decides nothing.
func (s *Save) Flush() error {
	if s.failed != nil || !s.wrote || s.pending == nil {
		return s.failed
	}
	if reason := s.foresee(math.MaxInt64, true); reason != "" {
		return &Error{Code: reason.Code(), Path: s.f.path, Message: string(reason)}
	}
	return nil
}

// foresee judges the first size bytes of the staged content.
func (s *Save) foresee(size int64, finished bool) Reason {
	if !s.mayBeRefused() {
		return ""
	}
	s.f.mu.Lock()
	defer s.f.mu.Unlock()
	if !finished && s.merging == nil && len(s.unseen()) == 0 && (s.seen.trusted || s.ownsAll) {
		return ""
	}
	content, whole, _ := s.stagedContent()
	switch content = content[:min(size, int64(len(content)))]; {
	case !whole || len(content) == 0:
		return ""
	case finished:
		_, reason := s.judgeContent(content, true, s.merging)
		return reason
	case s.merging != nil:
		if completed, ok := complete(string(content), s.merging.Content); ok {
			_, reason := s.judgeContent([]byte(completed), true, s.merging)
			return reason
		}
		return ""
	}
	completed, ok := complete(string(content), string(s.now.content))
	if !ok {
		return ""
	}
	situation := s.situation()
	situation.fallsBack = false
	situation.objection = func() Reason {
		// As many lines as the file had, and none of them its own: that is no heading for the old text.
		if old := string(s.now.content); completed == old && compare(old, string(content)).wipes(merge.Lines(old)) {
			return s.review(string(content), true)
		}
		return s.review(completed, false)
	}
	return verdict(situation)
}

// complete guesses the whole of a content from its start, in the writer's
// favour: below the last line that surely came from reference, nothing changes.
// It is false until start has come as far as the end of reference. A writer
// that is stopped sooner would leave a conflict with no end. It is also false if
// lines have moved below that last one: the guess would leave them out.
func complete(start, reference string) (string, bool) {
	lines, original := merge.Lines(start), merge.Lines(reference)
	unique := map[string]int{}
	for i, line := range original {
		if _, repeated := unique[line]; repeated || words(line) == "" {
			i = -1
		}
		unique[line] = i
	}
	last, lastOriginal, moved := -1, -1, false
	for i, line := range lines {
		if at, found := unique[line]; found && at >= 0 {
			if moved = at < lastOriginal; !moved {
				last, lastOriginal = i, at
			}
			delete(unique, line)
		}
	}
	return strings.Join(lines[:last+1], "") + strings.Join(original[lastOriginal+1:], ""), !moved && len(lines)-last >= len(original)-lastOriginal
}
