package identity

import (
	"slices"
	"strings"
	"time"
)

// A hook announces each tool call before it runs. That shows which session a harness is acting for.

// maxCalls is how many of a harness's calls are remembered.
const maxCalls = 128

// Call is a use of a tool, with only the details that show which session is acting.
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

// call is a Call that a session has announced.
type call struct {
	Call
	session *Process
	began   time.Time
	// shell is the process that was found to run the command.
	shell *Process
}

// covers reports whether c opens any of the paths.
func (c *call) covers(paths []string) bool {
	return slices.ContainsFunc(paths, func(path string) bool { return slices.Contains(c.Paths, path) })
}

// hasTempFile reports whether the first of the paths is a temporary name for one of c's files, as f.tmp.123 is for
// f.
func (c *call) hasTempFile(paths []string) bool {
	return slices.ContainsFunc(c.Paths, func(file string) bool { return strings.HasPrefix(paths[0], file+".") })
}

// harnessOf returns the harness that a session belongs to, or nil. It needs ss.mu.
func (ss *Sessions) harnessOf(session *Process) *harness {
	if session.Image().Synthetic {
		return ss.harnesses[session.Parent]
	}
	return ss.harnesses[session]
}

// Begin announces a session's call. If two sessions of one process wrote one file at once, we could not tell whose
// write was whose. So Begin does nothing, and returns false, while another session has an open call that writes that
// file and began after staleBefore.
func (ss *Sessions) Begin(session *Process, c Call, staleBefore time.Time) bool {
	ss.mu.Lock()
	defer ss.mu.Unlock()
	h := ss.harnessOf(session)
	if h == nil {
		return true
	}
	competes := func(other *call) bool {
		return other.Writes && other.session != session && other.covers(c.Paths) && other.began.After(staleBefore)
	}
	if c.Writes && slices.ContainsFunc(h.calls, competes) {
		return false
	}
	h.calls = append(h.calls[max(0, len(h.calls)+1-maxCalls):], &call{Call: c, session: session, began: time.Now()})
	return true
}

// End closes those of the session's calls that match. Their commands are still remembered, because a command that
// runs in the background may not have opened a file yet.
func (ss *Sessions) End(session *Process, matches func(Call) bool) {
	ss.mu.Lock()
	defer ss.mu.Unlock()
	h := ss.harnessOf(session)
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

// Acting returns the session for which p opens the paths. It returns p itself if p is not part of a harness, or if
// the session has p's own actor.
func (ss *Sessions) Acting(p *Process, writing bool, paths []string) *Process {
	if ss.harnessCount.Load() == 0 {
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
	serverReads := !writing && p.Image().Program.Is(Server)
	if session == nil && !serverReads && !p.Image().sessionFound {
		session = ss.defaultSession(h)
	}
	if session == nil || session.Image().Actor == p.Image().Actor {
		return p
	}
	return session
}

// sessionFor returns the session whose open call explains an access to the paths, or nil. Even for a read it prefers
// a call that writes, since a tool that edits a file reads it first. Of several such calls it takes the newest,
// because Begin lets that one through only if the older has stalled.
func (h *harness) sessionFor(writing bool, paths []string) *Process {
	var best *call
	for _, c := range h.calls {
		fits := c.covers(paths) && (c.Writes || !writing) || c.Writes && c.hasTempFile(paths)
		if fits && (best == nil || c.Writes || !best.Writes) {
			best = c
		}
	}
	if best == nil {
		return nil
	}
	return best.session
}

// unquoted removes quotes and backslashes, which a harness adds to a command when it passes that to a shell.
var unquoted = strings.NewReplacer(`'`, "", `"`, "", `\`, "")

// claimCall finds the announced call whose command p runs, and marks it as p's. It returns nil if there is none. If
// several commands are in p's arguments, the longest wins. s is the session that p's variables name, if any.
// Subagents may have their parent's variables, so the call can be of s or of any of its subagents.
func (h *harness) claimCall(p *Process, s Session) (best *call) {
	if s.Subagent != "" {
		return nil
	}
	var line string
	for _, c := range h.calls {
		own := h.sessions[s.key()]
		ofOtherSession := own != nil && !own.Image().Actor.Includes(c.session.Image().Actor)
		if c.Command == "" || ofOtherSession {
			continue
		}
		if line == "" {
			args, _ := CommandLine(p.PID)
			line = unquoted.Replace(strings.Join(args, " "))
		}
		taken := c.shell != nil && c.shell != p
		longest := best == nil || len(c.Command) >= len(best.Command)
		if !taken && longest && strings.Contains(line, unquoted.Replace(c.Command)) {
			best = c
		}
	}
	if best != nil {
		best.shell = p
	}
	return best
}
