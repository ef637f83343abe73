package sessionlog

import (
	"bytes"
	"encoding/json"
	"errors"
	"os"
	"reflect"
	"testing"
)

// FuzzLoad reads any bytes as a plain log, as a compressed one, and as the content of a sound frame.
func FuzzLoad(f *testing.F) {
	for _, plain := range []bool{true, false} {
		log := must(Resume(story(f, Store{f.TempDir(), plain}).Path()))
		history := log.View().History
		must(log.Append(must(history[2].Shorten("1"))...))
		must(log.Append(append([]Draft{ShadowOf(history[:1]).Replace(HumanMessage("summary"))}, storyDrafts()[:5]...)...))
		check(f, log.Close())
		f.Add(must(os.ReadFile(log.Path())))
	}
	f.Add([]byte(oldShapes))
	f.Fuzz(func(t *testing.T, file []byte) {
		for _, c := range []struct {
			name string
			file []byte
		}{{plainName, file}, {compressedName, file}, {compressedName, compressor().EncodeAll(file, nil)}} {
			snap, err := parse(c.name, c.file)
			if err != nil && !errors.Is(err, ErrDamaged) && !errors.Is(err, ErrUnsupported) {
				t.Fatalf("an error of no known kind: %v", err)
			}
			if snap != nil {
				checkCopy(t, snap)
			}
		}
	})
}

// checkCopy holds that whatever can be read can be written again, repaired, and read back the same.
func checkCopy(t *testing.T, snap *Snapshot) {
	var state State
	file := append(must(Marshal(snap.Header)), '\n')
	add := func(e Event) {
		check(t, state.Apply(e))
		file = e.AppendLine(file)
	}
	for _, e := range snap.Events {
		add(e)
	}
	for _, d := range state.closingEvents() {
		add(must(d.event(state.NextSeq, 0)))
	}
	again, err := parse(plainName, file)
	check(t, err)
	if again.TurnOpen || !reflect.DeepEqual(again.View, state.View) {
		t.Fatalf("read %+v\nwrote %+v", again.View, state.View)
	}
}

// FuzzShortcuts holds the scanner and AppendLine to encoding/json.
func FuzzShortcuts(f *testing.F) {
	odd := Draft{Type: UserMessage, Data: PluginMessage("é", "\"\\/\b\f\n\r\t\x00\x1b\u2028😀<&>")}
	for seq, d := range append(storyDrafts(), odd) {
		e := must(d.event(seq, 1798769592702))
		line := bytes.TrimSpace(e.AppendLine(nil))
		if s := (scanner{rest: line}); s.event().Type != e.Type || !s.done() {
			f.Errorf("the scanner gave up on %s", line)
		}
		f.Add(line)
		f.Add([]byte(e.Data))
	}
	f.Fuzz(func(t *testing.T, text []byte) {
		s := scanner{rest: text}
		if e := s.event(); s.done() {
			agrees(t, text, e)
			var written Event
			check(t, json.Unmarshal(e.AppendLine(nil), &written))
			if !bytes.Equal(must(Marshal(written)), must(Marshal(e))) {
				t.Fatalf("%s is written as %s", text, e.AppendLine(nil))
			}
		}
		for _, data := range []any{new(Message), new(Position), new(CallData), new(AssistantData), new(ResultData)} {
			if scanData(text, data) {
				agrees(t, text, reflect.ValueOf(data).Elem().Interface())
			}
		}
	})
}

func agrees(t *testing.T, text []byte, scanned any) {
	decoded := reflect.New(reflect.TypeOf(scanned))
	if err := json.Unmarshal(text, decoded.Interface()); err != nil || !reflect.DeepEqual(decoded.Elem().Interface(), scanned) {
		t.Fatalf("%q is scanned as %+v, and decoded as %+v (%v)", text, scanned, decoded.Elem(), err)
	}
}
