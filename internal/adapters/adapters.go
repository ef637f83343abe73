// Package adapters speaks each agent's hook format: it turns a payload into a hook.Event, and a hook.Answer into a reply.
// No reply ever approves a call, since that would skip the question that the agent asks its user.
package adapters

import (
	"bytes"
	"encoding/json"
	"errors"
	"fmt"
	"maps"
	"slices"

	"github.com/dshfs/dshfs/internal/guard/hook"
	"github.com/dshfs/dshfs/internal/plain"
)

type object = map[string]any

// exchange is one run of a hook. The zero exchange is one that does not concern the guard.
type exchange struct {
	event hook.Event
	// block and tell give the harness's form of an Answer's two parts. Without tell, the event is mute.
	block, tell func(text string) object
}

// adapter is one harness's format.
type adapter struct {
	// read parses a payload. point is the harness's name for the event, if only the command line has it.
	read func(payload []byte, point string) (exchange, error)
	// warn gives the reply that shows a text to the person, if the harness has one.
	warn func(text string) object
}

// adapters has each agent under its name in the program table.
var adapters = map[string]adapter{
	"claude":       {readClaude, systemMessage},
	"codex":        {readCodex, systemMessage},
	"copilot":      {readCopilot, copilotProgress},
	"cursor-agent": {readCursor, nil},
	"gemini":       {readGemini, systemMessage},
	"opencode":     {readPlugin(opencodeTools), pluginWarning},
	"pi":           {readPlugin(piTools), pluginWarning},
}

// Agents lists the agents that have an adapter.
func Agents() []string { return slices.Sorted(maps.Keys(adapters)) }

func read(agent, point string, payload []byte) (exchange, error) {
	a, known := adapters[agent]
	if !known {
		return exchange{}, fmt.Errorf("there is no adapter for %q", agent)
	}
	x, err := a.read(plain.TrimBOM(payload), point) // Cursor sends one on Windows
	if err != nil {
		return exchange{}, fmt.Errorf("its input is malformed: %w", err)
	}
	if x.event.Kind == "" {
		return exchange{}, nil
	}
	if x.event.Session == "" || x.event.Dir == "" {
		return exchange{}, errors.New("its input names no session or no folder")
	}
	x.event.Agent, x.event.Mute = agent, x.tell == nil
	return x, nil
}

// reply returns what to print, or nil for nothing.
func (x exchange) reply(answer hook.Answer) object {
	switch {
	case answer.Block != "" && x.block != nil:
		return x.block(answer.Block)
	case answer.Tell != "" && x.tell != nil:
		return x.tell(answer.Tell)
	}
	return nil
}

// shown is the text in a tool's result, which is a string or a list of parts such as text and images.
type shown string

func (s *shown) UnmarshalJSON(data []byte) error {
	if json.Unmarshal(data, (*string)(s)) == nil {
		return nil
	}
	var parts []struct{ Text string }
	_ = json.Unmarshal(data, &parts) // any other shape is not what a model gets, so it proves nothing
	var text bytes.Buffer
	for _, part := range parts {
		fmt.Fprintln(&text, part.Text)
	}
	*s = shown(text.String())
	return nil
}
