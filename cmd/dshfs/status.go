package main

import (
	"fmt"
	"strings"
	"time"

	"github.com/spf13/cobra"

	"github.com/dshfs/dshfs/guard"
	"github.com/dshfs/dshfs/guard/config"
	"github.com/dshfs/dshfs/guard/history"
	"github.com/dshfs/dshfs/guard/view"
	"github.com/dshfs/dshfs/guard/workspace"
	"github.com/dshfs/dshfs/identity"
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
	} `json:"history"`
	Views struct {
		Count int   `json:"count"`
		Bytes int64 `json:"bytes"`
	} `json:"views"`
	Conflicts  int        `json:"conflicts"`
	Losses     []lossJSON `json:"losses"`
	NotKept    []exact    `json:"contentNotKept"`
	Underneath []process  `json:"underneath"`
	Outside    []exact    `json:"changedOutside"`
	Unwatched  int        `json:"unwatchedFolders"`
	Warnings   []exact    `json:"warnings"`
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
	cmd := &cobra.Command{Use: "status [DIR]", Short: "Show whether a workspace is guarded, and what needs attention", Args: cobra.MaximumNArgs(1)}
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
			views, shown := view.UsageOf(t.Root), statusView(status, unguarded)
			shown.Views.Count, shown.Views.Bytes = views.Count, views.Bytes
			return out.report(shown, func() { printStatus(out, t, status, unguarded, views) })
		})
	}
	return cmd
}

func statusView(s workspace.Status, underneath []process) statusJSON {
	shown := statusJSON{
		Mounted: s.PID != 0, Dir: exact(s.Dir), Mountpoint: exact(s.Mountpoint), PID: s.PID, Since: s.Since,
		Strict: s.Strict, Merge: s.Merge, AllowOther: s.AllowOther, Conflicts: s.Conflicts,
		NotKept: exactAll(s.Unkept), Outside: exactAll(s.Outside), Unwatched: s.Unwatched, Warnings: exactAll(s.Warnings),
		Losses:     convert(s.Losses, func(l guard.Loss) lossJSON { return lossJSON{l.Loss, exact(l.Path), l.Time, authorView(l.By)} }),
		Underneath: append([]process{}, underneath...),
	}
	shown.History.Changes, shown.History.Damaged, shown.History.Bytes = s.History.Changes, s.History.Damaged, s.History.Bytes
	shown.History.MaxBytes, shown.History.MaxFile = int64(s.Budget.MaxSize), int64(s.Budget.MaxFile)
	return shown
}

func printStatus(out *output, t target, s workspace.Status, underneath []process, views view.Usage) {
	if !t.Mounted() {
		out.line("%s is %s. Only dsh and `dshfs write` are guarded.", identity.Quote(s.Dir), out.paint(yellow, "not mounted"))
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
	out.line("History: %s, %s of %s. The content of files over %s is not kept.",
		plural(s.History.Changes, "record"), config.Size(s.History.Bytes), s.Budget.MaxSize, s.Budget.MaxFile)
	if views.Count > 0 {
		out.line("Views: %s, %s on disk.", plural(views.Count, "kept checkout"), config.Size(views.Bytes))
	}
	attention := func(needed bool, format string, args ...any) {
		if needed {
			out.line("%s", out.paint(yellow, fmt.Sprintf(format, args...)))
		}
	}
	names := func(paths []string) string { return strings.Join(convert(paths, t.name), ", ") }
	attention(s.Conflicts > 0, "%s to resolve: see `dshfs conflicts`.", plural(s.Conflicts, "conflict"))
	const shownLosses = 5
	for _, l := range s.Losses[:min(len(s.Losses), shownLosses)] {
		attention(true, "%s lost %s in %s to %s at %s.", l.Actor, plural(l.Count, "uncommitted line"), t.name(l.Path), l.By, clock(l.Time))
	}
	attention(len(s.Losses) > shownLosses, "There are more losses: see `dshfs status --json`.")
	attention(len(s.Losses) > 0, "`dshfs log -p FILE` shows what was lost, and `dshfs restore FILE@N` brings that version back.")
	attention(len(s.Unkept) > 0, "Guarded, but changed while too large for their content to be kept: %s", names(s.Unkept))
	attention(len(underneath) > 0, "%s", describeUnderneath(underneath, s.Dir, s.Mountpoint))
	attention(len(s.Outside) > 0, "Changed from outside the mount: %s", names(s.Outside))
	attention(s.Unwatched > 0, "No inotify watch was left for %s, which makes them slower: raise fs.inotify.max_user_watches.", plural(s.Unwatched, "folder"))
	attention(s.History.Damaged > 0, "History has %s, which dshfs skips.", plural(s.History.Damaged, "damaged record"))
	for _, warning := range s.Warnings {
		attention(true, "Warning: %s", strings.TrimSpace(warning))
	}
}

func modeFlags(strict, merge, allowOther bool) (flags []string) {
	for i, on := range []bool{strict, merge, allowOther} {
		if on {
			flags = append(flags, []string{"--strict", "--merge", "--allow-other"}[i])
		}
	}
	return flags
}

func describeUnderneath(users []process, dir, mountpoint string) string {
	remedy := "Run `cd \"$PWD\"` in each shell, and restart the other programs."
	if dir != mountpoint {
		remedy = "Move them to " + identity.Quote(mountpoint) + "."
	}
	return "Not guarded, because they are working underneath the mount: " + describeProcesses(users) + ".\n" + remedy
}

func describeProcesses(users []process) string {
	return strings.Join(convert(users, func(u process) string { return fmt.Sprintf("%s (pid %d)", identity.Quote(string(u.Program)), u.PID) }), ", ")
}
