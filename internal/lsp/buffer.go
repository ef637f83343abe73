package lsp

import (
	"slices"
	"strings"

	"go.lsp.dev/protocol"

	"github.com/dshfs/dshfs/internal/guard/merge"
)

// maxStates is how many of a buffer's past texts are recognised when they show up on disk.
const maxStates = 4096

const maxOffers = 16

// buffer keeps an editor's buffer and its file together. It does no I/O: it is told of each change to
// either, and says what to do. The editor alone changes the buffer, and takes an edit of ours only for
// the version that it was made for. So an edit that meets a keystroke is dropped, and is made anew.
type buffer struct {
	lines   lines
	ending  string
	version int32
	now     fingerprint
	// states are the texts that it has had since base. If the file comes to hold one, the editor has saved or reloaded it.
	states []fingerprint

	// base is the last text of the file whose changes the buffer has, once hasBase is set.
	base      string
	basePrint fingerprint
	hasBase   bool
	// announced is the text of a save that is under way.
	announced *string
	// sure is unset for a buffer that differed from its file when we first saw it. That may lack any older change.
	sure bool
	// ahead is set if base has come from us, so that the editor takes its file for newer than its buffer.
	ahead bool
	// broken is set once a change has made no sense, so that lines may not be the buffer's text.
	broken bool

	// offers are the latest edits that have been sent. An editor may report one as several changes, so they outlast their version.
	offers []offer
	// misapplied counts the edits that the editor says it has made since the last one that we saw arrive.
	misapplied int
	question   *question
}

// offer is an edit that the editor may apply.
type offer struct {
	version int32
	result  fingerprint
	// disk is the text whose changes it brings.
	disk     string
	answered *question
}

// question is about the overlaps of one change.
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
	b.note()
	return b
}

// note records the text that the buffer has now.
func (b *buffer) note() {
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

// change takes in one notification of the editor's. An edit of ours may be followed, in the same one, by typing.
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
			b.note()
		}
	}
	b.version = version
}

// willSave notes the text that the editor is about to write. It may write a little more, if a key is typed meanwhile.
func (b *buffer) willSave() { b.announced = new(b.lines.normalized()) }

// didSave is for a file that another changes again before we have seen it hold what the editor wrote.
// The buffer as it is now would not do as the base: it has what was typed during the save, which the file lacks.
// An editor also reports a save under another name, so the file must show some trace of each unsaved change.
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
	b.sure = true
}

func (b *buffer) rebase(text string, ahead bool) {
	at := slices.Index(b.states, fingerprintOf(text))
	if at < 0 || ahead {
		at = len(b.states)
	}
	b.base, b.basePrint, b.hasBase, b.ahead, b.announced, b.states = text, fingerprintOf(text), true, ahead, nil, b.states[at:]
	b.offers = nil
}

// isAwaiting reports whether an edit for the buffer as it is now is on its way.
func (b *buffer) isAwaiting() bool {
	return slices.ContainsFunc(b.offers, func(o offer) bool { return o.version == b.version })
}

func (b *buffer) isUnsaved() bool { return b.hasBase && b.now != b.basePrint }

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
	// saving is set if the editor is about to save. Overlaps then go between markers: neither side may be lost, and nobody can be asked.
	saving bool
	// reloads is set if the editor reads a changed file again by itself while it has no unsaved text.
	reloads bool
}

func (b *buffer) next(in situation) (s step) {
	if b.broken {
		return s
	}
	if (in.disk != b.base || !b.sure) && slices.Contains(b.states, fingerprintOf(in.disk)) {
		b.rebase(in.disk, false)
		b.sure, s.caughtUp = true, true
	} else if !b.hasBase {
		b.base, b.basePrint, b.hasBase = in.disk, fingerprintOf(in.disk), true
	}
	if in.disk == b.base && b.question == nil {
		s.current = b.sure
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
	if asked := (&question{overlaps: overlaps}); len(overlaps) > 0 && (b.question == nil || b.question.diff() != asked.diff()) {
		b.question, s.ask = asked, asked
	} else if len(overlaps) > 0 {
		b.question.overlaps = overlaps
	} else if !strings.Contains(text, mineMarker) {
		b.question = nil
	}
	o := offer{version: b.version, disk: in.disk}
	if b.question != nil && b.question.answer != "" {
		merged, o.answered = settle(merged, b.question.answer), b.question
	} else if len(overlaps) > 0 && !in.saving {
		return s
	}
	o.result = fingerprintOf(normalized(merged))
	if o.result == b.now {
		b.accept(o)
		b.states = append(b.states, b.now)
		s.current = b.sure
	} else if !slices.Contains(b.offers, o) {
		b.offers, s.edits = append(b.offers[max(0, len(b.offers)+1-maxOffers):], o), b.lines.editsTo(merged, b.ending)
	}
	return s
}
