package lsp

import (
	"context"
	"time"

	"go.lsp.dev/jsonrpc2"
	"go.lsp.dev/protocol"
	"go.lsp.dev/uri"

	"github.com/dshfs/dshfs/internal/guard/workspace"
)

// This file handles the editor's messages about its documents. None of it touches the disk, so a keystroke never waits
// for I/O.

// saveWait is how long a save waits for the buffer to get the file's changes. Neovim allows a second, VS Code 1.5.
const saveWait = 900 * time.Millisecond

// document is an open buffer.
type document struct {
	uri uri.URI
	*buffer
	// due is set if there may be something to do although the file has not changed.
	due, closed bool
	// saving is closed when a save that is waiting may go ahead.
	saving chan struct{}
	// justSaved is set until the file has been looked at after a save.
	justSaved bool
	// authors were worked out when the workspace was at authorsRevision.
	authors         authors
	authorsRevision workspace.Revision
	// moved is set if the workspace has been mounted, unmounted or opted in.
	moved bool
	// at is where its file is, as last found.
	at   location
	file fileState // belongs to watchFiles
}

func (s *server) didOpen(p *protocol.DidOpenTextDocumentParams) {
	if !p.TextDocument.URI.IsFile() {
		return
	}
	d := s.documents[p.TextDocument.URI]
	if d == nil {
		d = &document{uri: p.TextDocument.URI}
		s.documents[d.uri] = d
	}
	d.buffer, d.closed = newBuffer(p.TextDocument.Text, p.TextDocument.Version), false
	s.schedule(d)
}

// schedule has watchFiles check a document now. The caller holds s.mu.
func (s *server) schedule(d *document) {
	d.due = true
	signal(s.wakeFiles)
}

func (s *server) didChange(p *protocol.DidChangeTextDocumentParams) {
	if d := s.documents[p.TextDocument.URI]; d != nil {
		awaited := d.isAwaiting() || d.saving != nil
		d.change(p.TextDocument.Version, p.ContentChanges)
		d.due = true
		if awaited {
			signal(s.wakeFiles)
		}
	}
}

func (s *server) didSave(p *protocol.DidSaveTextDocumentParams) {
	d := s.documents[p.TextDocument.URI]
	if d == nil {
		return
	}
	if d.broken && p.Text != nil {
		d.buffer = newBuffer(*p.Text, d.version)
	}
	d.justSaved = true
	s.schedule(d)
}

func (s *server) didClose(p *protocol.DidCloseTextDocumentParams) {
	if d := s.documents[p.TextDocument.URI]; d != nil {
		d.closed = true
		s.schedule(d)
	}
}

// willSave holds a save until the buffer has the file's changes. It returns no edits: VS Code
// drops those if a key is typed meanwhile, and would then save without them, unknown to us.
func (s *server) willSave(ctx context.Context, p *protocol.WillSaveTextDocumentParams) ([]protocol.TextEdit, error) {
	ready := make(chan struct{})
	s.mu.Lock()
	d := s.documents[p.TextDocument.URI]
	if d == nil {
		s.mu.Unlock()
		return []protocol.TextEdit{}, nil
	}
	d.saving = ready
	s.schedule(d)
	s.mu.Unlock()

	jsonrpc2.Async(ctx)
	select {
	case <-ready:
	case <-time.After(saveWait):
	}
	s.mu.Lock()
	defer s.mu.Unlock()
	d.willSave()
	if d.saving == ready {
		d.saving = nil
	}
	return []protocol.TextEdit{}, nil
}

// apply sends edits to the editor, and returns its reply. Some editors reply yes even if they have dropped the edits,
// so only their next didChange shows what happened.
func (s *server) apply(document uri.URI, version int32, label string, edits []protocol.TextEdit) (applied bool) {
	edit := &protocol.TextDocumentEdit{}
	edit.TextDocument.URI, edit.TextDocument.Version = document, &version
	for i := range edits {
		edit.Edits = append(edit.Edits, &edits[i])
	}
	params := &protocol.ApplyWorkspaceEditParams{
		Label: &label,
		Edit:  protocol.WorkspaceEdit{DocumentChanges: []protocol.DocumentChange{edit}},
	}
	var result protocol.ApplyWorkspaceEditResult
	_, err := s.conn.Call(s.ctx, "workspace/applyEdit", params, &result)
	return err == nil && result.Applied
}
