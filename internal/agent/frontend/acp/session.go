package acp

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"math"
	"slices"
	"strconv"
	"strings"
	"sync"
	"sync/atomic"

	sdk "github.com/coder/acp-go-sdk"

	"github.com/dshfs/dshfs/internal/agent/core/sandbox"
	"github.com/dshfs/dshfs/internal/agent/frontend/viewmodel"
	"github.com/dshfs/dshfs/sessionlog"
)

// session is a conversation, and how much of it the editor has been sent.
type session struct {
	id     sdk.SessionId
	chat   *viewmodel.Conversation
	editor *sdk.AgentSideConnection
	// nextMode was chosen during a turn, and holds from the next.
	nextMode atomic.Pointer[sandbox.Mode]

	busy sync.Mutex // held for a prompt or a replay; guards the rest
	rev  int
	sent map[int]viewmodel.Item // by index, as last sent
	uses map[string][]int       // for each call id of the model's, the indexes of the items that have it
}

func (s *session) modes() *sdk.SessionModeState {
	now, _ := s.chat.Since(math.MaxInt)
	state := &sdk.SessionModeState{CurrentModeId: sdk.SessionModeId(*cmp.Or(s.nextMode.Load(), &now.Mode))}
	for _, mode := range viewmodel.Modes {
		state.AvailableModes = append(state.AvailableModes, sdk.SessionMode{
			Id: sdk.SessionModeId(mode.Label), Name: mode.Label, Description: &mode.Detail,
		})
	}
	return state
}

// setMode accepts a change at any time, as the protocol requires. During a turn, the new mode holds from the next one,
// and the turn is stopped if it may do more than the new mode allows.
func (s *session) setMode(mode sandbox.Mode) error {
	s.nextMode.Store(nil)
	err := cmp.Or(mode.Check(), s.chat.Configure(viewmodel.Settings{Mode: mode}))
	if !errors.Is(err, viewmodel.ErrBusy) {
		return err
	}
	s.nextMode.Store(&mode)
	if now, _ := s.chat.Since(math.MaxInt); now.Mode.WiderThan(mode) {
		s.chat.Stop()
	}
	return nil
}

// catchUp brings a session that was loaded or resumed up to date. With replay, the editor is sent every item.
func (s *session) catchUp(ctx context.Context, replay bool) error {
	if !s.busy.TryLock() {
		return invalid(errors.New("that session is still answering a prompt"))
	}
	defer s.busy.Unlock()
	all, _ := s.chat.Since(0)
	s.sent = nil
	if !replay {
		for _, item := range all.Items {
			s.callID(item) // reserves the call's id, since the editor may still show that call
		}
		all.Items = nil
	}
	return s.forward(ctx, all, true)
}

// forward sends the editor what has changed in each item of an update.
func (s *session) forward(ctx context.Context, u viewmodel.Update, replay bool) error {
	s.rev = u.Rev
	if s.sent == nil {
		s.sent = map[int]viewmodel.Item{}
	}
	for _, item := range u.Items {
		item.Call.ID = s.callID(item)
		for _, update := range translate(s.sent[item.Index], item, u.Dir, replay) {
			if err := s.notify(ctx, update); err != nil {
				return err
			}
		}
		s.sent[item.Index] = item
	}
	return nil
}

// callID returns an id for an item's call that is unique in the session, as an editor needs. The model's own id may not
// be, since some model servers number the calls of each reply afresh.
func (s *session) callID(item viewmodel.Item) string {
	id := item.Call.ID
	if item.Kind != viewmodel.Tool {
		return id
	} else if !slices.Contains(s.uses[id], item.Index) {
		s.uses[id] = append(s.uses[id], item.Index)
	}
	return nthUse(id, slices.Index(s.uses[id], item.Index)+1)
}

func nthUse(id string, n int) string {
	if n <= 1 {
		return id
	}
	return id + "#" + strconv.Itoa(n)
}

func (s *session) notify(ctx context.Context, update sdk.SessionUpdate) error {
	return s.editor.SessionUpdate(ctx, sdk.SessionNotification{SessionId: s.id, Update: update})
}

// prompt runs a turn. After a cancellation it still sends the turn's last updates, as the protocol asks.
func (s *session) prompt(ctx context.Context, blocks []sdk.ContentBlock) (sdk.StopReason, error) {
	s.busy.Lock() // not for long: the connection has cancelled any earlier prompt
	defer s.busy.Unlock()
	if ctx.Err() != nil {
		return sdk.StopReasonCancelled, nil
	}
	text, err := messageOf(blocks)
	if mode := s.nextMode.Load(); mode != nil && err == nil {
		if err = s.chat.Configure(viewmodel.Settings{Mode: *mode}); err == nil {
			s.nextMode.CompareAndSwap(mode, nil)
		}
	}
	if err == nil {
		err = s.chat.Send(text)
	}
	if err != nil {
		return "", invalid(err)
	}
	uncancelled := context.WithoutCancel(ctx)
	cancelled := ctx.Done()
	var asked *viewmodel.Ask
	for {
		u, changed := s.chat.Since(s.rev)
		if err := s.forward(uncancelled, u, false); err != nil {
			s.chat.Stop()
			return "", err
		}
		if !u.Running {
			if ctx.Err() != nil || s.chat.Outcome().Kind == sessionlog.Aborted {
				s.endJobs(uncancelled, u.Jobs)
			}
			usage := &sdk.SessionUsageUpdate{Used: int64(u.Context), Size: int64(u.Window)}
			// If this fails the editor has gone, and the reply fails too.
			_ = s.notify(uncancelled, sdk.SessionUpdate{UsageUpdate: usage})
			return stopReason(s.chat.Outcome(), ctx.Err() != nil)
		}
		if u.Ask != nil && u.Ask != asked {
			asked = u.Ask
			go s.ask(ctx, u.Ask, nthUse(u.Ask.CallID, len(s.uses[u.Ask.CallID])), u.Dir)
		}
		select {
		case <-changed:
		case <-cancelled:
			// A goroutine of its own could be late in calling Stop, and so stop the next turn.
			s.chat.Stop()
			cancelled = nil
		}
	}
}

// endJobs ends the background jobs after a stop, since an editor has no way to show a job or to end one.
func (s *session) endJobs(ctx context.Context, jobs []viewmodel.Job) {
	for _, job := range jobs {
		_ = s.chat.EndJob(job.ID) // it fails only if the session has closed, which ends them too
	}
	u, _ := s.chat.Since(s.rev)
	_ = s.forward(ctx, u, false) // if this fails the editor has gone, and the reply fails too
}

func stopReason(end sessionlog.EndReason, cancelled bool) (sdk.StopReason, error) {
	switch {
	case cancelled || end.Kind == sessionlog.Aborted:
		return sdk.StopReasonCancelled, nil
	case end.Error != nil:
		return "", failed(end.Error)
	case end.Kind == sessionlog.Completed:
		return sdk.StopReasonEndTurn, nil
	case end.Kind == sessionlog.MaxTokens || end.Kind == sessionlog.TokenBudget:
		return sdk.StopReasonMaxTokens, nil
	}
	return sdk.StopReasonMaxTurnRequests, nil
}

// ask sends an approval or a question as a permission request. Any reply but one of its options stops the turn.
func (s *session) ask(ctx context.Context, ask *viewmodel.Ask, callID, dir string) {
	if len(ask.Options) == 0 {
		reply := viewmodel.Reply{Text: "(The editor cannot take a typed answer here. End your turn with the question.)"}
		_ = s.chat.Answer(ask.ID, reply) // it fails only if the question has been withdrawn
		return
	}
	if err := s.requestPermission(ctx, ask, callID, dir); err == nil {
		return
	}
	if now, _ := s.chat.Since(math.MaxInt); now.Ask == ask {
		s.chat.Stop()
	}
}

// requestPermission asks the editor, and passes the option that the person chooses on to the agent.
func (s *session) requestPermission(ctx context.Context, ask *viewmodel.Ask, callID, dir string) error {
	call := sdk.ToolCallUpdate{ToolCallId: sdk.ToolCallId(callID), Title: sdk.PatchSet(ask.Title)}
	content := []sdk.ToolCallContent{sdk.ToolContent(sdk.TextBlock(cmp.Or(ask.Text, ask.Title)))}
	if ask.Call != nil {
		call.Title, call.Kind = sdk.PatchSet(title(*ask.Call)), sdk.PatchSet(kindOf(*ask.Call))
		content = append(content, diffs(*ask.Call, dir)...)
	}
	call.Content = sdk.PatchSet(content)
	request := sdk.RequestPermissionRequest{SessionId: s.id, ToolCall: call, Options: permissionOptions(ask)}
	response, err := s.editor.RequestPermission(ctx, request)
	if err != nil {
		return err
	}
	if response.Outcome.Selected == nil {
		return errors.New("no option was chosen")
	}
	chosen, err := strconv.Atoi(string(response.Outcome.Selected.OptionId))
	if err != nil {
		return err
	}
	return s.chat.Answer(ask.ID, viewmodel.Reply{Chosen: []int{chosen}})
}

// permissionOptions gives each option its index as its id.
func permissionOptions(ask *viewmodel.Ask) (options []sdk.PermissionOption) {
	for i, option := range ask.Options {
		kind := sdk.PermissionOptionKindAllowOnce
		if ask.YesOrNo && i == len(ask.Options)-1 {
			kind = sdk.PermissionOptionKindRejectOnce
		} else if ask.YesOrNo && i != viewmodel.Allow {
			kind = sdk.PermissionOptionKindAllowAlways
		}
		id := sdk.PermissionOptionId(strconv.Itoa(i))
		options = append(options, sdk.PermissionOption{OptionId: id, Name: option.Label, Kind: kind})
	}
	return options
}

// messageOf turns a prompt into one message. Each file is mentioned in its place, and its content follows at the end.
func messageOf(blocks []sdk.ContentBlock) (string, error) {
	var text, attached strings.Builder
	for _, b := range blocks {
		switch {
		case b.Text != nil:
			text.WriteString(b.Text.Text)
		case b.ResourceLink != nil:
			text.WriteString(mention(b.ResourceLink.Uri))
		case b.Resource != nil && b.Resource.Resource.TextResourceContents != nil:
			r := b.Resource.Resource.TextResourceContents
			text.WriteString(mention(r.Uri))
			fmt.Fprintf(&attached, "\n\n<attached uri=%q>\n%s\n</attached>", r.Uri, r.Text)
		case b.Resource != nil && b.Resource.Resource.BlobResourceContents != nil:
			uri := b.Resource.Resource.BlobResourceContents.Uri
			text.WriteString(mention(uri))
			fmt.Fprintf(&attached, "\n\n<attached uri=%q>\n[binary data is left out]\n</attached>", uri)
		default:
			return "", errors.New("dsh takes text and files in a prompt, and no images or sound")
		}
	}
	return text.String() + attached.String(), nil
}
