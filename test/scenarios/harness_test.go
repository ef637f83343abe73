//go:build linux

package scenarios

import (
	_ "embed"
	"encoding/json"
	"testing"

	"github.com/dshfs/dshfs/test/support/mounttest"
)

//go:embed testdata/harness.py
var harnessSource string

// harness is a running stand-in for an agent program that has hooks.
type harness struct {
	*mounttest.Dialogue
	t testing.TB
}

// startHarness runs it under an agent's name, after any wrapper such as `dshfs run`.
func startHarness(w *mounttest.Workspace, agent string, wrapper ...string) harness {
	need(w.T, "python3")
	w.Write("../"+agent, harnessSource)
	return harness{w.Dialogue(append(wrapper, "python3", "../"+agent)...), w.T}
}

// withAndWithoutMount runs a story on a mount, and in a workspace that only hooks guard.
func withAndWithoutMount(t *testing.T, start files, story func(t *testing.T, w *mounttest.Workspace)) {
	t.Parallel()
	t.Run("mounted", func(t *testing.T) {
		t.Parallel()
		story(t, mounted(t, start))
	})
	t.Run("unmounted", func(t *testing.T) {
		t.Parallel()
		w := mounttest.Repo(t, start)
		w.Must("dshfs init")
		story(t, w)
	})
}

type session struct {
	harness
	id, subagent string
}

func (h harness) session(id string) session { return session{h, id, ""} }

func (s session) sub(id string) session { return session{s.harness, s.id, id} }

type toolCall struct {
	Session, Subagent, Tool string
	Input                   map[string]any
}

type toolResult struct {
	Output, Told    string
	Failed, Blocked bool
}

func (h harness) together(calls ...toolCall) []toolResult {
	h.t.Helper()
	line, _ := json.Marshal(calls)
	h.Say(string(line))
	return decode[[]toolResult](h.t, h.Hear())
}

// call takes the tool's input as pairs of a name and a value.
func (s session) call(tool string, pairs ...any) toolCall {
	c := toolCall{s.id, s.subagent, tool, map[string]any{}}
	for i := 0; i < len(pairs); i += 2 {
		c.Input[pairs[i].(string)] = pairs[i+1]
	}
	return c
}

func (s session) try(tool string, pairs ...any) toolResult {
	s.t.Helper()
	return s.together(s.call(tool, pairs...))[0]
}

func (s session) must(tool string, pairs ...any) toolResult {
	s.t.Helper()
	result := s.try(tool, pairs...)
	if result.Failed {
		s.t.Fatalf("%s %q failed: %s\n%s", tool, pairs, result.Output, result.Told)
	}
	return result
}

func (s session) read(path string) toolResult { s.t.Helper(); return s.must("read", "path", path) }

func (s session) run(command string) toolResult {
	s.t.Helper()
	return s.must("bash", "command", command)
}

func (s session) write(path, content string) toolResult {
	s.t.Helper()
	return s.must("write", "path", path, "content", content)
}

func (s session) edit(path, old, replacement string) toolResult {
	s.t.Helper()
	return s.must("edit", "path", path, "oldString", old, "newString", replacement)
}

// blocked returns why a write did not run.
func (s session) blocked(path, content string) string {
	s.t.Helper()
	result := s.try("write", "path", path, "content", content)
	if !result.Blocked {
		s.t.Fatalf("the write of %s was not blocked: %+v", path, result)
	}
	return result.Told
}
