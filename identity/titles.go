package identity

import "slices"

// Titles returns what each actor's session is about, where that is known.
func (ss *Sessions) Titles() map[Actor]string {
	titles := map[Actor]string{}
	for _, e := range ss.roster.Entries() {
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
	e, _ := ss.roster.find(func(e Entry) bool { return e.Actor == actor })
	return e.Title
}

// Running returns the agents whose processes are still there, less the sessions that have ended, oldest first.
func (ss *Sessions) Running() []Entry {
	running := slices.DeleteFunc(ss.roster.Entries(), func(e Entry) bool { return e.Session == anonymous || e.Ended || !e.Running() })
	hasSession := map[int]bool{}
	for _, e := range running {
		hasSession[e.PID] = hasSession[e.PID] || e.Session != ""
	}
	// A process that resumes a session has had a name of its own until its hook told of that.
	return slices.DeleteFunc(running, func(e Entry) bool { return e.Session == "" && hasSession[e.PID] })
}
