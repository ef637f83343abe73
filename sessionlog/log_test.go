package sessionlog

import (
	"bytes"
	"encoding/json"
	"errors"
	"fmt"
	"math/rand/v2"
	"os"
	"path/filepath"
	"reflect"
	"slices"
	"strings"
	"testing"
)

func must[T any](v T, err error) T {
	if err != nil {
		panic(err)
	}
	return v
}

func check(t testing.TB, err error) {
	t.Helper()
	if err != nil {
		t.Fatal(err)
	}
}

func texts(v View) []string {
	var all []string
	for _, e := range v.History {
		all = append(all, e.Message.Text())
	}
	return all
}

// storyDrafts are a turn with two calls.
func storyDrafts() []Draft {
	at := Position{1, 1}
	reply := Message{ID: "m", Role: "assistant", Source: Source{Kind: FromModel}, Content: []Block{
		{Type: CallBlock, ID: "a", Name: "read"}, {Type: CallBlock, ID: "b", Name: "bash"},
	}}
	return []Draft{
		{Type: TurnStart, Data: Position{Turn: 1}},
		{Type: StepStart, Data: at},
		{Type: UserMessage, Data: HumanMessage("task")},
		{Type: AssistantMessage, Data: AssistantData{Position: at, Message: reply, Usage: &Usage{Input: 9, Output: 2, CacheRead: 5}}},
		{Type: ToolCall, Data: CallData{at, "a", "read", ""}},
		{Type: ToolResult, Data: ResultData{Position: at, Message: ResultMessage("a", "one", false), Meta: []byte(`{"k":1}`)}, Sources: []int{4}},
		{Type: "plugin/custom", Data: map[string]int{"n": 1}},
		{Type: ToolCall, Data: CallData{at, "b", "bash", ""}},
		{Type: ToolResult, Data: ResultData{Position: at, Message: ResultMessage("b", "two", false)}},
		{Type: StepEnd, Data: at},
		{Type: TurnEnd, Data: TurnEndData{1, EndReason{Kind: Completed}}},
	}
}

// story writes each of storyDrafts in a batch of its own, and returns the closed log.
func story(t testing.TB, store Store) *Log {
	log := must(store.Create(Header{Cwd: "/srv/demo"}))
	for _, d := range storyDrafts() {
		must(log.Append(d))
		check(t, log.Flush())
	}
	check(t, log.Close())
	return log
}

func bothCompressions(t *testing.T, test func(*testing.T, Store)) {
	for _, plain := range []bool{false, true} {
		t.Run(fmt.Sprint("plain=", plain), func(t *testing.T) { test(t, Store{t.TempDir(), plain}) })
	}
}

func TestReaderSeesWhatWriterSaw(t *testing.T) {
	bothCompressions(t, func(t *testing.T, store Store) {
		log := story(t, store)
		snap := must(Load(log.Path()))
		if !reflect.DeepEqual(snap.View, log.View()) {
			t.Errorf("read %+v\nwrote %+v", snap.View, log.View())
		}
		for _, e := range snap.Events {
			if e.Ignorable != (e.Type == "plugin/custom") {
				t.Errorf("%s: ignorable is %v", e.Type, e.Ignorable)
			}
		}
		if mode := must(os.Stat(log.Path())).Mode(); mode != 0o600 {
			t.Errorf("the log's mode is %v", mode)
		}
	})
}

func TestEveryTruncationResumes(t *testing.T) {
	bothCompressions(t, func(t *testing.T, store Store) {
		path := story(t, store).Path()
		file := must(os.ReadFile(path))
		start := bytes.IndexByte(file, '\n') + 1
		if !store.Plain {
			_, start, _ = decodeFrame(file)
		}
		codes := map[string]bool{}
		stride := 5
		if testing.Short() {
			stride = 97 // each repair syncs
		}
		for size := start; size <= len(file); size += stride {
			check(t, os.WriteFile(path, file[:size], 0o600))
			before := must(Load(path))
			check(t, must(Resume(path)).Close())
			after := must(Load(path))
			if after.TurnOpen || after.Torn() || len(after.unanswered) > 0 || after.lastType != EndSeed {
				t.Fatalf("cut at %d: not repaired: %+v", size, after.State)
			}
			if len(before.Events) > 0 && !reflect.DeepEqual(after.Events[:len(before.Events)], before.Events) {
				t.Fatalf("cut at %d: repair changed earlier events", size)
			}
			for _, e := range after.Events {
				if d, _ := Decode[ResultData](e); d.Error != nil {
					codes[d.Error.Code] = true
				}
			}
		}
		if !codes["TOOL_NOT_STARTED"] || !codes["TOOL_OUTCOME_UNKNOWN"] {
			t.Errorf("repairs gave the codes %v", codes)
		}
	})
}

func TestTornFrameKeepsItsWholeLines(t *testing.T) {
	log := must(Store{Root: t.TempDir()}.Create(Header{}))
	for i := range 3000 {
		check(t, log.Add(UserMessage, HumanMessage(fmt.Sprint(i))))
	}
	check(t, log.Close())
	check(t, os.Truncate(log.Path(), must(os.Stat(log.Path())).Size()-20))
	check(t, must(Resume(log.Path())).Close())
	if n := len(must(Load(log.Path())).History); n < 1000 || n == 3000 {
		t.Errorf("%d of 3000 messages are left", n)
	}
	if kept := must(filepath.Glob(filepath.Join(filepath.Dir(log.Path()), "torn-*"))); len(kept) != 1 {
		t.Errorf("the torn end was kept in %v", kept)
	}
}

func TestFlippedBitNeverLosesEventsSilently(t *testing.T) {
	if testing.Short() {
		t.Skip("it writes a log for each byte")
	}
	log := story(t, Store{Root: t.TempDir()})
	file := must(os.ReadFile(log.Path()))
	lastFrame := bytes.LastIndex(file, frameMagic) // damage in there can look like a crash
	random, refused := rand.New(rand.NewPCG(1, 2)), 0
	for at := range lastFrame {
		bad := bytes.Clone(file)
		bad[at] ^= 1 << random.IntN(8)
		check(t, os.WriteFile(log.Path(), bad, 0o600))
		if snap, err := Load(log.Path()); err == nil && reflect.DeepEqual(snap.View, log.View()) {
			continue // a bit that zstd does not use
		}
		if _, err := Resume(log.Path()); !errors.Is(err, ErrDamaged) {
			t.Fatalf("byte %d: got %v", at, err)
		}
		refused++
		if !bytes.Equal(must(os.ReadFile(log.Path())), bad) {
			t.Fatalf("byte %d: the damaged log was changed", at)
		}
	}
	if refused < lastFrame*9/10 {
		t.Errorf("only %d of %d were refused", refused, lastFrame)
	}
}

func TestBadLinesAreNamed(t *testing.T) {
	path := story(t, Store{t.TempDir(), true}).Path()
	good := string(must(os.ReadFile(path)))
	for _, c := range []struct{ old, new, want string }{
		{`"seq":3`, `"seq":4`, "line 5: expected event 3"},
		{`{"type":"tool/call"`, `{"type"`, "line 6"},
		{`"version":0`, `"version":7`, "format 7"},
		{`,"surfaceOp":"append"`, ``, "no surfaceOp"},
		{`"plugin/custom"`, `"mode/set"`, "retired"},
		{`"type":"session"`, `"type":"x"`, "not a session header"},
	} {
		check(t, os.WriteFile(path, []byte(strings.Replace(good, c.old, c.new, 1)), 0o600))
		if _, err := Resume(path); err == nil || !strings.Contains(err.Error(), c.want) {
			t.Errorf("want %q, got %v", c.want, err)
		}
	}
	// Neither line endings, blank lines nor an unknown type without the flag are damage.
	odd := "\ufeff" + strings.ReplaceAll(strings.Replace(good, `,"ignorable":true`, "", 1), "\n", "\r\n\r\n")
	check(t, os.WriteFile(path, []byte(odd), 0o600))
	if snap := must(Load(path)); len(snap.Events) != 11 {
		t.Errorf("got %d events", len(snap.Events))
	}
}

func TestLastLineNeedsNoNewline(t *testing.T) {
	path := story(t, Store{t.TempDir(), true}).Path()
	check(t, os.Truncate(path, must(os.Stat(path)).Size()-1))
	check(t, must(Resume(path)).Close())
	if end := must(Load(path)).LastEnd.Kind; end != Completed {
		t.Errorf("the turn ended as %s", end)
	}
}

func TestZerosAfterAPowerCutAreATornEnd(t *testing.T) {
	bothCompressions(t, func(t *testing.T, store Store) {
		path := story(t, store).Path()
		file := must(os.ReadFile(path))
		for from := len(file) / 2; from <= len(file)-checksumSize; from += 7 {
			zeroed := append(bytes.Clone(file[:from]), make([]byte, len(file)-from)...)
			if snap, err := parse(path, zeroed); err != nil || !snap.Torn() || len(snap.Events) < 3 {
				t.Fatalf("zeros from byte %d: %v", from, err)
			}
		}
	})
}

func TestLineThatNoReaderCouldParseIsRefused(t *testing.T) {
	log := must(Store{Root: t.TempDir()}.Create(Header{}))
	log.Redact("123456789012")
	deepest := json.RawMessage(strings.Repeat("[", 10_000) + strings.Repeat("]", 10_000))
	for _, data := range []any{123456789012, deepest} {
		if log.Add("plugin/custom", data) == nil {
			t.Errorf("%.20v was logged", data)
		}
	}
	check(t, errors.Join(log.Add(EndSeed, struct{}{}), log.Close()))
	must(Load(log.Path()))
}

func TestOnlyACurrentOutlineIsUsed(t *testing.T) {
	path := story(t, Store{t.TempDir(), true}).Path()
	outline := must(os.ReadFile(outlinePath(path)))
	check(t, os.WriteFile(outlinePath(path), bytes.Replace(outline, []byte(`"title":""`), []byte(`"title":"outlined"`), 1), 0o600))
	if v := must(LoadOutline(path)); v.Title != "outlined" || v.LastEnd.Kind != Completed {
		t.Errorf("the outline was not used: %+v", v)
	}
	log := must(Resume(path))
	defer log.Close()
	check(t, errors.Join(log.Add(TurnStart, Position{Turn: 2}), log.Flush()))
	if v := must(LoadOutline(path)); v.Title != "" || !v.TurnOpen {
		t.Errorf("an old outline was used: %+v", v)
	}
}

func TestOneWriterAtATime(t *testing.T) {
	path := story(t, Store{Root: t.TempDir()}).Path()
	first := must(Resume(path))
	if _, err := Resume(path); !errors.Is(err, ErrBusy) {
		t.Fatalf("got %v", err)
	}
	check(t, first.Close())
	check(t, must(Resume(path)).Close())
}

func TestReplacement(t *testing.T) {
	log := must(Resume(story(t, Store{Root: t.TempDir()}).Path()))
	defer log.Close()
	before := log.View()
	var cursor Cursor
	cursor.Advance(before.History)

	uncited := ShadowOf(before.History[:2]).Replace(HumanMessage("x"))
	uncited.Sources = uncited.Sources[:1]
	if _, err := log.Append(uncited); err == nil || !strings.Contains(err.Error(), "without citing") {
		t.Fatalf("got %v", err)
	}
	must(log.Append(must(before.History[2].Shorten("1"))...))
	must(log.Append(ShadowOf(before.History[:1]).Replace(HumanMessage("summary"))))

	after := log.View()
	if want := []string{"summary", "", "1", "two"}; !slices.Equal(texts(after), want) {
		t.Errorf("history is %q", texts(after))
	}
	if shortened := after.History[2]; shortened.Tool != "read" || !bytes.Contains(shortened.data, []byte(`"meta":{"k":1}`)) {
		t.Errorf("the result lost something: %s", shortened.data)
	}
	if texts(before)[0] != "task" {
		t.Error("an earlier view changed")
	}
	if fresh, restarted := cursor.Advance(after.History); !restarted || len(fresh) != 4 {
		t.Errorf("the cursor gave %d entries, restarted %v", len(fresh), restarted)
	}
}

func TestFork(t *testing.T) {
	store := Store{Root: t.TempDir()}
	parent := must(Load(story(t, store).Path()))
	for boundary, want := range map[int]string{3: "OPEN_TURN", 11: "INVALID_BOUNDARY", -2: "INVALID_BOUNDARY"} {
		if _, err := store.Fork(parent, boundary); err == nil || !strings.HasPrefix(err.Error(), want) {
			t.Errorf("at %d: got %v", boundary, err)
		}
	}
	log := must(store.Fork(parent, 10))
	check(t, log.Close())
	child := must(Load(log.Path()))
	if h := child.Header; h.ParentSession != parent.Header.ID || h.SeedLength != 11 {
		t.Errorf("header %+v", h)
	}
	if !reflect.DeepEqual(child.Events[:11], parent.Events) || child.Events[11].Type != EndSeed {
		t.Errorf("events %+v", child.Events)
	}
}

func TestSecretsAreRedacted(t *testing.T) {
	log := must(Store{t.TempDir(), true}.Create(Header{}))
	log.Redact("sk-a-long-enough-key")
	log.Redact("key")
	check(t, log.Add(UserMessage, HumanMessage("the key is sk-a-long-enough-key.")))
	check(t, log.Close())
	if got := texts(log.View())[0]; got != "the key is "+Redacted+"." || bytes.Contains(must(os.ReadFile(log.Path())), []byte("sk-a")) {
		t.Errorf("got %q", got)
	}
}

func TestSecretThatHoldsAnotherIsRedactedWhole(t *testing.T) {
	const short, long = `a-"long"-password`, `a-"long"-password-for-production`
	for _, order := range [][]string{{short, long}, {long, short}} {
		log := must(Store{t.TempDir(), true}.Create(Header{}))
		log.Redact(order...)
		text, want := long+" "+short, Redacted+" "+Redacted
		check(t, errors.Join(log.Add(UserMessage, HumanMessage(text)), log.Close()))
		if logged, saved := texts(log.View())[0], string(log.Scrub([]byte(text))); logged != want || saved != want {
			t.Errorf("logged %q, saved %q", logged, saved)
		}
	}
}

func TestLayout(t *testing.T) {
	for cwd, want := range map[string]string{
		"/home/a b": "--home-a~0020b--", "/": "--root--", "": "_no-cwd", `C:\x//~😀`: "--C-x-~007E~D83D~DE00--",
		"/" + strings.Repeat("a", 300): "--" + strings.Repeat("a", 251) + "--",
	} {
		if got := projectDir(cwd); got != want {
			t.Errorf("%q gives %q, want %q", cwd, got, want)
		}
	}
	store := Store{Root: filepath.Join(t.TempDir(), "a[1]")}
	for id, cwd := range map[string]string{"session-abc1": "/a/b", "session-abc2": "/a-b", "..": "/c"} {
		log := must(store.Create(Header{ID: id, Cwd: cwd}))
		check(t, errors.Join(log.Add(EndSeed, struct{}{}), log.Close()))
	}
	check(t, must(store.Create(Header{Cwd: "/a/b"})).Close()) // with no event it leaves nothing
	if infos := must(store.List("/a/b")); len(infos) != 1 || infos[0].ID != "session-abc1" {
		t.Errorf("listed %+v", infos)
	}
	if must(store.Find("abc2")).Cwd != "/a-b" || must(store.Find("..")).Cwd != "/c" {
		t.Error("found the wrong session")
	}
	emptied := story(t, store).Path()
	check(t, os.Truncate(emptied, 0))
	if info, err := store.Latest("/srv/demo"); err == nil {
		t.Errorf("an empty log is the latest: %+v", info)
	}
	for _, id := range []string{"abc", "zzz", "*", ""} {
		if _, err := store.Find(id); err == nil {
			t.Errorf("found %q", id)
		}
	}
}

const oldShapes = `{"type":"session","version":0,"id":"s","createdAt":1,"delegationDepth":0}
{"type":"steering/message","seq":0,"time":1,"data":{"content":[{"type":"text","text":"go"}],"source":{"kind":"other","model":{}}},"surfaceOp":"append"}
{"type":"tool-call-chunks","seq0":1,"time0":10,"data":{"turn":1,"step":1,"index":0,"dt":[5,-2],"id":"c","args":["{","","}"]}}
{"type":"assistant/message","seq":4,"time":1,"data":{"turn":1,"step":1,` +
	`"content":[{"type":"tool-call","id":"c","name":"f","arguments":"{}"}],"provenance":{"model":"m"}},"surfaceOp":"append"}
{"type":"tool/result","seq":5,"time":1,"data":{"turn":1,"step":1,"callId":"c","content":[{"type":"text","text":"ok"}],"isError":false},"surfaceOp":"append"}
{"type":"turn/end","seq":6,"time":1,"data":{"turn":1,"reason":{"kind":"error","step":1,"message":"boom"}}}
`

func TestPackedRowsAndOldShapes(t *testing.T) {
	path := filepath.Join(t.TempDir(), plainName)
	check(t, os.WriteFile(path, []byte(oldShapes), 0o600))
	snap := must(Load(path))
	if e := snap.Events[3]; e.Time != 13 || string(e.Data) != `{"turn":1,"step":1,"chunk":{"type":"tool-call-delta","index":0,"id":"c","argumentsDelta":"}"}}` {
		t.Errorf("unpacked %d %s", e.Time, e.Data)
	}
	if last := snap.History[2]; !slices.Equal(texts(snap.View), []string{"go", "", "ok"}) || last.Tool != "f" || last.Message.ID != "legacy-message:s:5" {
		t.Errorf("history %+v", snap.History)
	}
	if snap.LastEnd.Error.Message != "boom" {
		t.Errorf("end %+v", snap.LastEnd)
	}
}
