package lsp

import (
	"fmt"
	"math/rand/v2"
	"slices"
	"strings"
	"testing"
	"unicode/utf16"

	"go.lsp.dev/protocol"
)

type change = protocol.TextDocumentContentChangeEvent

// editor holds a text as UTF-16, and shares no code with the mirror.
type editor struct {
	text    []uint16
	version int32
}

func units(text string) []uint16 { return utf16.Encode([]rune(text)) }

func (e *editor) String() string { return string(utf16.Decode(e.text)) }

func (e *editor) index(p protocol.Position) (at int) {
	for line := uint32(0); line < p.Line && at < len(e.text); at++ {
		if e.text[at] == '\n' {
			line++
		}
	}
	return at + int(p.Character)
}

// edit applies edits as editors do, last first, and returns what it reports.
func (e *editor) edit(edits ...protocol.TextEdit) (changes []change) {
	for _, edit := range slices.Backward(edits) {
		text := edit.NewText
		e.text = slices.Replace(e.text, e.index(edit.Range.Start), e.index(edit.Range.End), units(text)...)
		changes = append(changes, &protocol.TextDocumentContentChangePartial{Range: edit.Range, Text: text})
	}
	e.version++
	return changes
}

// typeAtEndOf returns the edit that types text at the end of a line.
func (e *editor) typeAtEndOf(line int, text string) protocol.TextEdit {
	content := strings.TrimSuffix(strings.Split(e.String(), "\n")[line], "\r")
	if strings.Contains(e.String(), "\r\n") {
		text = strings.ReplaceAll(text, "\n", "\r\n")
	}
	at := protocol.Position{Line: uint32(line), Character: uint32(len(units(content)))}
	return protocol.TextEdit{Range: protocol.Range{Start: at, End: at}, NewText: text}
}

func TestEditsLeadToTheirTarget(t *testing.T) {
	texts := []string{"", "\n", "a", "a\n", "a\nb", "a\r\nb\r\n", "😀é\n😀", "b\n", "a\nb\nc\n", "a\n\n", "x\na"}
	for _, from := range texts {
		for _, to := range texts {
			e, b := &editor{text: units(from)}, newBuffer(from, 0)
			b.change(1, e.edit(b.lines.editsTo(normalized(to), b.ending)...))
			want := normalized(to)
			if normalized(e.String()) != want || b.lines.normalized() != want {
				t.Errorf("%q to %q: the editor has %q, and its mirror %q", from, to, e, b.lines.normalized())
			}
		}
	}
}

// A person types, saves and answers while agents edit the file. Messages take their time in both directions.
func TestTypingAgainstAgentsLosesNothing(t *testing.T) {
	asked := 0
	for seed := range uint64(400) {
		random := rand.New(rand.NewPCG(seed, 0))
		ending := []string{"\n", "\r\n"}[seed%2]
		var disk string
		for i := range 12 {
			disk += fmt.Sprintf("line%d 😀\n", i)
		}
		start := strings.ReplaceAll(disk, "\n", ending)
		if seed%3 == 0 {
			start = strings.TrimSuffix(start, ending)
		}
		e, b := &editor{text: units(start)}, newBuffer(start, 0)
		b.next(situation{disk: disk})
		var toServer, toEditor []func()
		var written []string
		report := func(changes []change) {
			version := e.version
			toServer = append(toServer, func() { b.change(version, changes) })
		}
		look := func(saving bool) step {
			s, version := b.next(situation{disk: disk, saving: saving}), b.version
			if s.edits != nil {
				toEditor = append(toEditor, func() {
					if e.version == version {
						report(e.edit(s.edits...))
					}
				})
			}
			if s.ask != nil {
				asked++
			}
			return s
		}
		deliver := func(queue *[]func()) {
			if len(*queue) > 0 {
				first := (*queue)[0]
				*queue = (*queue)[1:]
				first()
			}
		}
		// The guard, or the editor's own check, lets a save through only if the server has found the buffer current.
		save := func() {
			for range 5 {
				for len(toServer)+len(toEditor) > 0 {
					deliver(&toServer)
					deliver(&toEditor)
				}
				if look(true).current {
					b.willSave()
					disk = normalized(e.String())
					b.didSave(disk)
					return
				}
			}
			t.Fatalf("seed %d: the buffer never has the file's changes:\n%s", seed, e)
		}
		anyLine := func(text string) int {
			lines := strings.Split(strings.TrimSuffix(text, "\n"), "\n")
			for {
				if at := random.IntN(len(lines)); strings.Contains(lines[at], "😀") {
					return at
				}
			}
		}
		for i := range 80 {
			word := fmt.Sprintf(" w%dé", i)
			switch action := random.IntN(20); {
			case action < 5:
				written = append(written, word)
				report(e.edit(e.typeAtEndOf(anyLine(e.String()), []string{word, word, "\n😀" + word}[random.IntN(3)])))
			case action < 7:
				lines, at := strings.SplitAfter(disk, "\n"), anyLine(disk)
				lines[at] = []string{word + lines[at], "😀" + word + "\n" + lines[at]}[random.IntN(2)]
				disk, written = strings.Join(lines, ""), append(written, word)
			case action < 11:
				deliver(&toServer)
			case action < 14:
				deliver(&toEditor)
			case action < 18:
				look(false)
			case action == 18 && b.question != nil:
				b.question.answer = mergeBoth
			case action == 19:
				save()
			}
		}
		save()
		if strings.Count(e.String(), ending) != strings.Count(e.String(), "\n") {
			t.Fatalf("seed %d: the line endings are mixed: %q", seed, e)
		}
		for _, word := range written {
			// Between markers, the old line stands beside both new ones.
			if count := strings.Count(disk, word); count == 0 || count > 1 && !strings.Contains(disk, mineMarker) {
				t.Fatalf("seed %d: %q is there %d times:\n%s", seed, word, count, disk)
			}
		}
	}
	if asked < 100 {
		t.Fatalf("only %d overlaps", asked)
	}
}

// opened returns a buffer on the file "one two three", in which the person has typed at the end of the second line.
func opened() (*editor, *buffer, string) {
	const disk = "one\ntwo = 2\nthree\n"
	e, b := &editor{text: units(disk)}, newBuffer(disk, 0)
	b.next(situation{disk: disk})
	b.change(1, e.edit(e.typeAtEndOf(1, " // mine")))
	return e, b, disk
}

func TestEachAnswerToAnOverlap(t *testing.T) {
	for answer, want := range map[choice]string{mergeBoth: "deux = 2 // mine", keepMine: "two = 2 // mine", takeTheirs: "deux = 2"} {
		for _, savedMeanwhile := range []bool{false, true} {
			e, b, _ := opened()
			disk := "one\ndeux = 2\nthree\nfour\n"
			first := b.next(situation{disk: disk})
			if first.ask == nil || first.ask.diff() != "-two = 2\n+deux = 2\n" || first.edits != nil || first.current {
				t.Fatalf("%+v", first)
			}
			if savedMeanwhile {
				b.change(2, e.edit(b.next(situation{disk: disk, saving: true}).edits...))
				disk = e.String()
			}
			if again := b.next(situation{disk: disk}); again.ask != nil {
				t.Fatal("asked twice")
			}
			first.ask.answer = answer
			b.change(3, e.edit(b.next(situation{disk: disk}).edits...))
			if e.String() != "one\n"+want+"\nthree\nfour\n" || !b.next(situation{disk: disk}).current || b.question != nil {
				t.Errorf("%s, saved %v: %q", answer, savedMeanwhile, e)
			}
		}
	}
}

func TestAnAnswerIsOnlyForTheChangeThatWasShown(t *testing.T) {
	_, b, _ := opened()
	b.next(situation{disk: "one\ndeux = 2\nthree\n"}).ask.answer = keepMine
	if s := b.next(situation{disk: "one\nzwei = 2\nthree\n"}); s.ask == nil || s.edits != nil {
		t.Fatalf("%+v", s)
	}
}

func TestTypingDuringASaveStays(t *testing.T) {
	e, b, _ := opened()
	disk := e.String()
	b.change(2, e.edit(e.typeAtEndOf(1, "!")))
	if s := b.next(situation{disk: disk}); !s.current || s.edits != nil || !b.isUnsaved() {
		t.Fatalf("%+v", s)
	}
}

func TestABufferOfUnknownOriginIsNotVouchedFor(t *testing.T) {
	b := newBuffer("restored after a crash\n", 1)
	if b.next(situation{disk: "changed since\n"}).current || b.next(situation{disk: "changed since\n", saving: true}).current {
		t.Fatal("it may lack that change")
	}
	if !b.next(situation{disk: "restored after a crash\n"}).current {
		t.Fatal("it has been saved")
	}
}

func TestABrokenMirrorEditsNothing(t *testing.T) {
	_, b, disk := opened()
	b.change(2, []change{&protocol.TextDocumentContentChangePartial{Range: lineRange(70, 80), Text: "x"}})
	if s := b.next(situation{disk: disk + "four\n"}); s.current || s.edits != nil {
		t.Fatalf("%+v", s)
	}
}

func BenchmarkKeystroke(b *testing.B) {
	buffer := newBuffer(strings.Repeat("\tresult = append(result, compute(item, options))\n", 10_000), 0)
	for b.Loop() {
		buffer.change(1, []change{&protocol.TextDocumentContentChangePartial{Range: lineRange(5000, 5000), Text: "x"}})
	}
}

func TestAnEditMayComeBackInPieces(t *testing.T) {
	e, b, _ := opened()
	const disk = "ONE\ntwo = 2\nTHREE\n"
	for i, piece := range e.edit(b.next(situation{disk: disk}).edits...) {
		b.change(int32(2+i), []change{piece})
	}
	if s := b.next(situation{disk: disk}); !s.current || s.ask != nil {
		t.Fatalf("%+v", s)
	}
}

func TestASaveUnderAnotherNameKeepsTheTextUnsaved(t *testing.T) {
	for _, disk := range []string{"one\ntwo = 2\nthree\n", "one\ntwo = 2\nthree\nfour\n"} {
		e, b, _ := opened()
		b.willSave()
		b.didSave(disk)
		e.edit(b.next(situation{disk: disk}).edits...)
		if !strings.Contains(e.String(), "// mine") {
			t.Errorf("%q", e)
		}
	}
}
