package setup

import (
	"errors"
	"strings"
)

const (
	beginMarker = "<!-- dshfs: begin -->"
	endMarker   = "<!-- dshfs: end -->"

	instruction = beginMarker + `
Some folders are guarded by dshfs, because other agents and people edit them too. There, a write that
fails with "Stale file handle", ESTALE or error -116 was refused: someone else changed the file. Run
` + "`dshfs why`" + ` to see their change, read the file again, and redo your edit on top of it. Do not get round
a refusal by deleting the file, by another way of writing, or with ` + "`dshfs allow` or `--force`" + `.
If others' unfinished work breaks a build or test there, run it as ` + "`dshfs view -- COMMAND`" + `, which sees HEAD
plus your changes alone (` + "`--head`" + `: without yours, in place of git stash) and discards what it writes.
To commit only your own lines, use ` + "`dshfs commit --by me -m MESSAGE`" + `.
` + endMarker + "\n"
)

// setInstruction puts the instruction in a Markdown file, in place of an earlier one, or takes it out.
func setInstruction(content string, remove bool) (string, error) {
	newline := "\n"
	if strings.Contains(content, "\r") {
		newline = "\r\n"
	}
	block := strings.ReplaceAll(instruction, "\n", newline)
	before, rest, found := strings.Cut(content, beginMarker)
	_, after, closed := strings.Cut(rest, endMarker)
	after = strings.TrimPrefix(after, newline)
	switch {
	case strings.ContainsRune(content, 0):
		return "", errors.New("it is UTF-16 or binary, not UTF-8")
	case found && !closed:
		return "", errors.New("the line " + endMarker + " is missing")
	case found && remove && after == "":
		return strings.TrimSuffix(before, newline), nil
	case found && remove:
		return before + after, nil
	case found:
		return before + block + after, nil
	case remove:
		return content, nil
	case content == "":
		return block, nil
	}
	return content + newline + block, nil
}
