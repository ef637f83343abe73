package main

import (
	"fmt"
	"strings"
	"time"

	"github.com/spf13/cobra"

	"github.com/dshfs/dshfs/guard"
	"github.com/dshfs/dshfs/identity"
	"github.com/dshfs/dshfs/internal/guard/config"
	"github.com/dshfs/dshfs/internal/guard/history"
	"github.com/dshfs/dshfs/internal/guard/view"
	"github.com/dshfs/dshfs/internal/guard/workspace"
)

type statusJSON struct {
	Mounted    bool      `json:"mounted"`
	Dir        exact     `json:"dir"`
	Mountpoint exact     `json:"mountpoint,omitzero"`
	PID        int       `json:"pid,omitzero"`
	Since      time.Time `json:"since,omitzero"`
	Strict     bool      `json:"strict"`
	Merge      bool      `json:"merge"`
	AllowOther bool      `json:"allowOther"`
	History    struct {
		Changes  int   `json:"changes"`
		Damaged  int   `json:"damaged"`
		Bytes    int64 `json:"bytes"`
		MaxBytes int64 `json:"maxBytes"`
		MaxFile  int64 `json:"maxFile"`

		Dropped      []droppedJSON `json:"dropped"`
		DroppedCount int           `json:"droppedCount"`
		Excess       *excessJSON   `json:"overBudget,omitzero"`
		Unpacked     int           `json:"notEncryptedYet"`
		Locked       bool          `json:"locked"`
		Exposed      bool          `json:"keyExposed"`
	} `json:"history"`
	Views struct {
		Count int   `json:"count"`
		Bytes int64 `json:"bytes"`
	} `json:"views"`
	Hooks        bool        `json:"hooks"`
	Agents       []agentJSON `json:"agents"`
	WithoutHooks []string    `json:"agentsWithoutHooks"`
	Conflicts    int         `json:"conflicts"`
	Losses       []lossJSON  `json:"losses"`
	NotKept      []exact     `json:"contentNotKept"`
	Underneath   []process   `json:"underneath"`
	Outside      []exact     `json:"changedOutside"`
	Unwatched    int         `json:"unwatchedFolders"`
	Warnings     []exact     `json:"warnings"`
}

type droppedJSON struct {
	Path  exact     `json:"path"`
	Bytes int64     `json:"bytes"`
	Time  time.Time `json:"time"`
}

type excessJSON struct {
	Path  exact     `json:"path"`
	Files int       `json:"files"`
	Bytes int64     `json:"bytes"`
	Until time.Time `json:"until"`
}

type lossJSON struct {
	history.Loss
	Path exact      `json:"path"`
	Time time.Time  `json:"time"`
	By   authorJSON `json:"by"`
}

type process struct {
	PID     int   `json:"pid"`
	Program exact `json:"program"`
}

func exactAll(texts []string) []exact {
	return convert(texts, func(text string) exact { return exact(text) })
}

func statusCommand() *cobra.Command {
	cmd := &cobra.Command{
		Use:   "status [DIR]",
		Short: "Show whether a workspace is guarded, and what needs attention",
		Args:  cobra.MaximumNArgs(1),
	}
	out := reportFlags(cmd)
	cmd.RunE = func(_ *cobra.Command, args []string) error {
		return withHistory(args, func(t target) error {
			status, err := workspace.Describe.Do(t.Workspace, workspace.None{})
			if err != nil {
				return err
			}
			var unguarded []process
			if t.Mounted() {
				unguarded = underneath(status.Dir, status.Mountpoint)
			}
			views := view.UsageOf(t.Root)
			shown := statusView(status, unguarded)
			shown.Views.Count, shown.Views.Bytes = views.Count, views.Bytes
			running, err := workspace.Running.Do(t.Workspace, workspace.None{})
			if err != nil {
				return err
			}
			shown.Hooks = t.OptedIn()
			shown.Agents = convert(running, agentView)
			shown.WithoutHooks = agentsWithoutHooks(t.Root)
			return out.report(shown, func() {
				printStatus(out, t, status, unguarded, views)
				printAgents(out, shown.Agents, shown.WithoutHooks)
			})
		})
	}
	return cmd
}

func statusView(s workspace.Status, underneath []process) statusJSON {
	shown := statusJSON{
		Mounted: s.PID != 0, Dir: exact(s.Dir), Mountpoint: exact(s.Mountpoint), PID: s.PID, Since: s.Since,
		Strict: s.Strict, Merge: s.Merge, AllowOther: s.AllowOther, Conflicts: s.Conflicts,
		NotKept: exactAll(s.Unkept), Outside: exactAll(s.Outside), Unwatched: s.Unwatched,
		Warnings: exactAll(s.Warnings), Underneath: append([]process{}, underneath...),
	}
	shown.Losses = convert(s.Losses, func(l guard.Loss) lossJSON {
		return lossJSON{l.Loss, exact(l.Path), l.Time, authorView(l.By)}
	})
	h := &shown.History
	h.Changes, h.Damaged, h.Bytes = s.History.Changes, s.History.Damaged, s.History.Bytes
	h.MaxBytes, h.MaxFile = int64(s.Budget.MaxSize), int64(s.Budget.MaxFile)
	h.Dropped = convert(s.History.Dropped, func(d history.Dropped) droppedJSON {
		return droppedJSON{exact(d.Path), d.Bytes, d.Time}
	})
	h.DroppedCount, h.Unpacked = s.History.DroppedCount, s.History.Unpacked
	h.Locked, h.Exposed = s.History.Locked, s.History.Exposed
	if e := s.History.Excess; e != nil {
		h.Excess = &excessJSON{exact(e.Path), e.Files, e.Bytes, e.Until}
	}
	return shown
}

func printStatus(out *output, t target, s workspace.Status, underneath []process, views view.Usage) {
	if !t.Mounted() {
		guarded := "dsh and `dshfs write`"
		if t.OptedIn() {
			guarded = "agents with hooks, " + guarded
		}
		out.line("%s is %s. Only %s are guarded.",
			identity.Quote(s.Dir), out.paint(yellow, "not mounted"), guarded)
	} else {
		details := fmt.Sprintf("pid %d, since %s", s.PID, clock(s.Since))
		for _, flag := range modeFlags(s.Strict, s.Merge, s.AllowOther) {
			details += ", " + flag
		}
		where := ""
		if s.Mountpoint != s.Dir {
			where = " at " + identity.Quote(s.Mountpoint)
		}
		out.line("%s is %s%s (%s)", identity.Quote(s.Dir), out.paint(green, "guarded"), where, details)
	}
	out.line("History: %s, %s of %s.", plural(s.History.Changes, "record"),
		config.Size(s.History.Bytes), s.Budget.MaxSize)
	if views.Count > 0 {
		out.line("Views: %s, %s on disk.", plural(views.Count, "kept checkout"), config.Size(views.Bytes))
	}
	printProblems(out, t, s, underneath)
}

// printProblems prints a line for each thing that needs the user's attention.
func printProblems(out *output, t target, s workspace.Status, underneath []process) {
	attention := func(needed bool, format string, args ...any) {
		if needed {
			out.line("%s", out.paint(yellow, fmt.Sprintf(format, args...)))
		}
	}
	names := func(paths []string) string { return strings.Join(convert(paths, t.name), ", ") }
	attention(s.Conflicts > 0, "%s to resolve: see `dshfs conflicts`.", plural(s.Conflicts, "conflict"))
	const shownLosses = 5
	for _, l := range s.Losses[:min(len(s.Losses), shownLosses)] {
		attention(true, "%s lost %s in %s to %s at %s.",
			l.Actor, plural(l.Count, "uncommitted line"), t.name(l.Path), l.By, clock(l.Time))
	}
	attention(len(s.Losses) > shownLosses, "There are more losses: see `dshfs status --json`.")
	attention(len(s.Losses) > 0,
		"`dshfs log -p FILE` shows what was lost, and `dshfs restore FILE@N` brings that version back.")
	attention(len(s.Unkept) > 0, "Guarded, but changed while too large for their content to be kept: %s",
		names(s.Unkept))
	for _, line := range historyWarnings(t, s) {
		attention(true, "%s", line)
	}
	attention(len(underneath) > 0, "%s", describeUnderneath(underneath, s.Dir, s.Mountpoint))
	attention(len(s.Outside) > 0, "Changed from outside the mount: %s", names(s.Outside))
	attention(s.Unwatched > 0, "No inotify watch was left for %s, which makes them slower: "+
		"raise fs.inotify.max_user_watches.", plural(s.Unwatched, "folder"))
	attention(s.History.Damaged > 0, "History has %s, which dshfs skips.",
		plural(s.History.Damaged, "damaged record"))
	for _, warning := range s.Warnings {
		attention(true, "Warning: %s", strings.TrimSpace(warning))
	}
}

// historyWarnings says what history has given up or is about to, and when its encryption needs attention.
func historyWarnings(t target, s workspace.Status) (lines []string) {
	warn := func(format string, args ...any) { lines = append(lines, fmt.Sprintf(format, args...)) }
	h := s.History
	switch e := h.Excess; {
	case e != nil:
		warn("What one command destroyed is too much for the budget, "+
			"and is kept only until %s: %s in %s, such as %s.",
			e.Until.Local().Format("Jan 2 15:04"), config.Size(e.Bytes), plural(e.Files, "file"),
			t.name(string(e.Path)))
		warn("Restore it by then or raise history.max_size, or free the space now with `dshfs forget`.")
	case h.Bytes > int64(s.Budget.MaxSize):
		warn("History is over its budget for the moment. What is worth least goes first, and no conflict goes.")
	}
	if len(h.Dropped) > 0 {
		const shown = 5
		latest := h.Dropped[max(0, len(h.Dropped)-shown):]
		names := convert(latest, func(d history.Dropped) string { return t.name(string(d.Path)) })
		warn("For want of room in the budget or on the disk, the last copy of %s is gone. The latest: %s",
			plural(h.DroppedCount, "deleted or overwritten file"), strings.Join(names, ", "))
	}
	if h.Unpacked > 0 {
		warn("History has yet to encrypt %s, which a copy of %s would include.",
			plural(h.Unpacked, "removed file"), history.Dir)
	}
	if h.Locked {
		warn("Some of history was kept from another home folder, and can be read only with its ~/%s.", history.UserKey)
	}
	if h.Exposed {
		warn("~/%s cannot be made or read, so a copy of %s would include history's key.",
			history.UserKey, history.Dir)
	}
	return lines
}

func modeFlags(strict, merge, allowOther bool) (flags []string) {
	if strict {
		flags = append(flags, "--strict")
	}
	if merge {
		flags = append(flags, "--merge")
	}
	if allowOther {
		flags = append(flags, "--allow-other")
	}
	return flags
}

func describeUnderneath(users []process, dir, mountpoint string) string {
	advice := "Run `cd \"$PWD\"` in each shell, and restart the other programs."
	if dir != mountpoint {
		advice = "Move them to " + identity.Quote(mountpoint) + "."
	}
	return "Not guarded, because they are working underneath the mount: " + describeProcesses(users) + ".\n" + advice
}

func describeProcesses(users []process) string {
	describe := func(u process) string { return fmt.Sprintf("%s (pid %d)", identity.Quote(string(u.Program)), u.PID) }
	return strings.Join(convert(users, describe), ", ")
}
