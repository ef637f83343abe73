// Package lsp is the language server by which any editor works beside agents. It brings their changes
// into unsaved buffers, asks where those overlap, tells the guard what each buffer holds, and shows authors.
package lsp

import (
	"context"
	"errors"
	"fmt"
	"io"
	"sync"
	"time"

	"go.lsp.dev/jsonrpc2"
	"go.lsp.dev/protocol"
	"go.lsp.dev/uri"

	"github.com/dshfs/dshfs/internal/guard/workspace"
)

// options are the initializationOptions of a client that knows dshfs. docs/editors.md describes them.
type options struct {
	Reloads  bool `json:"reloads"`
	Compares bool `json:"compares"`
	Status   bool `json:"status"`
}

type server struct {
	conn    jsonrpc2.Conn
	ctx     context.Context
	stop    context.CancelFunc
	version string
	// wake has the files looked at before the next poll, and restate has the authors and the status worked out.
	wake, restate chan struct{}

	mu        sync.Mutex // guards all below, and each document. It is never held during I/O.
	options   options
	client    protocol.ClientCapabilities
	roots     []string
	documents map[uri.URI]*document
	guards    map[workspace.Place]*guarded
	// troubled is set once the person has been told of a failure.
	troubled bool
}

// codec has the connection use the protocol package's encoding, which knows its unions.
type codec struct{}

func (codec) Marshal(v any) ([]byte, error)      { return protocol.Marshal(v) }
func (codec) Unmarshal(data []byte, v any) error { return protocol.Unmarshal(data, v) }

// Serve speaks to one editor until that ends the connection.
func Serve(ctx context.Context, stream io.ReadWriteCloser, version string) error {
	s := &server{
		conn: jsonrpc2.NewConn(jsonrpc2.NewHeaderStream(stream), jsonrpc2.WithCodec(codec{})), version: version,
		wake: make(chan struct{}, 1), restate: make(chan struct{}, 1),
		documents: map[uri.URI]*document{}, guards: map[workspace.Place]*guarded{},
	}
	s.ctx, s.stop = context.WithCancel(ctx)
	s.conn.Go(s.ctx, s.handle)
	var workers sync.WaitGroup
	workers.Go(s.watchFiles)
	workers.Go(s.watchWorkspaces)
	var err error
	select {
	case <-s.conn.Done():
		err = s.conn.Err()
	case <-s.ctx.Done():
	}
	s.stop()
	ended := make(chan struct{})
	go func() {
		workers.Wait()
		for _, g := range s.guards {
			g.Close()
		}
		close(ended)
	}()
	select {
	case <-ended:
	case <-time.After(time.Second): // a stopped daemon must not keep the editor from quitting
	}
	return err
}

type handler func(*server, context.Context, []byte) (any, error)

func request[In, Out any](run func(*server, context.Context, *In) (Out, error)) handler {
	return func(s *server, ctx context.Context, params []byte) (any, error) {
		in := new(In)
		if err := protocol.Unmarshal(params, in); err != nil {
			s.trouble(fmt.Errorf("the editor has sent a malformed message: %w", err))
			return nil, jsonrpc2.NewError(jsonrpc2.InvalidParams, err.Error())
		}
		return run(s, ctx, in)
	}
}

// notification handlers run in the order of their messages, with s.mu held.
func notification[In any](run func(*server, *In)) handler {
	return request(func(s *server, _ context.Context, in *In) (any, error) {
		s.mu.Lock()
		defer s.mu.Unlock()
		run(s, in)
		return nil, nil
	})
}

var handlers = map[string]handler{
	"initialize":                     request((*server).initialize),
	"shutdown":                       func(*server, context.Context, []byte) (any, error) { return nil, nil },
	"exit":                           func(s *server, _ context.Context, _ []byte) (any, error) { s.stop(); return nil, nil },
	"textDocument/didOpen":           notification((*server).didOpen),
	"textDocument/didChange":         notification((*server).didChange),
	"textDocument/didSave":           notification((*server).didSave),
	"textDocument/didClose":          notification((*server).didClose),
	"textDocument/willSaveWaitUntil": request((*server).willSave),
	"textDocument/codeLens":          request((*server).codeLenses),
	"textDocument/codeAction":        request((*server).codeActions),
	"textDocument/inlayHint":         request((*server).inlayHints),
	"workspace/executeCommand":       request((*server).execute),
	"dshfs/conflict":                 request((*server).conflict),
}

func (s *server) handle(ctx context.Context, req *jsonrpc2.Request) (any, error) {
	method, isCall := req.Method(), req.IsCall()
	run, known := handlers[method]
	if !known && isCall {
		return jsonrpc2.MethodNotFoundHandler(ctx, req)
	} else if !known {
		return nil, nil
	}
	isChange := method == "textDocument/didChange"
	result, err := run(s, ctx, req.Params())
	if err != nil && isChange {
		s.distrustBuffers()
	}
	if !isCall {
		return nil, nil // an error here would end the connection
	}
	return result, err
}

// distrustBuffers is for a change that could not be read: any buffer may now differ from its mirror.
func (s *server) distrustBuffers() {
	s.mu.Lock()
	defer s.mu.Unlock()
	for _, d := range s.documents {
		d.broken, d.due = true, true
	}
}

func (s *server) initialize(_ context.Context, p *protocol.InitializeParams) (*protocol.InitializeResult, error) {
	s.mu.Lock()
	defer s.mu.Unlock()
	s.client = p.Capabilities
	_ = protocol.Unmarshal(p.InitializationOptions, &s.options) // most editors send none
	folders, _ := p.WorkspaceFolders.Get()
	for _, folder := range folders {
		if folder.URI.IsFile() {
			s.roots = append(s.roots, folder.URI.FsPath())
		}
	}
	signal(s.restate)
	return &protocol.InitializeResult{
		ServerInfo: protocol.ServerInfo{Name: "dshfs", Version: protocol.NewOptional(s.version)},
		Capabilities: protocol.ServerCapabilities{
			TextDocumentSync: &protocol.TextDocumentSyncOptions{
				OpenClose: new(true), Change: new(protocol.TextDocumentSyncKindIncremental), WillSaveWaitUntil: new(true),
				Save: &protocol.SaveOptions{IncludeText: new(true)},
			},
			CodeLensProvider: &protocol.CodeLensOptions{}, CodeActionProvider: protocol.Boolean(true), InlayHintProvider: protocol.Boolean(true),
			ExecuteCommandProvider: protocol.ExecuteCommandOptions{Commands: []string{undoCommand, answerCommand}},
		},
	}, nil
}

// takesEdits reports whether the editor checks an edit's version. Without that, an edit could land on text that has moved.
// Neovim does, but says so only by taking operations on files, which come in the same form.
func (s *server) takesEdits() bool {
	w := s.client.Workspace
	return w != nil && w.WorkspaceEdit != nil && (isSet(w.WorkspaceEdit.DocumentChanges) || len(w.WorkspaceEdit.ResourceOperations) > 0)
}

func isSet(flag *bool) bool { return flag != nil && *flag }

func signal(c chan struct{}) {
	select {
	case c <- struct{}{}:
	default:
	}
}

func (s *server) notify(method string, params any) {
	_ = s.conn.Notify(s.ctx, method, params) // if the editor has gone, Serve is about to return
}

func (s *server) say(kind protocol.MessageType, message string) {
	s.notify("window/showMessage", &protocol.ShowMessageParams{Type: kind, Message: message})
}

// trouble tells of the first failure alone. The editor goes on as it would without us.
func (s *server) trouble(err error) {
	if err == nil || errors.Is(err, context.Canceled) {
		return
	}
	s.mu.Lock()
	told := s.troubled
	s.troubled = true
	s.mu.Unlock()
	if !told {
		s.say(protocol.MessageTypeWarning, "dshfs: "+inert(err.Error())+". Until that is mended, others' changes may not reach unsaved text.")
	}
}
