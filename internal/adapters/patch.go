package adapters

import (
	"strings"

	"github.com/dshfs/dshfs/internal/guard/hook"
)

// section is the part of a patch that is about one file.
type section struct {
	verb, path, movesTo string
	lines               []string
}

// parsePatch lists the writes of a patch in the format of apply_patch, which Codex, opencode and Copilot share.
func parsePatch(patch string) (writes []hook.Write) {
	for _, s := range sections(patch) {
		switch {
		case s.path == "":
		case s.verb == "Add":
			writes = append(writes, hook.Write{Path: s.path, Content: added(s.lines)})
		case s.verb == "Delete":
			writes = append(writes, hook.Write{Path: s.path, Delete: true})
		case s.movesTo != "" && s.movesTo != s.path:
			writes = append(writes,
				hook.Write{Path: s.path, Delete: true, MovesTo: s.movesTo},
				hook.Write{Path: s.movesTo, Edit: true, Quotes: oldSides(s.lines)})
		default:
			writes = append(writes, hook.Write{Path: s.path, Edit: true, Quotes: oldSides(s.lines)})
		}
	}
	return writes
}

func sections(patch string) []section {
	all := []section{{}} // the first takes whatever comes before any file
	for line := range strings.Lines(patch) {
		line = strings.TrimRight(line, "\r\n")
		last := &all[len(all)-1]
		marker := line
		if last.verb != "Update" {
			marker = strings.TrimSpace(line) // in an update, a leading space makes it a line of context
		}
		marker, isMarker := strings.CutPrefix(marker, "*** ")
		name, value, _ := strings.Cut(marker, ":")
		switch {
		case !isMarker:
			last.lines = append(last.lines, line)
		case name == "Add File" || name == "Update File" || name == "Delete File":
			all = append(all, section{verb: strings.TrimSuffix(name, " File"), path: strings.TrimSpace(value)})
		case name == "Move to":
			last.movesTo = strings.TrimSpace(value)
		case strings.TrimSpace(name) == "End Patch":
			return all
		}
	}
	return all
}

func added(lines []string) string {
	var content strings.Builder
	for _, line := range lines {
		if text, found := strings.CutPrefix(line, "+"); found {
			content.WriteString(text + "\n")
		}
	}
	return content.String()
}

// oldSides returns each hunk's context and removed lines.
func oldSides(lines []string) (quotes []string) {
	var old strings.Builder
	for _, line := range append(lines, "@@") {
		switch {
		case strings.HasPrefix(line, "@@"):
			if strings.TrimSpace(old.String()) != "" {
				quotes = append(quotes, old.String())
			}
			old.Reset()
		case line == "": // models drop the space before an empty line of context
			old.WriteString("\n")
		case line[0] == ' ' || line[0] == '-':
			old.WriteString(line[1:] + "\n")
		}
	}
	return quotes
}
