// Package acp is dsh for editors: the agent's side of the Agent Client Protocol. acp.go has the protocol's methods.
// Start with session.prompt in session.go, which runs one turn; translate.go turns its items into the protocol's
// updates.
//
// Files are read and written on disk, through the guard, and never through the editor: the guard could not tell which
// version an editor's buffer is based on.
package acp

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"io"
	"math"
	"path/filepath"
	"strconv"
	"sync"
	"time"

	sdk "github.com/coder/acp-go-sdk"

	"github.com/dshfs/dshfs/agent/app"
	"github.com/dshfs/dshfs/internal/agent/core/sandbox"
	"github.com/dshfs/dshfs/internal/agent/frontend/viewmodel"
)

const pageSize = 100

// Serve answers one editor until it hangs up or ctx ends, and then closes its sessions.
func Serve(ctx context.Context, launch app.Launch, version string, in io.Reader, out io.Writer) error {
	a := &agent{launch: launch, version: version, sessions: map[sdk.SessionId]*session{}}
	a.mu.Lock()
	a.editor = sdk.NewAgentSideConnection(a, out, in)
	a.mu.Unlock()
	select {
	case <-a.editor.Done():
	case <-ctx.Done():
	}
	a.mu.Lock()
	defer a.mu.Unlock()
	var err error
	for _, s := range a.sessions {
		err = errors.Join(err, s.chat.Close())
	}
	return err
}

type agent struct {
	launch  app.Launch
	version string

	mu       sync.Mutex
	editor   *sdk.AgentSideConnection
	sessions map[sdk.SessionId]*session
}

// The JSON-RPC codes. The cause goes in the message, which is what editors show.
const (
	invalidParams = -32602
	internalError = -32603
	notFound      = -32002
)

func invalid(err error) error { return sdk.NewRequestError(invalidParams, err.Error(), nil) }
func failed(err error) error  { return sdk.NewRequestError(internalError, err.Error(), nil) }

func unknown(id sdk.SessionId, err error) error {
	return sdk.NewRequestError(notFound, err.Error(), map[string]any{"sessionId": id})
}

func (a *agent) Initialize(context.Context, sdk.InitializeRequest) (sdk.InitializeResponse, error) {
	return sdk.InitializeResponse{
		ProtocolVersion: sdk.ProtocolVersionNumber,
		AgentInfo:       &sdk.Implementation{Name: "dsh", Version: a.version},
		AuthMethods:     []sdk.AuthMethod{},
		AgentCapabilities: sdk.AgentCapabilities{
			LoadSession:        true,
			McpCapabilities:    sdk.McpCapabilities{Http: true},
			PromptCapabilities: sdk.PromptCapabilities{EmbeddedContext: true},
			SessionCapabilities: sdk.SessionCapabilities{
				List:   &sdk.SessionListCapabilities{},
				Resume: &sdk.SessionResumeCapabilities{},
				Close:  &sdk.SessionCloseCapabilities{},
			},
		},
	}, nil
}

func realDir(cwd string) (string, error) {
	if !filepath.IsAbs(cwd) {
		return "", invalid(fmt.Errorf("cwd %q is not an absolute path", cwd))
	}
	dir, err := filepath.EvalSymlinks(cwd)
	if err != nil {
		return "", invalid(err)
	}
	return dir, nil
}

func (a *agent) NewSession(_ context.Context, r sdk.NewSessionRequest) (sdk.NewSessionResponse, error) {
	launch, err := a.launchIn(r.Cwd, r.McpServers)
	if err != nil {
		return sdk.NewSessionResponse{}, err
	}
	s, err := a.adopt(viewmodel.New(launch))
	if err != nil {
		return sdk.NewSessionResponse{}, err
	}
	return sdk.NewSessionResponse{SessionId: s.id, Modes: s.modes()}, nil
}

// adopt starts a conversation's agent, so that the editor hears at once if that cannot be done.
func (a *agent) adopt(chat *viewmodel.Conversation) (*session, error) {
	if err := chat.Start(); err != nil {
		return nil, failed(err)
	}
	a.mu.Lock()
	defer a.mu.Unlock()
	s := &session{id: sdk.SessionId(chat.ID), chat: chat, editor: a.editor, uses: map[string][]int{}}
	a.sessions[s.id] = s
	return s, nil
}

func (a *agent) find(id sdk.SessionId) (*session, error) {
	a.mu.Lock()
	defer a.mu.Unlock()
	if s := a.sessions[id]; s != nil {
		return s, nil
	}
	return nil, unknown(id, fmt.Errorf("session %q is not open: load it first", id))
}

// open makes an earlier session ready for prompts, and with replay sends the editor all of it.
func (a *agent) open(
	ctx context.Context, id sdk.SessionId, cwd string, servers []sdk.McpServer, replay bool,
) (*sdk.SessionModeState, error) {
	launch, err := a.launchIn(cwd, servers)
	if err != nil {
		return nil, err
	}
	s, err := a.find(id)
	if err != nil {
		info, err := app.Store(a.launch.Home).Find(string(id))
		if err != nil || info.ID != string(id) {
			return nil, unknown(id, cmp.Or(err, fmt.Errorf("no session %q: give its whole id", id)))
		} else if info.Cwd != launch.Dir {
			return nil, invalid(cmp.Or(info.Err, belongsTo(info.Cwd)))
		}
		chat, err := viewmodel.Open(launch, info)
		if err != nil {
			return nil, failed(err)
		}
		if s, err = a.adopt(chat); err != nil {
			return nil, err
		}
	} else if now, _ := s.chat.Since(math.MaxInt); now.Dir != launch.Dir {
		return nil, invalid(belongsTo(now.Dir))
	}
	return s.modes(), s.catchUp(ctx, replay)
}

func belongsTo(dir string) error { return fmt.Errorf("that session belongs to %s", dir) }

func (a *agent) LoadSession(ctx context.Context, r sdk.LoadSessionRequest) (sdk.LoadSessionResponse, error) {
	modes, err := a.open(ctx, r.SessionId, r.Cwd, r.McpServers, true)
	return sdk.LoadSessionResponse{Modes: modes}, err
}

func (a *agent) ResumeSession(ctx context.Context, r sdk.ResumeSessionRequest) (sdk.ResumeSessionResponse, error) {
	modes, err := a.open(ctx, r.SessionId, r.Cwd, r.McpServers, false)
	return sdk.ResumeSessionResponse{Modes: modes}, err
}

func (a *agent) ListSessions(_ context.Context, r sdk.ListSessionsRequest) (sdk.ListSessionsResponse, error) {
	var list sdk.ListSessionsResponse
	var err error
	catalog := &viewmodel.Catalog{Store: app.Store(a.launch.Home)}
	if r.Cwd != nil {
		catalog.Dir, err = realDir(*r.Cwd)
		if !filepath.IsAbs(*r.Cwd) {
			return list, err
		} else if err != nil { // the sessions of a folder that has been removed can still be listed
			catalog.Dir = filepath.Clean(*r.Cwd)
		}
	}
	skip := 0
	if r.Cursor != nil {
		if skip, err = strconv.Atoi(*r.Cursor); err != nil || skip < 0 {
			return list, invalid(fmt.Errorf("%q is not a cursor of dsh's", *r.Cursor))
		}
	}
	found, err := catalog.Search("", skip+pageSize+1)
	found = found[min(skip, len(found)):]
	if len(found) > pageSize {
		found, list.NextCursor = found[:pageSize], new(strconv.Itoa(skip+pageSize))
	}
	list.Sessions = []sdk.SessionInfo{}
	for _, l := range found {
		if l.Info.Cwd == "" { // its header is damaged, so it cannot be loaded
			continue
		}
		cwd := cmp.Or(r.Cwd, &l.Info.Cwd) // as the editor spells it, which may be through a link
		list.Sessions = append(list.Sessions, sdk.SessionInfo{
			SessionId: sdk.SessionId(l.ID), Cwd: *cwd, Title: &l.Title, UpdatedAt: new(l.Modified.Format(time.RFC3339)),
		})
	}
	return list, err
}

func (a *agent) CloseSession(_ context.Context, r sdk.CloseSessionRequest) (sdk.CloseSessionResponse, error) {
	s, err := a.find(r.SessionId)
	if err != nil {
		return sdk.CloseSessionResponse{}, err
	}
	a.mu.Lock()
	delete(a.sessions, s.id)
	a.mu.Unlock()
	return sdk.CloseSessionResponse{}, s.chat.Close()
}

func (a *agent) Prompt(ctx context.Context, r sdk.PromptRequest) (sdk.PromptResponse, error) {
	s, err := a.find(r.SessionId)
	if err != nil {
		return sdk.PromptResponse{}, err
	}
	reason, err := s.prompt(ctx, r.Prompt)
	return sdk.PromptResponse{StopReason: reason}, err
}

// Cancel has nothing left to do: the connection has cancelled the prompt's context.
func (a *agent) Cancel(context.Context, sdk.CancelNotification) error { return nil }

func (a *agent) SetSessionMode(_ context.Context, r sdk.SetSessionModeRequest) (sdk.SetSessionModeResponse, error) {
	s, err := a.find(r.SessionId)
	if err != nil {
		return sdk.SetSessionModeResponse{}, err
	}
	if err := s.setMode(sandbox.Mode(r.ModeId)); err != nil {
		return sdk.SetSessionModeResponse{}, invalid(err)
	}
	return sdk.SetSessionModeResponse{}, nil
}

// Authenticate accepts, since the key comes from dsh's own settings.
func (a *agent) Authenticate(context.Context, sdk.AuthenticateRequest) (sdk.AuthenticateResponse, error) {
	return sdk.AuthenticateResponse{}, nil
}

// The rest belongs to capabilities that dsh does not announce.

func (a *agent) Logout(context.Context, sdk.LogoutRequest) (sdk.LogoutResponse, error) {
	return sdk.LogoutResponse{}, sdk.NewMethodNotFound(sdk.AgentMethodLogout)
}

func (a *agent) DeleteSession(context.Context, sdk.DeleteSessionRequest) (sdk.DeleteSessionResponse, error) {
	return sdk.DeleteSessionResponse{}, sdk.NewMethodNotFound(sdk.AgentMethodSessionDelete)
}

func (a *agent) SetSessionConfigOption(
	context.Context, sdk.SetSessionConfigOptionRequest,
) (sdk.SetSessionConfigOptionResponse, error) {
	return sdk.SetSessionConfigOptionResponse{}, sdk.NewMethodNotFound(sdk.AgentMethodSessionSetConfigOption)
}
