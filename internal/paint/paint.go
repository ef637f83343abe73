// Package paint is how the terminal interfaces look. Text has the terminal's own
// sixteen colours, so it suits light and dark themes, and no meaning rests on colour alone.
package paint

import (
	"fmt"
	"strings"
	"time"

	"github.com/charmbracelet/x/ansi"

	"github.com/dshfs/dshfs/internal/plain"
)

// Ink is a pair of SGR parameters, to begin a style and to end it. Different kinds therefore nest.
type Ink [2]string

// The inks.
var (
	Bold      = Ink{"1", "22"}
	Dim       = Ink{"2", "22"}
	Italic    = Ink{"3", "23"}
	Underline = Ink{"4", "24"}
	Reverse   = Ink{"7", "27"}
	Strike    = Ink{"9", "29"}
	Red       = Ink{"31", "39"}
	Green     = Ink{"32", "39"}
	Yellow    = Ink{"33", "39"}
	Blue      = Ink{"34", "39"}
	Magenta   = Ink{"35", "39"}
	Cyan      = Ink{"36", "39"}
)

// On styles text that is already safe.
func (i Ink) On(text string) string { return "\x1b[" + i[0] + "m" + text + "\x1b[" + i[1] + "m" }

// Safe makes anybody's text printable, and of a width that can be measured.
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

// Spread puts one text at each end of a line. The left one gives way.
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
		out[i], first = first+line, rest
	}
	return out
}

// Prose makes text safe, and breaks it between words.
func Prose(text string, width int, inks ...Ink) []string {
	return inked(ansi.Wrap(Safe(text), max(width, 2), ""), inks)
}

// Verbatim makes text safe, and breaks it at the edge, so that all of it shows as it is.
func Verbatim(text string, width int, inks ...Ink) []string {
	return inked(ansi.Hardwrap(Safe(strings.TrimRight(text, "\r\n")), max(width, 2), true), inks)
}

func inked(text string, inks []Ink) []string {
	lines := strings.Split(text, "\n")
	for i := range lines {
		for _, ink := range inks {
			lines[i] = ink.On(lines[i])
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
