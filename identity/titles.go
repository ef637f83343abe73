package identity

import "slices"

// Titles returns what each actor's session is about, where that is known.
func (ss *Sessions) Titles() map[Actor]string {
	titles := map[Actor]string{}
	for _, e := range ss.registry.Entries() {
		if e.Title != "" {
			titles[e.Actor] = e.Title
		}
	}
	return titles
}

// Title is Titles for one actor.
func (ss *Sessions) Title(actor Actor) string {
	if !actor.IsAgent() {
		return ""
	}
	e, _ := ss.registry.find(func(e Entry) bool { return e.Actor == actor })
	return e.Title
}

// Running returns the agents whose processes are still there, less the sessions that have ended, oldest first.
func (ss *Sessions) Running() []Entry {
	running := slices.DeleteFunc(ss.registry.Entries(), func(e Entry) bool {
		return e.Session == anonymous || e.Ended || !e.Running()
	})
	hasSession := map[int]bool{}
	for _, e := range running {
		hasSession[e.PID] = hasSession[e.PID] || e.Session != ""
	}
	// A harness is named when it first opens a file. If a hook then reports that it has resumed an earlier session,
	// it has two entries, and only the session's is listed.
	return slices.DeleteFunc(running, func(e Entry) bool { return e.Session == "" && hasSession[e.PID] })
}
