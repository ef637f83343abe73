package paint

import "github.com/dshfs/dshfs/internal/guard/remedy"

// Preview draws all that a remedy would do: the list of files, and then their diffs.
func (p Palette) Preview(preview remedy.Preview, width int) []string {
	lines := Prose(preview.Title, width, Bold)
	for _, item := range preview.Items {
		lines = append(lines, Verbatim("  "+item.Verb+" "+item.Name, width, Yellow)...)
	}
	for _, line := range preview.LeftAlone {
		lines = append(lines, Verbatim("  leave alone "+line, width, Dim)...)
	}
	for _, item := range preview.Items {
		if item.Diff != "" {
			lines = append(append(lines, Rule(OneLine(item.Name), width)), p.Diff(item.Diff, width)...)
		}
	}
	return lines
}
