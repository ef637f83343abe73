// Package hooks runs the user's commands at points of a session, in the dialect of Claude Code. [Load] reads them from
// a settings file, and points.go says what [Runner] does at each point.
package hooks

import (
	"encoding/json"
	"errors"
	"fmt"
	"maps"
	"regexp"
	"slices"
	"strings"

	"github.com/dshfs/dshfs/agent/config"
)

// The points at which hooks run.
const (
	sessionStart  = "SessionStart"
	promptSubmit  = "UserPromptSubmit"
	preToolUse    = "PreToolUse"
	postToolUse   = "PostToolUse"
	stop          = "Stop"
	subagentStart = "SubagentStart"
	subagentStop  = "SubagentStop"
)

var points = []string{sessionStart, promptSubmit, preToolUse, postToolUse, stop, subagentStart, subagentStop}

// Set is the hooks for each point.
type Set map[string][]Group

// Group is the hooks for the names that a pattern matches.
type Group struct {
	Matcher string    `json:"matcher" yaml:"matcher,omitempty"`
	Hooks   []Command `json:"hooks" yaml:"hooks"`
}

// Command is one hook.
type Command struct {
	Type    string  `json:"type" yaml:"type"`
	Command string  `json:"command" yaml:"command"`
	Timeout float64 `json:"timeout" yaml:"timeout,omitempty"` // seconds
}

// Load reads the hooks of a JSON settings file. Those that dsh cannot run are left out, each with a warning.
func Load(path string, warn func(string)) (Set, error) {
	text, err := config.ReadText(path)
	if err != nil {
		return nil, err
	}
	var file struct{ Hooks Set }
	if err := json.Unmarshal(text, &file); err != nil {
		if syntax, ok := errors.AsType[*json.SyntaxError](err); ok {
			return nil, fmt.Errorf("%s: line %d: %w", path, 1+strings.Count(string(text[:syntax.Offset]), "\n"), err)
		}
		return nil, fmt.Errorf(`%s must look like `+
			`{"hooks": {"PreToolUse": [{"matcher": "Bash", "hooks": [{"type": "command", "command": "..."}]}]}}`, path)
	}
	for _, point := range slices.Sorted(maps.Keys(file.Hooks)) {
		if !slices.Contains(points, point) {
			warn(fmt.Sprintf("%s: dsh has no %s hooks, so those are left out", path, point))
			delete(file.Hooks, point)
		}
		for i, group := range file.Hooks[point] {
			file.Hooks[point][i].Hooks = slices.DeleteFunc(group.Hooks, func(c Command) bool {
				if c.Type != "command" {
					warn(fmt.Sprintf("%s: a %s hook of type %q is left out: dsh runs only commands",
						path, point, c.Type))
				}
				return c.Type != "command"
			})
		}
	}
	if len(file.Hooks) == 0 {
		return nil, fmt.Errorf(`%s has no "hooks" that dsh can run`, path)
	}
	if err := file.Hooks.Check(); err != nil {
		return nil, fmt.Errorf("%s: %w", path, err)
	}
	return file.Hooks, nil
}

// Check refuses a hook that would never run.
func (s Set) Check() error {
	for point, groups := range s {
		if !slices.Contains(points, point) {
			return fmt.Errorf("unknown hook %q: use %s", point, strings.Join(points, ", "))
		}
		for _, group := range groups {
			if _, err := group.pattern(); err != nil {
				return fmt.Errorf("the %s matcher %q: %w", point, group.Matcher, err)
			}
			if group.Hooks == nil || slices.ContainsFunc(group.Hooks, Command.invalid) {
				return fmt.Errorf(
					`each %s entry needs "hooks", with the type command, a command, and no negative timeout`, point)
			}
		}
	}
	return nil
}

func (c Command) invalid() bool {
	return c.Type != "command" || strings.TrimSpace(c.Command) == "" || c.Timeout < 0
}

var plainNames = regexp.MustCompile(`^[\w|]+$`)

// pattern takes plain names as whole ones, and anything else as a regular expression that may match a part.
func (g Group) pattern() (*regexp.Regexp, error) {
	switch {
	case g.Matcher == "*":
		return regexp.Compile("")
	case plainNames.MatchString(g.Matcher):
		return regexp.Compile("^(" + g.Matcher + ")$")
	}
	return regexp.Compile(g.Matcher)
}
