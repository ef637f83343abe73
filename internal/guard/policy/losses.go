package policy

import (
	"slices"
	"strings"

	"github.com/dshfs/dshfs/identity"
	"github.com/dshfs/dshfs/internal/guard/authorship"
	"github.com/dshfs/dshfs/internal/guard/history"
	"github.com/dshfs/dshfs/internal/guard/merge"
	"github.com/dshfs/dshfs/internal/guard/review"
)

// lostLines returns the uncommitted lines of others that next removes, and the lines that others had removed and next
// puts back. It compares the texts only if the file has any uncommitted line.
func (d *Decision) lostLines(f File, next string) (lost []authorship.Line) {
	var dropped map[int]bool
	var instead map[string]bool
	compared := false
	wanted := func(line authorship.Line) bool {
		current := f.Text()
		if !isText(current) || !merge.IsText(next) {
			return !line.Removed
		}
		if !compared {
			dropped, instead = review.Dropped(current.Content, next)
			compared = true
		}
		if line.Removed {
			return instead[strings.TrimSpace(line.Text)]
		}
		return dropped[line.Number]
	}
	for line := range f.Work(wanted) {
		if d.isOthersWork(line) {
			lost = append(lost, line)
		}
	}
	return lost
}

// A Loss lists at most maxLostLines lines, each cut to maxLostBytes.
const (
	maxLostLines = 20
	maxLostBytes = 200
)

// Losses returns what other actors lose when an accepted write leaves next in the file, so that they can be told.
func (d *Decision) Losses(f File, next authorship.Text) (losses []history.Loss) {
	if !f.Now().Exists() || d.Route == Append || d.Locked || d.PutsBack || d.Is(identity.Formatter) || next.Lost {
		return nil
	}
	lost := d.lostLines(f, next.Content)
	if next.Exists {
		// Whoever has renamed a file counts as the author of its committed lines too. Only removing the file loses that
		// work: an edit leaves the rename as it is.
		lost = slices.DeleteFunc(lost, func(line authorship.Line) bool { return line.By.Op == history.MoveIn })
	}
	if len(lost) == 0 || isAnotherFile(f, next.Content) || d.isNobodysWork(f) {
		return nil
	}
	if d.removesBackup(f) && IsBackup(newest(f).Other, d.Path) {
		return nil
	}
	slices.SortStableFunc(lost, func(a, b authorship.Line) int { return a.Number - b.Number })
	for _, line := range lost {
		actor := line.By.Actor
		if actor == identity.Outside {
			actor = identity.User
		}
		i := slices.IndexFunc(losses, func(l history.Loss) bool { return l.Actor == actor })
		if i < 0 {
			i = len(losses)
			losses = append(losses, history.Loss{Actor: actor})
		}
		losses[i].Count++
		if len(losses[i].Lines) < maxLostLines && isText(f.Text()) {
			losses[i].Lines = append(losses[i].Lines, signOf(line)+asListed(line.Text))
		}
	}
	return slices.DeleteFunc(losses, func(l history.Loss) bool { return l.Actor == d.Actor() })
}

// signOf returns how a diff of the write marks a lost line: "+" if its author had removed it, and else "-".
func signOf(line authorship.Line) string {
	if line.Removed {
		return "+"
	}
	return "-"
}

func asListed(line string) string {
	line = strings.TrimRight(line, "\r\n")
	return strings.ToValidUTF8(line[:min(len(line), maxLostBytes)], "")
}

// StillLost filters the lines of a Loss, in place. It drops those that a later text has as their author left them: a
// "-" line that is there again, or a "+" line that is gone again.
func StillLost(listed []string, later string) []string {
	has := map[string]bool{}
	for line := range strings.Lines(later) {
		has[asListed(line)] = true
	}
	return slices.DeleteFunc(listed, func(line string) bool { return line == "" || has[line[1:]] == (line[0] == '-') })
}
