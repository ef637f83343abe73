package headless

import (
	"cmp"
	"fmt"
	"io"
	"slices"
	"strings"
	"sync"
	"text/tabwriter"
	"time"

	"github.com/dshfs/dshfs/agent/app"
	"github.com/dshfs/dshfs/agent/team"
	"github.com/dshfs/dshfs/internal/agent/core/inspect"
	"github.com/dshfs/dshfs/internal/plain"
	"github.com/dshfs/dshfs/sessionlog"
)

const redrawEvery = 100 * time.Millisecond

// Board shows a line for each agent of a team.
type Board struct {
	Out io.Writer
	// Size gives a terminal's size. If it is nil, a line is printed for each change and none is redrawn.
	Size func() (columns, rows int)

	mu    sync.Mutex // guards all below
	drawn string
	last  map[string]string
}

// NewBoard returns an empty board.
func NewBoard(out io.Writer) *Board {
	return &Board{Out: out, last: map[string]string{}}
}

// Follow draws the team until stop is called.
func (b *Board) Follow(t *team.Team) (stop func()) {
	done, stopped := make(chan struct{}), make(chan struct{})
	go func() {
		defer close(stopped)
		for {
			b.draw(t.Statuses())
			select {
			case <-time.After(redrawEvery):
			case <-done:
				b.draw(t.Statuses())
				return
			}
		}
	}()
	return func() {
		close(done)
		<-stopped
	}
}

// Say prints a line above the board.
func (b *Board) Say(line string) {
	b.mu.Lock()
	defer b.mu.Unlock()
	b.replace(plain.Text(line) + "\n")
	b.drawn = ""
}

// replace writes over the board row by row. Erasing it first would flicker, and some terminals would keep each frame in
// their scrollback.
func (b *Board) replace(text string) {
	up := ""
	if rows := strings.Count(b.drawn, "\n"); rows > 0 {
		up = fmt.Sprintf("\r\x1b[%dA", rows)
	}
	fmt.Fprint(b.Out, up, strings.ReplaceAll(text, "\n", "\x1b[K\n"), "\x1b[J")
}

func doing(s team.Status) string { return plain.Line(cmp.Or(s.Error, s.Activity), lineWidth) }

func (b *Board) draw(statuses []team.Status) {
	b.mu.Lock()
	defer b.mu.Unlock()
	if b.Size == nil {
		for _, s := range statuses {
			line := strings.TrimSpace(fmt.Sprintf("%s: %s %s", s.Name, s.State, doing(s)))
			if line != b.last[s.Name] {
				b.last[s.Name] = line
				fmt.Fprintln(b.Out, line)
			}
		}
		return
	}
	var lines strings.Builder
	table := tabwriter.NewWriter(&lines, 0, 0, 2, ' ', 0)
	columns, rows := b.Size()
	room := max(rows-2, 1)
	if len(statuses) > room {
		slices.SortStableFunc(statuses, func(x, y team.Status) int { return cmp.Compare(rank[x.State], rank[y.State]) })
	}
	for _, s := range statuses[:min(room, len(statuses))] {
		fmt.Fprintf(table, "%s\t%s\t%ds\tstep %d\t%d refused\t%s\n",
			s.Name, s.State, s.Milliseconds/1000, s.Steps, s.Refused, doing(s))
	}
	if len(statuses) > room {
		fmt.Fprintf(table, "and %d more\n", len(statuses)-room)
	}
	table.Flush()
	var frame string
	for line := range strings.Lines(lines.String()) {
		frame += fmt.Sprintf("%.*s\n", max(columns-1, 1), strings.TrimRight(line, " \n"))
	}
	if frame != b.drawn {
		fmt.Fprint(b.Out, "\x1b[?7l") // turns wrapping off: a line of wide characters may still be too long
		b.replace(frame)
		fmt.Fprint(b.Out, "\x1b[?7h")
		b.drawn = frame
	}
}

// rank says who is shown first when the terminal is too short for all.
var rank = map[team.State]int{team.Running: -2, team.Failed: -1}

// Summary returns each agent's answer and diff, and then a table of them all and the failures. The table is last
// because a terminal shows the end of the output.
func Summary(statuses []team.Status) string {
	var text, rows strings.Builder
	table := tabwriter.NewWriter(&rows, 0, 0, 2, ' ', 0)
	fmt.Fprintln(table, "agent\tstate\tfiles\tlines\trefused\tmerged\ttokens\ttime\tsession\tcommit")
	var unfinished []string
	var used sessionlog.Usage
	for _, s := range statuses {
		used = used.Plus(s.Usage)
		fmt.Fprintf(&text, "== %s: %s\n%s\n", s.Name, plain.Line(s.Task, lineWidth), cmp.Or(s.Error, s.Answer))
		var added, removed int
		paths := map[string]bool{}
		for _, change := range s.Changes {
			text.WriteString(change.Diff)
			_, hunks, _ := strings.Cut(change.Diff, "\n@@")
			added += strings.Count(hunks, "\n+")
			removed += strings.Count(hunks, "\n-")
			paths[change.Path] = true
		}
		text.WriteString("\n")
		fmt.Fprintf(table, "%s\t%s\t%d\t+%d -%d\t%d\t%d\t%d\t%.1f s\t%s\t%s\n",
			s.Name, s.State, len(paths), added, removed, s.Refused, s.Merged, s.Usage.Total(),
			float64(s.Milliseconds)/1000, app.ShortID(s.Session), cmp.Or(strings.Join(s.Commits, " "), "-"))
		if s.State != team.Completed {
			unfinished = append(unfinished, app.ShortID(s.Session))
		}
	}
	table.Flush()
	for _, s := range statuses {
		if s.Error != "" {
			fmt.Fprintf(&rows, "%s failed: %s\n", s.Name, doing(s))
		}
	}
	fmt.Fprintf(&rows, "Tokens: %s\n", inspect.Tokens(used))
	if unfinished != nil {
		fmt.Fprintf(&rows, "To carry on: dsh team --resume %s\n", strings.Join(unfinished, ","))
	}
	return plain.Text(text.String() + rows.String())
}
