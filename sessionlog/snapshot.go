package sessionlog

import (
	"bytes"
	"cmp"
	"errors"
	"fmt"
	"os"
)

var (
	// ErrDamaged marks a log that holds something no crash can explain. It is never written to.
	ErrDamaged = errors.New("damaged log")
	// ErrUnsupported marks a log of another format version.
	ErrUnsupported = errors.New("unsupported log")
)

// Snapshot is a log as read from disk, with nothing repaired.
type Snapshot struct {
	Path   string
	Header Header
	Events []Event
	State

	contents
	torn []byte // what follows the intact part of the file
}

// Torn reports whether the file ends inside a write, as it does after a crash.
func (s *Snapshot) Torn() bool { return len(s.torn) > 0 }

// Load reads a log without locking or changing it. With ErrDamaged, the snapshot
// holds the events before the damage, or is nil if even the header is lost.
func Load(path string) (*Snapshot, error) {
	file, err := os.ReadFile(path)
	if err != nil {
		return nil, err
	}
	return parse(path, file)
}

func parse(path string, file []byte) (_ *Snapshot, err error) {
	s := &Snapshot{Path: path}
	var framing error
	if compressed(path) {
		s.contents, framing = splitFrames(file)
	} else {
		s.contents = splitPlain(file)
	}
	s.torn = bytes.Clone(file[s.intact:])

	if len(s.batches) == 0 {
		return nil, damaged(path, cmp.Or(framing, errors.New("it has no header")))
	}
	first, rest, _ := bytes.Cut(s.batches[0], []byte("\n"))
	s.Header, err = parseHeader(first)
	if errors.Is(err, ErrUnsupported) {
		return nil, fmt.Errorf("%s: %w", path, err)
	}
	if err != nil {
		return nil, damaged(path, err)
	}
	s.batches[0] = rest
	if err := cmp.Or(s.applyLines(append(s.batches, s.salvaged)), framing); err != nil {
		return s, damaged(path, err)
	}
	return s, nil
}

func damaged(path string, cause error) error {
	return fmt.Errorf("%w %s: %w", ErrDamaged, path, cause)
}

func (s *Snapshot) applyLines(batches [][]byte) error {
	lines := 0
	for _, batch := range batches {
		lines += bytes.Count(batch, []byte("\n"))
	}
	s.Events = make([]Event, 0, lines)
	number := 1
	for _, batch := range batches {
		for line := range bytes.Lines(batch) {
			number++
			if err := s.applyLine(bytes.TrimSpace(line)); err != nil {
				return fmt.Errorf("line %d: %w", number, err)
			}
		}
	}
	return nil
}

func (s *Snapshot) applyLine(line []byte) error {
	if len(line) == 0 {
		return nil
	}
	events, err := parseLine(s.Events, line, s.Header.ID)
	if err != nil {
		return err
	}
	for i := len(s.Events); i < len(events); i++ {
		if err := s.Apply(events[i]); err != nil {
			return err
		}
		s.Events = events[:i+1]
	}
	return nil
}
