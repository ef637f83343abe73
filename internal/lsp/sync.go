package lsp

import (
	"errors"
	"os"
	"strconv"
	"time"

	"go.lsp.dev/protocol"
	"go.lsp.dev/uri"

	"github.com/dshfs/dshfs/identity"
	"github.com/dshfs/dshfs/internal/guard/workspace"
)

// This file carries out what buffer.next decides: it sends edits to the editor, and tells the guard of the buffer.

// release tells the guard that nothing is known of the buffer any more.
func (s *server) release(d *document) {
	s.reportBase(d, workspace.Observation{}, false)
	s.reportUnsaved(d, false)
	s.markOverlaps(d, nil, nil)
}

type documentParams struct {
	URI uri.URI `json:"uri"`
	// Modified is the file's modification time, in nanoseconds. It is a string because JavaScript's numbers cannot hold
	// it.
	Modified string `json:"modified"`
}

// plan is what sync has to do for a document. It is worked out under s.mu, and carried out without the lock.
type plan struct {
	step
	version int32
	// announced is set if a save had been announced, and justSaved if the editor has reported one that changed the
	// file.
	announced, justSaved bool
	// releaseSave is set if the save that is waiting may go ahead, since no edit of ours is on its way.
	releaseSave bool
	// trusted is set if we know the text of both the buffer and the file.
	trusted    bool
	unsaved    bool
	baseMerged bool
	question   *question
	overlaps   []overlap
}

func (s *server) planSync(d *document, saving chan struct{}) (p plan) {
	f := &d.file
	s.mu.Lock()
	defer s.mu.Unlock()
	p.announced = d.announced != nil
	// `:w other` is reported as a save of the buffer, but leaves its file as it was.
	p.justSaved = d.justSaved && f.mark.Version != f.beforeSave
	if p.justSaved && f.usable {
		d.didSave(f.text)
	} else if d.justSaved {
		d.announced = nil
	}
	if f.usable && s.takesEdits() {
		p.step = d.next(situation{disk: f.text, saving: saving != nil, reloads: s.options.Reloads})
	}
	if p.justSaved && p.current {
		d.baseMerged = false
	}
	p.version = d.version
	p.unsaved = d.isUnsaved()
	p.trusted = f.usable && !d.broken
	p.baseMerged = d.baseMerged
	if d.question != nil {
		p.question, p.overlaps = d.question, d.question.overlaps
	}
	p.releaseSave = saving != nil && d.saving == saving && !d.isAwaiting()
	if p.releaseSave {
		d.saving = nil
	}
	d.due, d.justSaved = false, false
	return p
}

// sync brings a buffer up to date with its file as last read, and tells the guard and the editor of the result.
// saving is set if a save is waiting for that.
func (s *server) sync(d *document, saving chan struct{}) {
	f := &d.file
	p := s.planSync(d, saving)
	if p.releaseSave {
		defer close(saving)
	}
	if p.caughtUp || p.justSaved && p.current {
		f.editorMtime = time.Unix(0, f.mark.Version.MtimeNs)
	}
	s.reportSave(d, p)

	params := documentParams{d.uri, strconv.FormatInt(f.mark.Version.MtimeNs, 10)}
	switch {
	case p.current:
		if p.releaseSave && p.baseMerged {
			s.rewindTime(d)
		} else if p.baseMerged && f.reported.Mark.Hash != f.mark.Hash {
			s.notify("dshfs/merged", params)
		}
		f.reloadAsked = identity.Version{}
		s.reportBase(d, workspace.Observation{Path: d.at.path, Mark: f.mark, Content: f.content}, p.releaseSave)
	case !p.trusted:
		s.reportBase(d, workspace.Observation{}, false)
	case p.reload && f.reloadAsked != f.mark.Version:
		f.reloadAsked = f.mark.Version
		s.notify("dshfs/reload", params)
	}
	if p.edits != nil {
		go s.offer(d, p.version, p.edits)
	}
	if p.ask != nil {
		go s.ask(d, p.ask, d.at, f.reported.Mark, f.text)
	}
	if p.releaseSave {
		f.beforeSave = f.mark.Version
	}
	s.reportUnsaved(d, p.unsaved && p.trusted)
	s.markOverlaps(d, p.question, p.overlaps)
}

// reportSave tells the guard which state the editor has saved over. Without a mount, the guard has no other way to
// know that the change is the person's.
func (s *server) reportSave(d *document, p plan) {
	f := &d.file
	if p.current && f.reported.Mark.Hash != f.mark.Hash {
		f.replaced = f.reported
	}
	saved := p.justSaved || p.announced && p.caughtUp
	if p.current && saved && f.replaced.Mark.Exists() {
		_, err := workspace.Saved.Do(d.at.guard.Workspace, f.replaced)
		s.warnOnce(err)
	}
	if p.baseMerged || saved || f.reloadAsked.Exists() {
		f.replaced = workspace.Observation{}
	}
}

// offer sends the editor the edits that bring in others' changes. If it declines them, they are made anew.
func (s *server) offer(d *document, version int32, edits []protocol.TextEdit) {
	if s.apply(d.uri, version, "Changes by others", edits) {
		s.mu.Lock()
		d.misapplied++
		gaveUp := d.misapplied > maxMisapplied
		d.broken = d.broken || gaveUp
		s.mu.Unlock()
		if gaveUp {
			s.warnOnce(errors.New("the editor does not apply edits as they are meant"))
		}
		return
	}
	time.Sleep(offerAgainAfter)
	s.mu.Lock()
	defer s.mu.Unlock()
	if d.version == version {
		d.offers = nil
		s.schedule(d)
	}
}

// reportBase tells the guard which state of the file the buffer is based on. again repeats it even if it has not
// changed, which a window does just before it saves.
func (s *server) reportBase(d *document, state workspace.Observation, again bool) {
	if d.at.guard == nil || state.Mark == d.file.reported.Mark && !again {
		return
	}
	d.file.reported = state
	_, err := workspace.Buffer.Do(d.at.guard.Workspace, workspace.Observation{Path: d.at.path, Mark: state.Mark})
	s.warnOnce(err)
}

func (s *server) reportUnsaved(d *document, unsaved bool) {
	f, g := &d.file, d.at.guard
	if g == nil || unsaved == !f.unsavedSince.IsZero() {
		return
	}
	f.unsavedSince = time.Time{}
	if unsaved {
		f.unsavedSince = time.Now()
		g.unsaved[d.at.path] = f.unsavedSince
	} else {
		delete(g.unsaved, d.at.path)
	}
	_, err := workspace.SetUnsaved.Do(g.Workspace, g.unsaved)
	s.warnOnce(err)
}

// rewindTime keeps the editor from warning that the file is newer than its buffer, when the buffer has all of the
// file's changes. Until the save, which is about to happen, the file gets the modification time that the editor knows.
// The editor's own check thus stays on, and still warns if another writer changes the file once more.
func (s *server) rewindTime(d *document) {
	f, modified := &d.file, time.Unix(0, d.file.version.MtimeNs)
	if f.editorMtime.IsZero() || modified.Equal(f.editorMtime) || d.stat() != f.version {
		return
	}
	if err := os.Chtimes(d.uri.FsPath(), time.Time{}, f.editorMtime); err != nil {
		return
	}
	f.version = d.stat()
	f.trueMtime, f.rewoundAt = modified, time.Now()
	// A strict mount takes the new time for a new version, so the buffer is now based on that. But if another writer
	// has just changed the content too, the buffer is stale, and the file must look newer to the editor.
	if _, mark, err := d.at.guard.Read(d.at.path, maxFile, false); err == nil && mark.Hash == f.mark.Hash {
		f.mark = mark
	} else {
		_ = os.Chtimes(d.uri.FsPath(), time.Time{}, time.Now()) // the same call succeeded a moment ago
		f.trueMtime = time.Time{}
	}
}

// restoreTime undoes rewindTime if the save has not come after all. Otherwise a build could take the file for older
// than its outputs.
func (d *document) restoreTime() {
	f := &d.file
	if !f.trueMtime.IsZero() && d.stat() == f.version {
		_ = os.Chtimes(d.uri.FsPath(), time.Time{}, f.trueMtime) // nothing more can be done
	}
	f.trueMtime = time.Time{}
}
