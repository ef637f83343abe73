// Package tool defines what the model can call, and the one pipeline that every call goes through.
//
// Start with [New], which makes a tool from a Go function. [Registry.Prepare] checks and repairs a call's arguments,
// and [Registry.Run] takes it through the hooks and the tool.
package tool

import (
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"maps"
	"slices"
	"strings"
	"sync"

	"github.com/google/jsonschema-go/jsonschema"

	"github.com/dshfs/dshfs/internal/agent/core/sandbox"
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
	// Unconfined calls may change things where the sandbox cannot stop them.
	Unconfined bool
	// Foreign tools are served by another program, such as an MCP server, which reaches files as a shell command does.
	Foreign bool
	// Direct tools are for the model alone: it has them in every mode, and the programs that it writes do not.
	Direct bool
	// Returns is the TypeScript type of Result.Value. Without one, a program gets Result.Text.
	Returns string
	// Refine adds to the schema what struct tags cannot say.
	Refine func(*jsonschema.Schema)

	parameters json.RawMessage
	unattended json.RawMessage // parameters without Escalation, if they have it
	bind       func(*Call, string) error
}

// Call is one use of a tool.
type Call struct {
	ID      string
	Tool    *Tool
	Subject Subject
	// Arguments is the JSON that the caller gave, once repaired: hooks and the user must judge what will really run.
	Arguments string
	// AskReason, if a hook sets it, is a reason to ask the user first.
	AskReason string
	// Policy says where this call may write. The permission gate sets it. The zero Policy allows no writes.
	Policy sandbox.Policy
	// Live shows front ends the end of the call's output so far. It is nil if none is watching.
	Live func(tail string)

	run     func(context.Context) (Result, error)
	err     error // why the call cannot run
	repairs []string
}

// RunsPrograms reports whether the call may touch files other than through the file tools.
func (c *Call) RunsPrograms() bool { return c.Subject.Command != "" || c.Tool.Foreign }

// Subject says what a call is about, for rules and hooks. An argument type
// reports it by having a Subject method.
type Subject struct {
	Like    string // the basic tool that the call amounts to, such as "read"
	Path    string
	Command string
	Dir     string // where the command runs, if the call says
	Host    string // that the call contacts
	Waits   bool   // the call only waits, so repeating it is no sign of being stuck
	Escalation
}

// Escalation is the pair of arguments with which one call asks for a wider sandbox.
type Escalation struct {
	Mode          sandbox.Mode `json:"sandbox_permissions,omitempty"` // simplify describes it
	Justification string       `json:"justification,omitempty" jsonschema:"Why, in one sentence"`
}

// Result is what a call gives back.
type Result struct {
	Text  string // for the model
	Value any    // the same as data, for programs
	Meta  any    // logged for front ends
	// MustTell is the part of Text that the model must see, even if a program made the call.
	MustTell string
	// Images follow the text.
	Images []sessionlog.Block
	// Notes are logged together with the result, also when the call fails.
	Notes []sessionlog.Draft
}

// Append adds to the text, on a line of its own.
func (r *Result) Append(line string) {
	if r.Text != "" && !strings.HasSuffix(r.Text, "\n") {
		r.Text += "\n"
	}
	r.Text += line
}

// Data is a result whose text is its value, as JSON.
func Data(value any) (Result, error) {
	text, err := sessionlog.Marshal(value)
	return Result{Text: string(text), Value: value}, err
}

// Outcome is the text of a call that may have failed.
func (r Result) Outcome(failure *sessionlog.Failure) string {
	if failure == nil {
		return r.Text
	}
	if r.Text == "" {
		return "Error: " + failure.Error()
	}
	return "Error: " + failure.Error() + "\n" + r.Text
}

// programMark separates the id of a call that runs a program from the number of a call that the program makes.
const programMark = ":code:"

// SubCallID names the nth call of the program that a call runs.
func SubCallID(parent string, n int) string { return fmt.Sprint(parent, programMark, n) }

// Origin returns the id of the model's own call that led to this one, and how many programs lie between.
func Origin(id string) (root string, depth int) {
	root, _, _ = strings.Cut(id, programMark)
	return root, strings.Count(id, programMark)
}

// Codes of failures that any tool can have.
const (
	Unknown     = "UNKNOWN_TOOL"
	InvalidArgs = "INVALID_ARGS"
	Aborted     = "ABORTED"
	NotStarted  = "ABORTED_BEFORE_DISPATCH"
	Failed      = "TOOL_FAILED"
)

// New completes a tool. Its parameters are the fields of A, and arguments are checked against them before run sees
// them.
func New[A any](t Tool, run func(context.Context, *Call, A) (Result, error)) *Tool {
	schema, err := jsonschema.For[A](nil)
	if err == nil {
		simplify(schema)
		if t.Refine != nil {
			t.Refine(schema)
		}
		t.parameters, err = json.Marshal(schema)
	}
	if err == nil && schema.Properties["sandbox_permissions"] != nil {
		t.unattended, err = json.Marshal(without(*schema, "sandbox_permissions", "justification"))
	}
	if err != nil {
		panic(fmt.Sprintf("tool %s: %v", t.Name, err)) // A is fixed at compile time
	}
	return withHandler(t, sync.OnceValues(func() (*jsonschema.Resolved, error) { return schema.Resolve(nil) }), run)
}

// Described completes a tool whose parameters are known only at run time, as the JSON Schema of an object.
func Described(
	t Tool, parameters map[string]any, run func(context.Context, *Call, map[string]any) (Result, error),
) (*Tool, error) {
	whole := map[string]any{"type": "object", "properties": map[string]any{}}
	maps.Copy(whole, parameters)
	if whole["type"] != "object" {
		return nil, errors.New("its parameters must be the schema of an object")
	}
	delete(whole, "$schema") // some model servers refuse it
	var err error
	if t.parameters, err = json.Marshal(whole); err != nil {
		return nil, err
	}
	resolved, err := resolveSchema(t.parameters)
	if err != nil && t.Foreign {
		// Its server can check what we cannot, such as a pattern with look-ahead.
		resolved, err = resolveSchema([]byte("{}"))
	}
	return withHandler(t, func() (*jsonschema.Resolved, error) { return resolved, nil }, run), err
}

func resolveSchema(text []byte) (*jsonschema.Resolved, error) {
	var schema jsonschema.Schema
	if err := json.Unmarshal(text, &schema); err != nil {
		return nil, err
	}
	return schema.Resolve(nil)
}

// Parameters returns the JSON Schema of the tool's arguments.
func (t *Tool) Parameters() json.RawMessage { return t.parameters }

// withHandler gives a tool its bind function, which decodes a call's arguments and makes the call ready to run.
func withHandler[A any](
	t Tool, resolve func() (*jsonschema.Resolved, error), run func(context.Context, *Call, A) (Result, error),
) *Tool {
	t.bind = func(call *Call, arguments string) error {
		resolved, err := resolve()
		if err != nil {
			return err
		}
		var args A
		repair := repair{tool: &t}
		used, err := repair.decode(arguments, resolved, &args)
		if err != nil {
			return sessionlog.Fail(InvalidArgs, "%.600v", err.Error())
		}
		call.Arguments = used
		call.repairs = repair.notes
		if described, ok := any(args).(interface{ Subject() Subject }); ok {
			call.Subject = described.Subject()
		}
		call.run = func(ctx context.Context) (Result, error) { return run(ctx, call, args) }
		return nil
	}
	return &t
}

// simplify adjusts a generated schema for model servers. It drops "null" from types, since some servers refuse a list
// of types, gives every object its properties, and describes sandbox_permissions.
func simplify(s *jsonschema.Schema) {
	if len(s.Types) == 2 {
		s.Type, s.Types = s.Types[1], nil
	}
	if s.Type == "object" && s.Properties == nil {
		s.Properties = map[string]*jsonschema.Schema{}
	}
	if mode := s.Properties["sandbox_permissions"]; mode != nil {
		mode.Description = "After a sandbox denial: the wider mode to ask the user for, for this call"
		mode.Enum = []any{string(sandbox.WorkspaceWrite), string(sandbox.FullAccess)}
	}
	for _, property := range s.Properties {
		simplify(property)
	}
	if s.Items != nil {
		simplify(s.Items)
	}
}

func without(schema jsonschema.Schema, properties ...string) *jsonschema.Schema {
	dropped := func(name string) bool { return slices.Contains(properties, name) }
	schema.Properties = maps.Clone(schema.Properties)
	maps.DeleteFunc(schema.Properties, func(name string, _ *jsonschema.Schema) bool { return dropped(name) })
	schema.PropertyOrder = slices.DeleteFunc(slices.Clone(schema.PropertyOrder), dropped)
	return &schema
}
