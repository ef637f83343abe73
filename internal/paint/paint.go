// Package paint styles and lays out text for the terminal interfaces: dsh's front end and `dshfs watch`. Text uses the
// terminal's own sixteen colours, so it suits light and dark themes, and no meaning rests on colour alone.
//
// Start with Style and Prose. Text from a model or a file must go through Safe, OneLine, Prose or Verbatim before it is
// drawn, since it may hold escape sequences.
package paint

import (
	"fmt"
	"strings"
	"time"

	"github.com/charmbracelet/x/ansi"

	"github.com/dshfs/dshfs/internal/plain"
)

// Style is a pair of SGR parameters: one turns an attribute on, and the other turns only that attribute off. So styles
// of different kinds nest, such as a red word in a bold line.
type Style [2]string

// The styles.
var (
	Bold      = Style{"1", "22"}
	Dim       = Style{"2", "22"}
	Italic    = Style{"3", "23"}
	Underline = Style{"4", "24"}
	Reverse   = Style{"7", "27"}
	Strike    = Style{"9", "29"}
	Red       = Style{"31", "39"}
	Green     = Style{"32", "39"}
	Yellow    = Style{"33", "39"}
	Blue      = Style{"34", "39"}
	Magenta   = Style{"35", "39"}
	Cyan      = Style{"36", "39"}
)

// On styles text that is already safe.
func (s Style) On(text string) string { return "\x1b[" + s[0] + "m" + text + "\x1b[" + s[1] + "m" }

// Safe escapes the control characters in untrusted text, and expands its tabs so that its width can be measured.
func Safe(text string) string { return strings.ReplaceAll(plain.Text(text), "\t", "    ") }

// OneLine is Safe for a name or a title.
func OneLine(text string) string { return plain.Line(text, 1000) }

// Clip cuts a line to a width.
func Clip(line string, width int) string { return ansi.Truncate(line, max(width, 0), "…") }

// Pad makes a line exactly this wide.
func Pad(line string, width int) string {
	line = Clip(line, width)
	return line + strings.Repeat(" ", max(0, width-ansi.StringWidth(line)))
}

// Spread puts one text at each end of a line. If both do not fit, the left one is clipped.
func Spread(left, right string, width int) string {
	return Clip(Pad(left, width-ansi.StringWidth(right)-1)+" "+right, width)
}

// Rule is a horizontal line, with a title unless that is empty.
func Rule(title string, width int) string {
	if title != "" {
		title = Dim.On("──") + " " + title + " "
	}
	return Clip(title+Dim.On(strings.Repeat("─", max(0, width-ansi.StringWidth(title)))), width)
}

// Indent puts a prefix before the first line, and another before the rest.
func Indent(lines []string, first, rest string) []string {
	out := make([]string, len(lines))
	for i, line := range lines {
		out[i] = first + line
		first = rest
	}
	return out
}

// Prose makes text safe, and breaks it between words.
func Prose(text string, width int, styles ...Style) []string {
	return styledLines(ansi.Wrap(Safe(text), max(width, 2), ""), styles)
}

// Verbatim makes text safe, and breaks it at the edge, so that all of it shows as it is.
func Verbatim(text string, width int, styles ...Style) []string {
	return styledLines(ansi.Hardwrap(Safe(strings.TrimRight(text, "\r\n")), max(width, 2), true), styles)
}

func styledLines(text string, styles []Style) []string {
	lines := strings.Split(text, "\n")
	for i := range lines {
		for _, style := range styles {
			lines[i] = style.On(lines[i])
		}
	}
	return lines
}

// Keys formats pairs of a key and what it does.
func Keys(pairs ...string) string {
	var parts []string
	for i := 0; i+1 < len(pairs); i += 2 {
		parts = append(parts, pairs[i]+" "+Dim.On(pairs[i+1]))
	}
	return strings.Join(parts, Dim.On(" · "))
}

// Ago says roughly how long ago something was.
func Ago(t time.Time) string {
	switch d := time.Since(t); {
	case d < 2*time.Second:
		return "now"
	case d < time.Minute:
		return fmt.Sprintf("%ds ago", d/time.Second)
	case d < time.Hour:
		return fmt.Sprintf("%dm ago", d/time.Minute)
	case d < 48*time.Hour:
		return fmt.Sprintf("%dh ago", d/time.Hour)
	}
	return t.Format(time.DateOnly)
}

// Count is a number with its noun.
func Count(n int, noun string) string {
	if n != 1 {
		noun += "s"
	}
	return fmt.Sprintf("%d %s", n, noun)
}

// Width is how many cells a line takes.
func Width(line string) int { return ansi.StringWidth(line) }
