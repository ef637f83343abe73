// Package hook is the guard's side of other agents' hooks. Each agent's adapter turns what its harness reports into an
// Event, and an Answer back into what the harness expects. Start at Handle.
//
// On a mount, hooks tell the guard which session is making a call and what its model has seen (evidence.go), and pass
// notices to the model (notices.go). Without a mount they also do the guarding (unmounted.go).
package hook

// Kind is the point in a session at which a hook runs.
type Kind string

const (
	// Start is a session's start or resumption, or a subagent's start.
	Start Kind = "start"
	// Prompt is a message from the person.
	Prompt Kind = "prompt"
	// Before comes before a call runs, and may block it.
	Before Kind = "before"
	// After comes when calls have ended, well or not. A call may be reported twice: once
	// when it ends, and once more when the harness knows what the model gets of its output.
	After Kind = "after"
	// Stop is the end of a turn.
	Stop Kind = "stop"
	// End is the end of a session or a subagent.
	End Kind = "end"
)

// Event is one report from a harness.
type Event struct {
	Kind Kind `json:"kind"`
	// Agent names the program, as the program table does: "claude", "codex".
	Agent string `json:"agent"`
	// Session is the harness's own id. Without one, the caller counts as whoever its process is.
	Session string `json:"session,omitzero"`
	// Subagent is the harness's id of a subagent of Session, if the event is that one's.
	Subagent string `json:"subagent,omitzero"`
	// Dir is the session's working directory.
	Dir string `json:"dir,omitzero"`
	// Prompt is the person's message, or a subagent's task. A session's first gives it its title.
	Prompt string `json:"prompt,omitzero"`
	// Calls has one call for Before, and any number for After.
	Calls []Call `json:"calls,omitzero"`
	// Early is set if the harness reports each output as soon as its call ends. The model may not have seen that output
	// yet: the same reply can hold further calls, which it wrote beforehand.
	Early bool `json:"early,omitzero"`
	// Mute is set if the harness cannot pass an Answer's Tell to its model at this point. The notices are then kept for
	// the next event.
	Mute bool `json:"mute,omitzero"`
}

// Call is one use of a tool. Its paths are absolute, or relative to Dir.
type Call struct {
	// ID is the same in Before and After. If the harness has none, it is empty.
	ID string `json:"id,omitzero"`
	// Dir is where the call runs, if that is not the event's Dir.
	Dir string `json:"dir,omitzero"`
	// Command is the text that a shell tool runs.
	Command string `json:"command,omitzero"`
	// Reads are the files that a file tool is asked to show.
	Reads  []string `json:"reads,omitzero"`
	Writes []Write  `json:"writes,omitzero"`
	// Output is the result as the model gets it, with line numbers and cuts. It is left
	// empty if the harness may yet shorten it, since it counts as proof of what was seen.
	Output string `json:"output,omitzero"`
}

// Write is a file tool's change of one file. A move is two: one that deletes, and one with Edit set.
type Write struct {
	Path string `json:"path"`
	// Content is the whole new text, unless Edit or Delete is set.
	Content string `json:"content,omitzero"`
	// Edit is set for a change that the tool applies to whatever the file then holds.
	Edit bool `json:"edit,omitzero"`
	// Quotes are the passages of the file that an edit names: its old strings, or each hunk's old side.
	Quotes []string `json:"quotes,omitzero"`
	Delete bool     `json:"delete,omitzero"`
	// MovesTo is set, with Delete, if the file lives on under this name.
	MovesTo string `json:"movesTo,omitzero"`
}

// Answer is what the guard has to say. The zero Answer lets the agent go on, and tells it nothing.
type Answer struct {
	// Block is why the call of a Before event must not run.
	Block string `json:"block,omitzero"`
	// Tell has the notices for the model. None is given twice, and there are none for Before or End.
	Tell string `json:"tell,omitzero"`
}
