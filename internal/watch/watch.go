// Package watch is the screen of `dshfs watch`: who is changing which file, as it happens.
//
// It is a Bubble Tea program. Start with screen and its Update method in watch.go. draw.go renders the screen, and
// remedy.go previews and applies the remedy of the selected row.
package watch

import (
	"math"
	"slices"
	"time"

	tea "charm.land/bubbletea/v2"

	"github.com/dshfs/dshfs/internal/guard/activity"
	"github.com/dshfs/dshfs/internal/paint"
)

// Interval is how often the journal is checked for new changes.
const Interval = 200 * time.Millisecond

// moreRows is how many rows are asked for past the selected one.
const moreRows = 500

// Run shows the workspace until the user quits.
func Run(monitor *activity.Monitor) error {
	_, err := tea.NewProgram(&screen{monitor: monitor, query: activity.Query{Limit: moreRows}}).Run()
	return err
}

type screen struct {
	monitor       *activity.Monitor
	width, height int
	palette       paint.Palette

	query      activity.Query
	search     string // the filter as it was typed
	typing     bool   // keys go to the search
	snapshot   activity.Snapshot
	refreshErr error  // why the snapshot is out of date
	chosen     string // the key of the selected row; if it is empty, the newest row is selected
	detail     detailMsg
	queuedKey  string      // the key of a remedy that was pressed before the row's detail had loaded
	diffOpen   bool        // the diff has the whole screen
	offset     int         // how far the diff or the question is scrolled
	pending    *previewMsg // the remedy that waits for a yes
	outcome    outcomeMsg
}

// These messages bring the results of background commands to Update.
type (
	tickMsg struct {
		version int
		err     error
	}
	snapshotMsg struct {
		activity.Snapshot
		query activity.Query
		err   error
	}
	detailMsg struct {
		activity.Detail
		key string
		err error
	}
)

// oldest is the value of screen.chosen after the End key, until the rows have loaded and the last one's key is known.
const oldest = "oldest"

func (s *screen) Init() tea.Cmd { return tea.Batch(s.refresh(), s.tick()) }

func (s *screen) tick() tea.Cmd {
	return tea.Tick(Interval, func(time.Time) tea.Msg {
		version, err := s.monitor.Version()
		return tickMsg{version, err}
	})
}

func (s *screen) refresh() tea.Cmd {
	query := s.query
	return func() tea.Msg {
		snapshot, err := s.monitor.Snapshot(query)
		return snapshotMsg{snapshot, query, err}
	}
}

func (s *screen) Update(msg tea.Msg) (tea.Model, tea.Cmd) {
	switch msg := msg.(type) {
	case tea.WindowSizeMsg:
		s.width, s.height = msg.Width, msg.Height
	case tickMsg:
		s.refreshErr = msg.err
		if msg.err != nil || msg.version == s.snapshot.Version {
			return s, s.tick()
		}
		return s, tea.Batch(s.tick(), s.refresh())
	case snapshotMsg:
		s.refreshErr = msg.err
		if msg.query != s.query || msg.Version < s.snapshot.Version {
			return s, nil
		}
		s.snapshot = msg.Snapshot
		if s.chosen == oldest && len(msg.Rows) > 0 {
			s.chosen = msg.Rows[len(msg.Rows)-1].Key
		}
		return s, s.loadDetail()
	case detailMsg:
		if row, ok := s.selected(); ok && row.Key == msg.key {
			s.detail = msg
			return s, s.offer(s.queuedKey)
		}
	case previewMsg:
		s.showPreview(msg)
	case outcomeMsg:
		s.outcome = msg
		s.chosen = ""
		s.diffOpen, s.offset = false, 0
		return s, s.refresh()
	case tea.KeyPressMsg:
		return s, s.press(msg)
	}
	return s, s.palette.Update(msg)
}

func (s *screen) isChosen(row activity.Row) bool { return row.Key == s.chosen }

// cursor returns the index of the selected row in the list of changes, or -1 if a waiting conflict is selected.
func (s *screen) cursor() int {
	at := slices.IndexFunc(s.snapshot.Rows, s.isChosen)
	if at < 0 && !slices.ContainsFunc(s.snapshot.Waiting, s.isChosen) {
		return 0
	}
	return at
}

func (s *screen) selected() (activity.Row, bool) {
	if at := slices.IndexFunc(s.snapshot.Waiting, s.isChosen); at >= 0 {
		return s.snapshot.Waiting[at], true
	} else if len(s.snapshot.Rows) == 0 {
		return activity.Row{}, false
	}
	return s.snapshot.Rows[s.cursor()], true
}

func (s *screen) loadDetail() tea.Cmd {
	row, ok := s.selected()
	if !ok {
		return nil
	}
	filter := s.query.Filter
	return func() tea.Msg {
		detail, err := s.monitor.Inspect(row.Key, filter)
		return detailMsg{detail, row.Key, err}
	}
}

// steps returns how many lines a key moves down, which is 0 for a key that does not move.
func (s *screen) steps(key string) int {
	switch key {
	case "up", "k":
		return -1
	case "down", "j":
		return 1
	case "pgup":
		return -s.height / 2
	case "pgdown", "space":
		return s.height / 2
	}
	return 0
}

func (s *screen) scroll(key string, lines int) {
	s.offset = max(0, min(s.offset+s.steps(key), lines-s.height/2))
}

func (s *screen) press(msg tea.KeyPressMsg) tea.Cmd {
	key := msg.String()
	s.outcome = outcomeMsg{}
	s.queuedKey = ""
	row, hasRow := s.selected()
	switch {
	case key == "ctrl+c":
		return tea.Quit
	case s.pending != nil:
		return s.answer(key)
	case s.typing:
		return s.editSearch(msg)
	case s.diffOpen && s.steps(key) != 0:
		s.scroll(key, len(s.diffLines(row)))
	case s.diffOpen && (key == "esc" || key == "q" || key == "enter"):
		s.diffOpen, s.offset = false, 0
	case key == "q":
		return tea.Quit
	case key == "/":
		s.typing = true
		s.diffOpen = false
	case key == "esc":
		s.search = ""
		return s.filter()
	case key == "b" && s.snapshot.Latest != nil:
		return s.preview(activity.TakeBack(s.snapshot.Latest).Request, "")
	case key == "c" && len(s.snapshot.Waiting) > 0:
		waiting := s.snapshot.Waiting
		next := (slices.IndexFunc(waiting, s.isChosen) + 1) % len(waiting)
		s.chosen = waiting[next].Key
		s.offset = 0
		return s.loadDetail()
	case !hasRow: // the keys below need a row
	case key == "enter":
		s.diffOpen = true
		s.chosen = row.Key
	case s.steps(key) != 0:
		return s.move(s.steps(key))
	case key == "home" || key == "g":
		s.chosen = ""
		s.query.Limit = moreRows
		return s.refresh()
	case key == "end" || key == "G":
		s.chosen = oldest
		s.query.Limit = math.MaxInt32
		return s.refresh()
	default:
		return s.offer(key)
	}
	return nil
}

func (s *screen) move(steps int) tea.Cmd {
	rows := s.snapshot.Rows
	if len(rows) == 0 {
		return nil
	}
	at := max(0, min(s.cursor()+steps, len(rows)-1))
	s.chosen = rows[at].Key
	if at+moreRows/2 > s.query.Limit {
		s.query.Limit += moreRows
		return s.refresh()
	}
	return s.loadDetail()
}

// editSearch handles a key while the search is being typed. The list narrows with each key.
func (s *screen) editSearch(msg tea.KeyPressMsg) tea.Cmd {
	switch typed := []rune(s.search); msg.String() {
	case "enter":
		s.typing = false
	case "esc":
		s.typing, s.search = false, ""
	case "backspace":
		s.search = string(typed[:max(0, len(typed)-1)])
	default:
		s.search += msg.Text
	}
	return s.filter()
}

func (s *screen) filter() tea.Cmd {
	filter, err := activity.ParseFilter(s.search)
	if err != nil {
		s.outcome.err = err
		return nil
	}
	s.query = activity.Query{Filter: filter, Limit: moreRows}
	s.chosen = ""
	s.detail = detailMsg{}
	return s.refresh()
}
