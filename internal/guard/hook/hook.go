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
	// longestCall is how long a file tool may keep another session's write of the same file waiting.
	// One that takes longer is waiting for approval, or has failed with no hook to say so.
	longestCall = 3 * time.Second
	callPoll    = 5 * time.Millisecond
)

// Request is an Event for one workspace. Its paths and folders are relative to that, and are empty if they lie outside it.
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
	// settle lets the saves of a file end, or those that have been closed if the path is empty.
	settle func(path string)
	// unmounted is nil on a mount.
	unmounted *unmounted
}

// Handle takes in what a hook reports, and returns the guard's answer.
func Handle(g *guard.Guard, caller *guard.Writer, r Request, settle func(path string)) (Answer, error) {
	x := &exchange{Request: r, g: g, w: caller, settle: settle}
	session := identity.Session{Agent: r.Agent, ID: r.Session, Subagent: r.Subagent}
	x.hasSession = session.Valid()
	if x.hasSession {
		x.w = g.Join(caller, session)
	} else if r.Session != "" {
		return Answer{}, errors.New("the hook's agent name or session id is malformed")
	} else {
		x.Calls = nil // nobody could be credited with them
	}
	if !x.w.Actor().IsAgent() {
		return Answer{}, nil
	}
	g.Sessions.Roster().SetTitle(x.w.Actor(), titleOf(r.Prompt))
	if g.Scope == nil {
		return x.withoutMount()
	}
	x.recall()
	answer := x.answer()
	if r.Kind == Stop || r.Kind == End {
		return answer, x.remember()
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
		x.settle("")
		answer.Tell = x.news()
	}
	return answer
}

// asAnnounced returns what shows a call's session.
func asAnnounced(c Call) identity.Call {
	announced := identity.Call{ID: c.ID, Command: c.Command, Paths: slices.Clone(c.Reads), Writes: len(c.Writes) > 0}
	for _, write := range c.Writes {
		announced.Paths = append(announced.Paths, write.Path)
	}
	return announced
}

func (x *exchange) before() (block string) {
	for _, c := range x.Calls {
		announced, staleBefore := asAnnounced(c), time.Now().Add(-longestCall)
		for deadline := time.Now().Add(longestCall); !x.g.Sessions.Begin(x.w.Process, announced, staleBefore); time.Sleep(callPoll) {
			staleBefore = time.Now().Add(-longestCall)
			if time.Now().After(deadline) {
				staleBefore = time.Now()
			}
		}
		if x.isRefused(c) {
			x.g.Sessions.End(x.w.Process, announced.Is)
			return x.limit(x.refusals())
		}
	}
	return ""
}

func (x *exchange) isRefused(c Call) (refused bool) {
	for _, write := range c.Writes {
		x.settle(write.Path)
		var err error
		switch {
		case x.unmounted != nil && !x.unmounted.Guards(write.Path), write.MovesTo != "":
		case write.Edit:
			x.g.Quote(x.w, write.Path, write.Quotes)
		case write.Delete:
			err = x.g.Foresee(x.w, write.Path, nil)
		default:
			err = x.g.Foresee(x.w, write.Path, new([]byte(write.Content)))
		}
		refused = refused || guard.IsRefusal(err)
	}
	return refused
}

func (x *exchange) after() {
	for _, c := range x.Calls {
		for _, write := range c.Writes {
			x.settle(write.Path) // the tool's close may still be on its way
			if !write.Edit && !write.Delete {
				x.g.Wrote(x.w, write.Path, write.Content)
			}
		}
		x.g.Sessions.End(x.w.Process, asAnnounced(c).Is)
	}
	x.weighOutputs()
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
