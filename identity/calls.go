package identity

import (
	"slices"
	"strings"
	"time"
)

// A hook announces each tool call before it runs. That shows which session a harness is acting for.

// maxCalls is how many of a harness's calls are remembered.
const maxCalls = 128

// Call is a use of a tool, as far as it shows who is acting.
type Call struct {
	ID      string
	Command string
	// Paths are the files that a file tool opens, relative to the workspace.
	Paths  []string
	Writes bool
}

// Is reports whether both are reports of one call. Some harnesses give calls no id.
func (c Call) Is(other Call) bool {
	return c.ID == other.ID && (c.ID != "" || c.Command == other.Command && slices.Equal(c.Paths, other.Paths))
}

type call struct {
	Call
	session *Process
	began   time.Time
	// shell is the process that was found to run the command.
	shell *Process
}

func (c *call) covers(paths []string) bool {
	return slices.ContainsFunc(paths, func(path string) bool { return slices.Contains(c.Paths, path) })
}

// precedes reports whether one of the paths is a temporary name for a file of c's, such as f.tmp.123.
func (c *call) precedes(paths []string) bool {
	return slices.ContainsFunc(c.Paths, func(file string) bool { return strings.HasPrefix(paths[0], file+".") })
}

func (ss *Sessions) serverOf(session *Process) *harness {
	if session.Image().StandsIn {
		return ss.harnesses[session.Parent]
	}
	return ss.harnesses[session]
}

// Begin announces a session's call. Two sessions of one process that write one file could not be told apart,
// so it does nothing, and returns false, while another's call on that file is open and has begun after staleBefore.
func (ss *Sessions) Begin(session *Process, c Call, staleBefore time.Time) bool {
	ss.mu.Lock()
	defer ss.mu.Unlock()
	h := ss.serverOf(session)
	if h == nil {
		return true
	}
	if c.Writes && slices.ContainsFunc(h.calls, func(other *call) bool {
		return other.Writes && other.session != session && other.covers(c.Paths) && other.began.After(staleBefore)
	}) {
		return false
	}
	h.calls = append(h.calls[max(0, len(h.calls)+1-maxCalls):], &call{Call: c, session: session, began: time.Now()})
	return true
}

// End closes the session's calls that match. Its commands stay known: one that runs in the background may not have been seen yet.
func (ss *Sessions) End(session *Process, matches func(Call) bool) {
	ss.mu.Lock()
	defer ss.mu.Unlock()
	h := ss.serverOf(session)
	if h == nil {
		return
	}
	for _, ended := range h.calls {
		if ended.session == session && matches(ended.Call) {
			ended.Paths = nil
		}
	}
	h.calls = slices.DeleteFunc(h.calls, func(c *call) bool { return c.Paths == nil && c.Command == "" })
}

// Acting returns the session for which p opens the paths, or p itself if it is no part of a harness, or has only one.
func (ss *Sessions) Acting(p *Process, writing bool, paths []string) *Process {
	if ss.serving.Load() == 0 {
		return p
	}
	ss.mu.Lock()
	defer ss.mu.Unlock()
	h := ss.harnesses[p]
	if p.Image().Program.Is(Agent) {
		h = ss.harnesses[harnessAbove(p)]
	}
	if h == nil {
		return p
	}
	session := h.sessionFor(writing, paths)
	if session == nil && (writing || !p.Image().Program.Is(Server)) && !p.Image().placed {
		session = ss.unclaimed(h)
	}
	if session == nil || session.Image().Actor == p.Image().Actor {
		return p
	}
	return session
}

// sessionFor prefers a call that writes, since its tool reads the file first, and of those the newest: an
// older one has stalled.
func (h *harness) sessionFor(writing bool, paths []string) *Process {
	var best *call
	for _, c := range h.calls {
		fits := c.covers(paths) && (c.Writes || !writing) || c.Writes && c.precedes(paths)
		if fits && (best == nil || c.Writes || !best.Writes) {
			best = c
		}
	}
	if best == nil {
		return nil
	}
	return best.session
}

// unquoted drops what a harness adds to a command when it passes that to a shell.
var unquoted = strings.NewReplacer(`'`, "", `"`, "", `\`, "")

// callOf returns the announced command that p runs, if any. If p's variables name a session, it is
// one of that session's or of its subagents', which share its id.
func (h *harness) callOf(p *Process, s Session) (best *call) {
	if s.Subagent != "" {
		return nil
	}
	var line string
	for _, c := range h.calls {
		if own := h.sessions[s.key()]; c.Command == "" || own != nil && !own.Image().Actor.Includes(c.session.Image().Actor) {
			continue
		}
		if line == "" {
			args, _ := CommandLine(p.PID)
			line = unquoted.Replace(strings.Join(args, " "))
		}
		taken := c.shell != nil && c.shell != p
		if !taken && (best == nil || len(c.Command) >= len(best.Command)) && strings.Contains(line, unquoted.Replace(c.Command)) {
			best = c
		}
	}
	if best != nil {
		best.shell = p
	}
	return best
}
