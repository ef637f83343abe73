package history

import (
	"errors"
	"fmt"
	"io"
	"os"
	"slices"
	"strconv"
	"strings"
	"time"
)

const (
	// The budget is met by dropping whole segments, so each is a small share of it.
	segmentsPerBudget = 16
	maxSegmentSize    = 256 << 20
	reserveSize       = 256 << 10
)

// segment is a stretch of history: its changes, and the content that they name.
type segment struct {
	number               uint32
	journal, pack, table *os.File
	born                 time.Time

	journalSize, packSize, tableSize int64 // as of the last measure
	appended                         int64 // where our own last line ended
	reserved                         int64 // the journal has disk space up to here
	indexed                          int64 // the journal is in the index up to here

	blobs  map[blobKey]extent
	listed int64 // the table is in blobs up to here
}

var segmentFiles = []string{"pack", "table", "journal"} // the journal's name marks a whole segment

func segmentFile(number uint32, kind string) string {
	return fmt.Sprintf("history/%06d.%s", number, kind)
}

func (s *Store) newest() *segment { return s.segments[len(s.segments)-1] }

func (s *Store) openSegments() error {
	entries, err := s.state.ReadDir("history")
	if err != nil {
		return err
	}
	var numbers []uint32
	for _, entry := range entries {
		if name, ok := strings.CutSuffix(entry.Name(), ".journal"); ok {
			if number, err := strconv.ParseUint(name, 10, 32); err == nil {
				numbers = append(numbers, uint32(number))
			}
		}
	}
	if slices.Sort(numbers); len(numbers) == 0 {
		numbers = []uint32{1}
	}
	for _, number := range numbers {
		if len(s.segments) == 0 || number > s.newest().number {
			if err := s.openSegment(number); err != nil {
				return err
			}
		}
	}
	return s.rotate()
}

func (s *Store) openSegment(number uint32) error {
	g := &segment{number: number, blobs: map[blobKey]extent{}, born: time.Now()}
	for i, file := range []**os.File{&g.pack, &g.table, &g.journal} {
		var err error
		if *file, err = s.state.Open(segmentFile(number, segmentFiles[i]), os.O_RDWR|os.O_CREATE, 0o600); err != nil {
			g.close()
			return err
		}
	}
	if err := g.measure(); err != nil {
		g.close()
		return err
	}
	if first, err := g.read(0); err == nil {
		g.born = first.Time
	}
	s.segments = append(s.segments, g)
	return nil
}

func (g *segment) close() {
	g.journal.Close()
	g.pack.Close()
	g.table.Close()
}

func (g *segment) size() int64 { return g.journalSize + g.packSize + g.tableSize }

func (g *segment) measure() error {
	var errs [3]error
	g.journalSize, errs[0] = g.journal.Seek(0, io.SeekEnd)
	g.packSize, errs[1] = g.pack.Seek(0, io.SeekEnd)
	g.tableSize, errs[2] = g.table.Seek(0, io.SeekEnd)
	return errors.Join(errs[:]...)
}

// rotate starts a new segment once the newest has had its share of the budget.
// Another process may have started it already.
func (s *Store) rotate() error {
	for {
		newest := s.newest()
		if next, _ := s.state.Stat(segmentFile(newest.number+1, "journal")); !next.Exists() && !s.isFull(newest) {
			return nil
		}
		if there, _ := s.state.Stat(segmentFile(newest.number, "journal")); !there.Exists() {
			// Others have moved on so far that our newest segment was dropped.
			for _, g := range s.segments {
				g.close()
			}
			s.segments, s.index = nil, nil
			return s.openSegments()
		}
		if err := s.openSegment(newest.number + 1); err != nil {
			return err
		}
		s.dropOldest()
	}
}

func (s *Store) segmentSize() int64 {
	return min(int64(s.budget.MaxSize)/segmentsPerBudget, maxSegmentSize)
}

func (s *Store) isFull(g *segment) bool {
	if g.size() >= s.segmentSize() {
		return g.size() > 0
	}
	return g.journalSize > 0 && time.Since(g.born) > time.Duration(s.budget.MaxAge)/segmentsPerBudget
}

// dropOldest removes segments until the rest fit the budget.
func (s *Store) dropOldest() {
	total := int64(0)
	for _, g := range s.segments {
		total += g.size()
	}
	room := int64(s.budget.MaxSize) - int64(s.budget.MaxSize)/segmentsPerBudget // the newest will grow
	for len(s.segments) > 1 {
		oldest := s.segments[0]
		info, err := oldest.journal.Stat()
		expired := err == nil && time.Since(info.ModTime()) > time.Duration(s.budget.MaxAge)
		// What was replaced last is kept even if it is over the budget by itself.
		if !expired && (total <= room || len(s.segments) == 2) {
			return
		}
		total -= oldest.size()
		oldest.close()
		for _, kind := range segmentFiles {
			_ = s.state.Remove(segmentFile(oldest.number, kind))
		}
		s.segments, s.index = s.segments[1:], nil
	}
}

func (g *segment) reserve() error {
	if g.reserved-g.journalSize > reserveSize/2 {
		return nil
	}
	if err := allocate(g.journal, g.journalSize, reserveSize); err != nil && !errors.Is(err, errors.ErrUnsupported) {
		return fmt.Errorf("history: %w", err)
	}
	g.reserved = g.journalSize + reserveSize
	return nil
}

func (g *segment) appendLines(lines []byte) error {
	if g.journalSize > g.appended {
		// A writer that died mid-line must not take our first line with it.
		last := []byte{0}
		if _, err := g.journal.ReadAt(last, g.journalSize-1); err == nil && last[0] != '\n' {
			lines = append([]byte("\n"), lines...)
		}
	}
	if _, err := g.journal.WriteAt(lines, g.journalSize); err != nil {
		return fmt.Errorf("history: %w", err)
	}
	g.journalSize += int64(len(lines))
	g.appended = g.journalSize
	return nil
}
