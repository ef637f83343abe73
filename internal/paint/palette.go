package paint

import (
	"fmt"
	"image/color"
	"strings"

	tea "charm.land/bubbletea/v2"
	"github.com/charmbracelet/colorprofile"
)

// Palette holds background colours, each a slight tint of the terminal's own background. The zero Palette draws no
// backgrounds.
type Palette struct{ added, removed, band Style }

// Update is given each message of the program. If the terminal has true colour, it asks for the background colour, and
// fills the palette from the answer.
func (p *Palette) Update(msg tea.Msg) tea.Cmd {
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

// mix returns a background of six parts of the terminal's and one part of the tint.
func mix(background color.Color, red, green, blue uint32) Style {
	r, g, b, _ := background.RGBA()
	part := func(base, tint uint32) uint32 { return (6*(base>>8) + tint) / 7 }
	return Style{fmt.Sprintf("48;2;%d;%d;%d", part(r, red), part(g, green), part(b, blue)), "49"}
}

func fill(background Style, lines []string, width int) []string {
	if background == (Style{}) {
		return lines
	}
	for i := range lines {
		lines[i] = background.On(Pad(lines[i], width))
	}
	return lines
}

// Band gives lines a tinted background across the whole width, which sets them off from those around them.
func (p Palette) Band(lines []string, width int) []string { return fill(p.band, lines, width) }

// Diff colours a unified diff, without its file names.
func (p Palette) Diff(diff string, width int) (lines []string) {
	if at := strings.Index(diff, "\n@@"); at >= 0 && strings.HasPrefix(diff, "--- ") {
		diff = diff[at+1:]
	}
	for line := range strings.Lines(diff) {
		signed := func(style Style) []string {
			return Indent(Verbatim(line[1:], width-2, style), style.On(line[:1]+" "), "  ")
		}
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
