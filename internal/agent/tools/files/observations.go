package files

import (
	"cmp"
	"fmt"
	"slices"
	"strings"
	"sync"

	"github.com/dshfs/dshfs/agent/tool"
	"github.com/dshfs/dshfs/guard"
	"github.com/dshfs/dshfs/sessionlog"
)

const (
	// ObservedEvent records that the model was shown a state of a file, or wrote it.
	ObservedEvent   = "dsh/observed"
	observedVersion = 1
)

// How a state came to be observed.
const (
	ByReading = "read"
	ByWriting = "write"
	ByRefusal = "refusal"
	ByMerge   = "merge" // the model's edit was merged with a change, which the result shows
	ByShell   = "shell"
)

// observation is the data of ObservedEvent.
type observation struct {
	Version int        `json:"version"`
	CallID  string     `json:"callId,omitempty"`
	By      string     `json:"by"`
	Key     string     `json:"key"`
	Mark    guard.Mark `json:"mark"`
	// One of these says how much of the file is known. With none, only that it exists.
	Whole bool        `json:"whole,omitempty"`
	Since *guard.Mark `json:"since,omitempty"` // all that changed since this state
	Lines []span      `json:"lines,omitempty"` // these, of Total
	Total int         `json:"total,omitempty"`
}

func (o observation) note() sessionlog.Draft {
	o.Version = observedVersion
	return sessionlog.Draft{Type: ObservedEvent, Data: o}
}

// span is the first and last of some lines, counting from 1.
type span [2]int

// knowledge is what the model knows of one file.
type knowledge struct {
	latest *guard.Mark // the newest state of which it saw anything: enough for an edit
	whole  *guard.Mark // the newest of which it saw everything: needed to replace the file
	shown  []span      // the lines of latest that it saw, in order and not overlapping
	total  int         // the number of lines in latest, or 0 if that is not known
}

// with returns what the model knows after one more observation.
func (k knowledge) with(o observation) knowledge {
	if k.latest == nil || !k.latest.SameBytes(o.Mark) {
		k.shown, k.total = nil, 0
	}
	k.latest = &o.Mark
	k.total = max(k.total, o.Total)
	k.shown = merged(slices.Concat(k.shown, o.Lines))
	unchanged := k.whole != nil && k.whole.SameBytes(o.Mark)
	sawEveryChange := k.whole != nil && o.Since != nil && k.whole.SameBytes(*o.Since)
	sawEveryLine := k.total > 0 && k.unseen() == nil
	if o.Whole || unchanged || sawEveryChange || sawEveryLine {
		k.whole = k.latest
	}
	return k
}

// merged sorts spans, and joins those that overlap or touch.
func merged(spans []span) (apart []span) {
	slices.SortFunc(spans, func(a, b span) int { return cmp.Compare(a[0], b[0]) })
	for _, s := range spans {
		if n := len(apart) - 1; n >= 0 && s[0] <= apart[n][1]+1 {
			apart[n][1] = max(apart[n][1], s[1])
		} else {
			apart = append(apart, s)
		}
	}
	return apart
}

func (k knowledge) unseen() (gaps []span) {
	next := 1
	for _, s := range append(slices.Clip(k.shown), span{k.total + 1, k.total + 1}) {
		if s[0] > next {
			gaps = append(gaps, span{next, s[0] - 1})
		}
		next = s[1] + 1
	}
	return gaps
}

func (s span) String() string {
	if s[0] == s[1] {
		return fmt.Sprint(s[0])
	}
	return fmt.Sprintf("%d-%d", s[0], s[1])
}

// ledger projects the log onto what the model knows of each file, so a resumed session knows the same.
//
// A result counts as seen not when it is logged, but when the model next replies. Until then its observation is
// pending. If one reply writes a file twice and the first write is refused with a diff, the second is refused too:
// the model chose its content before it saw that diff.
type ledger struct {
	mu      sync.Mutex // guards all below
	settled map[string]knowledge
	pending []observation
	changed map[string]bool // keys whose knowledge has changed since takeChanged
}

func newLedger() *ledger {
	return &ledger{settled: map[string]knowledge{}, changed: map[string]bool{}}
}

func (l *ledger) record(e sessionlog.Event) {
	l.mu.Lock()
	defer l.mu.Unlock()
	switch {
	case e.Type == ObservedEvent:
		// One that cannot be read is left out, which costs the model a read and nobody their work.
		if o, err := sessionlog.Decode[observation](e); err == nil && o.Version == observedVersion {
			l.pending = append(l.pending, o)
		}
	case e.Type == sessionlog.ToolResult && e.Op.Replace:
		// A result has been shortened before the model saw it, so what it showed no longer counts.
		cut, _ := sessionlog.Decode[sessionlog.ResultData](e) // the log has checked it
		l.pending = slices.DeleteFunc(l.pending, func(o observation) bool {
			root, _ := tool.Origin(o.CallID)
			return root == cut.Message.Source.CallID && o.By != ByWriting
		})
	case e.Type == sessionlog.AssistantMessage:
		for _, o := range l.pending {
			if _, depth := tool.Origin(o.CallID); depth > 0 && o.By == ByReading && o.Mark.Exists() {
				o.Lines, o.Total = nil, 0 // a program read it, and may have shown the model none of it
			}
			l.settled[o.Key] = l.settled[o.Key].with(o)
			l.changed[o.Key] = true
		}
		l.pending = nil
	}
}

// knows returns what the model knows of a file. Of the pending observations it counts those of the model's own writes
// and commands, and those of the given kinds.
func (l *ledger) knows(key string, pendingToo ...string) knowledge {
	return l.knowsWith(key, func(o observation) bool { return slices.Contains(pendingToo, o.By) })
}

// knowsInProgram is knows, plus what a program has read so far. root is the id of the call that runs the program.
func (l *ledger) knowsInProgram(key, root string) knowledge {
	return l.knowsWith(key, func(o observation) bool {
		origin, _ := tool.Origin(o.CallID)
		return origin == root && o.By == ByReading
	})
}

func (l *ledger) knowsWith(key string, pendingToo func(observation) bool) knowledge {
	key = string([]rune(key)) // in the log's JSON, bytes that are not UTF-8 have become U+FFFD
	l.mu.Lock()
	defer l.mu.Unlock()
	k := l.settled[key]
	for _, o := range l.pending {
		if o.Key == key && (o.By == ByWriting || o.By == ByShell || pendingToo(o)) {
			k = k.with(o)
		}
	}
	return k
}

// latest returns the newest observed state of every file, pending or not.
func (l *ledger) latest() map[string]guard.Mark {
	l.mu.Lock()
	defer l.mu.Unlock()
	marks := make(map[string]guard.Mark, len(l.settled))
	for key, k := range l.settled {
		marks[key] = *k.latest
	}
	for _, o := range l.pending {
		marks[o.Key] = o.Mark
	}
	return marks
}

func (l *ledger) takeChanged() (keys map[string]bool) {
	l.mu.Lock()
	defer l.mu.Unlock()
	keys, l.changed = l.changed, map[string]bool{}
	return keys
}

func listSpans(spans []span) string {
	var parts []string
	for _, s := range spans[:min(len(spans), 8)] {
		parts = append(parts, s.String())
	}
	return strings.Join(parts, ", ")
}
