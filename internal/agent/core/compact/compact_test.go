package compact

import (
	"context"
	"os"
	"regexp"
	"slices"
	"strings"
	"testing"
	"unicode/utf8"

	"github.com/dshfs/dshfs/agent/model"
	"github.com/dshfs/dshfs/sessionlog"
)

// fakeModel has a window of 2,000 tokens, and gives every request the same reply.
type fakeModel struct {
	reply      model.Reply
	maxEntries int   // if set, a longer request overflows
	requests   []int // how many entries each had, the instruction included
}

func (*fakeModel) Info() model.Info { return model.Info{ContextWindow: 2000} }

func (*fakeModel) Encode(p *sessionlog.Preamble, history []sessionlog.Entry) (model.Body, error) {
	return model.Body{Preamble: p, Chain: sessionlog.View{History: history}.Chain(), Parts: make([][]byte, len(history))}, nil
}

func (m *fakeModel) Send(_ context.Context, body model.Body, _ func(sessionlog.Chunk)) (model.Reply, error) {
	m.requests = append(m.requests, len(body.Parts))
	if m.maxEntries > 0 && len(body.Parts) > m.maxEntries {
		return model.Reply{}, sessionlog.Fail(model.ContextFull, "too long")
	}
	return m.reply, nil
}

type session struct {
	*Compactor
	t     *testing.T
	model *fakeModel
}

// newSession starts a log with the user's task. The compactor acts at 1,600 tokens, and keeps the last 200.
func newSession(t *testing.T, o Options) session {
	log, err := sessionlog.Store{Root: t.TempDir(), Plain: true}.Create(sessionlog.Header{})
	if err != nil {
		t.Fatal(err)
	}
	o.Threshold, o.KeepTail, o.SummaryTokens = 0.8, 0.1, 100
	m := &fakeModel{reply: model.Reply{Content: sessionlog.Text("my notes")}}
	s := session{&Compactor{Options: o, Log: log, Model: m}, t, m}
	t.Cleanup(func() { s.check(log.Close()) })
	s.check(log.Add(sessionlog.RequestHeader, sessionlog.HeaderData{}))
	s.check(log.Add(sessionlog.UserMessage, sessionlog.HumanMessage("task")))
	s.check(log.Flush())
	return s
}

func (s session) check(err error) {
	s.t.Helper()
	if err != nil {
		s.t.Fatal(err)
	}
}

// call logs a reply with one call, and that call's result.
func (s session) call(tool, result string) {
	id := sessionlog.NewID()
	s.check(s.Log.Add(sessionlog.AssistantMessage, sessionlog.AssistantData{Message: sessionlog.Message{
		ID: id, Role: "assistant", Source: sessionlog.Source{Kind: sessionlog.FromModel},
		Content: []sessionlog.Block{{Type: sessionlog.CallBlock, ID: id, Name: tool}},
	}}))
	s.check(s.Log.Add(sessionlog.ToolResult, sessionlog.ResultData{Message: sessionlog.ResultMessage(id, result, false)}))
}

// fill makes calls of some 225 tokens each.
func (s session) fill(calls int) {
	for range calls {
		s.call("bash", strings.Repeat("é", 800))
	}
}

// fit returns the texts of history after a Fit.
func (s session) fit() (texts []string) {
	s.t.Helper()
	s.check(s.Fit(s.t.Context()))
	for _, entry := range s.Log.View().History {
		texts = append(texts, entry.Message.Text())
	}
	return texts
}

func TestHugeResultIsSpilledUnlessItIsARead(t *testing.T) {
	huge := "<" + strings.Repeat("é", 2000) + ">"
	s := newSession(t, Options{SpillBytes: 2000})
	s.call("bash", huge)
	shown := s.fit()[2]
	if len(shown) > 2000 || !utf8.ValidString(shown) || shown[0] != '<' || !strings.HasSuffix(shown, ">") {
		t.Fatalf("the model sees %d bytes: %q", len(shown), shown)
	}
	saved, err := os.ReadFile(regexp.MustCompile(`are in (.*)\]`).FindStringSubmatch(shown)[1])
	if string(saved) != huge {
		t.Errorf("%d bytes were saved: %v", len(saved), err)
	}
	s.call("read", huge)
	if s.fit()[4] != huge {
		t.Error("a read was spilled")
	}
}

func TestPruningWaitsForTheThresholdAndSparesWhatTheModelHasNotSeen(t *testing.T) {
	s := newSession(t, Options{PruneOver: 100, PruneHead: 2, PruneTail: 1})
	s.fill(6)
	if texts := s.fit(); strings.Contains(texts[2], "pruned") {
		t.Errorf("a result was pruned at %d tokens", s.Log.View().Tokens)
	}
	s.fill(2)
	texts := s.fit()
	if texts[2] != "éé\n[797 characters pruned to save space]\né" || strings.Contains(texts[16], "pruned") {
		t.Errorf("the first result is %.60q, and the last %.60q", texts[2], texts[16])
	}
	if s.model.requests != nil {
		t.Error("a summary was asked for, although pruning was enough")
	}
}

func TestSummaryReplacesAllButTheTail(t *testing.T) {
	s := newSession(t, Options{})
	s.fill(8)
	texts := s.fit()
	if len(texts) != 3 || !strings.Contains(texts[0], "<compacted-summary>\nmy notes\n") {
		t.Fatalf("history is %.200q", texts)
	}
	if s.Log.View().History[1].Message.Calls() == nil {
		t.Error("a result was parted from its call")
	}
}

func TestBadSummaryChangesNothingAndIsNotAskedForAtEveryStep(t *testing.T) {
	for name, reply := range map[string]model.Reply{
		"cut off":    {Content: sessionlog.Text("my no"), CutOff: true},
		"a call":     {Content: []sessionlog.Block{{Type: sessionlog.CallBlock, ID: "c", Name: "bash"}}},
		"no shorter": {Content: sessionlog.Text(strings.Repeat("x", 10_000))},
	} {
		s := newSession(t, Options{})
		s.model.reply = reply
		s.fill(8)
		s.fit()
		if texts := s.fit(); len(texts) != 17 || len(s.model.requests) != 1 {
			t.Errorf("%s: %d entries are left after %d requests", name, len(texts), len(s.model.requests))
		}
		s.fill(1)
		s.fit()
		if len(s.model.requests) != 2 {
			t.Errorf("%s: %d requests, once history has grown", name, len(s.model.requests))
		}
	}
}

func TestSpanThatOverflowsIsHalved(t *testing.T) {
	s := newSession(t, Options{})
	s.model.maxEntries = 10
	s.fill(8)
	s.check(s.Shrink(t.Context()))
	if left := len(s.Log.View().History); !slices.Equal(s.model.requests, []int{16, 8}) || left != 11 {
		t.Errorf("the requests had %v entries, and %d are left", s.model.requests, left)
	}
}
