package tui

import (
	"fmt"
	"regexp"
	"slices"
	"strings"
	"sync"

	"charm.land/lipgloss/v2"
	"github.com/yuin/goldmark"
	"github.com/yuin/goldmark/ast"
	"github.com/yuin/goldmark/extension"
	gfm "github.com/yuin/goldmark/extension/ast"
	"github.com/yuin/goldmark/parser"
	"github.com/yuin/goldmark/text"
	"github.com/yuin/goldmark/util"

	"github.com/dshfs/dshfs/internal/paint"
)

var markdownParser = sync.OnceValue(func() parser.Parser {
	return goldmark.New(goldmark.WithExtensions(extension.Table, extension.Strikethrough)).Parser()
})

// source is a Markdown text. Whatever is taken from it is made safe after its escapes are undone.
type source []byte

// deeplyNested matches a line with more levels of quotes and lists than real text has. Such a line, or one over
// maxLine, would take the parser quadratic time, so the text is then shown as it is.
var deeplyNested = regexp.MustCompile(`^(?:[ \t]*(?:>|[-+*][ \t]|\d+[.)][ \t])){32}`)

const maxLine = 8000

func markdown(content string, width int) []string {
	for line := range strings.Lines(content) {
		if len(line) > maxLine || deeplyNested.MatchString(line) {
			return paint.Verbatim(content, max(width, 4))
		}
	}
	src := source(content)
	return src.blocks(markdownParser().Parse(text.NewReader(src)), width, true)
}

func (s source) blocks(parent ast.Node, width int, spaced bool) (lines []string) {
	for n := parent.FirstChild(); n != nil; n = n.NextSibling() {
		if spaced && lines != nil {
			lines = append(lines, "")
		}
		lines = append(lines, s.block(n, max(width, 4))...)
	}
	return lines
}

func (s source) block(n ast.Node, width int) []string {
	switch n := n.(type) {
	case *ast.Heading:
		return wrap(paint.Bold.On(paint.Blue.On(s.inline(n))), width)
	case *ast.Paragraph, *ast.TextBlock:
		return wrap(s.inline(n), width)
	case *ast.Blockquote:
		return paint.Indent(s.blocks(n, width-2, true), paint.Dim.On("▎ "), paint.Dim.On("▎ "))
	case *ast.List:
		return s.list(n, width)
	case *ast.ThematicBreak:
		return []string{paint.Rule("", width)}
	case *gfm.Table:
		return s.table(n, width)
	case *ast.HTMLBlock:
		raw := n.Lines().Value(s)
		if n.HasClosure() {
			raw = append(raw, n.ClosureLine.Value(s)...)
		}
		return paint.Verbatim(string(raw), width)
	case *ast.FencedCodeBlock:
		if string(n.Language(s)) == "diff" {
			return paint.Indent(paint.Palette{}.Diff(string(n.Lines().Value(s)), width-2), "  ", "  ")
		}
	}
	return paint.Indent(paint.Verbatim(string(n.Lines().Value(s)), width-2, paint.Cyan), "  ", "  ")
}

func wrap(styled string, width int) []string {
	return strings.Split(lipgloss.Wrap(styled, width, ""), "\n")
}

func (s source) list(list *ast.List, width int) (lines []string) {
	number := list.Start
	for item := list.FirstChild(); item != nil; item = item.NextSibling() {
		mark := "• "
		if list.IsOrdered() {
			mark = fmt.Sprint(number, ". ")
			number++
		}
		indent := paint.Width(mark)
		body := s.blocks(item, width-indent, false)
		lines = append(lines, paint.Indent(body, paint.Blue.On(mark), strings.Repeat(" ", indent))...)
	}
	return lines
}

// table narrows its widest columns until it fits, and wraps their cells.
func (s source) table(table *gfm.Table, width int) (lines []string) {
	var rows [][]string
	widths := make([]int, len(table.Alignments))
	for row := table.FirstChild(); row != nil; row = row.NextSibling() {
		cells := make([]string, len(widths))
		for i, cell := 0, row.FirstChild(); cell != nil && i < len(cells); i, cell = i+1, cell.NextSibling() {
			cells[i] = s.inline(cell)
			widths[i] = min(width, max(widths[i], paint.Width(cells[i]), 2))
		}
		rows = append(rows, cells)
	}
	total := -2
	for _, w := range widths {
		total += w + 2
	}
	for ; total > width && slices.Max(widths) > 2; total-- {
		widths[slices.Index(widths, slices.Max(widths))]--
	}
	for r, cells := range rows {
		for i, cell := range cells {
			if r == 0 {
				cell = paint.Bold.On(cell)
			}
			cells[i] = lipgloss.NewStyle().Width(widths[i]).MarginRight(2 * min(1, len(cells)-1-i)).Render(cell)
		}
		lines = append(lines, strings.Split(lipgloss.JoinHorizontal(lipgloss.Top, cells...), "\n")...)
		if r == 0 {
			lines = append(lines, paint.Rule("", min(total, width)))
		}
	}
	return lines
}

func (s source) inline(parent ast.Node) string {
	var out strings.Builder
	for n := parent.FirstChild(); n != nil; n = n.NextSibling() {
		out.WriteString(s.span(n))
	}
	return out.String()
}

func (s source) span(n ast.Node) string {
	switch n := n.(type) {
	case *ast.Text:
		value := n.Value(s)
		if !n.IsRaw() {
			value = util.ResolveEntityNames(util.ResolveNumericReferences(util.UnescapePunctuations(value)))
		}
		if n.SoftLineBreak() || n.HardLineBreak() {
			return paint.Safe(string(value)) + "\n"
		}
		return paint.Safe(string(value))
	case *ast.CodeSpan:
		return paint.Cyan.On(s.inline(n))
	case *ast.Emphasis:
		if n.Level > 1 {
			return paint.Bold.On(s.inline(n))
		}
		return paint.Italic.On(s.inline(n))
	case *gfm.Strikethrough:
		return paint.Strike.On(s.inline(n))
	case *ast.Link:
		return s.link(n, n.Destination)
	case *ast.Image:
		return s.link(n, n.Destination)
	case *ast.AutoLink:
		return paint.Underline.On(paint.Safe(string(n.Label(s))))
	case *ast.RawHTML:
		return paint.Safe(string(n.Segments.Value(s)))
	}
	return s.inline(n)
}

// link shows where it leads.
func (s source) link(n ast.Node, destination []byte) string {
	return paint.Underline.On(s.inline(n)) + paint.Dim.On(" ("+paint.Safe(string(destination))+")")
}
