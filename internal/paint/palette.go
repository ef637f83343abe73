package paint

import (
	"fmt"
	"image/color"
	"strings"

	tea "charm.land/bubbletea/v2"
	"github.com/charmbracelet/colorprofile"
)

// Palette holds backgrounds that are mixed from the terminal's own. The zero Palette has none.
type Palette struct{ added, removed, band Ink }

// Learn asks a terminal that has true colour for its background, and takes in the answer.
func (p *Palette) Learn(msg tea.Msg) tea.Cmd {
	switch msg := msg.(type) {
	case tea.ColorProfileMsg:
		if msg.Profile == colorprofile.TrueColor {
			return tea.RequestBackgroundColor
		}
	case tea.BackgroundColorMsg:
		if msg.Color != nil {
			*p = Palette{mix(msg.Color, 46, 200, 110), mix(msg.Color, 250, 70, 80), mix(msg.Color, 110, 140, 240)}
		}
	}
	return nil
}

func mix(background color.Color, red, green, blue uint32) Ink {
	r, g, b, _ := background.RGBA()
	part := func(base, tint uint32) uint32 { return (6*(base>>8) + tint) / 7 }
	return Ink{fmt.Sprintf("48;2;%d;%d;%d", part(r, red), part(g, green), part(b, blue)), "49"}
}

func fill(background Ink, lines []string, width int) []string {
	for i := 0; i < len(lines) && background != (Ink{}); i++ {
		lines[i] = background.On(Pad(lines[i], width))
	}
	return lines
}

// Band sets lines off from those around them.
func (p Palette) Band(lines []string, width int) []string { return fill(p.band, lines, width) }

// Diff colours a unified diff, without its file names.
func (p Palette) Diff(diff string, width int) (lines []string) {
	if at := strings.Index(diff, "\n@@"); at >= 0 && strings.HasPrefix(diff, "--- ") {
		diff = diff[at+1:]
	}
	for line := range strings.Lines(diff) {
		signed := func(ink Ink) []string { return Indent(Verbatim(line[1:], width-2, ink), ink.On(line[:1]+" "), "  ") }
		switch line[0] {
		case '+':
			lines = append(lines, fill(p.added, signed(Green), width)...)
		case '-':
			lines = append(lines, fill(p.removed, signed(Red), width)...)
		case ' ':
			lines = append(lines, signed(Dim)...)
		default:
			lines = append(lines, Verbatim(line, width, Cyan, Dim)...)
		}
	}
	return lines
}
