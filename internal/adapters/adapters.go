// Package adapters translates between the guard and each harness's hook format: it turns a payload into a hook.Event,
// and a hook.Answer into a reply. No reply ever approves a call, since that would skip the question that the agent asks
// its user.
//
// Start with Hook.Run in run.go, and then read one adapter, such as codex.go. tools.go works out which files a tool
// call reads and writes. To support another harness, add it to the adapters table here and to the agents table of
// package setup.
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
	// block builds the reply that stops a tool call, and tell the reply that passes a notice to the model. tell is nil
	// if the harness cannot pass text to its model at this event; the guard then keeps the notice for later.
	block, tell func(text string) object
}

// adapter is one harness's format.
type adapter struct {
	// read parses a payload. point is the harness's name for the event, if only the command line has it.
	read func(payload []byte, eventName string) (exchange, error)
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

func read(agent, eventName string, payload []byte) (exchange, error) {
	a, known := adapters[agent]
	if !known {
		return exchange{}, fmt.Errorf("there is no adapter for %q", agent)
	}
	x, err := a.read(plain.TrimBOM(payload), eventName) // on Windows, Cursor starts with a byte order mark
	if err != nil {
		return exchange{}, fmt.Errorf("its input is malformed: %w", err)
	}
	if x.event.Kind == "" {
		return exchange{}, nil
	}
	if x.event.Session == "" || x.event.Dir == "" {
		return exchange{}, errors.New("its input names no session or no folder")
	}
	x.event.Agent = agent
	x.event.Mute = x.tell == nil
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

// toolOutput is the text that the model gets as a tool's result. In a payload it is a string, or a list of parts such
// as text and images.
type toolOutput string

func (s *toolOutput) UnmarshalJSON(data []byte) error {
	if err := json.Unmarshal(data, (*string)(s)); err == nil {
		return nil
	}
	var parts []struct{ Text string }
	// Any other shape is the tool's raw result. It counts as no text, since the model may not have been shown it.
	_ = json.Unmarshal(data, &parts)
	var text bytes.Buffer
	for _, part := range parts {
		fmt.Fprintln(&text, part.Text)
	}
	*s = toolOutput(text.String())
	return nil
}
