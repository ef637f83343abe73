package sessionlog

import (
	"bytes"
	"errors"
	"fmt"
	"os"
	"slices"
	"strings"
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
	torn []byte // what follows the sound part of the file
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
	s := &Snapshot{Path: path}
	var framing error
	if compressed(path) {
		s.contents, framing = splitFrames(file)
	} else {
		s.contents = splitPlain(file)
	}
	s.torn = bytes.Clone(file[s.sound:])

	first, rest, _ := bytes.Cut(s.lines, []byte("\n"))
	if s.Header, err = parseHeader(first); errors.Is(err, ErrUnsupported) {
		return nil, fmt.Errorf("%s: %w", path, err)
	} else if err != nil {
		return nil, damaged(path, err)
	}
	s.lines = nil
	if err = s.applyLines(append(rest, s.salvaged...)); err == nil {
		err = framing
	}
	if err != nil {
		return s, damaged(path, err)
	}
	return s, nil
}

func damaged(path string, cause error) error {
	return fmt.Errorf("%w %s: %w", ErrDamaged, path, cause)
}

func compressed(path string) bool { return strings.HasSuffix(path, ".zstd") }

func (s *Snapshot) applyLines(lines []byte) error {
	s.Events = slices.Grow(s.Events, bytes.Count(lines, []byte("\n")))
	number := 1
	for line := range bytes.Lines(lines) {
		number++
		if len(bytes.TrimSpace(line)) == 0 {
			continue
		}
		events, err := parseLine(line, s.Header.ID)
		if err != nil {
			return fmt.Errorf("line %d: %w", number, err)
		}
		for _, e := range events {
			if err := s.Apply(e); err != nil {
				return fmt.Errorf("line %d: %w", number, err)
			}
			s.Events = append(s.Events, e)
		}
	}
	return nil
}
