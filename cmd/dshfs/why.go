package main

import (
	"errors"
	"fmt"
	"time"

	"github.com/spf13/cobra"

	"github.com/dshfs/dshfs/guard"
	"github.com/dshfs/dshfs/identity"
	"github.com/dshfs/dshfs/internal/guard/history"
	"github.com/dshfs/dshfs/internal/guard/workspace"
)

type authorJSON struct {
	Actor   identity.Actor `json:"actor"`
	Program exact          `json:"program,omitzero"`
	PID     int            `json:"pid,omitzero"`
	Command string         `json:"command,omitzero"`
}

func authorView(a history.Author) authorJSON {
	return authorJSON{a.Actor, exact(a.Program), a.PID, a.Command}
}

type refusalJSON struct {
	Path     exact        `json:"path"`
	Time     time.Time    `json:"time"`
	Code     guard.Code   `json:"code"`
	Reason   guard.Reason `json:"reason"`
	Writer   authorJSON   `json:"writer"`
	Authors  []exact      `json:"authors"`
	Summary  exact        `json:"summary"`
	Diff     exact        `json:"diff"`
	Conflict string       `json:"conflict,omitzero"`
	Next     exact        `json:"next"`
}

func whyCommand() *cobra.Command {
	cmd := &cobra.Command{
		Use:   "why [FILE]",
		Short: "Explain the last refusal: who changed what, and what to do",
		Args:  cobra.MaximumNArgs(1),
	}
	out := reportFlags(cmd)
	cmd.RunE = func(_ *cobra.Command, args []string) error {
		return withHistory(args, func(t target) error {
			if t.path == "." {
				t.path = ""
			}
			r, err := workspace.Why.Do(t.Workspace, t.path)
			if err != nil {
				return err
			}
			if r == nil {
				return out.report(nil, func() { out.line("No write has been refused.") })
			}
			view := refusalJSON{
				exact(r.Path), r.Time, r.Code, r.Reason, authorView(r.Writer), exactAll(r.Authors),
				exact(r.Summary), exact(r.Diff), r.Conflict, exact(r.Advice(t.name(r.Path))),
			}
			return out.report(view, func() {
				out.line("%s %s: %s",
					out.paint(red, string(r.Code)), out.paint(bold, t.name(r.Path)), out.paint("", r.Summary))
				role := "Refused"
				if r.Reason == guard.ReasonPutBack || r.Reason == guard.ReasonNotPutBack {
					role = "For"
				}
				out.line("%s: %s, at %s", role, out.paint("", r.Writer.String()), clock(r.Time))
				if r.Diff != "" {
					out.line("")
					out.diff(r.Diff)
				}
				out.line("\n%s", out.paint("", r.Advice(t.name(r.Path))))
			})
		})
	}
	return cmd
}

func allowCommand() *cobra.Command {
	return &cobra.Command{
		Use:   "allow FILE",
		Short: "Let the next save overwrite a file",
		Long:  "Let the next save overwrite what the file holds now. That content stays in history.",
		Args:  cobra.ExactArgs(1),
		RunE: func(_ *cobra.Command, args []string) error {
			return withHistory(args, func(t target) error {
				if !t.Mounted() {
					return errors.New("the workspace is not mounted, so no save is being refused")
				}
				if stat, _ := t.Stat(t.path); stat.Mode.IsDir() {
					return fmt.Errorf("%s is a folder: name a file, or use `dshfs run --force`", t.name(t.path))
				}
				_, err := workspace.Allow.Do(t.Workspace, t.path)
				if err == nil {
					fmt.Printf("The next save of %s will overwrite it.\n", t.name(t.path))
				}
				return err
			})
		},
	}
}
