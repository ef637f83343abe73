package guard

import (
	"encoding/json"
	"errors"
	"fmt"
	"io/fs"
	"maps"
	"os"
	"path"
	"slices"
	"sync"
	"time"

	"github.com/dshfs/dshfs/identity"
	"github.com/dshfs/dshfs/internal/guard/history"
	"github.com/dshfs/dshfs/publish"
)

const (
	savesFile = "saves"
	// maxSaveLog is the size past which the log is emptied when no save is open.
	maxSaveLog = 64 << 10
	// longestSave is well above the time for which a save stays open.
	longestSave = 5 * time.Second
	// maxRecovered bounds the content that is kept from one unfinished save.
	maxRecovered = 1 << 30
)

// saveLog lists the open saves that are staged or have created a file, so that Recover can clean up after a crash.
// Errors in writing it are ignored: on a full disk, the save itself is about to fail.
type saveLog struct {
	mu     sync.Mutex
	file   *os.File
	size   int // in bytes
	open   int // how many saves are open
	lastID int
}

// openSave is one line of the log. A line with only an ID ends that save.
type openSave struct {
	ID      int            `json:"id"`
	Path    []byte         `json:"path,omitzero"`
	Staged  []byte         `json:"staged,omitzero"`
	Created uint64         `json:"created,omitzero"` // the inode of a new file
	Time    time.Time      `json:"time,omitzero"`
	Actor   identity.Actor `json:"actor,omitzero"`
	Program string         `json:"program,omitzero"`
	// Old is what was there before, even if the writer had already removed it.
	Old history.State `json:"old,omitzero"`
}

func openSaveLog(state *publish.Root) (*saveLog, error) {
	file, err := state.Open(savesFile, os.O_WRONLY|os.O_CREATE|os.O_APPEND, 0o600)
	if err != nil {
		return nil, err
	}
	log := &saveLog{file: file}
	log.reset()
	return log, nil
}

// reset empties the log.
func (l *saveLog) reset() {
	_ = l.file.Truncate(0)
	l.size, _ = l.file.Write(bootLine())
}

func (l *saveLog) write(entry openSave) {
	payload, _ := json.Marshal(entry)
	n, _ := l.file.Write(history.AppendLine(nil, payload))
	l.size += n
}

// begin logs s as open, and returns the id to pass to end. Without a daemon there is no log, and the id is 0.
func (l *saveLog) begin(s *Save) int {
	if l == nil {
		return 0
	}
	entry := openSave{
		Path: []byte(s.file.path), Created: s.created.Ino, Time: time.Now(),
		Actor: s.writer.Actor(), Program: s.writer.Image.Program.Name, Old: s.current.State,
	}
	if pending := s.Pending(); pending != nil {
		entry.Staged = []byte(pending.Name())
	}
	l.mu.Lock()
	defer l.mu.Unlock()
	l.open++
	l.lastID++
	entry.ID = l.lastID
	l.write(entry)
	return entry.ID
}

func (l *saveLog) end(id int) {
	if id == 0 {
		return
	}
	l.mu.Lock()
	defer l.mu.Unlock()
	l.open--
	if l.open == 0 && l.size > maxSaveLog {
		l.reset()
	} else {
		l.write(openSave{ID: id})
	}
}

// Recover turns the saves that a dead daemon left open into conflicts, and
// leaves each of their files as it was before. No daemon may be running.
func (g *Guard) Recover() error {
	lines, thisBoot, err := readLog(g.stateRoot, savesFile)
	if err != nil {
		return err
	}
	open := map[int]openSave{}
	for _, line := range lines {
		var entry openSave
		if json.Unmarshal(line, &entry) != nil {
			continue
		}
		open[entry.ID] = entry
		if entry.Path == nil {
			delete(open, entry.ID)
		}
	}
	for _, id := range slices.Sorted(maps.Keys(open)) {
		if err := g.recoverSave(open[id], thisBoot); err != nil {
			name := identity.Quote(string(open[id].Path))
			return fmt.Errorf("cannot recover an unfinished save of %s: %w", name, err)
		}
	}
	g.sweepStaging()
	if err := g.stateRoot.Remove(savesFile); !errors.Is(err, fs.ErrNotExist) {
		return err
	}
	return nil
}

// recoverSave keeps what an unfinished save had written as a conflict. That content is in its staging file or, if it
// had none, in the file that it created.
func (g *Guard) recoverSave(entry openSave, thisBoot bool) error {
	target, source := string(entry.Path), string(entry.Staged)
	stat, err := g.Root.Stat(target)
	if err != nil {
		return err
	}
	// A file that the save created is taken away only if it is certainly unfinished. After a reboot, the log may have
	// lost the line that ended the save. And a file that was changed later may hold somebody else's work.
	isCreatedFile := thisBoot && entry.Created != 0 && stat.Ino == entry.Created
	unchangedSince := stat.CtimeNs < entry.Time.Add(longestSave).UnixNano()
	halfMade := isCreatedFile && unchangedSince && (source == "" || stat.Size == 0)
	if source == "" {
		source = target
		if !halfMade {
			return nil
		}
	}
	content, err := g.Root.ReadFile(source, maxRecovered)
	if errors.Is(err, fs.ErrNotExist) || errors.Is(err, fs.ErrPermission) || errors.Is(err, publish.ErrTooLarge) {
		return nil // it was published after all, or it cannot be kept and so stays where it is
	}
	if err != nil {
		return err
	}
	old, oldKept := g.History.Get(entry.Old.Hash)
	refusal := history.Change{
		Op: history.Refuse, Path: target, Time: entry.Time,
		Author: history.Author{Actor: entry.Actor, Program: entry.Program},
		Before: entry.Old, After: entry.Old, Code: string(IOError), Reason: string(ReasonInterrupted),
	}
	if err := g.History.KeepConflict(&refusal, content, old, oldKept || !entry.Old.Exists()); err != nil {
		return err
	}
	if err := g.History.Append(refusal); err != nil {
		return err
	}
	if source != target {
		err = g.Root.Remove(source)
	}
	switch {
	case halfMade && oldKept:
		return errors.Join(err, g.overwrite(target, old, 0))
	case halfMade:
		return errors.Join(err, g.Root.Remove(target))
	}
	return err
}

// sweepStaging removes old staging files. A writer that works without a mount leaves one behind if it is killed, and
// no log lists it.
func (g *Guard) sweepStaging() {
	entries, _ := g.Root.ReadDir(g.stagingDir())
	for _, entry := range entries {
		name := path.Join(g.stagingDir(), entry.Name())
		if stat, _ := g.Root.Stat(name); time.Since(time.Unix(0, stat.CtimeNs)) > time.Hour {
			_ = g.Root.Remove(name)
		}
	}
}
