package tool

import (
	"context"
	"fmt"
	"strings"
	"testing"
)

func TestSchemaThatTheModelSees(t *testing.T) {
	type args struct {
		Lines []int `json:"lines"`
		Escalation
	}
	r := &Registry{}
	r.Tools.Add(New(Tool{Name: "cut"}, func(context.Context, *Call, args) (Result, error) { return Result{}, nil }))
	const lines = `"lines":{"type":"array","items":{"type":"integer"}}`
	const escalation = `"sandbox_permissions":{"type":"string",` +
		`"description":"After a sandbox denial: the wider mode to ask the user for, for this call",` +
		`"enum":["workspace-write","danger-full-access"]},"justification":{"type":"string","description":"Why, in one sentence"}`
	for unattended, properties := range map[bool]string{false: lines + "," + escalation, true: lines} {
		r.Unattended = unattended
		want := `{"type":"object","properties":{` + properties + `},"required":["lines"],"additionalProperties":false}`
		if got := string(r.Specs()[0].Parameters); got != want {
			t.Errorf("unattended is %v:\ngot  %s\nwant %s", unattended, got, want)
		}
	}
}

func echoFields(_ context.Context, _ *Call, fields map[string]any) (Result, error) {
	return Data(fields)
}

func TestDescribedRefusesASchemaThatCannotBeUsed(t *testing.T) {
	lookAhead := map[string]any{"properties": map[string]any{"a": map[string]any{"type": "string", "pattern": "(?=x)"}}}
	if _, err := Described(Tool{}, map[string]any{"type": "string"}, echoFields); err == nil {
		t.Error("parameters that are no object were accepted")
	}
	if _, err := Described(Tool{}, lookAhead, echoFields); err == nil {
		t.Error("a pattern that nobody would check was accepted")
	}
	if _, err := Described(Tool{Foreign: true}, lookAhead, echoFields); err != nil {
		t.Errorf("a pattern that the tool's server checks was refused: %v", err)
	}
}

func TestForeignToolKeepsItsNamesAndPaths(t *testing.T) {
	remote, err := Described(Tool{Name: "remote", Foreign: true}, map[string]any{
		"$schema":    "https://json-schema.org/draft/2020-12/schema",
		"properties": map[string]any{"path": map[string]any{"type": "string"}, "n": map[string]any{"type": "integer"}},
	}, echoFields)
	if err != nil || strings.Contains(string(remote.Parameters()), "$schema") {
		t.Fatalf("%v, %+v", err, remote)
	}
	r := &Registry{}
	r.Tools.Add(remote)
	got := outcome(t.Context(), r, r.Prepare("1", "remote", `{"path":"~/f","dir":"d","n":"5"}`))
	if got != `{"dir":"d","n":5,"path":"~/f"}` {
		t.Error(got)
	}
}

func TestWhatTheModelIsToldOfBadArgumentsIsShort(t *testing.T) {
	r := &Registry{}
	r.Tools.Add(saying(Tool{Name: "read", ReadOnly: true}, "text"))
	var unknown []string
	for n := range 100 {
		unknown = append(unknown, fmt.Sprintf(`"extra%d":1`, n))
	}
	got := outcome(t.Context(), r, r.Prepare("1", "read", "{"+strings.Join(unknown, ",")+"}"))
	if notes := strings.Count(got, "was ignored"); notes != maxNotes {
		t.Errorf("there are %d notes", notes)
	}
	got = outcome(t.Context(), r, r.Prepare("2", "read", `{"file_path":["`+strings.Repeat("x", 10_000)+`"]}`))
	if !strings.HasPrefix(got, "Error: INVALID_ARGS") || len(got) > 700 {
		t.Errorf("got %d bytes: %.100s", len(got), got)
	}
}

func TestOriginOfANestedCall(t *testing.T) {
	if root, depth := Origin(SubCallID(SubCallID("call_1", 2), 3)); root != "call_1" || depth != 2 {
		t.Errorf("got %q at depth %d", root, depth)
	}
}
