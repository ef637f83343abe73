package identity

import (
	"fmt"
	"strings"
)

// Actor is a person or one agent session, such as "user" or "claude-3". Every change is recorded under one.
type Actor string

const (
	// User is every process that is not under an agent.
	User Actor = "user"
	// Outside is whoever changes a file without going through the guard.
	Outside Actor = "outside"
)

// IsAgent reports whether a is held to the rules for agents.
func (a Actor) IsAgent() bool { return a != User && a != Outside }

// ParseActor checks a name that someone chose.
func ParseActor(name string) (Actor, error) {
	const allowed = "ABCDEFGHIJKLMNOPQRSTUVWXYZabcdefghijklmnopqrstuvwxyz0123456789._-"
	if name == "" || len(name) > 64 || strings.Trim(name, allowed) != "" {
		return "", fmt.Errorf("bad actor name %q: use 1 to 64 letters, digits, dots, dashes or underscores", name)
	}
	if Actor(name) == Outside {
		return "", fmt.Errorf("the actor name %q is reserved: choose another", name)
	}
	return Actor(name), nil
}

// LabelVariable is the environment variable that carries a Label.
const LabelVariable = "DSHFS_ACTOR"

// Label assigns a process and its descendants to an actor. It travels in the
// environment, so it outlives the process that set it, and the daemon too.
type Label struct {
	Actor Actor
	// Session marks an agent that reports its own reads to the guard. They
	// count for every process that carries the label.
	Session bool
	// Force lets every write through.
	Force bool
}

// Environ formats l as an environment entry: DSHFS_ACTOR=name[,session][,force].
func (l Label) Environ() string {
	entry := LabelVariable + "=" + string(l.Actor)
	if l.Session {
		entry += ",session"
	}
	if l.Force {
		entry += ",force"
	}
	return entry
}

// ParseLabel reads the value of LabelVariable. A malformed one is the zero Label.
func ParseLabel(value string) Label {
	name, options, _ := strings.Cut(value, ",")
	actor, err := ParseActor(name)
	if err != nil {
		return Label{}
	}
	label := Label{Actor: actor}
	for option := range strings.SplitSeq(options, ",") {
		label.Session = label.Session || option == "session"
		label.Force = label.Force || option == "force"
	}
	return label
}

// Includes reports whether other is a, or one of its subagents. The subagents of claude are claude/1, claude/2 and
// so on.
func (a Actor) Includes(other Actor) bool { return other == a || other.Session() == a }

// Session returns a subagent's parent, and any other actor itself.
func (a Actor) Session() Actor {
	parent, _, _ := strings.Cut(string(a), "/")
	return Actor(parent)
}

// isActorName reports whether dshfs could have given this name. Unlike ParseActor, it accepts that of a subagent.
func isActorName(a Actor) bool {
	_, err := ParseActor(strings.Replace(string(a), "/", ".", 1))
	return err == nil
}
