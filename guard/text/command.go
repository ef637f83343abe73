package text

import (
	"github.com/dshfs/dshfs/internal/guard/hook"
	"github.com/dshfs/dshfs/internal/guard/workspace"
)

// BeginCommand is called before the actor runs a command. Unless it fails, call end after the command. Without a mount,
// history then records what has changed in between as the actor's, and keeps what that replaced. Each of the two calls
// takes a stat of every guarded file.
func (s *Service) BeginCommand(id, command string) (end func() error, err error) {
	f, err := s.locate(".")
	if err != nil || f.ws.Mounted() || f.ws.Loose {
		return func() error { return nil }, err
	}
	s.sizing.Do(func() { _, s.tooLarge = workspace.CheckScanSize.Do(f.ws, workspace.None{}) })
	if s.tooLarge != nil {
		return nil, f.classify(s.tooLarge)
	}
	record := func(kind hook.Kind) error {
		event := hook.Event{Kind: kind, Dir: f.path, Calls: []hook.Call{{ID: id, Dir: f.path, Command: command}}}
		_, err := workspace.RecordChanges.Do(f.ws, hook.Request{Event: event, Root: f.ws.Root})
		return f.classify(err)
	}
	return func() error { return record(hook.After) }, record(hook.Before)
}
