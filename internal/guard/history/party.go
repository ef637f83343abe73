package history

import (
	"encoding/json"
	"strings"

	"github.com/dshfs/dshfs/identity"
)

// Party is the other side of a refusal: an actor whose work is at stake, and the program that made it, if known.
type Party struct {
	Actor   identity.Actor `json:"actor"`
	Program string         `json:"program,omitzero"`
}

// Party returns a without its process, so that two runs of sed by one actor are named once.
func (a Author) Party() Party {
	if a.Program == string(a.Actor) {
		return Party{Actor: a.Actor}
	}
	return Party{a.Actor, a.Program}
}

// String formats p for people: "A (vim)".
func (p Party) String() string { return Author{Actor: p.Actor, Program: p.Program}.String() }

// UnmarshalJSON also reads the records of format 1, which have the text "A (vim)".
func (p *Party) UnmarshalJSON(data []byte) error {
	var text string
	if err := json.Unmarshal(data, &text); err != nil {
		type fields Party // without this method
		return json.Unmarshal(data, (*fields)(p))
	}
	actor, program, _ := strings.Cut(text, " (")
	*p = Party{identity.Actor(actor), strings.TrimSuffix(program, ")")}
	return nil
}

// Parties are those that a refusal names.
type Parties []Party

// Names formats each for people.
func (ps Parties) Names() (names []string) {
	for _, p := range ps {
		names = append(names, p.String())
	}
	return names
}

// Joined lists them for a sentence: "A (vim), user".
func (ps Parties) Joined() string { return strings.Join(ps.Names(), ", ") }
