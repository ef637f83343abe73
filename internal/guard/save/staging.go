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
	// bufferUnit divides the usual sizes of output buffers. A write of a multiple of it is probably a full buffer,
	// with more to come, so it is not judged.
	bufferUnit = 512
)

// staging is the part of a Save that describes its staging file.
type staging struct {
	writes int
	// end is how far the writes have come, as long as they run in order from the start. Otherwise it is -1.
	end int64
	// failed is why the staged content will not be published, and refused is set if that was a verdict.
	failed  error
	refused bool
	// lastRefused is the data of the latest write that was refused.
	lastRefused []byte
	// filled is the content that Fill was given, so that Content need not read it back.
	filled []byte
	// carried is what others have appended to the real file meanwhile. Publish adds it after the new content.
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
		s.failed = err
		s.refused = true
	}
}

// Failure returns why s will not be published, or nil.
func (s *Save) Failure() error { return s.failed }

// Write adds data to a staged save. While the writes come in order, it calls judge with the number of bytes written so
// far. An error from judge refuses the save.
func (s *Save) Write(data []byte, offset int64, judge func(size int64) error) error {
	err := s.write(data, offset, judge)
	s.writerGotError = err != nil
	return err
}

func (s *Save) write(data []byte, offset int64, judge func(size int64) error) error {
	file := s.pending.File()
	if s.refused {
		// The data is still collected, for the conflict. A failed write does not advance the writer's offset, so it
		// goes at the end. Some programs repeat a failed write, and that is kept only once.
		if stat, err := publish.Stat(file); err == nil && !bytes.Equal(data, s.lastRefused) {
			_, _ = file.WriteAt(data, stat.Size)
		}
		s.lastRefused = slices.Clone(data)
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
	worthJudging := s.writes <= judgedWrites && s.end >= 0 && len(data)%bufferUnit != 0
	if s.failed != nil || !worthJudging {
		return s.failed
	}
	if err := judge(s.end); err != nil {
		_ = file.Truncate(s.end)
		s.lastRefused = slices.Clone(data)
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

// Carried returns the appends that Carry has noted.
func (s *Save) Carried() [][]byte { return s.carried }

// DropCarried forgets the appends that Carry has noted.
func (s *Save) DropCarried() { s.carried = nil }

// Publish puts the staged content at path, followed by the carried appends. If isNew is set, it fails rather than
// replace a file.
func (s *Save) Publish(path string, isNew bool) error {
	if len(s.carried) > 0 {
		staged, err := publish.Stat(s.pending.File())
		if err != nil {
			return err
		}
		tail := io.NewOffsetWriter(s.pending.File(), staged.Size)
		if _, err := tail.Write(slices.Concat(s.carried...)); err != nil {
			return err
		}
	}
	if isNew {
		return s.pending.Create(path)
	}
	return s.pending.Replace(path)
}
