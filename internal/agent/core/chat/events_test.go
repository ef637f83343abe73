package chat

import (
	"encoding/json"
	"fmt"
	"io"
	"net/http"
	"reflect"
	"strings"
	"testing"
	"testing/iotest"
	"testing/synctest"
	"time"

	"github.com/dshfs/dshfs/agent/config"
	"github.com/dshfs/dshfs/agent/model"
	"github.com/dshfs/dshfs/sessionlog"
)

// assemble also returns the text as it streamed.
func assemble(stream io.Reader) (reply model.Reply, streamed string, err error) {
	var text strings.Builder
	a := &assembler{api: completions{}, emit: func(c sessionlog.Chunk) {
		if c.Type == "text-delta" {
			text.WriteString(c.Text)
		}
	}}
	err = readEvents(stream, func() {}, a.take)
	if err == nil {
		reply, err = a.finish()
	}
	return reply, text.String(), err
}

func TestEveryFramingOfTheStandardIsRead(t *testing.T) {
	const events = "\ufeffdata: {\"choices\":\ndata: [{\"delta\":{\"content\":\"hi\"}}]}\n\n" +
		": ping\nid: 1\ndata:{\"choices\":[{\"finish_reason\":\"stop\"}]}\n\n"
	for _, ending := range []string{"\n", "\r\n", "\r"} {
		if _, text, err := assemble(iotest.OneByteReader(strings.NewReader(strings.ReplaceAll(events, "\n", ending)))); text != "hi" || err != nil {
			t.Errorf("%q gave %q, %v", ending, text, err)
		}
	}
}

type endless func(n int) string

func (next endless) reader() io.Reader {
	r, w := io.Pipe()
	go func() {
		for n := range 3000 { // far past each limit
			_, _ = io.WriteString(w, next(n))
		}
		w.Close()
	}()
	return r
}

func TestEndlessReplyIsCutOff(t *testing.T) {
	if testing.Short() {
		t.Skip("it streams over 70 MB")
	}
	filler := strings.Repeat("x", 8000)
	event := func(delta string) string { return `data: {"choices":[{"delta":` + delta + "}]}\n\n" }
	for i, next := range []endless{
		func(int) string { return filler },
		func(int) string { return "data: " + filler + "\n" },
		func(int) string { return event(`{"content":"` + filler + `"}`) },
		func(n int) string { return event(fmt.Sprintf(`{"tool_calls":[{"index":%d}]}`, n)) },
	} {
		stream := next.reader()
		if _, _, err := assemble(stream); err == nil || !strings.Contains(err.Error(), " over ") {
			t.Errorf("stream %d gave %.200v", i, err)
		}
		_, _ = io.Copy(io.Discard, stream)
	}
}

// pinger is a server, without a socket, that sends nothing but a keep-alive each second for a day.
type pinger struct{}

func (pinger) RoundTrip(request *http.Request) (*http.Response, error) {
	body, w := io.Pipe()
	go func() {
		defer w.Close()
		for range 24 * 60 * 60 {
			if err := model.Sleep(request.Context(), time.Second); err != nil {
				w.CloseWithError(err)
				return
			}
			_, _ = io.WriteString(w, ": ping\n\n")
		}
	}()
	return &http.Response{StatusCode: http.StatusOK, Body: body}, nil
}

func TestKeepAlivesAloneDoNotHoldARequestForEver(t *testing.T) {
	transport := config.HTTPClient.Transport
	config.HTTPClient.Transport = pinger{}
	defer func() { config.HTTPClient.Transport = transport }()
	synctest.Test(t, func(t *testing.T) {
		client, _ := New(Options{BaseURL: "http://model.invalid", IdleTimeout: time.Minute})
		began := time.Now()
		if _, err := client.Send(t.Context(), model.Body{}, nil); !model.Failed(err, model.Timeout) {
			t.Error(err)
		}
		if waited := time.Since(began); waited < keepAliveRounds*time.Minute || waited > (keepAliveRounds+1)*time.Minute {
			t.Errorf("it gave up after %s", waited)
		}
	})
}

func FuzzStream(f *testing.F) {
	f.Add(stream(`{"reasoning":"hm","content":"a\ud83d"}`,
		`{"tool_calls":[{"index":0,"id":"a","function":{"name":"f","arguments":{}}}]}`, arguments(`\ude00`)).Raw)
	f.Add("data: {\"error\":1}\r\rdata: [DONE]")
	f.Fuzz(func(t *testing.T, stream string) {
		reply, streamed, err := assemble(strings.NewReader(stream))
		_, slowly, slowErr := assemble(iotest.OneByteReader(strings.NewReader(stream)))
		if streamed != slowly || !reflect.DeepEqual(err, slowErr) {
			t.Fatalf("at once: %q, %v; a byte at a time: %q, %v", streamed, err, slowly, slowErr)
		}
		if err != nil {
			return
		}
		message := &sessionlog.Message{Role: "assistant", Content: reply.Content}
		history := []sessionlog.Entry{{Message: message}}
		for _, call := range message.Calls() {
			history = append(history, sessionlog.Entry{Message: new(sessionlog.ResultMessage(call.ID, "x", false))})
		}
		if _, err := new(Encoder).Encode(&sessionlog.Preamble{}, history); err != nil || message.Text() != streamed {
			t.Errorf("%+v streamed as %q, and is sent back with %v", reply, streamed, err)
		}
	})
}

// FuzzSplitText cuts a JSON string between two events, wherever each half is one too.
func FuzzSplitText(f *testing.F) {
	f.Add(`a\ud83d`, `\ude00b`)
	f.Add("\xe4\xb8", "\xad\\\\ud83d")
	f.Fuzz(func(t *testing.T, first, second string) {
		var want string
		err := json.Unmarshal([]byte(`"`+first+second+`."`), &want)
		if err != nil || !json.Valid([]byte(`"`+first+`"`)) || !json.Valid([]byte(`"`+second+`"`)) {
			return
		}
		var p part
		if got := p.extend([]byte(first)) + p.extend([]byte(second+".")); got != want {
			t.Errorf("got %q, want %q", got, want)
		}
	})
}
