package lsp

import (
	"errors"
	"io/fs"
	"maps"
	"os"
	"path/filepath"
	"slices"
	"strconv"
	"time"

	"go.lsp.dev/protocol"
	"go.lsp.dev/uri"

	"github.com/dshfs/dshfs/guard"
	"github.com/dshfs/dshfs/identity"
	"github.com/dshfs/dshfs/internal/guard/workspace"
)

// The open files are polled. A watch would stay on the old folder when the workspace is mounted or unmounted.

const (
	pollEvery = 40 * time.Millisecond
	// A file is read once it has stood still, since without a mount it is written in pieces. Between a truncation and the first piece may lie a whole build.
	stillFor, emptyFor = 20 * time.Millisecond, 500 * time.Millisecond
	// rewoundFor is how long a save may take to follow its announcement.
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
	// stamp is its last stat, which has stood since changed. fresh is set if the rest is of that.
	stamp   identity.Version
	changed time.Time
	fresh   bool

	content []byte
	text    string
	mark    guard.Mark
	// usable is unset for a file that is missing, or is not text that editors agree on.
	usable bool

	// known is its modification time when the editor last read or wrote it.
	known time.Time
	// rewound is its true modification time while it shows known, and rewoundAt when that began.
	rewound, rewoundAt time.Time

	// vouched is the state that the guard has been told that the buffer rests on.
	vouched workspace.Sighting
	// replaced is the one before, if the editor may have saved over it.
	replaced workspace.Sighting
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
			wait = min(wait, s.tend(d))
		}
		select {
		case <-time.After(wait):
		case <-s.wake:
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

// tend does what one document needs, and returns how soon to look at it again.
func (s *server) tend(d *document) time.Duration {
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
		s.act(d, saving)
		return time.Hour
	}
	if stamp := d.stat(); stamp != f.stamp {
		f.stamp, f.changed, f.fresh, f.rewound = stamp, time.Now(), false, time.Time{}
	}
	if !f.fresh {
		wait := stillFor
		if f.stamp.Size == 0 && saving == nil {
			wait = emptyFor
		}
		wait -= time.Since(f.changed)
		if wait > 0 {
			return min(wait, pollEvery)
		}
	}
	if !f.fresh {
		defer signal(s.restate) // after act, which may have to say who has saved the file
	}
	if !f.fresh || saving != nil || justSaved {
		s.read(d)
	} else if !due {
		return pollEvery
	}
	s.act(d, saving)
	return pollEvery
}

// relocate finds the document's workspace. Its file is then read at once, before it can change from what the editor has loaded.
func (s *server) relocate(d *document) {
	at := s.locate(d.uri.FsPath())
	s.release(d)
	s.mu.Lock()
	d.at = at
	s.mu.Unlock()
	f := &d.file
	f.stamp, f.changed, f.fresh, f.usable = d.stat(), time.Now().Add(-emptyFor), false, false
}

func (s *server) read(d *document) {
	f, at := &d.file, d.at
	f.fresh = true
	content, mark, err := at.guard.Read(at.path, maxFile, false)
	if !errors.Is(err, guard.NotFound) && !errors.Is(err, fs.ErrNotExist) && !errors.Is(err, guard.TooLarge) {
		s.trouble(guard.Classify(at.path, err))
	}
	f.content, f.mark, f.text = content, mark, normalized(string(content))
	f.usable = err == nil && isEditable(f.text)
}

// release tells the guard that nothing is known of the buffer any more.
func (s *server) release(d *document) {
	s.vouch(d, workspace.Sighting{}, false)
	s.noteUnsaved(d, false)
	s.flag(d, nil, nil)
}

type documentParams struct {
	URI uri.URI `json:"uri"`
	// Modified is the file's modification time, in nanoseconds. It is a string because JavaScript's numbers cannot hold it.
	Modified string `json:"modified"`
}

func (s *server) act(d *document, saving chan struct{}) {
	f := &d.file
	s.mu.Lock()
	var next step
	announced := d.announced != nil
	// `:w other` is reported as a save of the buffer, but leaves its file as it was.
	justSaved := d.justSaved && f.mark.Version != f.beforeSave
	if justSaved && f.usable {
		d.didSave(f.text)
	} else if d.justSaved {
		d.announced = nil
	}
	if f.usable && s.takesEdits() {
		next = d.next(situation{disk: f.text, saving: saving != nil, reloads: s.options.Reloads})
	}
	version, unsaved, asking, trusted := d.version, d.isUnsaved(), d.question, f.usable && !d.broken
	if justSaved && next.current {
		d.ahead = false
	}
	var overlaps []overlap
	if asking != nil {
		overlaps = asking.overlaps
	}
	ahead, mayGo := d.ahead, saving != nil && d.saving == saving && !d.isAwaiting()
	d.due, d.justSaved = false, false
	if mayGo {
		d.saving = nil
		defer close(saving)
	}
	s.mu.Unlock()

	params := documentParams{d.uri, strconv.FormatInt(f.mark.Version.MtimeNs, 10)}
	if next.caughtUp || justSaved && next.current {
		f.known = time.Unix(0, f.mark.Version.MtimeNs)
	}
	if next.current && f.vouched.Mark.Hash != f.mark.Hash {
		f.replaced = f.vouched
	}
	saved := justSaved || announced && next.caughtUp
	if next.current && saved && f.replaced.Mark.Exists() {
		_, err := workspace.Saved.Do(d.at.guard.Workspace, f.replaced)
		s.trouble(err)
	}
	if ahead || saved || f.reloadAsked.Exists() {
		f.replaced = workspace.Sighting{}
	}
	switch {
	case next.current:
		if mayGo && ahead {
			s.rewindTime(d)
		} else if ahead && f.vouched.Mark.Hash != f.mark.Hash {
			s.notify("dshfs/merged", params)
		}
		f.reloadAsked = identity.Version{}
		s.vouch(d, workspace.Sighting{Path: d.at.path, Mark: f.mark, Content: f.content}, mayGo)
	case !trusted:
		s.vouch(d, workspace.Sighting{}, false)
	case next.reload && f.reloadAsked != f.mark.Version:
		f.reloadAsked = f.mark.Version
		s.notify("dshfs/reload", params)
	}
	if next.edits != nil {
		go s.offer(d, version, next.edits)
	}
	if next.ask != nil {
		go s.ask(d, next.ask, d.at, f.vouched.Mark, f.text)
	}
	if mayGo {
		f.beforeSave = f.mark.Version
	}
	s.noteUnsaved(d, unsaved && trusted)
	s.flag(d, asking, overlaps)
}

func (s *server) offer(d *document, version int32, edits []protocol.TextEdit) {
	if s.apply(d.uri, version, "Changes by others", edits) {
		s.mu.Lock()
		d.misapplied++
		gaveUp := d.misapplied > maxMisapplied
		d.broken = d.broken || gaveUp
		s.mu.Unlock()
		if gaveUp {
			s.trouble(errors.New("the editor does not apply edits as they are meant"))
		}
		return
	}
	time.Sleep(offerAgainAfter)
	s.mu.Lock()
	defer s.mu.Unlock()
	if d.version == version {
		d.offers = nil
		s.attend(d)
	}
}

// vouch tells the guard which state of the file the buffer rests on. A window that is about to save says so again.
func (s *server) vouch(d *document, state workspace.Sighting, again bool) {
	if d.at.guard == nil || state.Mark == d.file.vouched.Mark && !again {
		return
	}
	d.file.vouched = state
	_, err := workspace.Buffer.Do(d.at.guard.Workspace, workspace.Sighting{Path: d.at.path, Mark: state.Mark})
	s.trouble(err)
}

func (s *server) noteUnsaved(d *document, unsaved bool) {
	f, g := &d.file, d.at.guard
	if g == nil || unsaved == !f.unsavedSince.IsZero() {
		return
	}
	f.unsavedSince = (time.Time{})
	if unsaved {
		f.unsavedSince = time.Now()
		g.unsaved[d.at.path] = f.unsavedSince
	} else {
		delete(g.unsaved, d.at.path)
	}
	_, err := workspace.SetUnsaved.Do(g.Workspace, g.unsaved)
	s.trouble(err)
}

// rewindTime keeps the editor from warning that the file is newer than its buffer, which has every change of it.
// For the moment until the save, the file shows the time that the editor knows. So the editor's own check stays
// on: it still fires if another changes the file once more.
func (s *server) rewindTime(d *document) {
	f, modified := &d.file, time.Unix(0, d.file.stamp.MtimeNs)
	if f.known.IsZero() || modified.Equal(f.known) || d.stat() != f.stamp || os.Chtimes(d.uri.FsPath(), time.Time{}, f.known) != nil {
		return
	}
	f.stamp, f.rewound, f.rewoundAt = d.stat(), modified, time.Now()
	// A strict mount takes that for a new version. If the content is new too, the buffer stays as stale as it is.
	if _, mark, err := d.at.guard.Read(d.at.path, maxFile, false); err == nil && mark.Hash == f.mark.Hash {
		f.mark = mark
	} else {
		_ = os.Chtimes(d.uri.FsPath(), time.Time{}, time.Now()) // it has just worked
		f.rewound = time.Time{}
	}
}

// restoreTime is for a save that has not come after all. A build must not take the file for old.
func (d *document) restoreTime() {
	f := &d.file
	if !f.rewound.IsZero() && d.stat() == f.stamp {
		_ = os.Chtimes(d.uri.FsPath(), time.Time{}, f.rewound) // nothing more can be done
	}
	f.rewound = time.Time{}
}
