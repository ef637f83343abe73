package hook

import (
	"errors"
	"slices"
	"strings"
	"time"

	"github.com/dshfs/dshfs/guard"
	"github.com/dshfs/dshfs/identity"
)

const (
	// callTimeout is how long a file tool may keep another session's write of the same file waiting.
	// One that takes longer is waiting for approval, or has failed with no hook to say so.
	callTimeout = 3 * time.Second
	callPoll    = 5 * time.Millisecond
)

// Request is an Event for one workspace. Its paths and folders are relative to that, and are empty if they lie outside
// it.
type Request struct {
	Event
	// Root is the workspace as the agent names it.
	Root string
}

// exchange is the handling of one Request.
type exchange struct {
	Request
	g *guard.Guard
	// w stands for the session, or is the hook's own process if the event names none.
	w          *guard.Writer
	hasSession bool
	// awaitSaves waits for the open save of a file. With an empty path, it waits for all saves that have been closed.
	awaitSaves func(path string)
	// unmounted is nil on a mount.
	unmounted *unmounted
}

// Handle takes in what a hook reports, and returns the guard's answer.
func Handle(g *guard.Guard, caller *guard.Writer, r Request, awaitSaves func(path string)) (Answer, error) {
	x := &exchange{Request: r, g: g, w: caller, awaitSaves: awaitSaves}
	session := identity.Session{Agent: r.Agent, ID: r.Session, Subagent: r.Subagent}
	x.hasSession = session.Valid()
	if x.hasSession {
		x.w = g.Join(caller, session)
	} else if r.Session != "" {
		return Answer{}, errors.New("the hook's agent name or session id is malformed")
	} else {
		x.Calls = nil // with no session, there is nobody to record them for
	}
	if !x.w.Actor().IsAgent() {
		return Answer{}, nil
	}
	g.Sessions.Registry().SetTitle(x.w.Actor(), titleOf(r.Prompt))
	if g.Scope == nil {
		return x.withoutMount()
	}
	x.loadActor()
	answer := x.answer()
	if r.Kind == Stop || r.Kind == End {
		return answer, x.storeActor()
	}
	return answer, nil
}

func (x *exchange) answer() (answer Answer) {
	switch x.Kind {
	case Before:
		return Answer{Block: x.before()}
	case After:
		x.after()
	default:
		// A call that was denied or interrupted has had no After.
		x.g.Sessions.End(x.w.Process, func(identity.Call) bool { return true })
	}
	if x.Kind == End {
		x.g.Leave(x.w)
	} else if !x.Mute {
		x.awaitSaves("")
		answer.Tell = x.notices()
	}
	return answer
}

// asAnnounced returns the parts of a call by which the guard can tell that an open or a process belongs to it.
func asAnnounced(c Call) identity.Call {
	announced := identity.Call{ID: c.ID, Command: c.Command, Paths: slices.Clone(c.Reads), Writes: len(c.Writes) > 0}
	for _, write := range c.Writes {
		announced.Paths = append(announced.Paths, write.Path)
	}
	return announced
}

// before announces the calls, and judges their writes. It returns why they must not run, if any is refused.
func (x *exchange) before() (block string) {
	for _, c := range x.Calls {
		announced := asAnnounced(c)
		x.begin(announced)
		if refused := x.judgeWrites(c); refused {
			x.g.Sessions.End(x.w.Process, announced.Is)
			return x.limit(x.refusals())
		}
	}
	return ""
}

// begin announces a call. While another session's call is in the way, it waits, but for no more than callTimeout.
func (x *exchange) begin(call identity.Call) {
	deadline := time.Now().Add(callTimeout)
	for {
		staleBefore := time.Now().Add(-callTimeout)
		if time.Now().After(deadline) {
			staleBefore = time.Now()
		}
		if began := x.g.Sessions.Begin(x.w.Process, call, staleBefore); began {
			return
		}
		time.Sleep(callPoll)
	}
}

// judgeWrites gets the verdict on a file tool's writes before it runs. An edit is not judged, since the tool applies it
// to whatever the file holds. What it quotes counts as seen by the model.
func (x *exchange) judgeWrites(c Call) (refused bool) {
	for _, write := range c.Writes {
		x.awaitSaves(write.Path)
		var err error
		switch {
		case x.unmounted != nil && !x.unmounted.Guards(write.Path), write.MovesTo != "":
		case write.Edit:
			x.g.ShowQuoted(x.w, write.Path, write.Quotes)
		case write.Delete:
			err = x.g.JudgeToolWrite(x.w, write.Path, nil)
		default:
			err = x.g.JudgeToolWrite(x.w, write.Path, new([]byte(write.Content)))
		}
		refused = refused || guard.IsRefusal(err)
	}
	return refused
}

// after ends the calls, and records what the model knows from them.
func (x *exchange) after() {
	for _, c := range x.Calls {
		for _, write := range c.Writes {
			x.awaitSaves(write.Path) // the tool's close may still be on its way
			if !write.Edit && !write.Delete {
				x.g.ShowWritten(x.w, write.Path, write.Content)
			}
		}
		x.g.Sessions.End(x.w.Process, asAnnounced(c).Is)
	}
	x.recordOutputs()
}

// maxTitle is in characters.
const maxTitle = 60

// titleOf returns the start of a prompt, as one line of printable text.
func titleOf(prompt string) string {
	var title []rune
	for word := range strings.FieldsSeq(prompt) {
		next := []rune(printable(word[:min(len(word), 4*maxTitle)]))
		if len(title) > 0 {
			title = append(title, ' ')
		}
		if len(title)+len(next) > maxTitle {
			if len(title) == 0 {
				title = next[:maxTitle]
			}
			return strings.TrimSpace(string(title)) + "…"
		}
		title = append(title, next...)
	}
	return string(title)
}
