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

// The reasons that callers tell apart. The last two are not verdicts of the policy, but they are recorded as refusals
// so that the content is kept as a conflict.
const (
	ReasonChanged            = policy.Changed
	ReasonOthersWork         = policy.OthersWork
	ReasonInterrupted Reason = "interrupted" // the save could not be finished
	ReasonDisplaced   Reason = "displaced"   // its file was replaced while it was being written
)

func codeOf(reason Reason) Code {
	switch reason {
	case policy.Exists, policy.Unread, policy.OthersWork, policy.Replaces,
		ReasonPutBack, ReasonStash, ReasonTakesLines:
		return NotObserved
	case ReasonInterrupted:
		return IOError
	}
	return StaleVersion
}

// unknownState stands in a record for bytes that were never a version of the file, such as those of a save that is
// still open.
var unknownState = history.State{Version: identity.Version{Ino: 1, Size: 1}}

// awaitedRetry is a process's latest refusal, which the kernel may be about to repeat. After ESTALE, the kernel
// retries a system call that names a path, once. The two requests must make only one refusal.
type awaitedRetry struct {
	path   string
	route  policy.Route
	thread int
	reason Reason
	at     time.Time
}

// refuse acts on a verdict. If that is a refusal, it records it, tells the policy and returns the error. Otherwise it
// returns nil. content, if not nil, is kept as a conflict.
func (a *attempt) refuse(v policy.Verdict, content *[]byte) error {
	switch {
	case v.Reason == "":
		return nil
	case a.writer.announcement != nil:
		// The writer will start again with Check, which records the refusal.
		return a.refusalError(v)
	case a.writer.intent != nil:
		if !a.writer.intent.KeepRefused {
			content = nil
		}
		change := a.recordRefusal(v, content)
		message := summarize(change, change.Against.Joined())
		return &Error{Code: Code(change.Code), Path: change.Path, Message: message, Refusal: a.guard.Explain(change)}
	}
	isRetry := a.takeRetry(v)
	final := isRetry || a.noRetry
	refused := a.Now()
	refused.At = time.Now().UnixNano()
	if !isRetry {
		a.recordRefusal(v, content)
	}
	if !final {
		a.expectRetry(v)
	}
	a.guard.applyEvent(policy.Refused{
		Writer: a.writer.Writer, Path: a.file.path, File: refused, Verdict: v, Final: final,
	})
	return a.refusalError(v)
}

func (a *attempt) refusalError(v policy.Verdict) error {
	return &Error{Code: codeOf(v.Reason), Path: a.file.path, Message: string(v.Reason)}
}

// expectRetry notes that the kernel may repeat this refused request.
func (a *attempt) expectRetry(v policy.Verdict) {
	a.guard.mu.Lock()
	defer a.guard.mu.Unlock()
	if !a.writer.Process.Exited() {
		a.guard.awaitedRetries[a.writer.Process] = &awaitedRetry{
			path: a.file.path, route: a.decision.Route, thread: a.writer.thread, reason: v.Reason, at: time.Now(),
		}
	}
}

// takeRetry reports whether this attempt is the kernel's retry of one that was refused. If so, no further retry is
// awaited.
func (a *attempt) takeRetry(v policy.Verdict) bool {
	a.guard.mu.Lock()
	defer a.guard.mu.Unlock()
	last := a.guard.awaitedRetries[a.writer.Process]
	if last == nil || a.noRetry || time.Since(last.at) > save.LongestHold {
		return false
	}
	sameRequest := last.path == a.file.path && last.route == a.decision.Route && last.thread == a.writer.thread
	if !sameRequest || last.reason != v.Reason {
		return false
	}
	delete(a.guard.awaitedRetries, a.writer.Process)
	return true
}

// recordRefusal appends a refusal to the journal. The record's Before is what the writer had seen, and its After is
// what the file holds. Both are stored, so that Explain can show their diff later.
func (a *attempt) recordRefusal(v policy.Verdict, content *[]byte) history.Change {
	g := a.guard
	change := a.change(history.Refuse, v.SeenState, a.current.State)
	change.Code, change.Reason = string(codeOf(v.Reason)), string(v.Reason)
	change.Against = v.Against
	change.Since = v.Since
	if v.Seen.Exists && !v.Seen.Lost {
		change.Before = g.storeText(v.Seen.Content, 0)
	} else if v.Seen.Lost && !change.Before.Exists() {
		change.Before = unknownState
	}
	if a.current.hasBytes {
		g.warn(g.History.Put(a.current.Hash, a.current.bytes))
	} else if a.absence == policy.BeingSaved {
		change.After = unknownState
	}
	if content != nil {
		g.warn(g.History.KeepConflict(&change, *content, []byte(v.Base.Content), !v.Base.Lost))
	}
	g.warn(g.History.Append(change))
	if a.writer.intent == nil {
		g.queueNotice(change.Actor, change) // the writer itself gets only ESTALE, with no explanation
	}
	return change
}
