package setup

import (
	"encoding/json"
	"errors"
	"fmt"
	"path/filepath"
	"regexp"
	"slices"
	"strings"
	"sync"

	"github.com/tailscale/hujson"
)

// hooks is the wiring through a JSON file that lists commands for each event.
type hooks struct {
	events []string
	// flat is the format of Cursor and Copilot CLI, which has a version and lists hooks, not groups of them.
	flat bool
	// namesEvent puts the event in the command, for an agent whose payloads lack it.
	namesEvent bool
	// failsClosed is set if the agent stops working when a hook fails, as ours would once dshfs is uninstalled.
	failsClosed bool
}

// ownCommand matches the hook commands that any version of setup has written, wherever dshfs was installed then. Its
// first group is the program.
var ownCommand = sync.OnceValue(func() *regexp.Regexp {
	return regexp.MustCompile(`^((?:'(?:[^']|'\\'')*|[\w./:-]*)dshfs[\w.-]*'?) hook(?: [\w-]+){0,2}(?:; exit 0)?$`)
})

// set changes only our own hooks. It keeps every other byte of the file, comments and layout included, and any field
// that the user has added to one of our hooks.
func (h hooks) set(content, dshfs, agent string, remove bool) (string, error) {
	empty := "{\n}\n"
	if h.flat {
		empty = "{\n  \"version\": 1\n}\n"
	}
	source, blank := content, strings.TrimSpace(content) == ""
	if blank && remove {
		return content, nil
	} else if blank {
		source = empty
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
	if h.flat && !remove {
		l.ensureMember(settings, "version", hujson.Int(1), 1)
	}
	all, ok := l.ensureMember(settings, "hooks", &hujson.Object{AfterExtra: l.indent(1)}, 1).(*hujson.Object)
	if !ok {
		return "", errors.New(`"hooks" is not an object`)
	}
	removed := false
	for _, event := range h.events {
		list, ok := l.ensureMember(all, event, &hujson.Array{AfterExtra: l.indent(2)}, 2).(*hujson.Array)
		if !ok {
			return "", fmt.Errorf("the hooks for %s are not a list", event)
		}
		command := h.command(dshfs, agent, event)
		switch at := slices.IndexFunc(list.Elements, h.isOwn); {
		case remove:
			removed = removed || at >= 0
			list.Elements = slices.DeleteFunc(list.Elements, h.isOwn)
		case at < 0:
			list.Elements = append(list.Elements, h.entry(command, l))
		case stringOf(h.commandOf(list.Elements[at])) != command:
			h.commandOf(list.Elements[at]).Value = hujson.String(command)
		}
		dropIf(len(list.Elements) == 0, all, event)
	}
	if remove && !removed {
		return content, nil
	}
	dropIf(len(all.Members) == 0, settings, "hooks")
	if result := string(root.Pack()); result != empty {
		return result, nil
	}
	return "", nil // the file held nothing but our hooks
}

func (h hooks) command(dshfs, agent, event string) string {
	command := shellWord(dshfs) + " hook " + agent
	if h.namesEvent {
		command += " " + event
	}
	if h.failsClosed {
		command += "; exit 0" // sh and PowerShell read this alike
	}
	return command
}

func (h hooks) entry(command string, l layout) hujson.Value {
	quoted, _ := json.Marshal(command)
	text := `{"type": "command", "command": ` + string(quoted) + `}`
	if !h.flat {
		text = `{"hooks": [` + text + `]}`
	}
	entry, _ := hujson.Parse([]byte(text))
	entry.BeforeExtra = l.indent(3)
	return entry
}

// commandOf finds the command of an entry that could be ours: one hook, for every tool.
func (h hooks) commandOf(entry hujson.Value) *hujson.Value {
	switch {
	case entry.Find("/matcher") != nil:
		return nil
	case h.flat:
		return entry.Find("/command")
	case entry.Find("/hooks/1") != nil:
		return nil
	}
	return entry.Find("/hooks/0/command")
}

func (h hooks) isOwn(entry hujson.Value) bool {
	return ownCommand().MatchString(stringOf(h.commandOf(entry)))
}

func (h hooks) program(content string) string {
	root, _ := hujson.Parse([]byte(content))
	for i := 0; ; i++ {
		entry := root.Find(fmt.Sprintf("/hooks/%s/%d", h.events[0], i))
		if entry == nil {
			return ""
		}
		if match := ownCommand().FindStringSubmatch(stringOf(h.commandOf(*entry))); match != nil {
			return strings.ReplaceAll(strings.Trim(match[1], "'"), `'\''`, "'")
		}
	}
}

func stringOf(value *hujson.Value) string {
	if value == nil || value.Value.Kind() != '"' {
		return ""
	}
	return value.Value.(hujson.Literal).String()
}

// shellWord quotes a path only if it must. The command may be run by sh, cmd or PowerShell, and only a word without
// quotes means the same to all three.
func shellWord(path string) string {
	path = filepath.ToSlash(path)
	if regexp.MustCompile(`^[\w./:-]+$`).MatchString(path) {
		return path
	}
	return "'" + strings.ReplaceAll(path, "'", `'\''`) + "'"
}

func named(name string) func(hujson.ObjectMember) bool {
	return func(member hujson.ObjectMember) bool { return member.Name.Value.(hujson.Literal).String() == name }
}

func dropIf(empty bool, object *hujson.Object, name string) {
	if empty {
		object.Members = slices.DeleteFunc(object.Members, named(name))
	}
}
