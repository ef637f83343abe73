package chat

import (
	"context"
	"net/http"
	"reflect"
	"strings"
	"testing"
	"time"

	"github.com/dshfs/dshfs/agent/model"
	"github.com/dshfs/dshfs/sessionlog"
	"github.com/dshfs/dshfs/test/support/scripted"
)

func send(t *testing.T, reply scripted.Reply) (model.Reply, error) {
	t.Helper()
	server := scripted.Start(t, scripted.Steps(reply))
	idle := time.Minute
	if reply.Hang {
		idle = 50 * time.Millisecond
	}
	client, err := New(Options{Dialect: DeepSeek, BaseURL: server.URL + "/v1/", Key: FixedKey(scripted.Key), IdleTimeout: idle})
	if err != nil {
		t.Fatal(err)
	}
	body, err := client.Encode(&sessionlog.Preamble{Config: sessionlog.ModelConfig{Model: "m"}},
		[]sessionlog.Entry{{Message: new(sessionlog.HumanMessage("hi"))}})
	if err != nil {
		t.Fatal(err)
	}
	return client.Send(context.Background(), body, func(sessionlog.Chunk) {})
}

func stream(deltas ...string) scripted.Reply {
	raw := ": ping\r\n\r\n\n"
	for _, delta := range deltas {
		raw += `data:{"choices":[{"delta":` + delta + "}]}\r\n\r\n"
	}
	return scripted.Reply{Raw: raw + "data: {\"choices\":[{\"finish_reason\":\"stop\"}]}\n\n" +
		`data: {"choices":[],"usage":{"prompt_tokens":10,"completion_tokens":2,"prompt_tokens_details":{"cached_tokens":7}}}` + "\n\ndata: [DONE]\n\n"}
}

func arguments(encoded string) string {
	return `{"tool_calls":[{"index":0,"function":{"arguments":"` + encoded + `"}}]}`
}

func TestCharactersSplitBetweenEvents(t *testing.T) {
	reply, err := send(t, stream(
		`{"reasoning":"hm"}`, "{\"content\":\"\xe4\xb8\"}", "{\"content\":\"\xad\"}",
		`{"tool_calls":[{"index":0,"id":"a","function":{"name":"f"}}]}`,
		arguments(`x\uD83D`), arguments(`\ude00`), arguments("\xf0"), arguments("\x9f\x98"), arguments("\x80"), arguments(`\\ud83d`),
	))
	want := model.Reply{Usage: &sessionlog.Usage{Input: 3, CacheRead: 7, Output: 2}, Content: []sessionlog.Block{
		{Type: "reasoning", Text: "hm", Replay: []byte(`{"asReasoning":true}`)}, {Type: "text", Text: "中"},
		{Type: "tool-call", ID: "a", Name: "f", Arguments: `x😀😀\ud83d`},
	}}
	if err != nil || !reflect.DeepEqual(reply, want) {
		t.Errorf("got %+v, %v", reply, err)
	}
}

func TestEveryCallGetsAnIDOfItsOwn(t *testing.T) {
	reply, err := send(t, stream(
		`{"tool_calls":[{"index":0,"id":"a","function":{"name":"f"}},{"index":0,"id":"b","function":{"name":"g"}}]}`,
		`{"tool_calls":[{"index":1,"id":"a","function":{"name":"h"}},{"index":2,"function":{"name":"i"}}]}`,
	))
	ids, names := map[string]bool{"": true}, ""
	for _, call := range reply.Content {
		ids[call.ID] = true
		names += call.Name
	}
	if err != nil || len(ids) != 5 || names != "fghi" {
		t.Errorf("got %+v, %v", reply, err)
	}
}

func TestFailures(t *testing.T) {
	call := []scripted.Call{{Name: "bash", Args: `{"command":"rm -r /tmp/x`}}
	for _, c := range []struct {
		code  string
		reply scripted.Reply
	}{
		{model.Auth, scripted.Error(403, "no")},
		{model.Quota, scripted.Error(402, "Insufficient Balance")},
		{model.Quota, scripted.Error(429, "You exceeded your current quota")},
		{model.RateLimit, scripted.Error(429, "slow down")},
		{model.ContextFull, scripted.Error(400, "maximum context length is 5")},
		{model.InvalidRequest, scripted.Error(413, "big")},
		{model.Server, scripted.Reply{Status: 502, Raw: "<html>bad gateway"}},
		{model.Server, scripted.Reply{Raw: "data: {\"error\":{\"message\":\"overloaded\"}}\n\n"}},
		{"HTTP_307", scripted.Reply{Status: 307, Raw: " ", Header: http.Header{"Location": {"/v1/chat/completions"}}}},
		{model.Malformed, scripted.Reply{Status: 200, Raw: "{}"}},
		{model.Malformed, scripted.Reply{Raw: "data: {oops\n\n"}},
		{model.EmptyResponse, scripted.Reply{Reasoning: "thinking only", Text: "\n"}},
		{model.StreamClosed, scripted.Reply{Calls: call, Cut: true}},
		{model.Timeout, scripted.Reply{Calls: call, Hang: true}},
		{model.Server, scripted.Reply{Calls: call, Finish: "aborted"}},
		{"CONTENT_FILTER", scripted.Reply{Calls: call, Finish: "content_filter"}},
	} {
		reply, err := send(t, c.reply)
		if err == nil || sessionlog.AsFailure(err).Code != c.code {
			t.Errorf("want %s, got %v", c.code, err)
		}
		if calls := (&sessionlog.Message{Content: reply.Content}).Calls(); calls != nil {
			t.Errorf("%s: kept the calls %v", c.code, calls)
		}
	}
}

func TestRetryAfter(t *testing.T) {
	date := time.Now().Add(time.Hour).UTC().Format(http.TimeFormat)
	if d := retryAfter(date); d < 50*time.Minute || d > time.Hour {
		t.Errorf("a date gave %s", d)
	}
	for header, want := range map[string]time.Duration{"2": 2 * time.Second, "0.5": time.Second / 2, "-1": 0, "soon": 0, "NaN": 0} {
		if got := retryAfter(header); got != want {
			t.Errorf("%q gave %s", header, got)
		}
	}
}

func TestEncoderRefusesAnUnansweredCall(t *testing.T) {
	call := &sessionlog.Message{Role: "assistant", Content: []sessionlog.Block{{Type: "tool-call", ID: "a", Name: "f"}}}
	for _, history := range [][]sessionlog.Entry{
		{{Message: call}},
		{{Message: call}, {Message: new(sessionlog.HumanMessage("x"))}},
		{{Message: new(sessionlog.ResultMessage("b", "x", false))}},
	} {
		if _, err := new(Encoder).Encode(&sessionlog.Preamble{}, history); err == nil || !strings.HasPrefix(err.Error(), model.Invariant) {
			t.Errorf("got %v", err)
		}
	}
}

func TestEncodingAStepDoesNotRedoHistory(t *testing.T) {
	var encoder Encoder
	var history []sessionlog.Entry
	preamble, message := &sessionlog.Preamble{}, sessionlog.HumanMessage("hi")
	step := func() {
		chain := sessionlog.View{History: history}.Chain().Next(len(history))
		history = append(history, sessionlog.Entry{Seq: len(history), Message: &message, Chain: chain})
		if body, err := encoder.Encode(preamble, history); err != nil || body.Chain != chain {
			t.Fatal(err, body.Chain, chain)
		}
	}
	early := testing.AllocsPerRun(20, step)
	if late := testing.AllocsPerRun(2000, step); late > 2*early {
		t.Errorf("a step allocates %v times early on, and %v times later", early, late)
	}
}
