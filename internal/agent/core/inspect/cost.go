package inspect

import (
	"github.com/dshfs/dshfs/sessionlog"
)

// Cost is what one part of a request weighs. Tokens are estimates, at four characters each.
type Cost struct {
	Part   string `json:"part"`
	Bytes  int    `json:"bytes"`  // in every request
	Tokens int    `json:"tokens"` // in every request
	// Calls and ResultTokens say what a tool's results add to the history that is now sent.
	Calls        int `json:"calls,omitempty"`
	ResultTokens int `json:"resultTokens,omitempty"`
}

// Costs lists the system prompt, each tool, and last their total.
func Costs(preamble *sessionlog.Preamble, history []sessionlog.Entry) []Cost {
	system := preamble.System
	costs := []Cost{{Part: "system prompt", Bytes: len(system), Tokens: sessionlog.EstimateText(system)}}
	for _, spec := range preamble.Tools {
		text, _ := sessionlog.Marshal(spec) // it came from JSON
		cost := Cost{Part: spec.Name, Bytes: len(text), Tokens: sessionlog.EstimateText(string(text))}
		for _, entry := range history {
			if entry.Tool == spec.Name {
				cost.Calls++
				cost.ResultTokens += entry.Tokens
			}
		}
		costs = append(costs, cost)
	}
	total := Cost{Part: "total"}
	for _, c := range costs {
		total.Bytes += c.Bytes
		total.Tokens += c.Tokens
		total.Calls += c.Calls
		total.ResultTokens += c.ResultTokens
	}
	return append(costs, total)
}
