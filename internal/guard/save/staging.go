package save

import (
	"bytes"
	"errors"
	"io"
	"os"
	"slices"

	"github.com/dshfs/dshfs/publish"
)

const (
	// judgedWrites is how many of a save's writes are judged as they arrive.
	judgedWrites = 64
	// bufferUnit divides the size of a full buffer: after such a write, more is coming.
	bufferUnit = 512
)

// staging is what has happened to the staged file.
type staging struct {
	writes int
	// end is how far the writes have come, in order from the start; -1 if they jump.
	end int64
	// failed is why the staged content will not be published, and refused is set if that was a verdict.
	failed  error
	refused bool
	last    []byte // the latest write that was refused
	filled  []byte
	// carried is what others have appended meanwhile. It is to follow the new content.
	carried [][]byte
}

// Stage makes the writes go to pending.
func (s *Save) Stage(pending *publish.Pending) { s.pending, s.holds = pending, true }

// Pending returns the staged file, or nil if the writes go in place.
func (s *Save) Pending() *publish.Pending { return s.pending }

// Staged returns the file that takes the writes, or nil if they go in place.
func (s *Save) Staged() *os.File {
	if s.pending == nil {
		return nil
	}
	return s.pending.File()
}

// Fail keeps a staged save from being published, because a write to it failed.
func (s *Save) Fail(err error) {
	if s.pending != nil && s.failed == nil {
		s.failed = err
	}
}

// Refuse is Fail for a verdict. Later writes fail too, but their data is kept, for the conflict.
func (s *Save) Refuse(err error) {
	if s.failed == nil {
		s.failed, s.refused = err, true
	}
}

// Failure returns why s will not be published, or nil.
func (s *Save) Failure() error { return s.failed }

// Write adds data to a staged save. While the writes come in order, judge is asked about the first size bytes.
func (s *Save) Write(data []byte, offset int64, judge func(size int64) error) error {
	err := s.write(data, offset, judge)
	s.rejected = err != nil
	return err
}

func (s *Save) write(data []byte, offset int64, judge func(size int64) error) error {
	file := s.pending.File()
	if s.refused {
		// A failed write does not move the writer's offset, and some writers repeat it.
		if stat, err := publish.Stat(file); err == nil && !bytes.Equal(data, s.last) {
			_, _ = file.WriteAt(data, stat.Size)
		}
		s.last = slices.Clone(data)
		return s.failed
	}
	if _, err := file.WriteAt(data, offset); err != nil {
		s.Fail(err)
	}
	s.writes++
	if offset == s.end {
		s.end += int64(len(data))
	} else {
		s.end = -1
	}
	if s.failed != nil || s.writes > judgedWrites || s.end < 0 || len(data)%bufferUnit == 0 {
		return s.failed
	}
	if err := judge(s.end); err != nil {
		_ = file.Truncate(s.end)
		s.last = slices.Clone(data)
		s.Refuse(err)
	}
	return s.failed
}

// Fill makes content the whole of a staged save, which then gets no other write.
func (s *Save) Fill(content []byte) {
	s.Changing()
	s.filled = content
	if err := s.pending.Set(content); err != nil {
		s.Fail(err)
	}
}

// Content returns the staged bytes, or false if they would have to be read and are more than limit.
func (s *Save) Content(limit int64) (content []byte, whole bool, err error) {
	if s.filled != nil {
		return s.filled, true, nil
	}
	content, err = publish.ReadAll(s.pending.File(), limit)
	if errors.Is(err, publish.ErrTooLarge) {
		return nil, false, nil
	}
	return content, err == nil, err
}

// Carry notes what another writer has appended to the old file.
func (s *Save) Carry(data []byte) { s.carried = append(s.carried, slices.Clone(data)) }

// Carried returns those appends.
func (s *Save) Carried() [][]byte { return s.carried }

// DropCarried forgets them.
func (s *Save) DropCarried() { s.carried = nil }

// Publish puts the staged content at path, followed by the carried appends. A new file replaces nothing.
func (s *Save) Publish(path string, isNew bool) error {
	if len(s.carried) > 0 {
		staged, err := publish.Stat(s.pending.File())
		if err != nil {
			return err
		}
		if _, err := io.NewOffsetWriter(s.pending.File(), staged.Size).Write(slices.Concat(s.carried...)); err != nil {
			return err
		}
	}
	if isNew {
		return s.pending.Create(path)
	}
	return s.pending.Replace(path)
}
