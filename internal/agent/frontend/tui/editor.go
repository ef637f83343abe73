package tui

import (
	"slices"
	"strings"
	"unicode"

	"charm.land/bubbles/v2/textarea"
	tea "charm.land/bubbletea/v2"
	"charm.land/lipgloss/v2"

	"github.com/dshfs/dshfs/internal/agent/frontend/viewmodel"
	"github.com/dshfs/dshfs/internal/paint"
)

const (
	maxEditorLines = 8
	maxSuggestions = 8
	// A paste over one of these limits is shown in the editor as a label, such as "[12 pasted lines]".
	maxPasteLines, maxPasteBytes = 8, 2000
)

// editor is the message being written, with its history and completions.
type editor struct {
	textarea.Model
	history  []string
	recalled int // how many messages back in history the text is from; 0 for the draft
	draft    string
	pastes   []string // pairs of a label and its text

	suggestions []viewmodel.Option // for the word before the cursor
	chosen      int
}

func newEditor() editor {
	area := textarea.New()
	area.ShowLineNumbers, area.CharLimit, area.MaxWidth = false, 0, 0
	area.DynamicHeight, area.MinHeight, area.MaxHeight, area.MaxContentHeight = true, 1, maxEditorLines, 1<<20
	area.KeyMap.InsertNewline.SetKeys("shift+enter", "alt+enter", "ctrl+j")
	area.KeyMap.Paste.SetEnabled(false) // the terminal pastes
	area.SetPromptFunc(2, func(p textarea.PromptInfo) string {
		if p.LineNumber == 0 {
			return "❯ "
		}
		return "  "
	})
	style := textarea.StyleState{
		Prompt:      lipgloss.NewStyle().Foreground(lipgloss.Blue).Bold(true),
		Placeholder: lipgloss.NewStyle().Faint(true),
		Selection:   lipgloss.NewStyle().Reverse(true),
	}
	cursor := textarea.CursorStyle{Shape: tea.CursorBar, Blink: true}
	area.SetStyles(textarea.Styles{Focused: style, Blurred: style, Cursor: cursor})
	area.SetVirtualCursor(false)
	area.Focus()
	return editor{Model: area}
}

func (e *editor) remember(text string) {
	e.history = append(slices.DeleteFunc(e.history, func(old string) bool { return old == text }), text)
}

// text is what is typed, with the pastes in place of their labels.
func (e *editor) text() string { return strings.NewReplacer(e.pastes...).Replace(e.Value()) }

// take empties the editor, and returns its text, which history keeps.
func (e *editor) take() string {
	text := e.text()
	e.remember(text)
	e.Reset()
	e.recalled, e.suggestions = 0, nil
	return text
}

// paste inserts text, or a label that stands for it. A label is used for long text, and for text that the editor would
// alter, such as a tab, so that the model gets it as it was.
func (e *editor) paste(text string) {
	text = strings.NewReplacer("\r\n", "\n", "\r", "\n").Replace(text)
	lines := strings.Count(strings.TrimSuffix(text, "\n"), "\n") + 1
	if lines > maxPasteLines || len(text) > maxPasteBytes || paint.Safe(text) != text {
		label := "[" + paint.Count(lines, "pasted line") + "]"
		for slices.Contains(e.pastes, label) {
			label = strings.TrimSuffix(label, "]") + "']"
		}
		e.pastes = append(e.pastes, label, text)
		text = label
	}
	e.InsertString(text)
}

// giveBack appends text that was not sent, on a line of its own.
func (e *editor) giveBack(text string) {
	e.MoveToEnd()
	if e.Value() != "" {
		e.InsertString("\n")
	}
	e.paste(text)
}

// canRecall reports whether history has a message so many steps further back. A negative number goes forward.
func (e *editor) canRecall(back int) bool {
	to := e.recalled + back
	return to >= 0 && to <= len(e.history)
}

// recall moves through history. The draft is kept, and comes back at the end.
func (e *editor) recall(back int) {
	to := e.recalled + back
	if e.recalled == 0 {
		e.draft = e.Value()
	}
	e.recalled = to
	if to == 0 {
		e.SetValue(e.draft)
	} else {
		e.Reset()
		e.paste(e.history[len(e.history)-to])
	}
}

// word returns what stands between the last space and the cursor.
func (e *editor) word() string {
	line := []rune(strings.Split(e.Value(), "\n")[e.Line()])
	before := line[:min(e.Column(), len(line))]
	start := len(before)
	for start > 0 && !unicode.IsSpace(before[start-1]) {
		start--
	}
	return string(before[start:])
}

func (e *editor) complete() {
	for range []rune(e.word()) {
		e.Model, _ = e.Update(tea.KeyPressMsg{Code: tea.KeyBackspace})
	}
	e.InsertString(e.suggestions[e.chosen].Label + " ")
	e.suggestions = nil
}

// suggest offers commands for a first word that starts with a slash, and files for one that starts with @.
func (s *screen) suggest() {
	e := &s.editor
	e.suggestions, e.chosen = nil, 0
	switch word := e.word(); {
	case strings.HasPrefix(word, "/") && word == e.Value():
		for _, c := range commands() {
			e.suggestions = append(e.suggestions, viewmodel.Option{Label: c.name, Detail: c.help})
		}
		differs := func(o viewmodel.Option) bool { return !strings.HasPrefix(o.Label, word) }
		e.suggestions = slices.DeleteFunc(append(e.suggestions, s.offered...), differs)
		// Enter takes the first, so a skill called re has to come before /redo.
		slices.SortStableFunc(e.suggestions, func(a, b viewmodel.Option) int { return rank(a, word) - rank(b, word) })
	case strings.HasPrefix(word, "@"):
		for _, path := range viewmodel.Complete(s.files, word[1:], maxSuggestions) {
			e.suggestions = append(e.suggestions, viewmodel.Option{Label: "@" + path})
		}
	}
}

func rank(o viewmodel.Option, typed string) int {
	if o.Label == typed {
		return 0
	}
	return 1
}

func (s *screen) pressInEditor(key tea.KeyPressMsg) tea.Cmd {
	e, name := &s.editor, key.String()
	if count := len(e.suggestions); count > 0 {
		switch name {
		case "up":
			e.chosen = (e.chosen + count - 1) % count
			return nil
		case "down":
			e.chosen = (e.chosen + 1) % count
			return nil
		case "esc":
			e.suggestions = nil
			return nil
		case "tab", "enter":
			e.complete()
			if name == "tab" || !strings.HasPrefix(e.Value(), "/") {
				return nil
			}
		}
	}
	row := e.LineInfo()
	onFirstRow := e.Line() == 0 && row.RowOffset == 0
	onLastRow := e.Line() == e.LineCount()-1 && row.RowOffset == row.Height-1
	switch {
	case name == "esc" && s.state.Running:
		s.stop()
	case name == "esc":
		s.transcript.top = nil
	case name == "ctrl+d" && e.Value() == "":
		return tea.Quit
	case name == "enter" && strings.TrimSpace(e.Value()) != "":
		return s.submit()
	case name == "up" && onFirstRow && e.canRecall(1):
		e.recall(1)
	case name == "down" && onLastRow && e.canRecall(-1):
		e.recall(-1)
	default:
		var cmd tea.Cmd
		e.Model, cmd = e.Update(key)
		s.suggest()
		if dir := s.state.Dir; e.word() == "@" {
			return func() tea.Msg { return filesMsg(viewmodel.Files(dir)) }
		} else if chat := s.chat; e.Value() == "/" {
			return func() tea.Msg {
				all, _ := chat.Commands() // if the agent cannot start, sending says why
				return commandsMsg(all)
			}
		}
		return cmd
	}
	return nil
}
