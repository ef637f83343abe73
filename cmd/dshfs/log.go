package main

import (
	"errors"
	"fmt"
	"os"
	"regexp"
	"strconv"
	"strings"
	"time"

	"github.com/spf13/cobra"

	"github.com/dshfs/dshfs/guard/report"
	"github.com/dshfs/dshfs/identity"
	"github.com/dshfs/dshfs/internal/guard/history"
	"github.com/dshfs/dshfs/internal/guard/workspace"
)

type entryJSON struct {
	Time time.Time  `json:"time"`
	Op   history.Op `json:"op"`
	Path exact      `json:"path"`
	// Other is the other end of a rename.
	Other exact `json:"other,omitzero"`
	authorJSON
	Size     int64          `json:"size"`
	Made     *int           `json:"made,omitzero"`
	Replaced *int           `json:"replaced,omitzero"`
	Code     string         `json:"code,omitzero"`
	Reason   string         `json:"reason,omitzero"`
	Against  []exact        `json:"against,omitempty"`
	Losses   []history.Loss `json:"losses,omitempty"`
	Diff     exact          `json:"diff,omitzero"`
}

func entryView(e report.Entry) entryJSON {
	number := func(n int) *int {
		if n == report.NoNumber {
			return nil
		}
		return &n
	}
	return entryJSON{
		e.Time, e.Op, exact(e.Path), exact(e.Other), authorView(e.Author), e.After.Version.Size,
		number(e.Made), number(e.Replaced), e.Code, e.Reason, exactAll(e.Against.Names()), e.Losses, exact(e.Diff),
	}
}

func logCommand() *cobra.Command {
	var query report.LogQuery
	cmd := &cobra.Command{Use: "log [FILE|DIR]", Short: "List changes, newest first", Args: cobra.MaximumNArgs(1)}
	out := reportFlags(cmd)
	cmd.Flags().StringVar((*string)(&query.Actor), "by", "", "only this `actor`'s changes")
	cmd.Flags().IntVarP(&query.Limit, "max-count", "n", 0, "at most this many")
	cmd.Flags().BoolVarP(&query.Diffs, "patch", "p", false, "show each change's diff")
	cmd.RunE = func(_ *cobra.Command, args []string) error {
		return withHistory(args, func(t target) error {
			query.Path = t.path
			entries, err := workspace.Log.Do(t.Workspace, query)
			if err != nil {
				return err
			}
			return out.report(convert(entries, entryView), func() { printLog(out, t, entries) })
		})
	}
	return cmd
}

func printLog(out *output, t target, entries []report.Entry) {
	if len(entries) == 0 {
		out.line("No changes in history.")
		return
	}
	width, numbered := 0, false
	for _, e := range entries {
		width = max(width, len(e.Author.String()))
		numbered = numbered || e.Made != report.NoNumber || e.Replaced != report.NoNumber
	}
	number := func(n int) string {
		switch {
		case !numbered:
			return ""
		case n == report.NoNumber:
			return "      "
		}
		return out.paint(yellow, fmt.Sprintf("@%-5d", n))
	}
	for _, e := range entries {
		out.line("%s%s  %s  %s  %s", number(e.Made), clock(e.Time), out.paint(dim, fmt.Sprintf("%-8s", e.Command)),
			out.paint(cyan, fmt.Sprintf("%-*s", width, e.Author)), describeChange(out, t, e.Change))
		out.diff(e.Diff)
	}
	if oldest := entries[len(entries)-1]; oldest.Replaced != report.NoNumber {
		out.line("%sbefore that", number(oldest.Replaced))
	}
}

func describeChange(out *output, t target, c history.Change) string {
	switch c.Op {
	case history.MoveIn:
		return "renamed " + t.name(c.Other) + " to " + t.name(c.Path)
	case history.MoveOut:
		return "renamed " + t.name(c.Path) + " to " + t.name(c.Other)
	case history.Refuse:
		return out.paint(red, "refused") + " " + t.name(c.Path) + " (" + c.Code + ")"
	}
	verbs := map[history.Op]string{
		history.Create: "created", history.Write: "changed", history.Append: "added to",
		history.Delete: "deleted", history.Rmdir: "removed",
	}
	what := verbs[c.Op] + " " + t.name(c.Path)
	if losers := c.Losers().Names(); losers != nil {
		what += out.paint(yellow, " (removed lines of "+strings.Join(losers, ", ")+")")
	}
	return what
}

// splitReference takes @N, or @ and a conflict's id, off an argument, unless a file has or had that very name.
func splitReference(arg string) (file string, ref report.Reference, explicit bool) {
	ref.Number = 1
	parts := regexp.MustCompile(`(?s)^(.+)@(?:([0-9a-f]{8})|([0-9]{1,7}))$`).FindStringSubmatch(arg)
	if parts == nil || isKnown(arg) {
		return arg, ref, false
	}
	ref.Conflict = parts[2]
	if ref.Conflict == "" {
		ref.Number, _ = strconv.Atoi(parts[3])
	}
	return parts[1], ref, true
}

// isKnown reports whether a file has this name, or has had it.
func isKnown(arg string) bool {
	if _, err := resolve(arg); errors.As(err, new(*workspace.StalledError)) {
		return true // the Lstat below would hang; the caller's next step reports the stall
	}
	if _, err := os.Lstat(arg); err == nil {
		return true
	}
	var entries []report.Entry
	err := withHistory([]string{arg}, func(t target) (err error) {
		entries, err = workspace.Log.Do(t.Workspace, report.LogQuery{Path: t.path, Limit: 1})
		return err
	})
	return err == nil && len(entries) > 0
}

func showCommand() *cobra.Command {
	cmd := &cobra.Command{
		Use:   "show FILE[@N]",
		Short: "Print an earlier content of a file",
		Long: "Print an earlier content of a file. @1, the default, is the one before this. " +
			"FILE@ID prints the refused content of a conflict.",
		Args: cobra.ExactArgs(1),
	}
	out := reportFlags(cmd)
	cmd.RunE = func(_ *cobra.Command, args []string) error {
		file, ref, _ := splitReference(args[0])
		return withHistory([]string{file}, func(t target) error {
			ref.Path = t.path
			found, err := workspace.Content.Do(t.Workspace, ref)
			if err != nil {
				return err
			}
			if found.Text.Lost {
				if out.json || isTerminal(os.Stdout) {
					return errors.New("that content is too large to show: redirect it to a file, without --json")
				}
				return t.CopyKept(os.Stdout, found.Kept)
			}
			view := struct {
				Path    exact  `json:"path"`
				Mode    string `json:"mode"`
				Content exact  `json:"content"`
			}{exact(found.Path), fmt.Sprintf("%04o", found.Mode.Perm()), exact(found.Text.Content)}
			return out.report(view, func() { fmt.Fprint(out, out.paint("", found.Text.Content)) })
		})
	}
	return cmd
}

type blameJSON struct {
	Line    int  `json:"line"`
	Removed bool `json:"removed"`
	authorJSON
	Time time.Time `json:"time,omitzero"`
	Text exact     `json:"text"`
}

func blameCommand() *cobra.Command {
	cmd := &cobra.Command{Use: "blame FILE", Short: "Show who wrote each uncommitted line", Args: cobra.ExactArgs(1)}
	out := reportFlags(cmd)
	cmd.RunE = func(_ *cobra.Command, args []string) error {
		return withHistory(args, func(t target) error {
			query := report.BlameQuery{Path: t.path, Checkouts: t.remedies().Checkouts(t.path)}
			lines, err := workspace.Blame.Do(t.Workspace, query)
			if err != nil {
				return err
			}
			view := convert(lines, func(l report.BlameLine) blameJSON {
				return blameJSON{l.Number, l.Removed, authorView(l.Author), l.Time, exact(l.Text)}
			})
			return out.report(view, func() { printBlame(out, t, lines) })
		})
	}
	return cmd
}

func printBlame(out *output, t target, lines []report.BlameLine) {
	if len(lines) == 0 {
		out.line("%s has no uncommitted lines.", t.name(t.path))
	}
	width := 0
	for _, l := range lines {
		width = max(width, len(l.Author.String()))
	}
	for _, l := range lines {
		when, sign, color := "before history", "+", green
		if !l.Time.IsZero() {
			when = clock(l.Time)
		}
		if l.Removed {
			sign, color = "-", red
		}
		out.line("%s  %-19s %5d %s", out.paint(cyan, fmt.Sprintf("%-*s", width, l.Author)), when, l.Number,
			out.paint(color, sign+strings.TrimRight(l.Text, "\r\n")))
	}
}

// actorFlag adds --by, which names whose lines a command is about.
func actorFlag(cmd *cobra.Command) *identity.Actor {
	name := cmd.Flags().String("by", "", "the `actor`: an agent's name, user or outside")
	_ = cmd.MarkFlagRequired("by")
	return (*identity.Actor)(name)
}
