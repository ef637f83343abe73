package policy

import (
	"slices"

	"github.com/dshfs/dshfs/identity"
)

// This file tracks what an editor's buffers hold, as its language server (`dshfs lsp`) reports. A report is exact, so
// it replaces all that is known from the editor's reads, which may have been for a backup or a local history.

// buffer is the text of a file in one window. One editor process may have several windows on a file.
type buffer struct {
	server *identity.Process
	// File is the last copy whose changes the buffer has.
	File Copy
}

// Buffered says that a buffer has all the changes in a copy of its file. The writer is the language server. The zero
// Copy says that the buffer is closed, or that nothing is known of it any more.
type Buffered struct {
	Writer
	Path string
	File Copy
}

func (e Buffered) apply(s *State) {
	isOutdated := func(b *buffer) bool { return b.server == e.Process || b.server.Exited() }
	buffers := slices.DeleteFunc(s.buffers[e.Path], isOutdated)
	if e.File.Exists() {
		buffers = append(buffers, &buffer{e.Process, e.File})
	}
	s.buffers[e.Path] = buffers
	if len(buffers) == 0 {
		delete(s.buffers, e.Path)
	}
}

// bufferOf returns the buffer that w saves, or nil. An editor saves from a process that is an ancestor of its language
// server. If it has several windows on the file, the latest report counts, because a window reports just before it
// saves. The shell that started the editor is an ancestor too, but has no buffer.
func (s *State) bufferOf(w Writer, path string) *buffer {
	if w.isAgent() || w.Is(identity.Shell|identity.Wrapper) {
		return nil
	}
	for _, b := range slices.Backward(s.buffers[path]) {
		if !b.server.Exited() && b.server.DescendsFrom(w.Process) {
			return b
		}
	}
	return nil
}

// useBuffer replaces what d knows from the writer's reads with what its buffer holds.
func (d *Decision) useBuffer(b *buffer) {
	d.opened = &observation{Copy: b.File, read: true, own: true, shown: true}
	d.seen = evidence{since: b.File}
	d.inherited = false
	d.patches = false
	d.Tools = nil
}
