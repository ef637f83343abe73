package lsp

import (
	"hash/maphash"
	"slices"
	"strings"
	"unicode/utf16"
	"unicode/utf8"

	"go.lsp.dev/protocol"

	"github.com/dshfs/dshfs/internal/guard/merge"
	"github.com/dshfs/dshfs/internal/plain"
)

// normalized returns a text in the form in which buffers and files are compared. Editors drop a byte order mark,
// change line endings and add a last newline as they load a file, and put that back as they save it.
func normalized(text string) string {
	text = strings.ReplaceAll(plain.TrimBOM(text), "\r\n", "\n")
	if text == "\n" {
		return "" // Neovim's empty buffer has one line
	}
	if text != "" && !strings.HasSuffix(text, "\n") {
		text += "\n"
	}
	return text
}

// isEditable reports whether every editor splits a normalized text into the same lines and characters.
func isEditable(text string) bool {
	return utf8.ValidString(text) && !strings.ContainsAny(text, "\r\x00")
}

// fingerprint is the hash of a normalized text.
type fingerprint uint64

var seed = maphash.MakeSeed()

func fingerprintOf(text string) fingerprint { return fingerprint(maphash.String(seed, text)) }

// lines mirrors an editor's buffer. They have no endings, and the last is empty if the text ends with a newline.
type lines []string

func linesOf(text string) lines { return strings.Split(strings.ReplaceAll(text, "\r\n", "\n"), "\n") }

func endingOf(text string) string {
	if first, _, _ := strings.Cut(text, "\n"); strings.HasSuffix(first, "\r") {
		return "\r\n"
	}
	return "\n"
}

func (l lines) normalized() string { return normalized(strings.Join(l, "\n")) }

// offset returns the byte at which a position lies in its line. Positions count UTF-16 units.
func offset(line string, character uint32) int {
	units := 0
	for at, r := range line {
		if units >= int(character) {
			return at
		}
		units += utf16.RuneLen(r)
	}
	return len(line)
}

func endOf(l lines, line int) protocol.Position {
	return protocol.Position{Line: uint32(line), Character: uint32(len(utf16.Encode([]rune(l[line]))))}
}

// replace applies one change that the editor reports. It returns false for a range that the buffer cannot have.
func (l lines) replace(r protocol.Range, text string) (lines, bool) {
	first, last := int(r.Start.Line), int(r.End.Line)
	if last == len(l) {
		l = append(l, "") // the end of a last line that has no newline
	}
	if last >= len(l) || first > last || first == last && r.Start.Character > r.End.Character {
		return l, false
	}
	joined := l[first][:offset(l[first], r.Start.Character)] + text + l[last][offset(l[last], r.End.Character):]
	return slices.Replace(l, first, last+1, linesOf(joined)...), true
}

// editsTo returns the edits that make the buffer hold a normalized text. They change as few whole lines as they can, so
// that the cursor stays where it is. New lines get the buffer's line ending, since Helix does not convert them.
func (l lines) editsTo(target, ending string) (edits []protocol.TextEdit) {
	old, next := merge.Lines(l.normalized()), merge.Lines(target)
	unterminated := l[len(l)-1] != ""
	for _, h := range merge.Diff(old, next) {
		start, end := protocol.Position{Line: uint32(h.OldStart)}, protocol.Position{Line: uint32(h.OldEnd)}
		text := strings.Join(next[h.NewStart:h.NewEnd], "")
		if unterminated && h.OldEnd == len(l) {
			// There is no line after the last, so the edit takes the newline before it, and not the one after.
			end, text = endOf(l, len(l)-1), strings.TrimSuffix(text, "\n")
			if h.OldStart > 0 {
				start = endOf(l, h.OldStart-1)
				if h.NewEnd > h.NewStart {
					text = "\n" + text
				}
			}
			if strings.HasSuffix(target, "\n\n") {
				text += "\n" // an empty last line is nothing but its newline
			}
		}
		if len(old) == 0 && len(l) > 1 {
			end.Line = 1 // the buffer has one empty line, which normalized leaves out
		}
		edits = append(edits, protocol.TextEdit{
			Range:   protocol.Range{Start: start, End: end},
			NewText: strings.ReplaceAll(text, "\n", ending),
		})
	}
	return edits
}
