package loop

import (
	"encoding/json"
	"fmt"

	"github.com/dshfs/dshfs/sessionlog"
)

// repeats counts identical calls in a row.
type repeats struct {
	last    string
	count   int
	warning []Notice
	refusal string // the text of the latest refusal
}

// note counts a call, and reports whether it is one too many.
func (r *repeats) note(call sessionlog.Block, limit int) (stop bool) {
	key := call.Name + " " + canonical(call.Arguments)
	if key != r.last {
		r.last = key
		r.count = 0
	}
	r.count++
	if limit > 0 && (r.count == 3 || r.count == 5 || r.count == limit-1) {
		r.warning = []Notice{{Topic: "repeat-guard", Text: fmt.Sprintf(
			"You have made the same %s call %d times in a row. "+
				"Try something else, or say what blocks you. At %d the turn ends.",
			call.Name, r.count, limit)}}
	}
	return limit > 0 && r.count >= limit
}

// refused starts the count again when a write is refused for a new change of somebody else's. The refusal asks the
// model to make the call again, so doing that is no sign of being stuck.
func (r *repeats) refused(refusal string) {
	if refusal != r.refusal {
		*r = repeats{refusal: refusal}
	}
}

func (r *repeats) takeWarning() []Notice {
	warning := r.warning
	r.warning = nil
	return warning
}

// canonical ignores spacing and the order of keys.
func canonical(arguments string) string {
	var value any
	if err := json.Unmarshal([]byte(arguments), &value); err != nil {
		return arguments
	}
	sorted, _ := json.Marshal(value) // it was JSON a moment ago
	return string(sorted)
}
