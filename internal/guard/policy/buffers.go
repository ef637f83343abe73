package policy

import (
	"slices"

	"github.com/dshfs/dshfs/identity"
)

// What an editor's buffer holds, as its language server reports. That is exact, so it stands in for
// all that the editor has opened: a read for a backup or a local history then changes nothing.

// buffer is one window's. One editor process may have several windows on a file.
type buffer struct {
	server *identity.Process
	// File is the last copy whose changes the buffer has.
	File Copy
}

// Buffered says that a buffer has all that a copy of its file has. The writer is the language server.
// For a copy of no file, the buffer is closed, or nothing is known of it any more.
type Buffered struct {
	Writer
	Path string
	File Copy
}

func (e Buffered) apply(s *State) {
	buffers := slices.DeleteFunc(s.buffers[e.Path], func(b *buffer) bool { return b.server == e.Process || b.server.Exited() })
	if e.File.Exists() {
		buffers = append(buffers, &buffer{e.Process, e.File})
	}
	s.buffers[e.Path] = buffers
	if len(buffers) == 0 {
		delete(s.buffers, e.Path)
	}
}

// bufferOf returns the buffer that w saves, if any. An editor saves from a process above its language server, and a
// window reports just before it saves, so of several that is the latest. The shell that started the editor has none.
func (s *State) bufferOf(w Writer, path string) *buffer {
	for _, b := range slices.Backward(s.buffers[path]) {
		if !b.server.Exited() && b.server.DescendsFrom(w.Process) && !w.isAgent() && !w.Is(identity.Shell|identity.Wrapper) {
			return b
		}
	}
	return nil
}

func (d *Decision) restOn(b *buffer) {
	d.opened, d.seen = &observation{Copy: b.File, read: true, own: true, shown: true}, evidence{since: b.File}
	d.inherited, d.patches, d.Tools = false, false, nil
}
