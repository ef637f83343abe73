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
	refusal string // the latest
}

// note counts a call, and reports whether it is one too many.
func (r *repeats) note(call sessionlog.Block, limit int) (stop bool) {
	key := call.Name + " " + canonical(call.Arguments)
	if key != r.last {
		r.last, r.count = key, 0
	}
	r.count++
	if limit > 0 && (r.count == 3 || r.count == 5 || r.count == limit-1) {
		r.warning = []Notice{{Topic: "repeat-guard", Text: fmt.Sprintf(
			"You have made the same %s call %d times in a row. Try something else, or say what blocks you. At %d the turn ends.",
			call.Name, r.count, limit)}}
	}
	return limit > 0 && r.count >= limit
}

// refused forgives a call that met somebody else's new change: making it again is what the refusal asks for.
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
	if json.Unmarshal([]byte(arguments), &value) != nil {
		return arguments
	}
	sorted, _ := json.Marshal(value) // it was JSON a moment ago
	return string(sorted)
}
