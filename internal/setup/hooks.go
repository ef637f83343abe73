package setup

import (
	"encoding/json"
	"errors"
	"fmt"
	"regexp"
	"slices"
	"strings"

	"github.com/tailscale/hujson"
)

// ownGroup matches the hook group that setHooks writes, wherever dshfs was installed then.
var ownGroup = regexp.MustCompile(`^\{"hooks":\[\{"type":"command","command":"[^"]*dshfs'? hook"\}\]\}$`)

// setHooks adds a command hook for each event to a settings file, or removes
// them. Every other byte of the file stays, comments and layout included.
func setHooks(content string, events []string, command string, remove bool) (string, error) {
	source, blank := content, strings.TrimSpace(content) == ""
	if blank && remove {
		return content, nil
	} else if blank {
		source = "{\n}\n"
	}
	root, err := hujson.Parse([]byte(source))
	if err != nil {
		return "", errors.New(strings.TrimPrefix(err.Error(), "hujson: "))
	}
	settings, ok := root.Value.(*hujson.Object)
	if !ok {
		return "", errors.New("it is not a JSON object")
	}
	l := layoutOf(content, settings)
	hooks, ok := l.member(settings, "hooks", &hujson.Object{AfterExtra: l.indent(1)}, 1).(*hujson.Object)
	if !ok {
		return "", errors.New(`"hooks" is not an object`)
	}
	quoted, _ := json.Marshal(command)
	for _, event := range events {
		groups, ok := l.member(hooks, event, &hujson.Array{AfterExtra: l.indent(2)}, 2).(*hujson.Array)
		if !ok {
			return "", fmt.Errorf("the hooks for %s are not a list", event)
		}
		group, _ := hujson.Parse([]byte(`{"hooks": [{"type": "command", "command": ` + string(quoted) + `}]}`))
		group.BeforeExtra = l.indent(3)
		switch at := slices.IndexFunc(groups.Elements, isOwn); {
		case remove:
			groups.Elements = slices.DeleteFunc(groups.Elements, isOwn)
		case at < 0:
			groups.Elements = append(groups.Elements, group)
		case minimal(groups.Elements[at]) != minimal(group):
			groups.Elements[at].Value = group.Value
		}
		dropIf(len(groups.Elements) == 0, hooks, event)
	}
	dropIf(len(hooks.Members) == 0, settings, "hooks")
	if result := string(root.Pack()); result != "{\n}\n" || result == content {
		return result, nil
	}
	return "", nil // the file held nothing but our hooks
}

func minimal(value hujson.Value) string {
	value = value.Clone()
	value.Minimize()
	return string(value.Pack())
}

func isOwn(group hujson.Value) bool { return ownGroup.MatchString(minimal(group)) }

func named(name string) func(hujson.ObjectMember) bool {
	return func(member hujson.ObjectMember) bool { return member.Name.Value.(hujson.Literal).String() == name }
}

func dropIf(empty bool, object *hujson.Object, name string) {
	if empty {
		object.Members = slices.DeleteFunc(object.Members, named(name))
	}
}

// layout is a file's line ending and unit of indentation.
type layout struct{ newline, unit string }

func layoutOf(content string, settings *hujson.Object) layout {
	l := layout{"\n", "  "}
	if strings.Contains(content, "\r\n") {
		l.newline = "\r\n"
	}
	if len(settings.Members) > 0 {
		before := string(settings.Members[0].Name.BeforeExtra)
		if at := strings.LastIndexByte(before, '\n'); at >= 0 && strings.TrimSpace(before[at:]) == "" {
			l.unit = before[at+1:]
		}
	}
	return l
}

func (l layout) indent(depth int) hujson.Extra {
	return hujson.Extra(l.newline + strings.Repeat(l.unit, depth))
}

// member returns the value of a key, which is added with the value fresh if it is missing.
func (l layout) member(object *hujson.Object, name string, fresh hujson.ValueTrimmed, depth int) hujson.ValueTrimmed {
	if at := slices.IndexFunc(object.Members, named(name)); at >= 0 {
		return object.Members[at].Value.Value
	}
	object.Members = append(object.Members, hujson.ObjectMember{
		Name:  hujson.Value{BeforeExtra: l.indent(depth), Value: hujson.String(name)},
		Value: hujson.Value{BeforeExtra: hujson.Extra(" "), Value: fresh},
	})
	return fresh
}
