package codemode

import (
	"cmp"
	"encoding/json"
	"fmt"
	"maps"
	"regexp"
	"slices"
	"strings"

	"github.com/google/jsonschema-go/jsonschema"
)

const guide = `In run_code, call the tools below as "await tools.NAME({...})". ` +
	`A failed call throws a ToolCallError with toolName, code and message. ` +
	`A program has nothing else: no imports, files, network or timers. ` +
	`Log or return only what you need to see. Nothing carries over from one program to the next.`

// Declarations is the section of the system prompt that types the tools.
func (r *Runner) Declarations() string {
	var text strings.Builder
	text.WriteString(guide + "\n\n```ts\ndeclare const tools: {\n")
	for _, t := range r.Tools.ForPrograms() {
		var schema jsonschema.Schema
		_ = json.Unmarshal(t.Parameters(), &schema) // the tool was made from it
		fmt.Fprintf(&text, "  %s\n  %s(args: %s): Promise<%s>;\n",
			comment(t.Description), member(t.Name), typeOf(&schema), cmp.Or(t.Returns, "string"))
	}
	return text.String() + "};\n```"
}

func comment(text string) string {
	return "/** " + strings.ReplaceAll(strings.Join(strings.Fields(text), " "), "*/", `*\/`) + " */"
}

var identifier = regexp.MustCompile(`^[A-Za-z_$][\w$]*$`)

func member(name string) string {
	if identifier.MatchString(name) {
		return name
	}
	return literal(name)
}

func literal(value any) string {
	text, _ := json.Marshal(value) // it came from JSON
	return string(text)
}

func union[T any](options []T, spell func(T) string) string {
	spelt := make([]string, len(options))
	for i, option := range options {
		spelt[i] = spell(option)
	}
	return strings.Join(spelt, " | ")
}

// typeOf returns a short TypeScript type for a schema. It leaves out such things as bounds and patterns, which are
// still checked when the tool is called.
func typeOf(s *jsonschema.Schema) string {
	switch {
	case s == nil:
		return "unknown"
	case s.Const != nil:
		return literal(*s.Const)
	case len(s.Enum) > 0:
		return union(s.Enum, literal)
	case len(s.AnyOf)+len(s.OneOf) > 0:
		return union(slices.Concat(s.AnyOf, s.OneOf), typeOf)
	case len(s.Types) > 0:
		return union(s.Types, func(name string) string { return basicType(s, name) })
	}
	return basicType(s, s.Type)
}

func basicType(s *jsonschema.Schema, name string) string {
	switch name {
	case "string", "number", "boolean", "null":
		return name
	case "integer":
		return "number"
	case "array":
		return "Array<" + typeOf(s.Items) + ">"
	case "object":
		return objectType(s)
	}
	return "unknown"
}

func objectType(s *jsonschema.Schema) string {
	var required, optional []string
	for _, name := range slices.Sorted(maps.Keys(s.Properties)) {
		note := ""
		if p := s.Properties[name]; p != nil && p.Description != "" {
			note = " " + comment(p.Description)
		}
		if rest := ": " + typeOf(s.Properties[name]) + note; slices.Contains(s.Required, name) {
			required = append(required, member(name)+rest)
		} else {
			optional = append(optional, member(name)+"?"+rest)
		}
	}
	return "{" + strings.Join(append(required, optional...), "; ") + "}"
}
