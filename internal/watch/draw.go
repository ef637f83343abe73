package watch

import (
	"fmt"
	"path/filepath"
	"slices"
	"strings"
	"time"

	tea "charm.land/bubbletea/v2"

	"github.com/dshfs/dshfs/identity"
	"github.com/dshfs/dshfs/internal/guard/activity"
	"github.com/dshfs/dshfs/internal/paint"
)

const (
	// activeFor is how long after its last change an actor is drawn as at work.
	activeFor    = 30 * time.Second
	maxNameWidth = 16
	maxDiffBytes = 200_000
)

var actorStyles = []paint.Style{paint.Blue, paint.Magenta, paint.Cyan, paint.Yellow, paint.Green}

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
	if !s.snapshot.Mounted {
		state = paint.Yellow.On("○ not mounted")
	}
	if waiting := len(s.snapshot.Waiting); waiting > 0 {
		state = paint.Red.On(paint.Count(waiting, "conflict")) + "  " + state
	}
	title := " " + paint.Bold.On("dshfs watch") + "  " + paint.OneLine(filepath.Base(s.snapshot.Root))
	return paint.Spread(title, state+" ", s.width)
}

func (s *screen) body(room int) []string {
	if s.pending != nil {
		lines := s.questionLines()
		return lines[min(s.offset, len(lines)):]
	}
	row, hasRow := s.selected()
	if len(s.snapshot.Actors)+len(s.snapshot.Waiting) == 0 {
		return []string{"", paint.Dim.On(" No changes yet. Saves and refusals appear here as they happen.")}
	}
	var detail []string
	if hasRow {
		title := s.name(row.Actor) + " " + verb(row) + " " + paint.Bold.On(subject(row))
		title += " " + paint.Dim.On(row.Time.Local().Format(time.DateTime))
		detail = append([]string{paint.Rule(title, s.width)}, s.diffLines(row)...)
	}
	if s.diffOpen && hasRow {
		return append(detail[:1], detail[min(1+s.offset, len(detail)):]...)
	}
	lines := append([]string{paint.Rule("Actors", s.width)}, s.actorLines(max(1, room/5))...)
	if waiting := s.snapshot.Waiting; waiting != nil {
		lines = append(lines, paint.Rule(paint.Red.On(paint.Bold.On("Waiting for you")), s.width))
		height := min(len(waiting), max(1, room/10))
		lines = append(lines, s.rowLines(waiting, slices.IndexFunc(waiting, s.isChosen), height)...)
	}
	lines = append(lines, paint.Rule(s.listTitle(), s.width))
	return slices.Concat(lines, s.rowLines(s.snapshot.Rows, s.cursor(), max(1, (room-len(lines))*2/5)), detail)
}

func (s *screen) listTitle() string {
	p := &s.snapshot
	title := paint.Count(p.Changes, "change")
	if s.search != "" {
		title += " found for " + paint.Bold.On(paint.OneLine(s.search))
	}
	if s.chosen != "" && s.cursor() >= 0 && p.Total > 0 {
		title += paint.Dim.On(fmt.Sprintf(", row %d of %d", s.cursor()+1, p.Total))
	}
	if p.Partial {
		title += paint.Dim.On(", and reading older ones")
	}
	return title
}

func (s *screen) questionLines() (lines []string) {
	if s.pending.notice != "" {
		lines = paint.Prose(s.pending.notice, s.width-2, paint.Red)
	}
	return paint.Indent(append(lines, s.palette.Preview(s.pending.Preview, s.width-2)...), " ", " ")
}

func (s *screen) name(actor identity.Actor) string {
	return actorStyles[max(0, s.snapshot.Lane(actor))%len(actorStyles)].On(paint.OneLine(string(actor)))
}

func (s *screen) nameColumn(actor identity.Actor) string {
	width := 0
	for _, a := range s.snapshot.Actors {
		width = max(width, len(a.Name))
	}
	return paint.Pad(s.name(actor), min(width, maxNameWidth))
}

// actorLines shows the actors who were at work last.
func (s *screen) actorLines(limit int) (lines []string) {
	latestFirst := func(a, b activity.Actor) int { return b.Last.Compare(a.Last) }
	actors := slices.SortedStableFunc(slices.Values(s.snapshot.Actors), latestFirst)
	for _, a := range actors[:min(len(actors), limit)] {
		dot, refused := paint.Dim.On("○"), ""
		if time.Since(a.Last) < activeFor {
			dot = paint.Green.On("●")
		}
		if a.Refusals > 0 {
			refused = paint.Red.On(fmt.Sprint(a.Refusals, " refused"))
		}
		work := paint.OneLine(strings.Join(a.Files, ", "))
		if a.Title != "" {
			work = paint.Italic.On("“"+paint.OneLine(a.Title)+"”") + "  " + work
		}
		lines = append(lines, fmt.Sprintf(" %s %s  %s %s %s %s",
			dot, s.nameColumn(a.Name), paint.Pad(paint.Count(a.Saves, "save"), 12),
			paint.Pad(refused, 11), paint.Dim.On(paint.Pad(paint.Ago(a.Last), 10)), work))
	}
	if len(actors) > limit {
		lines = append(lines, paint.Dim.On(fmt.Sprintf("   and %d more", len(actors)-limit)))
	}
	return lines
}

func verb(row activity.Row) string {
	switch {
	case row.Outlook != "":
		return paint.Red.On(paint.Reverse.On("! conflict"))
	case row.Refused:
		return paint.Red.On("✗ " + row.Verb)
	}
	return row.Verb
}

func subject(row activity.Row) string {
	switch {
	case row.Remedy != nil:
		return paint.OneLine(row.Remedy.Title)
	case row.Files > 1:
		return fmt.Sprintf("%d files in %s/", row.Files, paint.OneLine(row.Path))
	}
	return paint.OneLine(row.Path)
}

func note(row activity.Row) string {
	others := paint.OneLine(strings.Join(row.Others, ", "))
	switch {
	case row.Remedy != nil && row.Remedy.TakenBack:
		return paint.Dim.On("taken back")
	case row.Outlook != "":
		return paint.Yellow.On("kept; " + row.Outlook)
	case others != "" && row.Refused:
		return paint.Dim.On("had not seen " + others)
	case others != "":
		return paint.Yellow.On("removed lines of " + others)
	case row.Other != "":
		return paint.Dim.On("↔ " + paint.OneLine(row.Other))
	}
	return paint.Dim.On(paint.OneLine(row.Program))
}

// timeLabel formats a time, with its date unless that is today.
func timeLabel(t time.Time) string {
	t = t.Local()
	if t.Format(time.DateOnly) != time.Now().Format(time.DateOnly) {
		return t.Format("2006-01-02 15:04")
	}
	return t.Format(time.TimeOnly)
}

// rowLines draws count lines around the cursor, which is -1 if it is in another list.
func (s *screen) rowLines(rows []activity.Row, cursor, count int) []string {
	first := max(0, min(cursor-count/2, len(rows)-count))
	shown := rows[first:min(first+count, len(rows))]
	lines := make([]string, count)
	width := 0
	for _, row := range shown {
		width = max(width, len(timeLabel(row.Time)))
	}
	for i, row := range shown {
		mark, what := " ", subject(row)
		if first+i == cursor {
			mark, what = paint.Blue.On("▸"), paint.Bold.On(what)
		}
		lines[i] = fmt.Sprintf(" %s %s  %s  %s %s  %s",
			mark, paint.Dim.On(paint.Pad(timeLabel(row.Time), width)), s.nameColumn(row.Actor),
			paint.Pad(verb(row), 10), what, note(row))
	}
	return lines
}

func (s *screen) diffLines(row activity.Row) (lines []string) {
	d, width := s.detail, s.width-2
	diff := func(text string) []string {
		if len(text) > maxDiffBytes {
			text = text[:maxDiffBytes] + "\n(cut here: `dshfs log -p` shows all of it)"
		}
		return s.palette.Diff(text, width)
	}
	switch {
	case d.key != row.Key:
		return nil
	case d.err != nil:
		lines = paint.Prose(d.err.Error(), width, paint.Dim)
	case d.Problem != "":
		lines = paint.Prose(d.Problem, width, paint.Dim)
	case d.Summary != "":
		lines = append(paint.Prose(d.Summary, width, paint.Yellow), diff(d.Diff)...)
	case d.Diff != "":
		lines = diff(d.Diff)
	}
	for _, file := range d.Files {
		lines = append(lines, paint.Dim.On(paint.Pad(file.Verb, 9))+paint.OneLine(file.Path))
	}
	if more := row.Files - len(d.Files); d.Files != nil && more > 0 {
		lines = append(lines, paint.Dim.On(fmt.Sprintf("and %d more: / finds them", more)))
	}
	if row.Outlook != "" {
		heading := paint.Prose("The refused content is kept, and "+row.Outlook+":", width, paint.Yellow)
		lines = slices.Concat(lines, heading, diff(d.Refused))
	}
	return paint.Indent(lines, " ", " ")
}

func (s *screen) footer() []string {
	var lines []string
	switch {
	case s.pending != nil:
		question := paint.Yellow.On(fmt.Sprintf("Make %s?", paint.Count(len(s.pending.Items), "change")))
		return []string{" " + question + "  " + paint.Keys("y", "yes", "n", "no", "↑↓", "scroll")}
	case s.refreshErr != nil:
		lines = paint.Prose(s.refreshErr.Error(), s.width-2, paint.Red)
	case s.outcome.err != nil:
		lines = paint.Prose(s.outcome.err.Error(), s.width-2, paint.Red)
	case s.outcome.summary != nil:
		lines = paint.Prose(strings.Join(s.outcome.summary, "\n"), s.width-2, paint.Green)
	}
	if s.typing {
		lines = append(lines, "/"+paint.OneLine(s.search)+"▏ "+paint.Dim.On("part of a path, by:ACTOR, on:YYYY-MM-DD"))
		return paint.Indent(append(lines, paint.Keys("enter", "keep", "esc", "clear")), " ", " ")
	}
	var remedies []string
	if row, _ := s.selected(); s.detail.key == row.Key {
		for _, offer := range s.detail.Offers {
			remedies = append(remedies, offer.Key, paint.OneLine(strings.ToLower(offer.Label[:1])+offer.Label[1:]))
		}
	}
	if s.snapshot.Latest != nil {
		remedies = append(remedies, "b", "take back last")
	}
	keys := paint.Keys("↑↓", "select", "enter", "diff", "/", "search", "c", "conflicts", "G", "oldest", "q", "quit")
	if s.diffOpen {
		keys = paint.Keys("↑↓", "scroll", "esc", "back")
	}
	return paint.Indent(append(lines, paint.Keys(remedies...), keys), " ", " ")
}
