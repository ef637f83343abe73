package tui

import (
	"regexp"
	"slices"
	"strings"
	"testing"
	"unicode"

	"github.com/charmbracelet/x/ansi"

	"github.com/dshfs/dshfs/internal/agent/frontend/viewmodel"
	"github.com/dshfs/dshfs/internal/agent/tools/planning"
)

func TestMarkdown(t *testing.T) {
	const text = "# Title\n\nSome *words* with `a*b` and [a link](http://x.example).\n\n" +
		"1. first\n   - inner\n2. second\n\n> quoted\n\n```go\nif x {\n\ty()\n}\n```\n\n" +
		"| a | b |\n|---|---|\n| 宽字 | one two three four five six |\n\n<b>raw</b> &lt;"
	const want = `Title

Some words with a*b and a link
(http://x.example).

1. first
   • inner
2. second

▎ quoted

  if x {
      y()
  }

a     b
──────────────────────────────
宽字  one two three four five
      six

<b>raw</b> <`
	got := regexp.MustCompile(` +\n`).ReplaceAllString(ansi.Strip(strings.Join(markdown(text, 30), "\n")), "\n")
	if got != want {
		t.Errorf("got:\n%s", got)
	}
}

// ownStyle matches the escape sequences of our own styles, which do not include blinking.
var ownStyle = regexp.MustCompile("\x1b\\[((0|1|2|3|4|7|9|2[2-9]|3[1-69]);?)*m")

func FuzzTextStaysText(f *testing.F) {
	for _, seed := range []string{
		"\x1b[5m\x1b]0;title\a\u009b5m\u202e\r", "&#27;[5m &#x9b; &#x202e;",
		"[a](\x1b[5m) <http://a\x1b[5m> <a \x1b[5m> `\x1b[5m`", "```\n\x1b[5m", "```diff\n+\x1b[5m",
		"<div>\n\x1b[5m", "|\x1b[5m|\n|-|\n|a|b|", "@@\x1b[5m\n-\n+\n", strings.Repeat("> - ", 40) + "deep", "",
	} {
		f.Add(seed)
	}
	f.Fuzz(func(t *testing.T, text string) {
		var items []viewmodel.Item
		for _, kind := range []viewmodel.Kind{
			viewmodel.User, viewmodel.Answer, viewmodel.Reasoning, viewmodel.Notice, viewmodel.Info, viewmodel.Problem,
			viewmodel.Unsent, viewmodel.Command, viewmodel.Changes,
		} {
			changes := []viewmodel.Change{{Path: text, Diff: text}}
			items = append(items, viewmodel.Item{Kind: kind, Text: text, Topic: text, Streaming: true, Changes: changes})
		}
		for state := range marks {
			call := viewmodel.Call{Name: text, Subject: text, State: state, Output: text, Plan: text, Conflict: viewmodel.Conflict{Summary: text, Diff: text}}
			items = append(items, viewmodel.Item{Kind: viewmodel.Tool, Call: call})
			call.Diff, call.Todos = text, []planning.Todo{{Content: text}}
			items = append(items, viewmodel.Item{Kind: viewmodel.Tool, Call: call})
		}
		question := &viewmodel.Ask{Title: text, Text: text, Call: &viewmodel.Call{Name: text, Subject: text, Diff: text}}
		lines := (&dialog{ask: question, options: []viewmodel.Option{{Label: text, Detail: text}}, typable: true, typed: text}).lines(20, 100)
		for _, item := range items {
			lines = slices.Concat(lines, renderer{width: 20}.draw(item), renderer{width: 20, expanded: true}.draw(item))
		}
		for _, line := range lines {
			if strings.ContainsFunc(ownStyle.ReplaceAllString(line, ""), func(r rune) bool { return unicode.IsControl(r) || r == 0x202e }) {
				t.Fatalf("a terminal would obey %q", line)
			}
		}
	})
}

func TestScrollingKeepsItsPlace(t *testing.T) {
	list := transcript{renderer: renderer{width: 40}}
	add := func(kind viewmodel.Kind, text string) {
		list.update([]viewmodel.Item{{Index: len(list.items), Kind: kind, Text: text}})
	}
	expect := func(want string) {
		t.Helper()
		if got := strings.Join(strings.Fields(ansi.Strip(strings.Join(list.window(4), " "))), ""); got != want {
			t.Fatalf("the window shows %s, want %s", got, want)
		}
	}
	for _, text := range []string{"a", "b", "c", "d"} {
		add(viewmodel.Answer, text)
		add(viewmodel.Withdrawn, "")
	}
	expect("cd")
	list.scroll(-2)
	add(viewmodel.Answer, "e")
	expect("bc")
	list.scroll(-100)
	expect("ab")
	list.scroll(100)
	expect("de")
	add(viewmodel.Answer, "f")
	expect("ef")
}
