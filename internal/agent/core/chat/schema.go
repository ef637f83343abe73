package chat

import (
	"bytes"
	"encoding/json"
	"slices"

	"github.com/dshfs/dshfs/sessionlog"
)

// portable returns the preamble with schemas that every server takes. Go's schema library, which MCP servers use too,
// writes "any value" as true. llama.cpp then refuses the whole request, and takes {}, which means the same.
func portable(p *sessionlog.Preamble) *sessionlog.Preamble {
	copied := *p
	copied.Tools = slices.Clone(p.Tools)
	for i, t := range p.Tools {
		copied.Tools[i].Parameters = spellOutTrue(t.Parameters)
	}
	return &copied
}

func spellOutTrue(schema json.RawMessage) json.RawMessage {
	if string(schema) == "true" {
		return json.RawMessage("{}")
	}
	return mapMembers(schema, func(keyword string, value json.RawMessage) json.RawMessage {
		switch keyword {
		case "", "items", "prefixItems", "anyOf", "oneOf", "allOf": // a schema, or a list of them
			return spellOutTrue(value)
		case "properties", "$defs", "definitions":
			return mapMembers(value, func(_ string, schema json.RawMessage) json.RawMessage {
				return spellOutTrue(schema)
			})
		}
		return value
	})
}

// mapMembers replaces each member of an object or a list by what change returns. A list's members have empty names. It
// keeps their order, since a model writes its arguments in that order. It skips any value that has no true in it.
func mapMembers(value json.RawMessage, change func(string, json.RawMessage) json.RawMessage) json.RawMessage {
	if !bytes.Contains(value, []byte("true")) {
		return value
	}
	decoder := json.NewDecoder(bytes.NewReader(value))
	opening, _ := decoder.Token() // anything but an object or a list has no members
	var changed json.RawMessage
	copied := 0
	for decoder.More() {
		var name string
		if opening == json.Delim('{') {
			token, _ := decoder.Token()
			name, _ = token.(string)
		}
		var member json.RawMessage
		if err := decoder.Decode(&member); err != nil {
			return value
		}
		end := int(decoder.InputOffset())
		changed = append(append(changed, value[copied:end-len(member)]...), change(name, member)...)
		copied = end
	}
	return append(changed, value[copied:]...)
}
