package app

import (
	"fmt"

	"github.com/dshfs/dshfs/agent/kernel"
	"github.com/dshfs/dshfs/agent/loop"
	"github.com/dshfs/dshfs/internal/agent/core/script"
	"github.com/dshfs/dshfs/internal/agent/tools/delegate"
)

// parentAgent is what a subagent takes from the agent that started it.
type parentAgent struct {
	*Session
	model string
	fork  bool
}

// applySubagents provides a nil family to an agent that is too deep to have one.
func applySubagents(s *kernel.Scope, l *Launch, c delegate.Options) error {
	log := kernel.Use(s, LogKey)
	if log.Header.DelegationDepth >= c.MaxDepth {
		return kernel.Provide(s, FamilyKey, nil)
	}
	// Each subagent starts from a copy of this launch. It has its parent's mode, and cannot ask the user anything.
	template := *l
	template.Mode = kernel.Use(s, GateKey).Policy.Mode
	template.Approver, template.Asker, template.Reviewer = nil, nil, nil
	template.parent = &parentAgent{Session: l.session, model: kernel.Use(s, ModelKey).Info().Name}
	family := delegate.New(c, delegate.Parent{
		Name: l.actor(log), Log: log, Store: Store(l.Home), Agent: kernel.Use(s, LoopKey),
		Explain: Explain, Open: template.openChild,
	})
	s.Defer(family.Stop)
	addNotices(s, family.Notices)
	s.Defer(kernel.Use(s, HooksKey).Background.Add(family))
	if err := kernel.Provide(s, FamilyKey, family); err != nil {
		return err
	}
	return addTools(s, family.Tools()...)
}

func (l *Launch) openChild(o delegate.OpenRequest) (*delegate.Session, error) {
	child := *l
	child.Actor = o.Name
	child.Resume = ""
	child.parent = &parentAgent{Session: l.parent.Session, model: l.parent.model, fork: o.Fork}
	if o.Resume != "" {
		info, err := Store(l.Home).Find(o.Resume)
		if err != nil {
			return nil, err
		}
		child.Resume = info.Path
	}
	s, err := Start(&child)
	if err != nil {
		return nil, err
	}
	role := fmt.Sprintf("You are %s, a subagent of %s. Do only the task that it has just given you. "+
		"Your final answer goes to it, so make that complete.", o.Name, l.parent.Actor)
	s.Hooks.Notices.Add(func() []loop.Notice {
		return []loop.Notice{{Topic: "subagent role", Text: role, Standing: true}}
	})
	s.Tools.Tools.Add(o.Report)
	if l.WatchChild != nil {
		l.WatchChild(s)
	}
	family, _ := kernel.Lookup(s.Kernel, FamilyKey)
	return &delegate.Session{Log: s.Log, Agent: s.Runner, Family: family, Close: s.Close}, nil
}

func applyWorkflow(s *kernel.Scope, _ *Launch, c script.Limits) error {
	if family := kernel.Use(s, FamilyKey); family != nil {
		return addTools(s, family.Workflow(c))
	}
	return nil
}

func applyRalph(s *kernel.Scope, _ *Launch, _ none) error {
	if family := kernel.Use(s, FamilyKey); family != nil {
		return addTools(s, family.Ralph())
	}
	return nil
}
