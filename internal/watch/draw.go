package watch

import (
	"fmt"
	"path/filepath"
	"slices"
	"strings"
	"time"

	tea "charm.land/bubbletea/v2"

	"github.com/dshfs/dshfs/guard/activity"
	"github.com/dshfs/dshfs/guard/history"
	"github.com/dshfs/dshfs/identity"
	"github.com/dshfs/dshfs/internal/paint"
)

const (
	// activeFor is how long after its last change an actor is drawn as at work.
	activeFor    = 30 * time.Second
	maxNameWidth = 16
	maxDiffBytes = 200_000
)

var actorInks = []paint.Ink{paint.Blue, paint.Magenta, paint.Cyan, paint.Yellow, paint.Green}

func (s *screen) View() tea.View {
	footer := s.footer()
	room := max(0, s.height-len(footer))
	lines := append([]string{s.header()}, s.body(room-1)...)
	lines = append(append(lines, make([]string, room)...)[:room], footer...)
	for i, line := range lines {
		lines[i] = paint.Clip(line, s.width)
	}
	return tea.View{Content: strings.Join(lines, "\n"), AltScreen: true}
}

func (s *screen) header() string {
	state := paint.Green.On("● mounted")
	if !s.picture.Mounted {
		state = paint.Yellow.On("○ not mounted")
	}
	waiting := 0
	for _, c := range s.picture.Changes {
		if c.Conflict != nil {
			waiting++
		}
	}
	if waiting > 0 {
		state = paint.Red.On(paint.Count(waiting, "conflict")) + "  " + state
	}
	return paint.Spread(" "+paint.Bold.On("dshfs watch")+"  "+paint.OneLine(filepath.Base(s.picture.Root)), state+" ", s.width)
}

func (s *screen) body(room int) []string {
	change, some := s.selected()
	if !some {
		return []string{"", paint.Dim.On(" No changes yet. Saves and refusals appear here as they happen.")}
	}
	title := paint.Rule(s.name(change.Actor)+" "+verb(change)+" "+paint.Bold.On(paint.OneLine(change.Path)), s.width)
	diff := s.diffLines(change)
	if s.open {
		return append([]string{title}, diff[min(s.offset, len(diff)):]...)
	}
	lines := append([]string{paint.Rule("Actors", s.width)}, s.actorLines(max(1, room/5))...)
	lines = append(lines, paint.Rule("Changes", s.width))
	return slices.Concat(lines, s.changeLines(max(1, (room-len(lines))*2/5)), []string{title}, diff)
}

func (s *screen) name(actor identity.Actor) string {
	return actorInks[max(0, s.picture.Lane(actor))%len(actorInks)].On(paint.OneLine(string(actor)))
}

func (s *screen) nameColumn(actor identity.Actor) string {
	width := 0
	for _, a := range s.picture.Actors {
		width = max(width, len(a.Name))
	}
	return paint.Pad(s.name(actor), min(width, maxNameWidth))
}

// actorLines shows the actors who were at work last.
func (s *screen) actorLines(limit int) (lines []string) {
	actors := slices.SortedStableFunc(slices.Values(s.picture.Actors), func(a, b activity.Actor) int { return b.Last.Compare(a.Last) })
	for _, a := range actors[:min(len(actors), limit)] {
		dot, refused := paint.Dim.On("○"), ""
		if time.Since(a.Last) < activeFor {
			dot = paint.Green.On("●")
		}
		if a.Refusals > 0 {
			refused = paint.Red.On(fmt.Sprint(a.Refusals, " refused"))
		}
		lines = append(lines, fmt.Sprintf(" %s %s  %s %s %s %s", dot, s.nameColumn(a.Name), paint.Pad(paint.Count(a.Saves, "save"), 9),
			paint.Pad(refused, 11), paint.Dim.On(paint.Pad(paint.Ago(a.Last), 10)), paint.OneLine(strings.Join(a.Files, ", "))))
	}
	if len(actors) > limit {
		lines = append(lines, paint.Dim.On(fmt.Sprintf("   and %d more", len(actors)-limit)))
	}
	return lines
}

func verb(c activity.Change) string {
	if c.Op == history.Refuse {
		return paint.Red.On("✗ " + c.Verb)
	}
	return c.Verb
}

func (s *screen) changeLines(count int) []string {
	changes, cursor := s.picture.Changes, s.cursor()
	first := max(0, min(cursor-count/2, len(changes)-count))
	lines := make([]string, count)
	for i, c := range changes[first:min(first+count, len(changes))] {
		mark, path, note := " ", paint.OneLine(c.Path), paint.Dim.On(paint.OneLine(c.Program))
		if first+i == cursor {
			mark, path = paint.Blue.On("▸"), paint.Bold.On(path)
		}
		switch {
		case c.Conflict != nil:
			note = paint.Yellow.On("kept; " + c.Conflict.Outlook)
		case len(c.Against) > 0:
			note = paint.Dim.On("had not seen " + paint.OneLine(strings.Join(c.Against, ", ")))
		case len(c.Losers) > 0:
			note = paint.Yellow.On("removed lines of " + paint.OneLine(strings.Join(c.Losers, ", ")))
		case c.Other != "":
			note = paint.Dim.On("↔ " + paint.OneLine(c.Other))
		}
		lines[i] = fmt.Sprintf(" %s %s  %s  %s %s  %s", mark, paint.Dim.On(c.Time.Local().Format(time.TimeOnly)), s.nameColumn(c.Actor), paint.Pad(verb(c), 10), path, note)
	}
	return lines
}

func (s *screen) diffLines(c activity.Change) (lines []string) {
	width := s.width - 2
	diff := func(text string) []string {
		if len(text) > maxDiffBytes {
			text = text[:maxDiffBytes] + "\n(cut here: `dshfs log -p` shows all of it)"
		}
		return s.palette.Diff(text, width)
	}
	switch d := s.detail; {
	case d.id != c.ID:
	case d.err != nil:
		lines = paint.Prose(d.err.Error(), width, paint.Dim)
	case d.Summary != "":
		lines = append(paint.Prose(d.Summary, width, paint.Yellow), diff(d.Diff)...)
	default:
		lines = diff(d.Diff)
	}
	if c.Conflict != nil {
		lines = slices.Concat(lines, paint.Prose("The refused content is kept, and "+c.Conflict.Outlook+":", width, paint.Yellow), diff(c.Conflict.Diff))
	}
	return paint.Indent(lines, " ", " ")
}

func (s *screen) footer() []string {
	var lines []string
	switch {
	case s.pending != nil:
		return paint.Indent(append(paint.Prose(s.pending.question, s.width-2, paint.Yellow), paint.Keys("y", "yes", "n", "no")), " ", " ")
	case s.lost != nil:
		lines = paint.Prose(s.lost.Error(), s.width-2, paint.Red)
	case s.outcome.err != nil:
		lines = paint.Prose(s.outcome.err.Error(), s.width-2, paint.Red)
	case s.outcome.said != nil:
		lines = paint.Prose(strings.Join(s.outcome.said[max(0, len(s.outcome.said)-4):], "\n"), s.width-2, paint.Green)
	}
	keys, leave := []string{"↑↓", "select", "enter", "diff"}, []string{"c", "conflicts", "q", "quit"}
	if s.open {
		keys, leave = []string{"↑↓", "scroll"}, []string{"esc", "back"}
	}
	switch change, _ := s.selected(); {
	case change.Conflict != nil:
		keys = append(keys, "m", "merge", "t", "take", "x", "discard")
	case change.Restorable:
		keys = append(keys, "r", "restore", "u", "undo actor")
	}
	return paint.Indent(append(lines, paint.Keys(append(keys, leave...)...)), " ", " ")
}
