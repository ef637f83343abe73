package sessionlog

import (
	"errors"
	"slices"
)

// Child starts the session of a subagent. If fork is set, it has the parent's history up to,
// and not including, the reply that is now being acted on.
func (s Store) Child(parent *Log, fork bool) (*Log, error) {
	h := parent.Header
	header := Header{
		Cwd: h.Cwd, AgentPreset: h.AgentPreset,
		ParentSession: h.ID, Origin: "subagent", DelegationDepth: h.DelegationDepth + 1,
	}
	if !fork {
		return s.Create(header)
	}
	if err := parent.Flush(); err != nil {
		return nil, err
	}
	snap, err := Load(parent.Path())
	if err != nil {
		return nil, err
	}
	seed := snap.Events
	for i, e := range slices.Backward(seed) {
		if e.Type == AssistantMessage {
			seed = seed[:i]
			break
		}
	}
	log, err := s.seeded(header, seed)
	if err != nil {
		return nil, err
	}
	if _, err := log.Append(log.View().EmptyInbox()...); err != nil { // what waits there is for the parent
		return nil, errors.Join(err, log.Close())
	}
	return log, nil
}
