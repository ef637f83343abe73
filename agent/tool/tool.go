// Package tool defines what the model can call, and the one pipeline that every call goes through.
package tool

import (
	"cmp"
	"context"
	"encoding/json"
	"fmt"
	"maps"
	"strings"
	"sync"

	"github.com/google/jsonschema-go/jsonschema"

	"github.com/dshfs/dshfs/agent/sandbox"
	"github.com/dshfs/dshfs/identity"
	"github.com/dshfs/dshfs/sessionlog"
)

// Tool is something that the model can call. Make one with New.
type Tool struct {
	Name        string
	Description string
	// Parallel calls may run beside each other. Any other call runs alone.
	Parallel bool
	// ReadOnly calls change nothing, so they do not wait for the log to reach the disk.
	ReadOnly bool
	// Refine adds to the schema what struct tags cannot say.
	Refine func(*jsonschema.Schema)

	parameters json.RawMessage
	bind       func(*Call, string) error
}

// Call is one use of a tool.
type Call struct {
	ID      string
	Tool    *Tool
	Subject Subject
	// Policy says where this call may write. The permission gate sets it; without one, nowhere.
	Policy sandbox.Policy

	run func(context.Context) (Result, error)
	err error // why the call cannot run
}

// Subject says what a call is about, for rules and hooks. An argument type
// reports it by having a Subject method.
type Subject struct {
	Like    string // the basic tool that the call amounts to, such as "read"
	Path    string
	Command string
	Waits   bool // the call only waits, so repeating it is no sign of being stuck
	Escalation
}

// Escalation is the pair of arguments with which one call asks for a wider sandbox.
type Escalation struct {
	Mode          sandbox.Mode `json:"sandbox_permissions,omitempty" jsonschema:"After a sandbox denial: the wider mode to ask the user for, for this call"`
	Justification string       `json:"justification,omitempty" jsonschema:"Why, in one sentence"`
}

// Result is what a call gives back.
type Result struct {
	Text  string // for the model
	Value any    // the same as data, for programs
	Meta  any    // logged for front ends
	// Notes are logged together with the result, also when the call fails.
	Notes []sessionlog.Draft
}

// Codes of failures that any tool can have.
const (
	Unknown     = "UNKNOWN_TOOL"
	InvalidArgs = "INVALID_ARGS"
	Aborted     = "ABORTED"
	NotStarted  = "ABORTED_BEFORE_DISPATCH"
	Failed      = "TOOL_FAILED"
)

// New completes a tool. Its parameters are the fields of A, and arguments are checked against them before run sees them.
func New[A any](t Tool, run func(context.Context, *Call, A) (Result, error)) *Tool {
	schema, err := jsonschema.For[A](nil)
	if err == nil {
		tidy(schema)
		if t.Refine != nil {
			t.Refine(schema)
		}
		t.parameters, err = json.Marshal(schema)
	}
	if err != nil {
		panic(fmt.Sprintf("tool %s: %v", t.Name, err)) // A is fixed at compile time
	}
	resolve := sync.OnceValues(func() (*jsonschema.Resolved, error) { return schema.Resolve(nil) })
	t.bind = func(call *Call, arguments string) error {
		resolved, err := resolve()
		if err != nil {
			return err
		}
		var args A
		if err := decode(arguments, resolved, &args); err != nil {
			return sessionlog.Fail(InvalidArgs, "%.600v", err.Error())
		}
		if described, ok := any(args).(interface{ Subject() Subject }); ok {
			call.Subject = described.Subject()
		}
		call.run = func(ctx context.Context) (Result, error) { return run(ctx, call, args) }
		return nil
	}
	return &t
}

// tidy drops "null" from types, since some servers refuse a list of types.
func tidy(s *jsonschema.Schema) {
	if len(s.Types) == 2 {
		s.Type, s.Types = s.Types[1], nil
	}
	if s.Type == "object" && s.Properties == nil {
		s.Properties = map[string]*jsonschema.Schema{}
	}
	if mode := s.Properties["sandbox_permissions"]; mode != nil {
		mode.Enum = []any{string(sandbox.WorkspaceWrite), string(sandbox.FullAccess)}
	}
	for _, property := range s.Properties {
		tidy(property)
	}
	if s.Items != nil {
		tidy(s.Items)
	}
}

func decode(arguments string, schema *jsonschema.Resolved, into any) error {
	var fields map[string]any
	if err := json.Unmarshal([]byte(cmp.Or(strings.TrimSpace(arguments), "{}")), &fields); err != nil {
		return fmt.Errorf("the arguments are not a JSON object: %w", err)
	}
	// Models send null for a parameter that they mean to leave out.
	maps.DeleteFunc(fields, func(_ string, value any) bool { return value == nil })
	if err := schema.Validate(fields); err != nil {
		return fmt.Errorf("%s", schemaNoise.Replace(err.Error()))
	}
	// Encoding again turns 5.0 into 5, which an int accepts.
	clean, err := json.Marshal(fields)
	if err != nil {
		return err
	}
	return json.Unmarshal(clean, into)
}

var schemaNoise = strings.NewReplacer("validating root: ", "", "validating /properties/", "")

// Display shortens a path for the model: one inside the workspace is relative to it.
func Display(workspace, path string) string {
	if rel, inside := identity.Within(workspace, path); inside {
		return rel
	}
	return path
}
