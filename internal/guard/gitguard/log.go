package gitguard

import (
	"bytes"
	"encoding/json"
	"errors"
	"io/fs"
	"math"
	"os"

	"github.com/dshfs/dshfs/internal/guard/history"
	"github.com/dshfs/dshfs/publish"
)

// These are in the state folder. docs/history.md describes them.
const (
	logFile  = "taken"
	linksDir = "taken-files"
)

// workLog lists the work that git has taken and that is not back yet, so that the next daemon can finish after a crash.
type workLog struct{ state *publish.Root }

func (l workLog) write(name string, flags int, works []*work) error {
	var lines []byte
	for _, w := range works {
		payload, err := json.Marshal(w)
		if err != nil {
			return err
		}
		lines = history.AppendLine(lines, payload)
	}
	file, err := l.state.Open(name, os.O_WRONLY|os.O_CREATE|flags, 0o600)
	if err != nil {
		return err
	}
	_, err = file.Write(lines)
	return errors.Join(err, file.Close())
}

func (l workLog) add(works []*work) error { return l.write(logFile, os.O_APPEND, works) }

// reset leaves only this work in the log.
func (l workLog) reset(works []*work) error {
	if len(works) == 0 {
		if err := l.state.Remove(logFile); !errors.Is(err, fs.ErrNotExist) {
			return err
		}
		return nil
	}
	if err := l.write(logFile+".new", os.O_TRUNC, works); err != nil {
		return err
	}
	return l.state.Rename(logFile+".new", logFile)
}

func (l workLog) load() (works []*work, err error) {
	data, err := l.state.ReadFile(logFile, math.MaxInt64)
	if errors.Is(err, fs.ErrNotExist) {
		return nil, nil
	}
	for line := range bytes.Lines(data) {
		var w work
		payload, ok := history.ParseLine(line)
		if !ok {
			continue
		}
		if err := json.Unmarshal(payload, &w); err == nil && len(w.Authors) > 0 {
			works = append(works, &w)
		}
	}
	return works, err
}
