package history

import (
	"bufio"
	"bytes"
	"encoding/json"
	"errors"
	"fmt"
	"io"
	"os"
	"slices"
	"time"
)

const (
	// reserveSize is how much disk space Reserve allocates beyond the end of the journal.
	reserveSize = 256 << 10
	// maxUnwritten bounds the records that are held in memory while the disk refuses them.
	maxUnwritten = 1 << 20
)

// journal is one file of records.
type journal struct {
	number  uint32
	file    *os.File
	started time.Time // the time of its first record

	size     int64 // as of the last readSize or append
	appended int64 // where our own last line ended
	reserved int64 // it has disk space up to here
	indexed  int64 // it is in the index up to here
}

func (j *journal) name() string { return numberedFile(j.number, journalKind) }

func (s *Store) newestJournal() *journal { return s.journals[len(s.journals)-1] }

// openJournals brings s.journals up to date, and drops the index if an indexed journal was replaced or removed. Such
// a journal is left for the garbage collector to close, since an iterator over the old index may still be reading
// it.
func (s *Store) openJournals(numbers []uint32) error {
	var journals []*journal
	for _, number := range numbers {
		j, err := s.openJournal(number)
		if err != nil {
			return err
		}
		journals = append(journals, j)
	}
	if !slices.Equal(s.journals, journals[:min(len(s.journals), len(journals))]) {
		s.index = nil
	}
	s.journals = journals
	return nil
}

func (s *Store) openJournal(number uint32) (*journal, error) {
	j := &journal{number: number, started: time.Now()}
	for _, known := range s.journals {
		if known.number == number && s.isStillAt(known.file, known.name()) {
			return known, known.readSize()
		}
	}
	var err error
	if j.file, err = s.state.Open(j.name(), os.O_RDWR|os.O_CREATE, 0o600); err != nil {
		return nil, err
	}
	if first, err := readRecord(j.file, 0); err == nil {
		j.started = first.Time
	}
	return j, j.readSize()
}

func (j *journal) readSize() (err error) {
	j.size, err = j.file.Seek(0, io.SeekEnd)
	return err
}

// isFull reports whether it is time for a new journal. Age counts too, because records expire a whole journal at a
// time.
func (s *Store) isFull(j *journal) bool {
	maxAge := time.Duration(s.budget.MaxAge) / filesPerBudget
	return j.size > 0 && (j.size >= s.fileSize() || time.Since(j.started) > maxAge)
}

// isExpired reports whether even the last record of a journal is older than max_age.
func (s *Store) isExpired(j *journal) bool {
	info, err := j.file.Stat()
	return err == nil && info.Size() > 0 && time.Since(info.ModTime()) > time.Duration(s.budget.MaxAge)
}

// Append records changes, all in one write.
//
// The write is done before Append returns. Writing the journal after the reply to the request would be faster, but a
// crash could then lose the record of a change that had been acknowledged.
func (s *Store) Append(changes ...Change) error {
	var lines []byte
	for _, change := range changes {
		var err error
		if lines, err = encode(lines, s.encryptLosses(change)); err != nil {
			return err
		}
	}
	defer s.noteGrowth(len(lines))
	return s.locked(func() (err error) {
		if newest := s.newestJournal(); s.isFull(newest) {
			_ = s.createNumbered(newest.number+1, journalKind) // on a full disk, use the space reserved in the old one
		}
		// The file has changed already, so the record must not be lost. If the write fails, it is tried once more
		// now, and again with the next record.
		s.unwritten = append(s.unwritten, lines...)
		err = s.newestJournal().appendLines(s.unwritten)
		if err != nil {
			err = s.newestJournal().appendLines(s.unwritten)
		}
		if err == nil || len(s.unwritten) > maxUnwritten {
			s.unwritten = nil
		}
		return err
	})
}

// encryptLosses returns c with the lines that it quotes encrypted. Without a key they are left out.
func (s *Store) encryptLosses(c Change) Change {
	c.Losses = slices.Clone(c.Losses)
	for i, loss := range c.Losses {
		if len(loss.Lines) == 0 {
			continue
		}
		if key, err := s.encryptionKey(); err == nil {
			lines, _ := json.Marshal(loss.Lines) // strings cannot fail
			c.Losses[i].Encrypted = key.Seal(nil, nil, lines, nil)
		}
		c.Losses[i].Lines = nil
	}
	return c
}

func (s *Store) decryptLosses(c *Change) {
	for i := range c.Losses {
		loss := &c.Losses[i]
		if lines, ok := s.decrypt(loss.Encrypted, nil); ok {
			_ = json.Unmarshal(lines, &loss.Lines) // on failure the loss still has its count
		}
		loss.Encrypted = nil
	}
}

// Reserve makes sure that the journal has room, so that a change that is
// allowed to happen can be recorded afterwards even if it fills the disk.
func (s *Store) Reserve() error {
	s.mu.Lock()
	defer s.mu.Unlock()
	j := s.newestJournal()
	if j.reserved-j.size > reserveSize/2 {
		return nil
	}
	if err := allocate(j.file, j.size, reserveSize); err != nil && !errors.Is(err, errors.ErrUnsupported) {
		return fmt.Errorf("history: %w", err)
	}
	j.reserved = j.size + reserveSize
	return nil
}

func (j *journal) appendLines(lines []byte) error {
	if j.size > j.appended {
		// Another process wrote last. If it was killed in the middle of a line, end that line, or our first record
		// would be joined to it and fail its checksum.
		last := []byte{0}
		if _, err := j.file.ReadAt(last, j.size-1); err == nil && last[0] != '\n' {
			lines = append([]byte("\n"), lines...)
		}
	}
	if _, err := j.file.WriteAt(lines, j.size); err != nil {
		return fmt.Errorf("history: %w", err)
	}
	j.size += int64(len(lines))
	j.appended = j.size
	return nil
}

// eachLine visits the lines in the first size bytes, oldest first. It needs no lock.
func (j *journal) eachLine(size int64, visit func(id ID, line []byte)) error {
	reader := bufio.NewReaderSize(io.NewSectionReader(j.file, 0, size), 256<<10)
	for id := ID(j.number) << 32; ; {
		line, err := reader.ReadBytes('\n')
		if len(line) > 0 {
			visit(id, line)
		}
		if errors.Is(err, io.EOF) {
			return nil
		} else if err != nil {
			return err
		}
		id += ID(len(line))
	}
}

// rewrite replaces each line of a journal with what edit returns for it, in one step. It needs the lock.
func (s *Store) rewrite(j *journal, edit func(id ID, line []byte) []byte) error {
	var lines []byte
	changed := false
	err := j.eachLine(j.size, func(id ID, line []byte) {
		edited := edit(id, line)
		lines = append(lines, edited...)
		changed = changed || !bytes.Equal(edited, line)
	})
	info, statErr := j.file.Stat()
	if err = errors.Join(err, statErr); err != nil || !changed {
		return err
	}
	return s.restructure(func() error {
		if len(lines) == 0 && j != s.newestJournal() {
			return s.state.Remove(j.name())
		}
		if err := s.replaceFile(j.name(), lines, true); err != nil {
			return err
		}
		return s.state.SetMtime(j.name(), info.ModTime().UnixNano()) // a rewrite must not put off its expiry
	})
}

func (s *Store) journalSizes() map[*journal]int64 {
	s.mu.Lock()
	defer s.mu.Unlock()
	sizes := map[*journal]int64{}
	for _, j := range s.journals {
		sizes[j] = j.size
	}
	return sizes
}

// eachRecord visits every undamaged record, oldest first. It reads without the lock, so no save waits for it.
func (s *Store) eachRecord(visit func(*journal, Change)) error {
	var journals []*journal
	var sizes []int64
	err := s.locked(func() error {
		for _, j := range s.journals {
			journals = append(journals, j)
			sizes = append(sizes, j.size)
		}
		return nil
	})
	for i, j := range journals {
		err = errors.Join(err, j.eachLine(sizes[i], func(id ID, line []byte) {
			if c, err := decode(line); err == nil {
				c.ID = id
				visit(j, c)
			}
		}))
	}
	return err
}

// editRecords passes each record to edit, and rewrites it if edit returns true. A record that gets shorter is padded
// with spaces, so that the offsets in the ids of later ones stay valid.
func (s *Store) editRecords(edit func(*Change) bool) error {
	return s.locked(func() error {
		for _, j := range slices.Clone(s.journals) {
			err := s.rewrite(j, func(id ID, line []byte) []byte {
				c, err := decode(line)
				c.ID = id
				if err != nil || !edit(&c) {
					return line
				}
				edited, _ := encode(nil, c) // it has just been decoded
				payload, _ := ParseLine(edited)
				padding := bytes.Repeat([]byte(" "), max(0, len(line)-len(edited)))
				return AppendLine(nil, append(payload, padding...))
			})
			if err != nil {
				return err
			}
		}
		return nil
	})
}
