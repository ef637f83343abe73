package app

import (
	"github.com/dshfs/dshfs/agent/kernel"
	"github.com/dshfs/dshfs/internal/agent/tools/planning"
)

func applyAsk(s *kernel.Scope, l *Launch, _ none) error {
	if l.Asker == nil {
		return nil
	}
	return addTools(s, planning.AskTool(l.Asker))
}

func applyPlan(s *kernel.Scope, l *Launch, _ none) error {
	var mode *planning.Mode
	tools := kernel.Use(s, ToolsKey)
	if l.parent != nil {
		mode = l.parent.Plan
	} else {
		mode = planning.NewMode(kernel.Use(s, LogKey))
		s.Defer(tools.Tools.Add(mode.Tool(l.Reviewer)))
	}
	s.Defer(tools.Before.Add(mode.Refuse))
	s.Defer(tools.Gates.Add(mode.Confine))
	addNotices(s, mode.Notices)
	return kernel.Provide(s, PlanKey, mode)
}
