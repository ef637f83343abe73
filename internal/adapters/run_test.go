package adapters

import (
	"encoding/json"
	"errors"
	"math/rand/v2"
	"regexp"
	"strings"
	"testing"
	"time"

	"github.com/dshfs/dshfs/internal/guard/hook"
)

func stop(session string) []byte {
	return []byte(`{"hook_event_name": "Stop", "cwd": "/r", "session_id": "` + session + `"}`)
}

func TestFailureIsSaidOnceToEachSession(t *testing.T) {
	var failure error
	h, stdout, stderr := scratch(t, func(hook.Event) (hook.Answer, error) { return hook.Answer{}, failure })
	dead := errors.New("the daemon is dead")
	for i, step := range []struct {
		session string
		failure error
		says    bool
	}{{"a", dead, true}, {"a", dead, false}, {"b", dead, true}, {"a", nil, false}, {"a", dead, true}, {"b", dead, false}} {
		stdout.Reset()
		stderr.Reset()
		failure = step.failure
		h.Run("claude", "", stop(step.session))
		shown := strings.HasPrefix(stdout.String(), `{"systemMessage":"dshfs hook: the daemon is dead`)
		if shown != step.says || (stderr.Len() > 0) != step.says {
			t.Errorf("step %d prints %q and %q", i, stdout, stderr)
		}
	}
}

func TestMalformedInputIsSaidOnce(t *testing.T) {
	for _, agent := range Agents() {
		for _, payload := range []string{"", "{", "[]", `{"cwd": 1, "dir": 1}`, `{"hook_event_name": "x", "kind": "x"`} {
			h, _, stderr := scratch(t, nil)
			h.Run(agent, "preToolUse", []byte(payload))
			h.Run(agent, "preToolUse", []byte(payload))
			if strings.Count(stderr.String(), "malformed") != 1 {
				t.Errorf("%s says of %q: %s", agent, payload, stderr)
			}
		}
	}
}

func TestPanicIsOnlyAFailure(t *testing.T) {
	h, _, stderr := scratch(t, func(hook.Event) (hook.Answer, error) { panic("a fault") })
	h.Run("codex", "", stop("a"))
	if !strings.Contains(stderr.String(), "a fault") {
		t.Error(stderr)
	}
}

// elapsed is a clock on which this much time passes at once, and no more.
func elapsed(limit time.Duration) func(time.Duration) <-chan time.Time {
	return func(d time.Duration) <-chan time.Time {
		fired := make(chan time.Time, 1)
		if d <= limit {
			fired <- time.Time{}
		}
		return fired
	}
}

func TestStoppedDaemonIsWaitedForOnce(t *testing.T) {
	h, _, stderr := scratch(t, func(hook.Event) (hook.Answer, error) {
		<-t.Context().Done()
		return hook.Answer{}, nil
	})
	h.Mounted = func(string) bool { return true }
	for _, wait := range []time.Duration{guardTimeout, retryTimeout, retryTimeout} {
		h.After = elapsed(wait)
		h.Run("claude", "", stop("a"))
	}
	if strings.Count(stderr.String(), "does not answer") != 1 {
		t.Error(stderr)
	}
}

func TestScanWithNoMountIsWaitedFor(t *testing.T) {
	scanned := make(chan struct{})
	h, stdout, _ := scratch(t, func(hook.Event) (hook.Answer, error) {
		<-scanned
		return hook.Answer{Tell: "NEWS"}, nil
	})
	h.Mounted = func(string) bool { return false }
	h.After = func(d time.Duration) <-chan time.Time {
		if d == scanTimeout {
			close(scanned)
		}
		return elapsed(time.Second)(d)
	}
	h.Run("claude", "", stop("a"))
	if stdout.String() != goOn+"\n" {
		t.Error(stdout)
	}
}

func TestReleasedHookNamesNoSession(t *testing.T) {
	h, stdout, _ := scratch(t, func(event hook.Event) (hook.Answer, error) {
		if event.Session != "" || event.Dir != "/r" {
			t.Errorf("%+v", event)
		}
		return hook.Answer{Tell: "NEWS"}, nil
	})
	for payload, want := range map[string]string{
		`{"hook_event_name": "PostToolUseFailure"}`: context("PostToolUseFailure"),
		string(stop("a")): goOn,
		`{"hook_event_name": "Stop", "stop_hook_active": true}`: "",
	} {
		stdout.Reset()
		if !h.RunAnonymous([]byte(payload), "/r") || strings.TrimSpace(stdout.String()) != want {
			t.Errorf("%s gives %s", payload, stdout)
		}
	}
	if h.RunAnonymous([]byte("text"), "/r") || h.Tell("/r") != "NEWS" {
		t.Error("anything else gets plain text")
	}
}

// holds checks that whatever comes in, what reaches the guard is whole.
func holds(t *testing.T, command, payload string) {
	agent, eventName, _ := strings.Cut(command, " ")
	x, err := read(agent, eventName, []byte(payload))
	event := x.event
	if err != nil || event.Kind == "" {
		return
	}
	whole := event.Agent == agent && event.Session != "" && event.Dir != ""
	whole = whole && (event.Kind != hook.Before || len(event.Calls) == 1)
	for _, call := range event.Calls {
		for _, write := range call.Writes {
			whole = whole && write.Path != ""
		}
	}
	if _, err := json.Marshal(x.reply(hook.Answer{Block: payload, Tell: payload})); err != nil || !whole {
		t.Errorf("%s: %.500s gives %+v, %v", command, payload, event, err)
	}
}

func TestDamagedPayloads(t *testing.T) {
	random := rand.New(rand.NewPCG(1, 2))
	values := []string{"null", "1", `""`, "[]", "[null]", "{}", "true", `"*** Add File:"`, "\"\xff\"", ""}
	text := regexp.MustCompile(`"[^"]*"`)
	for _, s := range samples {
		payload := "{" + s.payload + "}"
		strs := text.FindAllStringIndex(payload, -1)
		for range 100 {
			at := strs[random.IntN(len(strs))]
			holds(t, s.command, payload[:at[0]]+values[random.IntN(len(values))]+payload[at[1]:])
			holds(t, samples[random.IntN(len(samples))].command, payload)
		}
	}
}

func FuzzPayload(f *testing.F) {
	for _, s := range samples {
		f.Add(s.command, "{"+s.payload+"}")
	}
	f.Fuzz(holds)
}
