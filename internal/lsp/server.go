// Package lsp is `dshfs lsp`, the language server by which any editor works beside agents. It brings their changes into
// unsaved buffers, asks the person where the two overlap, tells the guard which state of its file each buffer is based
// on, and shows who wrote which lines.
//
// Start with buffer.go, which decides what to do about one buffer and does no I/O. Three goroutines surround it: the
// connection's, which handles the editor's messages (server.go, document.go); watchFiles, which polls the open files
// (files.go) and carries out those decisions (sync.go); and watchWorkspaces, which refreshes authors and the status
// (workspaces.go).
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
	// wakeFiles makes watchFiles run now and not at its next poll. wakeWorkspaces does so for watchWorkspaces.
	wakeFiles, wakeWorkspaces chan struct{}

	mu        sync.Mutex // guards all below, and each document. It is never held during I/O.
	options   options
	client    protocol.ClientCapabilities
	roots     []string
	documents map[uri.URI]*document
	guards    map[workspace.Place]*guarded
	// warned is set once the person has been told of a failure.
	warned bool
}

// codec makes the connection use the protocol package's JSON encoding, which handles the protocol's union types.
type codec struct{}

func (codec) Marshal(v any) ([]byte, error)      { return protocol.Marshal(v) }
func (codec) Unmarshal(data []byte, v any) error { return protocol.Unmarshal(data, v) }

// Serve speaks to one editor until that ends the connection.
func Serve(ctx context.Context, stream io.ReadWriteCloser, version string) error {
	s := &server{
		conn: jsonrpc2.NewConn(jsonrpc2.NewHeaderStream(stream), jsonrpc2.WithCodec(codec{})), version: version,
		wakeFiles: make(chan struct{}, 1), wakeWorkspaces: make(chan struct{}, 1),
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
			s.warnOnce(fmt.Errorf("the editor has sent a malformed message: %w", err))
			return nil, jsonrpc2.NewError(jsonrpc2.InvalidParams, err.Error())
		}
		return run(s, ctx, in)
	}
}

// notification makes the handler of a message that gets no reply. These run in the order of their messages, with s.mu
// held.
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
	"shutdown":                       (*server).shutdown,
	"exit":                           (*server).exit,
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

func (s *server) shutdown(context.Context, []byte) (any, error) { return nil, nil }

func (s *server) exit(context.Context, []byte) (any, error) {
	s.stop()
	return nil, nil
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

// distrustBuffers is called when a didChange could not be parsed. It is not known which document it was for, so our
// copy of any buffer may now be wrong.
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
	signal(s.wakeWorkspaces)
	return &protocol.InitializeResult{
		ServerInfo: protocol.ServerInfo{Name: "dshfs", Version: protocol.NewOptional(s.version)},
		Capabilities: protocol.ServerCapabilities{
			TextDocumentSync: &protocol.TextDocumentSyncOptions{
				OpenClose:         new(true),
				Change:            new(protocol.TextDocumentSyncKindIncremental),
				WillSaveWaitUntil: new(true),
				Save:              &protocol.SaveOptions{IncludeText: new(true)},
			},
			CodeLensProvider:       &protocol.CodeLensOptions{},
			CodeActionProvider:     protocol.Boolean(true),
			InlayHintProvider:      protocol.Boolean(true),
			ExecuteCommandProvider: protocol.ExecuteCommandOptions{Commands: []string{undoCommand, answerCommand}},
		},
	}, nil
}

// takesEdits reports whether the editor checks the version of the buffer that an edit was made for. Without that
// check, an edit could land on text that has moved. Neovim checks it but does not announce documentChanges. It does
// announce operations on files, which are sent in the same form, so those count too.
func (s *server) takesEdits() bool {
	w := s.client.Workspace
	if w == nil || w.WorkspaceEdit == nil {
		return false
	}
	return isSet(w.WorkspaceEdit.DocumentChanges) || len(w.WorkspaceEdit.ResourceOperations) > 0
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

func (s *server) showMessage(kind protocol.MessageType, message string) {
	s.notify("window/showMessage", &protocol.ShowMessageParams{Type: kind, Message: message})
}

// warnOnce shows the person the first failure, and no later one. The editor goes on as it would without this server.
func (s *server) warnOnce(err error) {
	if err == nil || errors.Is(err, context.Canceled) {
		return
	}
	s.mu.Lock()
	told := s.warned
	s.warned = true
	s.mu.Unlock()
	if !told {
		s.showMessage(protocol.MessageTypeWarning,
			"dshfs: "+sanitize(err.Error())+". Until that is mended, others' changes may not reach unsaved text.")
	}
}
