package hooks

import "testing"

func TestDenialCountsBesideAFieldOfTheWrongType(t *testing.T) {
	r := &Runner{Warn: func(string) {}}
	if r.read(preToolUse, `{"reason": 7, "hookSpecificOutput": {"permissionDecision": "deny"}}`).block == "" {
		t.Error("the call would run")
	}
}
