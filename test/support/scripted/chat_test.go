package scripted

import (
	"net/http"
	"strings"
	"testing"
)

func TestInvalidRequestsAreRejected(t *testing.T) {
	const (
		user   = `{"role":"user","content":"hi"}`
		calls  = `"tool_calls":[{"id":"a","type":"function","function":{"name":"f","arguments":"{}"}}]`
		call   = `{"role":"assistant","content":"","reasoning_content":"",` + calls + `}`
		result = `{"role":"tool","tool_call_id":"a","content":"ok"}`
	)
	for want, messages := range map[string][]string{
		"":                  {user, call, result},
		"has no result":     {user, call},
		"before the result": {user, call, user, result},
		"no open tool call": {user, call, result, result},
		"string content":    {`{"role":"user","content":null}`},
		"reasoning_content": {user, `{"role":"assistant","content":"",` + calls + `}`, result},
		"the last message":  {user, `{"role":"assistant","content":"x"}`},
		"unknown field":     {`{"role":"user","content":"hi","source":1}`},
	} {
		r := Request{
			Header: http.Header{"Content-Type": {"application/json"}},
			Body:   []byte(`{"model":"m","stream":true,"thinking":{"type":"enabled"},"messages":[` + strings.Join(messages, ",") + `]}`),
		}
		if err := r.parseChat(); (err == nil) != (want == "") || err != nil && !strings.Contains(err.Error(), want) {
			t.Errorf("want %q, got %v", want, err)
		}
	}
}
