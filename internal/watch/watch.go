// Package watch is the screen of `dshfs watch`: who is changing which file, as it happens.
package watch

import (
	"math"
	"slices"
	"time"

	tea "charm.land/bubbletea/v2"

	"github.com/dshfs/dshfs/internal/guard/activity"
	"github.com/dshfs/dshfs/internal/paint"
)

// Interval is how often the journal is looked at.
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

	query   activity.Query
	search  string // as it was typed
	typing  bool
	picture activity.Picture
	lost    error  // why the picture is out of date
	chosen  string // a row's key; empty follows the newest
	detail  inspected
	wanted  string // the key of a remedy that was pressed before the detail came
	open    bool   // the diff has the whole screen
	offset  int    // the first line on it, of the diff or of the question
	pending *previewed
	outcome remedied
}

type (
	ticked struct {
		version int
		err     error
	}
	looked struct {
		activity.Picture
		query activity.Query
		err   error
	}
	inspected struct {
		activity.Detail
		key string
		err error
	}
)

// oldest stands for the last row, until that is known.
const oldest = "oldest"

func (s *screen) Init() tea.Cmd { return tea.Batch(s.look(), s.tick()) }

func (s *screen) tick() tea.Cmd {
	return tea.Tick(Interval, func(time.Time) tea.Msg {
		version, err := s.monitor.Version()
		return ticked{version, err}
	})
}

func (s *screen) look() tea.Cmd {
	query := s.query
	return func() tea.Msg {
		picture, err := s.monitor.Look(query)
		return looked{picture, query, err}
	}
}

func (s *screen) Update(msg tea.Msg) (tea.Model, tea.Cmd) {
	switch msg := msg.(type) {
	case tea.WindowSizeMsg:
		s.width, s.height = msg.Width, msg.Height
	case ticked:
		s.lost = msg.err
		if msg.err != nil || msg.version == s.picture.Version {
			return s, s.tick()
		}
		return s, tea.Batch(s.tick(), s.look())
	case looked:
		s.lost = msg.err
		if msg.query != s.query || msg.Version < s.picture.Version {
			return s, nil
		}
		s.picture = msg.Picture
		if s.chosen == oldest && len(msg.Rows) > 0 {
			s.chosen = msg.Rows[len(msg.Rows)-1].Key
		}
		return s, s.inspect()
	case inspected:
		if row, ok := s.selected(); ok && row.Key == msg.key {
			s.detail = msg
			return s, s.offer(s.wanted)
		}
	case previewed:
		s.take(msg)
	case remedied:
		s.outcome, s.chosen, s.open, s.offset = msg, "", false, 0
		return s, s.look()
	case tea.KeyPressMsg:
		return s, s.press(msg)
	}
	return s, s.palette.Learn(msg)
}

func (s *screen) isChosen(row activity.Row) bool { return row.Key == s.chosen }

// cursor is the place of the selected row in the list, or -1.
func (s *screen) cursor() int {
	at := slices.IndexFunc(s.picture.Rows, s.isChosen)
	if at < 0 && !slices.ContainsFunc(s.picture.Waiting, s.isChosen) {
		return 0
	}
	return at
}

func (s *screen) selected() (activity.Row, bool) {
	if at := slices.IndexFunc(s.picture.Waiting, s.isChosen); at >= 0 {
		return s.picture.Waiting[at], true
	} else if len(s.picture.Rows) == 0 {
		return activity.Row{}, false
	}
	return s.picture.Rows[s.cursor()], true
}

func (s *screen) inspect() tea.Cmd {
	row, ok := s.selected()
	if !ok {
		return nil
	}
	filter := s.query.Filter
	return func() tea.Msg {
		detail, err := s.monitor.Inspect(row.Key, filter)
		return inspected{detail, row.Key, err}
	}
}

func (s *screen) steps(key string) int {
	return map[string]int{"up": -1, "k": -1, "down": 1, "j": 1, "pgup": -s.height / 2, "pgdown": s.height / 2, "space": s.height / 2}[key]
}

func (s *screen) scroll(key string, lines int) {
	s.offset = max(0, min(s.offset+s.steps(key), lines-s.height/2))
}

func (s *screen) press(msg tea.KeyPressMsg) tea.Cmd {
	key := msg.String()
	s.outcome, s.wanted = remedied{}, ""
	row, some := s.selected()
	switch {
	case key == "ctrl+c":
		return tea.Quit
	case s.pending != nil:
		return s.answer(key)
	case s.typing:
		return s.edit(msg)
	case s.open && s.steps(key) != 0:
		s.scroll(key, len(s.diffLines(row)))
	case s.open && (key == "esc" || key == "q" || key == "enter"):
		s.open, s.offset = false, 0
	case key == "q":
		return tea.Quit
	case key == "/":
		s.typing, s.open = true, false
	case key == "esc":
		s.search = ""
		return s.filter()
	case key == "b" && s.picture.Latest != nil:
		return s.preview(activity.TakeBack(s.picture.Latest).Request, "")
	case key == "c" && len(s.picture.Waiting) > 0:
		waiting := s.picture.Waiting
		s.chosen, s.offset = waiting[(slices.IndexFunc(waiting, s.isChosen)+1)%len(waiting)].Key, 0
		return s.inspect()
	case !some:
	case key == "enter":
		s.open, s.chosen = true, row.Key
	case s.steps(key) != 0:
		return s.move(s.steps(key))
	case key == "home" || key == "g":
		s.chosen, s.query.Limit = "", moreRows
		return s.look()
	case key == "end" || key == "G":
		s.chosen, s.query.Limit = oldest, math.MaxInt32
		return s.look()
	default:
		return s.offer(key)
	}
	return nil
}

func (s *screen) move(steps int) tea.Cmd {
	rows := s.picture.Rows
	if len(rows) == 0 {
		return nil
	}
	at := max(0, min(s.cursor()+steps, len(rows)-1))
	s.chosen = rows[at].Key
	if at+moreRows/2 > s.query.Limit {
		s.query.Limit += moreRows
		return s.look()
	}
	return s.inspect()
}

// edit takes a key of the search, which narrows the list as it is typed.
func (s *screen) edit(msg tea.KeyPressMsg) tea.Cmd {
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
	s.query, s.chosen, s.detail = activity.Query{Filter: filter, Limit: moreRows}, "", inspected{}
	return s.look()
}
