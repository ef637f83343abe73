package review

import (
	"hash/fnv"
	"regexp"
	"strings"
	"sync"

	"github.com/dshfs/dshfs/internal/plain"
)

// This file finds which lines of a file a tool's output has shown to a model.

// Key stands for the text of a line, or for the gap between two, where a line may have been removed.
type Key uint64

func keyOf(parts ...string) Key {
	hash := fnv.New64a()
	for _, part := range parts {
		hash.Write([]byte(part + "\n"))
	}
	return Key(hash.Sum64())
}

// normalize trims a line, and drops what is not UTF-8, as in a Latin-1 file. A harness shows such bytes as replacement
// characters, so those are dropped too.
func normalize(line string) string {
	return strings.Trim(strings.ReplaceAll(strings.ToValidUTF8(line, ""), "\ufffd", ""), " \t\r\n"+plain.BOM)
}

// LineKey returns the key of a line.
func LineKey(line string) Key { return keyOf(normalize(line)) }

// GapKey returns the key of the gap before lines[at]. Blank lines do not count.
func GapKey(lines []string, at int) Key {
	above, below := "", ""
	for i := at - 1; i >= 0 && above == ""; i-- {
		above = normalize(lines[i])
	}
	for i := at; i < len(lines) && below == ""; i++ {
		below = normalize(lines[i])
	}
	return keyOf(above, below)
}

// numbering matches what tools put before a line: "12: ", "  12\t", "12→", "L12: ", "src/f.go:12:", "src/f.go-12-" or
// "src/f.go:".
var numbering = sync.OnceValue(func() []*regexp.Regexp {
	return []*regexp.Regexp{
		regexp.MustCompile(`^(L|Line )?\d+([:|→\t.-]| |$)`),
		regexp.MustCompile(`^.+?[:-]\d+[:-]`),
		regexp.MustCompile(`^[^:\s]+:`),
	}
})

// Output is what a model got from a tool.
type Output struct {
	// places has the positions of the output's lines, not counting blank ones. A line is listed under each text that it
	// may stand for: "12: x" under itself, and under "x".
	places map[string][]int
}

// ParseOutput takes a tool's result as it is, with any line numbers, file names and diff marks.
func ParseOutput(output string) Output {
	o := Output{map[string][]int{}}
	place := 0
	for line := range strings.Lines(output) {
		line = normalize(line)
		if line == "" {
			continue
		}
		readings := []string{line, normalize(strings.TrimPrefix(line, "+"))}
		for _, prefix := range numbering() {
			if strings.ContainsAny(line, ":-") || line[0] <= '9' {
				readings = append(readings, normalize(line[len(prefix.FindString(line)):]))
			}
		}
		blank := false
		for _, reading := range readings {
			blank = blank || reading == ""
			if known := o.places[reading]; len(known) == 0 || known[len(known)-1] != place {
				o.places[reading] = append(known, place)
			}
		}
		// "12:" may be a numbered blank line, or a line of the file. It shares its position with the next line, so that
		// both readings hold.
		if !blank {
			place++
		}
	}
	return o
}

// adjoins reports whether the output has one line directly above another.
func (o Output) adjoins(above, below string) bool {
	later := o.places[below]
	for _, place := range o.places[above] {
		for len(later) > 0 && later[0] < place {
			later = later[1:]
		}
		if len(later) == 0 {
			return false
		}
		// Two lines can share a position, but a line is not its own neighbour.
		isAnotherLine := above != below || len(later) > 1 && later[1] <= place+1
		if later[0] == place+1 || later[0] == place && isAnotherLine {
			return true
		}
	}
	return false
}

// Shows returns the keys of the lines and gaps of a text that the output has, and whether that is all of them.
// It returns none unless a line with a word is among them: every output has a closing brace.
func (o Output) Shows(content string) (keys []Key, whole bool) {
	whole = true
	showsWord := false
	above, aboveShown := "", true
	adjoining := map[Key]bool{}
	for line := range strings.Lines(content) {
		line = normalize(line)
		if line == "" {
			continue
		}
		shown := o.places[line] != nil
		gap := keyOf(above, line)
		if _, known := adjoining[gap]; !known {
			// Nothing tells whether an output begins where the file does, so that gap counts only for a whole text.
			adjoining[gap] = shown && aboveShown && above != "" && o.adjoins(above, line)
		}
		if shown {
			keys = append(keys, LineKey(line))
			showsWord = showsWord || HasWord(line)
		}
		if adjoining[gap] {
			keys = append(keys, gap)
		}
		whole = whole && shown && (adjoining[gap] || above == "")
		above, aboveShown = line, shown
	}
	if !showsWord {
		return nil, false
	}
	return keys, whole
}

// Quoted returns the keys of the lines of a text that the passages cover, even in part. The passages are those that a
// model's edit asks to replace, so the model knows them.
func Quoted(content string, passages []string) (keys []Key) {
	content = strings.ReplaceAll(content, "\r\n", "\n")
	for _, passage := range passages {
		passage = strings.Trim(strings.ReplaceAll(passage, "\r\n", "\n"), "\n")
		shown, _ := ParseOutput(passage).Shows(content)
		keys = append(keys, shown...)
		for from := 0; passage != ""; {
			at := strings.Index(content[from:], passage)
			if at < 0 {
				break
			}
			start, end := strings.LastIndexByte(content[:from+at], '\n')+1, from+at+len(passage)
			rest, _, _ := strings.Cut(content[end:], "\n")
			for line := range strings.Lines(content[start : end+len(rest)]) {
				keys = append(keys, LineKey(line))
			}
			from = end + len(rest)
		}
	}
	return keys
}
