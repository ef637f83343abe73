package hook_test

import (
	"os"
	"testing"

	"github.com/dshfs/dshfs/internal/guard/hook"
	"github.com/dshfs/dshfs/test/support/guardtest"
)

// report has the test's process, as a hook of a session, report an event.
func report(t *testing.T, r *guardtest.Repo, kind hook.Kind, calls ...hook.Call) hook.Answer {
	t.Helper()
	caller, err := r.Caller(os.Getpid(), true)
	guardtest.Check(t, err)
	for i := range calls {
		calls[i].Dir = "."
	}
	event := hook.Event{Kind: kind, Agent: "claude", Session: "s", Dir: ".", Calls: calls}
	answer, err := hook.Handle(r.Guard, caller, hook.Request{Event: event, Root: r.Dir}, func(string) {})
	guardtest.Check(t, err)
	return answer
}

// afterRead returns a repository whose file f the session has been shown.
func afterRead(t *testing.T) *guardtest.Repo {
	r := guardtest.New(t, map[string]string{"f": guardtest.Base})
	report(t, r, hook.Start)
	report(t, r, hook.After, hook.Call{Reads: []string{"f"}, Output: guardtest.Base})
	return r
}

func write(content string) hook.Call {
	return hook.Call{Writes: []hook.Write{{Path: "f", Content: content}}}
}

func TestFileToolThatWouldUndoAChangeIsBlocked(t *testing.T) {
	r := afterRead(t)
	r.As("B").Write("f", guardtest.WithB)
	guardtest.Contains(t, report(t, r, hook.Before, write(guardtest.WithA)).Block, "refused your write to f", "|+bravo")
	guardtest.Equal(t, report(t, r, hook.Before, write(guardtest.WithBoth)).Block, "")
}

func TestChangeOfAFileThatWasReadIsToldOnce(t *testing.T) {
	r := afterRead(t)
	r.As("B").Write("f", guardtest.WithB)
	guardtest.Contains(t, report(t, r, hook.Prompt).Tell, "f was changed by B", "|+bravo")
	guardtest.Equal(t, report(t, r, hook.Prompt).Tell, "")
}

func TestSwitchOfBranchIsTold(t *testing.T) {
	r := afterRead(t)
	r.Git("switch", "-qc", "topic")
	guardtest.Contains(t, report(t, r, hook.Prompt).Tell, `from the branch "main" to "topic"`)
}

func TestWithoutAMountACommandsOverwriteIsToldAfterwards(t *testing.T) {
	r := afterRead(t)
	r.As("B").Write("f", guardtest.WithB)
	command := hook.Call{ID: "1", Command: "cp old f"}
	report(t, r, hook.Before, command)
	r.WriteOutside("f", guardtest.WithA)
	guardtest.Contains(t, report(t, r, hook.After, command).Tell, "has taken out work by B")
}

func TestLineThatACommandHasShownMayBeRemoved(t *testing.T) {
	r := afterRead(t)
	r.As("B").Write("f", guardtest.WithB)
	grep := hook.Call{ID: "1", Command: "grep -n bravo f"}
	report(t, r, hook.Before, grep)
	grep.Output = "5:bravo\n"
	report(t, r, hook.After, grep)
	guardtest.Equal(t, report(t, r, hook.Before, write(guardtest.WithA)).Block, "")
}

func TestSessionIsToldOfLinesThatItHasLost(t *testing.T) {
	r := afterRead(t)
	report(t, r, hook.Before, write(guardtest.WithA))
	r.WriteOutside("f", guardtest.WithA)
	report(t, r, hook.After, write(guardtest.WithA))
	r.As("B").Write("f", guardtest.WithB)
	guardtest.Contains(t, report(t, r, hook.Stop).Tell, "some of your uncommitted work there is gone", "|-alpha")
}
