package history

import (
	"bufio"
	"encoding/json"
	"errors"
	"fmt"
	"io/fs"
	"os"
	"path"
	"slices"
	"time"

	"github.com/dshfs/dshfs/identity"
)

const (
	operationsDir    = "history/operations"
	operationVersion = 1
)

// Operation is one remedy: a restore, an undo or a resolve. Its writes carry its id in the journal.
type Operation struct {
	Version int            `json:"version"`
	ID      string         `json:"id"`
	Time    time.Time      `json:"time"`
	Actor   identity.Actor `json:"actor"`
	Title   string         `json:"title"`
	// Reverts is the operation that this one takes back.
	Reverts string `json:"reverts,omitzero"`
	// Subject is the caller's name for what the operation was about, such as the turn of a session that it undoes.
	Subject string `json:"subject,omitzero"`
}

// Effects is all that an operation changes. The journal alone lacks modes, folders and conflicts.
type Effects struct {
	Files []FileEffect `json:"files,omitzero"`
	// Made and Removed are folders, outermost first.
	Made    []Folder `json:"made,omitzero"`
	Removed []Folder `json:"removed,omitzero"`
	// Settled and Reopened are ids of conflicts.
	Settled  []string `json:"settled,omitzero"`
	Reopened []string `json:"reopened,omitzero"`
}

// FileEffect is one file before and after an operation. Path is bytes, since JSON's strings hold only UTF-8.
type FileEffect struct {
	Path   []byte `json:"path"`
	Before State  `json:"before,omitzero"`
	After  State  `json:"after,omitzero"`
}

// Folder is a folder with its mode.
type Folder struct {
	Path []byte      `json:"path"`
	Mode fs.FileMode `json:"mode"`
}

func operationFile(id string) string { return operationsDir + "/" + path.Base("/"+id) }

// PutOperation stores an operation, in place of any with its id, and drops those that are past max_age.
func (s *Store) PutOperation(op Operation, effects Effects) error {
	op.Version = operationVersion
	head, headErr := json.Marshal(op)
	body, bodyErr := json.Marshal(effects)
	if err := errors.Join(headErr, bodyErr, s.state.MkdirAll(operationsDir, 0o700)); err != nil {
		return err
	}
	for _, id := range s.OperationIDs() {
		stat, err := s.state.Stat(operationFile(id))
		if err == nil && op.Time.Sub(time.Unix(0, stat.MtimeNs)) > time.Duration(s.budget.MaxAge) {
			_ = s.DropOperation(id) // the next one tries again
		}
	}
	return s.writeFile(operationFile(op.ID), AppendLine(AppendLine(nil, head), body))
}

// DropOperation forgets an operation that has changed nothing.
func (s *Store) DropOperation(id string) error { return s.state.Remove(operationFile(id)) }

// OperationIDs lists the operations, in no order.
func (s *Store) OperationIDs() (ids []string) {
	entries, _ := s.state.ReadDir(operationsDir) // the first operation makes it
	for _, entry := range entries {
		if path.Ext(entry.Name()) == "" {
			ids = append(ids, entry.Name())
		}
	}
	return ids
}

// Operations returns the operations that can be read, newest first.
func (s *Store) Operations() (all []Operation) {
	for _, id := range s.OperationIDs() {
		if op, err := s.Operation(id, nil); err == nil {
			all = append(all, op)
		}
	}
	slices.SortFunc(all, func(a, b Operation) int { return b.Time.Compare(a.Time) })
	return all
}

// Operation reads one operation. If effects is not nil, it is filled in too.
func (s *Store) Operation(id string, effects *Effects) (op Operation, err error) {
	file, err := s.state.Open(operationFile(id), os.O_RDONLY, 0)
	if err != nil {
		return op, err
	}
	defer file.Close()
	lines := bufio.NewReader(file)
	read := func(into any) error {
		line, _ := lines.ReadBytes('\n') // a short line fails its checksum
		if payload, whole := ParseLine(line); whole {
			if err := json.Unmarshal(payload, into); err == nil {
				return nil
			}
		}
		return fmt.Errorf("operation %s: %w", id, errDamaged)
	}
	switch err := read(&op); {
	case err != nil:
		return op, err
	case op.Version != operationVersion:
		return op, fmt.Errorf("operation %s has version %d: upgrade dshfs", id, op.Version)
	case effects == nil:
		return op, nil
	}
	return op, read(effects)
}
