package lsp

import (
	"errors"
	"io/fs"
	"maps"
	"path/filepath"
	"slices"
	"time"

	"github.com/dshfs/dshfs/guard"
	"github.com/dshfs/dshfs/identity"
	"github.com/dshfs/dshfs/internal/guard/workspace"
)

// This file polls the open files. A file system watch would not do: it would stay on the old folder when the workspace
// is mounted or unmounted.

const (
	pollEvery = 40 * time.Millisecond
	// stillFor is how long a file must be unchanged before it is read, since without a mount it is written in pieces.
	stillFor = 20 * time.Millisecond
	// emptyFor is the same for an empty file. `make > file` truncates it, and may write only when the build ends.
	emptyFor = 500 * time.Millisecond
	// rewoundFor is how long a file keeps the time that rewindTime gave it, if the announced save does not come.
	rewoundFor = 3 * time.Second
	// offerAgainAfter is for an editor that was too busy to take an edit.
	offerAgainAfter = 200 * time.Millisecond
	maxFile         = 16 << 20
	// maxMisapplied keeps an editor that gets an edit wrong from being sent it for ever.
	maxMisapplied = 2
)

// location is a file in a workspace that has opted in. Any other has the zero location.
type location struct {
	guard *guarded
	path  string
}

// fileState is what is known of a document's file.
type fileState struct {
	// version is from the last stat, and has been the same since changed. loaded is set if the file has been read at
	// that version, into the fields below.
	version identity.Version
	changed time.Time
	loaded  bool

	content []byte
	text    string
	mark    guard.Mark
	// usable is unset for a file that is missing, or is not text that editors agree on.
	usable bool

	// editorMtime is its modification time when the editor last read or wrote it.
	editorMtime time.Time
	// trueMtime is its real modification time while rewindTime has it show editorMtime, which began at rewoundAt.
	trueMtime, rewoundAt time.Time

	// reported is the state that the guard has been told the buffer is based on.
	reported workspace.Observation
	// replaced is the state that was reported before that, if the editor may have saved over it.
	replaced workspace.Observation
	// beforeSave is its version when the last save was let go ahead.
	beforeSave identity.Version
	// reloadAsked is the last state that the editor has been asked to read.
	reloadAsked  identity.Version
	unsavedSince time.Time
	// flagged is the question whose overlaps the editor shows.
	flagged *question
}

func (s *server) openDocuments() []*document {
	s.mu.Lock()
	defer s.mu.Unlock()
	return slices.Collect(maps.Values(s.documents))
}

func (s *server) watchFiles() {
	for {
		wait := time.Hour
		for _, d := range s.openDocuments() {
			wait = min(wait, s.poll(d))
		}
		select {
		case <-time.After(wait):
		case <-s.wakeFiles:
		case <-s.ctx.Done():
			for _, d := range s.openDocuments() {
				d.restoreTime()
			}
			return
		}
	}
}

func (d *document) stat() identity.Version {
	if d.at.guard == nil {
		return identity.Version{}
	}
	stat, _ := identity.Lstat(filepath.Join(d.at.guard.Root, d.at.path))
	return stat.Version
}

// poll checks one document's file, and syncs the buffer if either has changed. It returns how soon to poll it again.
func (s *server) poll(d *document) time.Duration {
	f := &d.file
	s.mu.Lock()
	due, closed, saving, justSaved := d.due, d.closed, d.saving, d.justSaved
	moved := d.moved
	d.moved = false
	if closed {
		delete(s.documents, d.uri)
	}
	s.mu.Unlock()
	if closed {
		d.restoreTime()
		s.release(d)
		return time.Hour
	}
	if time.Since(f.rewoundAt) > rewoundFor {
		d.restoreTime()
	}
	if f.changed.IsZero() || moved {
		s.relocate(d)
	}
	if d.at.guard == nil {
		s.sync(d, saving)
		return time.Hour
	}
	if version := d.stat(); version != f.version {
		f.version, f.changed = version, time.Now()
		f.loaded = false
		f.trueMtime = time.Time{}
	}
	if !f.loaded {
		wait := stillFor
		if f.version.Size == 0 && saving == nil {
			wait = emptyFor
		}
		wait -= time.Since(f.changed)
		if wait > 0 {
			return min(wait, pollEvery)
		}
		// The authors are refreshed after sync, which may first have to tell the guard who saved the file.
		defer signal(s.wakeWorkspaces)
	}
	if !f.loaded || saving != nil || justSaved {
		s.read(d)
	} else if !due {
		return pollEvery
	}
	s.sync(d, saving)
	return pollEvery
}

// relocate finds the document's workspace. It backdates f.changed so that the file is read at once, before it can
// change from what the editor has loaded.
func (s *server) relocate(d *document) {
	at := s.locate(d.uri.FsPath())
	s.release(d)
	s.mu.Lock()
	d.at = at
	s.mu.Unlock()
	f := &d.file
	f.version, f.changed = d.stat(), time.Now().Add(-emptyFor)
	f.loaded, f.usable = false, false
}

func (s *server) read(d *document) {
	f, at := &d.file, d.at
	f.loaded = true
	content, mark, err := at.guard.Read(at.path, maxFile, false)
	if !errors.Is(err, guard.NotFound) && !errors.Is(err, fs.ErrNotExist) && !errors.Is(err, guard.TooLarge) {
		s.warnOnce(guard.Classify(at.path, err))
	}
	f.content, f.mark, f.text = content, mark, normalized(string(content))
	f.usable = err == nil && isEditable(f.text)
}
