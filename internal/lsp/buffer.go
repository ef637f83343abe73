package lsp

import (
	"slices"
	"strings"

	"go.lsp.dev/protocol"

	"github.com/dshfs/dshfs/internal/guard/merge"
)

// maxStates is how many of a buffer's past texts are recognised when they show up on disk.
const maxStates = 4096

// maxOffers is how many of the edits that were sent are recognised when the editor applies them.
const maxOffers = 16

// buffer keeps an editor's buffer in step with its file. It does no I/O: it is told of each change to either, and its
// method next says what to do.
//
// Only the editor changes the buffer, and it applies an edit of ours only to the version that the edit was made for. So
// if the person types while an edit is on its way, the editor drops the edit, and next makes a new one.
type buffer struct {
	lines   lines
	ending  string // "\n" or "\r\n"
	version int32
	now     fingerprint // of lines
	// states are the texts that the buffer has had since base. If the file comes to hold one of them, the editor has
	// saved or reloaded it.
	states []fingerprint

	// base is the last text of the file whose changes the buffer has. It is valid once hasBase is set.
	base            string
	baseFingerprint fingerprint
	hasBase         bool
	// announced is the text of a save that is under way.
	announced *string
	// baseVerified is set once the buffer and its file are known to have had the same text. Until then the buffer may
	// lack any older change, as when an editor restores it after a crash.
	baseVerified bool
	// baseMerged is set if the buffer got base through an edit of ours, and not by loading or saving the file. The
	// editor then believes that the file is newer than the buffer.
	baseMerged bool
	// broken is set once the editor has reported a change that we could not follow, so lines may be wrong.
	broken bool

	// offers are the latest edits that have been sent. An editor may report one edit as several changes, so they
	// are kept after the version that they were made for.
	offers []offer
	// misapplied counts the edits that the editor says it has applied, since the last one whose result we saw.
	misapplied int
	question   *question
}

// offer is an edit that the editor may apply.
type offer struct {
	version int32
	result  fingerprint
	// disk is the text whose changes it brings.
	disk string
	// answered is the question whose answer it carries out, if any.
	answered *question
}

// question asks the person what to do where one change to the file overlaps their unsaved text.
type question struct {
	overlaps []overlap
	answer   choice
}

func (q *question) diff() string {
	var diff strings.Builder
	for _, o := range q.overlaps {
		diff.WriteString(o.diff)
	}
	return diff.String()
}

func newBuffer(text string, version int32) *buffer {
	b := &buffer{lines: linesOf(text), ending: endingOf(text), version: version}
	b.recordState()
	return b
}

// recordState records the text that the buffer has now. If that is the result of an offer, the editor has applied it.
func (b *buffer) recordState() {
	b.now = fingerprintOf(b.lines.normalized())
	if at := slices.IndexFunc(b.offers, func(o offer) bool { return o.result == b.now }); at >= 0 {
		b.accept(b.offers[at])
	}
	b.states = append(b.states[max(0, len(b.states)+1-maxStates):], b.now)
}

func (b *buffer) accept(o offer) {
	if o.disk != b.base {
		b.rebase(o.disk, true)
	}
	if o.answered != nil && o.answered == b.question {
		b.question = nil
	}
	b.offers, b.misapplied = nil, 0
}

// change applies one didChange notification. That may hold an edit of ours and then the person's typing, so while an
// edit is awaited, the text is checked after each part.
func (b *buffer) change(version int32, changes []protocol.TextDocumentContentChangeEvent) {
	awaited := b.isAwaiting()
	for i, change := range changes {
		switch c := change.(type) {
		case *protocol.TextDocumentContentChangeWholeDocument:
			b.lines, b.ending, b.broken = linesOf(c.Text), endingOf(c.Text), false
		case *protocol.TextDocumentContentChangePartial:
			var ok bool
			b.lines, ok = b.lines.replace(c.Range, c.Text)
			b.broken = b.broken || !ok
			if strings.Contains(c.Text, "\n") {
				b.ending = endingOf(c.Text)
			}
		}
		if awaited || i == len(changes)-1 {
			b.recordState()
		}
	}
	b.version = version
}

// willSave notes the text that the editor is about to write. It may write a little more, if a key is typed meanwhile.
func (b *buffer) willSave() { b.announced = new(b.lines.normalized()) }

// didSave makes the saved text the base. That matters if another writer changes the file again before a poll has seen
// the editor's text in it. The buffer as it is now would be the wrong base, since it has what was typed during the
// save, and the file does not.
//
// Editors also report a save under another name, which leaves this file alone. So the save counts only if the file has
// changed in each place where the saved text differs from the old base.
func (b *buffer) didSave(disk string) {
	if b.announced == nil {
		return
	}
	written := *b.announced
	b.announced = nil
	for r := range merge.Regions(merge.Lines(b.base), merge.Lines(written), merge.Lines(disk), true) {
		if len(r.TheirHunks) == 0 {
			return
		}
	}
	b.rebase(written, false)
	b.baseVerified = true
}

// rebase makes text the base, and forgets the states from before it.
func (b *buffer) rebase(text string, baseMerged bool) {
	at := slices.Index(b.states, fingerprintOf(text))
	if at < 0 || baseMerged {
		at = len(b.states)
	}
	b.setBase(text)
	b.baseMerged = baseMerged
	b.states = b.states[at:]
	b.announced = nil
	b.offers = nil
}

func (b *buffer) setBase(text string) {
	b.base = text
	b.baseFingerprint = fingerprintOf(text)
	b.hasBase = true
}

// isAwaiting reports whether an edit for the buffer as it is now is on its way.
func (b *buffer) isAwaiting() bool {
	return slices.ContainsFunc(b.offers, func(o offer) bool { return o.version == b.version })
}

func (b *buffer) isUnsaved() bool { return b.hasBase && b.now != b.baseFingerprint }

// step is what to do about a buffer.
type step struct {
	// current is set if the buffer has every change of the file's.
	current bool
	// caughtUp is set if the editor itself has read or written the file as it is now.
	caughtUp bool
	// reload is set if the editor should read the file again.
	reload bool
	edits  []protocol.TextEdit
	ask    *question
}

// situation is what a step depends on, besides the buffer.
type situation struct {
	// disk is the file's normalized text.
	disk string
	// saving is set if the editor is about to save. There is no time to ask, and neither side may be lost, so each
	// overlap goes between conflict markers.
	saving bool
	// reloads is set if the editor reads a changed file again by itself while it has no unsaved text.
	reloads bool
}

// next compares the buffer with its file, and says what to do.
func (b *buffer) next(in situation) (s step) {
	if b.broken {
		return s
	}
	if (in.disk != b.base || !b.baseVerified) && slices.Contains(b.states, fingerprintOf(in.disk)) {
		b.rebase(in.disk, false)
		b.baseVerified = true
		s.caughtUp = true
	} else if !b.hasBase {
		b.setBase(in.disk)
	}
	if in.disk == b.base && b.question == nil {
		s.current = b.baseVerified
		return s
	}
	text := b.lines.normalized()
	merged, overlaps := text, []overlap(nil)
	switch {
	case in.disk == b.base:
	case text == b.base && in.reloads && !in.saving:
		return step{reload: true}
	default:
		merged, overlaps = mergeLines(b.base, text, in.disk)
	}
	s.ask = b.updateQuestion(overlaps, text)
	o := offer{version: b.version, disk: in.disk}
	if b.question != nil && b.question.answer != "" {
		merged = resolveMarkers(merged, b.question.answer)
		o.answered = b.question
	} else if len(overlaps) > 0 && !in.saving {
		return s
	}
	o.result = fingerprintOf(normalized(merged))
	if o.result == b.now {
		b.accept(o)
		b.states = append(b.states, b.now)
		s.current = b.baseVerified
	} else if !slices.Contains(b.offers, o) {
		b.offers = append(b.offers[max(0, len(b.offers)+1-maxOffers):], o)
		s.edits = b.lines.editsTo(merged, b.ending)
	}
	return s
}

// updateQuestion keeps the open question in step with the overlaps. It returns the question if that is a new one.
func (b *buffer) updateQuestion(overlaps []overlap, text string) *question {
	if len(overlaps) == 0 {
		// A save puts the overlaps between markers. The question stays open for as long as those are in the buffer.
		if !strings.Contains(text, mineMarker) {
			b.question = nil
		}
		return nil
	}
	asked := &question{overlaps: overlaps}
	if b.question != nil && b.question.diff() == asked.diff() {
		b.question.overlaps = overlaps // the change is the same, but typing may have moved its lines
		return nil
	}
	b.question = asked
	return asked
}
