package tui

import (
	"strings"
	"testing"

	"github.com/charmbracelet/x/ansi"
)

func FuzzMarkdown(f *testing.F) {
	f.Add("# a &#27;[2J\n> - 1. *b* [c](d\\e) <f>\n\n|g|h|\n|-|-|\n|`i`|\n```diff\n+j\n```", uint8(20))
	f.Fuzz(func(t *testing.T, content string, width uint8) {
		for _, line := range markdown(content, int(width)) {
			if strings.ContainsAny(ansi.Strip(line), "\x1b\a\r\n") || strings.Contains(line, "\x1b[2J") {
				t.Errorf("the line %q is not just text and colour", line)
			}
		}
	})
}

func TestTangledMarkdownIsShownAsItIs(t *testing.T) {
	for _, unit := range []string{">", "- ", "[a]("} {
		content := strings.Repeat(unit, 3000) + "*x*"
		if shown := strings.Join(markdown(content, 80), ""); !strings.HasSuffix(shown, "*x*") {
			t.Errorf("%q became %.80q", unit, shown)
		}
	}
}
