package lsp

import (
	"context"
	"fmt"
	"slices"
	"strings"

	"go.lsp.dev/jsonrpc2"
	"go.lsp.dev/protocol"
	"go.lsp.dev/uri"

	"github.com/dshfs/dshfs/guard/report"
	"github.com/dshfs/dshfs/identity"
	"github.com/dshfs/dshfs/internal/guard/merge"
	"github.com/dshfs/dshfs/internal/plain"
)

// This file shows the author of each uncommitted hunk that an agent wrote, and lets the person undo it in the buffer.

const (
	undoCommand   = "dshfs.undoHunk"
	answerCommand = "dshfs.answer"
)

// hunk is one agent's uncommitted change to some lines.
type hunk struct {
	// first and end are its lines, counted from 0. They are equal where it has only removed some.
	first, end int
	actor      identity.Actor
	title      string
	// replaced is the committed text that it stands in place of.
	replaced string
}

func (h hunk) label() string {
	if h.title == "" {
		return string(h.actor)
	}
	// VS Code draws $(name) in a title as an icon.
	return string(h.actor) + ": " + strings.ReplaceAll(sanitize(h.title), "$(", "$ (")
}

// authors are the hunks of one text of a file.
type authors struct {
	text  string
	hunks []hunk
}

// hunksOf groups the lines of a blame. Added lines are numbered as in the file, and removed ones as in the commit.
func hunksOf(blame []report.BlameLine, titles map[identity.Actor]string) (hunks []hunk) {
	added, removed := map[int]report.BlameLine{}, map[int]report.BlameLine{}
	for _, line := range blame {
		if line.Number > 0 && line.Removed {
			removed[line.Number-1] = line
		} else if line.Number > 0 {
			added[line.Number-1] = line
		}
	}
	for old, now := 0, 0; len(added)+len(removed) > 0; old, now = old+1, now+1 {
		block, start := len(hunks), now
		for line, ok := added[now]; ok; line, ok = added[now] {
			if len(hunks) == block || hunks[len(hunks)-1].actor != line.Author.Actor {
				hunks = append(hunks, hunk{first: now, actor: line.Author.Actor, title: titles[line.Author.Actor]})
			}
			delete(added, now)
			now++
			hunks[len(hunks)-1].end = now
		}
		for line, ok := removed[old]; ok; line, ok = removed[old] {
			at := slices.IndexFunc(hunks[block:], func(h hunk) bool { return h.actor == line.Author.Actor })
			if at < 0 {
				at = len(hunks) - block
				actor := line.Author.Actor
				hunks = append(hunks, hunk{first: start, end: start, actor: actor, title: titles[actor]})
			}
			hunks[block+at].replaced += strings.TrimRight(plain.TrimBOM(line.Text), "\r\n") + "\n"
			delete(removed, old)
			old++
		}
	}
	return slices.DeleteFunc(hunks, func(h hunk) bool { return !h.actor.IsAgent() })
}

// in returns the hunks at the lines where a buffer has them. It leaves out those that the person has edited since.
func (a authors) in(buffer string) (hunks []hunk) {
	if len(a.hunks) == 0 {
		return nil
	}
	typed := merge.Diff(merge.Lines(a.text), merge.Lines(buffer))
	for _, h := range a.hunks {
		next, _ := slices.BinarySearchFunc(typed, h.first+1, func(t merge.Hunk, line int) int {
			return t.OldEnd - line
		})
		if next < len(typed) && typed[next].OldStart < h.end {
			continue
		}
		if next > 0 {
			last := typed[next-1]
			if h.first == h.end && last.OldEnd == h.first {
				continue // the removed lines may have been put back
			}
			h.first, h.end = h.first+last.NewEnd-last.OldEnd, h.end+last.NewEnd-last.OldEnd
		}
		hunks = append(hunks, h)
	}
	return hunks
}

// snapshot is a copy of a document's state, for a request to work on without holding s.mu.
type snapshot struct {
	*document
	lines   lines
	ending  string
	version int32
	hunks   []hunk
	asking  *question
}

func (s *server) snapshot(document uri.URI) (v snapshot) {
	s.mu.Lock()
	d := s.documents[document]
	if d == nil || d.broken {
		s.mu.Unlock()
		return v
	}
	v = snapshot{document: d, lines: slices.Clone(d.lines), ending: d.ending, version: d.version, asking: d.question}
	known := d.authors
	s.mu.Unlock()
	v.hunks = known.in(v.lines.normalized())
	return v
}

// arguments are those of undoCommand and answerCommand. A hunk is named by both its line and its author, so that one
// that has moved is not mistaken for another.
type arguments struct {
	URI    uri.URI        `json:"uri"`
	Line   int            `json:"line"`
	Actor  identity.Actor `json:"actor"`
	Choice choice         `json:"choice"`
}

func command(title, name string, a arguments) protocol.Command {
	encoded, _ := protocol.Marshal(a)
	return protocol.Command{Title: title, Command: name, Arguments: []protocol.LSPAny{encoded}}
}

func (v snapshot) undo(title string, h hunk) protocol.Command {
	return command(title, undoCommand, arguments{URI: v.uri, Line: h.first, Actor: h.actor})
}

func (s *server) codeLenses(_ context.Context, p *protocol.CodeLensParams) ([]protocol.CodeLens, error) {
	v, lenses := s.snapshot(p.TextDocument.URI), []protocol.CodeLens{}
	for _, h := range v.hunks {
		at := min(h.first, len(v.lines)-1)
		lenses = append(lenses, protocol.CodeLens{Range: lineRange(at, at), Command: v.undo(h.label()+" | Undo", h)})
	}
	return lenses, nil
}

// inlayHints show the authors in an editor that has no code lenses, such as Helix.
func (s *server) inlayHints(_ context.Context, p *protocol.InlayHintParams) ([]protocol.InlayHint, error) {
	v, hints := s.snapshot(p.TextDocument.URI), []protocol.InlayHint{}
	s.mu.Lock()
	hasLenses := s.client.TextDocument != nil && s.client.TextDocument.CodeLens != nil
	s.mu.Unlock()
	for _, h := range v.hunks {
		at := min(h.first, len(v.lines)-1)
		if !hasLenses && at >= int(p.Range.Start.Line) && at <= int(p.Range.End.Line) {
			hints = append(hints, protocol.InlayHint{
				Position: endOf(v.lines, at), Label: protocol.String(h.label()), PaddingLeft: new(true),
			})
		}
	}
	return hints, nil
}

func (s *server) codeActions(_ context.Context, p *protocol.CodeActionParams) ([]protocol.CodeAction, error) {
	v, actions := s.snapshot(p.TextDocument.URI), []protocol.CodeAction{}
	add := func(c protocol.Command) {
		kind := protocol.CodeActionKindQuickFix
		actions = append(actions, protocol.CodeAction{Title: c.Title, Kind: &kind, Command: c})
	}
	for _, c := range choices {
		if v.asking != nil {
			add(command(string(c)+" (both have changed these lines)", answerCommand, arguments{URI: v.uri, Choice: c}))
		}
	}
	for _, h := range v.hunks {
		if h.first <= int(p.Range.End.Line) && int(p.Range.Start.Line) < max(h.end, h.first+1) {
			add(v.undo("Undo this change by "+h.label(), h))
		}
	}
	return actions, nil
}

func (s *server) execute(ctx context.Context, p *protocol.ExecuteCommandParams) (any, error) {
	var a arguments
	malformed := jsonrpc2.NewError(jsonrpc2.InvalidParams, "the command takes one object")
	if len(p.Arguments) != 1 {
		return nil, malformed
	}
	if err := protocol.Unmarshal(p.Arguments[0], &a); err != nil {
		return nil, malformed
	}
	v := s.snapshot(a.URI)
	if p.Command == answerCommand && v.asking != nil {
		s.answer(v.document, v.asking, a.Choice)
		return nil, nil
	}
	at := slices.IndexFunc(v.hunks, func(h hunk) bool { return h.first == a.Line && h.actor == a.Actor })
	if p.Command != undoCommand || at < 0 {
		return nil, fmt.Errorf("those lines have changed meanwhile: try again")
	}
	jsonrpc2.Async(ctx)
	text, h := merge.Lines(v.lines.normalized()), v.hunks[at]
	undone := slices.Replace(text, min(h.first, len(text)), min(h.end, len(text)), h.replaced)
	s.apply(v.uri, v.version, "Undo a change by "+string(h.actor), v.lines.editsTo(strings.Join(undone, ""), v.ending))
	return nil, nil
}
