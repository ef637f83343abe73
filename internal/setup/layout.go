package setup

import (
	"slices"
	"strings"

	"github.com/tailscale/hujson"
)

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

// ensureMember returns the value of an object's key. If the key is missing, it first adds it with the value empty.
func (l layout) ensureMember(
	object *hujson.Object, name string, empty hujson.ValueTrimmed, depth int,
) hujson.ValueTrimmed {
	if at := slices.IndexFunc(object.Members, named(name)); at >= 0 {
		return object.Members[at].Value.Value
	}
	object.Members = append(object.Members, hujson.ObjectMember{
		Name:  hujson.Value{BeforeExtra: l.indent(depth), Value: hujson.String(name)},
		Value: hujson.Value{BeforeExtra: hujson.Extra(" "), Value: empty},
	})
	return empty
}
