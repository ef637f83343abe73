package guard

import (
	"time"

	"github.com/dshfs/dshfs/identity"
	"github.com/dshfs/dshfs/internal/guard/history"
	"github.com/dshfs/dshfs/internal/guard/policy"
	"github.com/dshfs/dshfs/internal/guard/save"
)

// Reason says which rule refused a write.
type Reason = policy.Reason

// The reasons that callers tell apart. The last two are no verdicts, but their content is kept as that of a refusal is.
const (
	ReasonChanged            = policy.Changed
	ReasonOthersWork         = policy.OthersWork
	ReasonInterrupted Reason = "interrupted" // the save could not be finished
	ReasonDisplaced   Reason = "displaced"   // its file was replaced while it was being written
)

func codeOf(reason Reason) Code {
	switch reason {
	case policy.Exists, policy.Unread, policy.OthersWork, policy.Replaces, ReasonPutBack, ReasonStash, ReasonTakesLines:
		return NotObserved
	case ReasonInterrupted:
		return IOError
	}
	return StaleVersion
}

// unknownState stands in a record for bytes that were never a version of the file.
var unknownState = Mark{Version: identity.Version{Ino: 1, Size: 1}}

// lastRefusal is a process's latest refusal, which the kernel may repeat: it retries a call by name once after ESTALE.
type lastRefusal struct {
	path   string
	route  policy.Route
	thread int
	reason Reason
	at     time.Time
}

// refuse records a refusal and returns its error, or nil if the verdict is none.
// content, if not nil, is kept as a conflict.
func (a *attempt) refuse(v policy.Verdict, content *[]byte) error {
	switch {
	case v.Reason == "":
		return nil
	case a.w.announcement != nil:
		return a.refusalError(v) // its writer starts again with Check, which is the one that counts
	case a.w.intent != nil:
		if !a.w.intent.KeepRefused {
			content = nil
		}
		change := a.recordRefusal(v, content)
		return &Error{Code: Code(change.Code), Path: change.Path, Message: summarize(change), Refusal: a.g.Explain(change)}
	}
	retry := a.takeRetry(v)
	final := retry || a.final
	refused := a.Now()
	refused.At = time.Now().UnixNano()
	if !retry {
		a.recordRefusal(v, content)
	}
	if !final {
		a.expectRetry(v)
	}
	a.g.step(policy.Refused{Writer: a.w.Writer, Path: a.f.path, File: refused, Verdict: v, Final: final})
	return a.refusalError(v)
}

func (a *attempt) refusalError(v policy.Verdict) error {
	return &Error{Code: codeOf(v.Reason), Path: a.f.path, Message: string(v.Reason)}
}

func (a *attempt) expectRetry(v policy.Verdict) {
	a.g.mu.Lock()
	defer a.g.mu.Unlock()
	if !a.w.Process.Exited() {
		a.g.refusals[a.w.Process] = &lastRefusal{a.f.path, a.decision.Route, a.w.thread, v.Reason, time.Now()}
	}
}

// takeRetry reports whether this attempt is the kernel's retry of one that was refused.
func (a *attempt) takeRetry(v policy.Verdict) bool {
	a.g.mu.Lock()
	defer a.g.mu.Unlock()
	last := a.g.refusals[a.w.Process]
	if last == nil || a.final || time.Since(last.at) > save.LongestHold ||
		last.path != a.f.path || last.route != a.decision.Route || last.thread != a.w.thread || last.reason != v.Reason {
		return false
	}
	delete(a.g.refusals, a.w.Process)
	return true
}

func (a *attempt) recordRefusal(v policy.Verdict, content *[]byte) history.Change {
	g := a.g
	change := a.change(history.Refuse, v.SeenState, a.now.State)
	change.Code, change.Reason, change.Against, change.Since = string(codeOf(v.Reason)), string(v.Reason), v.Against, v.Since
	if v.Seen.Exists && !v.Seen.Lost {
		change.Before = g.storeText(v.Seen.Content, 0)
	} else if v.Seen.Lost && !change.Before.Exists() {
		change.Before = unknownState
	}
	if a.now.read {
		g.warn(g.History.Put(a.now.Hash, a.now.bytes))
	} else if a.absence == policy.BeingSaved {
		change.After = unknownState
	}
	if content != nil {
		g.warn(g.History.KeepConflict(&change, *content, []byte(v.Base.Content), !v.Base.Lost))
	}
	g.warn(g.History.Append(change))
	if a.w.intent == nil {
		g.queueNotice(change.Actor, change)
	}
	return change
}
