package viewmodel

import (
	"cmp"
	"encoding/json"
	"os"
	"regexp"
	"strings"
	"unicode/utf8"

	"github.com/dshfs/dshfs/agent/config"
	"github.com/dshfs/dshfs/internal/agent/core/inspect"
	"github.com/dshfs/dshfs/internal/agent/tools/files"
	"github.com/dshfs/dshfs/internal/agent/tools/planning"
	"github.com/dshfs/dshfs/internal/guard/merge"
	"github.com/dshfs/dshfs/sessionlog"
)

// State is how far a call has got.
type State string

// The states of a call. Refused means that the guard refused its write.
const (
	Waiting State = "waiting"
	Running State = "running"
	Done    State = "done"
	Failed  State = "failed"
	Refused State = "refused"
)

// Call is a use of a tool, ready to draw.
type Call struct {
	ID      string `json:"id"`
	Name    string `json:"name"`
	Subject string `json:"subject,omitzero"` // the arguments that say most about it
	Path    string `json:"path,omitzero"`
	State   State  `json:"state"`
	Output  string `json:"output,omitzero"`
	// Diff is the change that was made or, until then, the one that is asked for. Its hunks have no line numbers.
	Diff    string `json:"diff,omitzero"`
	Added   int    `json:"added,omitzero"`
	Removed int    `json:"removed,omitzero"`
	// Conflict says whose change stood in the way.
	Conflict Conflict        `json:"conflict,omitzero"`
	Todos    []planning.Todo `json:"todos,omitzero"`
	Plan     string          `json:"plan,omitzero"` // Markdown
	Started  int64           `json:"-"`             // Unix milliseconds
	Millis   int64           `json:"millis,omitzero"`

	Arguments string       `json:"-"`
	Hunks     []files.Hunk `json:"-"` // Diff, as texts
	Existed   bool         `json:"-"` // the file is known not to be new
}

// Conflict is the change that a refused call had not seen.
type Conflict struct {
	Summary string `json:"summary"`
	Diff    string `json:"diff,omitzero"`
}

func newCall(block sessionlog.Block) Call {
	c := Call{ID: block.ID, Name: block.Name, State: Waiting, Arguments: block.Arguments}
	var fields map[string]json.RawMessage
	_ = json.Unmarshal([]byte(block.Arguments), &fields) // the call's result reports bad arguments
	// first returns the first of these arguments that is a string, and not empty.
	first := func(names ...string) (text string) {
		for _, name := range names {
			if err := json.Unmarshal(fields[name], &text); err == nil && text != "" {
				break
			}
		}
		return text
	}
	c.Path = first("file_path", "path")
	c.Subject = cmp.Or(strings.TrimSpace(inspect.CallLine("", block.Arguments)), first("query", "prompt", "code"))
	_ = json.Unmarshal(fields["todos"], &c.Todos)
	var questions []planning.Question
	if err := json.Unmarshal(fields["questions"], &questions); err == nil && len(questions) > 0 {
		c.Subject = questions[0].Question
	}
	if c.Name == "exit_plan_mode" {
		c.Plan = first("plan")
	}
	before, after := first("old_string", "old_str"), first("new_string", "new_str", "content", "file_text")
	if c.Path != "" && before+after != "" {
		c.setHunks([]files.Hunk{{Path: c.Path, Old: before, New: after}})
	}
	return c
}

// compareWith adds what the arguments cannot say: whether the file exists, and what a whole write would replace.
func (c *Call) compareWith(path string, whole bool) {
	info, err := os.Stat(path)
	c.Existed = err == nil && info.Mode().IsRegular()
	if !c.Existed || !whole {
		return
	}
	hunk := files.Hunk{Path: c.Path, Old: "[what the file now holds cannot be shown]"}
	if old, err := config.ReadText(path); err == nil && utf8.Valid(old) {
		hunk.Old = string(old)
	}
	if len(c.Hunks) > 0 {
		hunk.New = c.Hunks[0].New
	}
	c.setHunks([]files.Hunk{hunk})
}

func (c *Call) setHunks(hunks []files.Hunk) {
	var diff strings.Builder
	write := func(sign string, lines []string) int {
		for _, line := range lines {
			diff.WriteString(sign + line)
		}
		return len(lines)
	}
	lines := func(text string) []string {
		if text == "" {
			return nil
		}
		return merge.Lines(strings.TrimSuffix(text, "\n") + "\n")
	}
	c.Hunks, c.Added, c.Removed = hunks, 0, 0
	for i, hunk := range hunks {
		if i > 0 {
			diff.WriteString("⋯\n")
		}
		before, after, at := lines(hunk.Old), lines(hunk.New), 0
		for _, h := range merge.Diff(before, after) {
			write(" ", before[at:h.OldStart])
			c.Removed += write("-", before[h.OldStart:h.OldEnd])
			c.Added += write("+", after[h.NewStart:h.NewEnd])
			at = h.OldEnd
		}
		write(" ", before[at:])
	}
	c.Diff = diff.String()
}

// refusal finds the guard's verdict in the result of a file tool, or of a command on a mount.
var refusal = regexp.MustCompile(`(?m)\AError: FS_(?:STALE_VERSION|NOT_OBSERVED): (.*)$` +
	`|^\[FS_(?:STALE_VERSION|NOT_OBSERVED): (the command did not change .*)\]$`)

// badExit finds the remark with which a command's result ends, if it failed.
var badExit = regexp.MustCompile(`(?m)^\[(exit code: \d+|ended by a signal: .*)\]$`)

func (c *Call) finish(output string, failed bool, rawMeta json.RawMessage, now int64) {
	c.State, c.Output = Done, output
	c.Millis = now - cmp.Or(c.Started, now)
	var meta struct{ Diffs []files.Hunk }
	_ = json.Unmarshal(rawMeta, &meta) // most results have none
	if failed || c.Name == "bash" && badExit.MatchString(output[max(0, len(output)-200):]) {
		c.State = Failed
		c.setHunks(nil)
	} else if meta.Diffs != nil {
		c.Existed = true
		c.setHunks(meta.Diffs)
	}
	if !failed && (c.Name != "bash" || !strings.Contains(c.Output, "[FS_")) {
		return
	}
	if at := refusal.FindStringSubmatchIndex(c.Output); at != nil {
		c.State = Refused
		c.Conflict.Summary = string(refusal.ExpandString(nil, "$1$2", c.Output, at))
		if _, diff, shown := strings.Cut(c.Output[at[1]:], "\n--- "); shown {
			c.Conflict.Diff = "--- " + strings.TrimRight(diff, "\n") + "\n"
		}
		c.Output = c.Output[:at[0]]
	}
}
