package lsp

import (
	"fmt"
	"path"
	"slices"
	"strings"
	"time"
	"unicode"

	"go.lsp.dev/protocol"
	"go.lsp.dev/uri"

	"github.com/dshfs/dshfs/guard"
	"github.com/dshfs/dshfs/identity"
	"github.com/dshfs/dshfs/internal/guard/workspace"
)

const (
	// askAfter delays a question. An overlap may only seem to exist because the editor's didChange is late, and then it
	// goes away. The delay also lets an agent's hook report who made the change.
	askAfter = 150 * time.Millisecond
	// A message has room for only so much of a diff.
	maxQuotedLines, maxQuotedWidth = 8, 120
	compareButton                  = "Compare"
)

// sanitize makes others' text safe in a message. VS Code turns [label](command:…) there into a link that runs the
// command.
func sanitize(text string) string {
	text = strings.Map(func(r rune) rune {
		if r == '\n' || r == '\t' || unicode.IsGraphic(r) {
			return r
		}
		return unicode.ReplacementChar
	}, text)
	return strings.ReplaceAll(text, "](", "] (")
}

func excerpt(lines []string) string {
	quoted := slices.Clone(lines[:min(len(lines), maxQuotedLines)])
	for i, line := range quoted {
		if runes := []rune(line); len(runes) > maxQuotedWidth {
			quoted[i] = string(runes[:maxQuotedWidth]) + "…"
		}
	}
	if more := len(lines) - len(quoted); more > 0 {
		quoted = append(quoted, fmt.Sprintf("and %d more lines", more))
	}
	return strings.Join(quoted, "\n")
}

func diffLines(diff string) []string { return strings.Split(strings.TrimSuffix(diff, "\n"), "\n") }

type compareParams struct {
	URI uri.URI `json:"uri"`
	// Theirs is the file's text, and Title says whose change it has.
	Theirs string `json:"theirs"`
	Title  string `json:"title"`
}

// ask puts a question to the person. They may go on typing, and answer later or never.
func (s *server) ask(d *document, q *question, at location, since guard.Mark, theirs string) {
	time.Sleep(askAfter)
	names, _ := workspace.ChangedBy.Do(at.guard.Workspace, workspace.Observation{Path: at.path, Mark: since})
	// The person's own last save may be among those changes.
	agents := slices.DeleteFunc(names, func(name string) bool { return !identity.Actor(name).IsAgent() })
	who := strings.Join(agents, " and ")
	if who == "" {
		who = "Another program"
	}
	for {
		s.mu.Lock()
		obsolete := d.question != q || d.closed
		compares := s.options.Compares
		diff := q.diff()
		s.mu.Unlock()
		if obsolete {
			return
		}
		message := fmt.Sprintf("%s has changed lines that you are editing in %s:\n%s",
			who, path.Base(at.path), excerpt(diffLines(diff)))
		params := &protocol.ShowMessageRequestParams{Type: protocol.MessageTypeWarning, Message: sanitize(message)}
		for _, c := range choices {
			params.Actions = append(params.Actions, protocol.MessageActionItem{Title: string(c)})
		}
		if compares {
			params.Actions = append(params.Actions, protocol.MessageActionItem{Title: compareButton})
		}
		var picked *protocol.MessageActionItem
		if _, err := s.conn.Call(s.ctx, "window/showMessageRequest", params, &picked); err != nil {
			const hint = "\nThe code actions there let you merge, keep yours or take theirs."
			s.showMessage(params.Type, params.Message+hint)
			return
		}
		if picked == nil {
			return
		}
		if picked.Title != compareButton {
			s.answer(d, q, choice(picked.Title))
			return
		}
		s.notify("dshfs/compare", compareParams{d.uri, theirs, who})
	}
}

// answer records the person's choice. It is ignored if a newer question has replaced q, since they have not seen that
// one's diff.
func (s *server) answer(d *document, q *question, c choice) {
	s.mu.Lock()
	defer s.mu.Unlock()
	if d.question == q && q != nil && slices.Contains(choices, c) {
		q.answer = c
		s.schedule(d)
	}
}

// markOverlaps puts a diagnostic on the lines that a question is about, so that the person can find it again once its
// message has gone.
func (s *server) markOverlaps(d *document, q *question, overlaps []overlap) {
	if q == d.file.flagged {
		return
	}
	d.file.flagged = q
	params := &protocol.PublishDiagnosticsParams{URI: d.uri, Diagnostics: []protocol.Diagnostic{}}
	for _, o := range overlaps {
		message := "Someone else has changed these lines too:\n" + excerpt(diffLines(o.diff))
		params.Diagnostics = append(params.Diagnostics, protocol.Diagnostic{
			Range:    lineRange(o.first, max(o.end, o.first+1)),
			Severity: protocol.DiagnosticSeverityWarning,
			Source:   protocol.NewOptional("dshfs"),
			Message:  protocol.String(sanitize(message)),
		})
	}
	s.notify("textDocument/publishDiagnostics", params)
}

func lineRange(first, end int) protocol.Range {
	return protocol.Range{Start: protocol.Position{Line: uint32(first)}, End: protocol.Position{Line: uint32(end)}}
}
