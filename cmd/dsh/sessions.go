package main

import (
	"bytes"
	"errors"
	"fmt"
	"os"
	"strings"
	"text/tabwriter"
	"time"

	"github.com/spf13/cobra"

	"github.com/dshfs/dshfs/agent/app"
	"github.com/dshfs/dshfs/internal/agent/core/inspect"
	"github.com/dshfs/dshfs/internal/plain"
	"github.com/dshfs/dshfs/sessionlog"
)

// shownLines is how much of each result `sessions show` prints.
const shownLines = 8

func newSessions(launch *app.Launch) *cobra.Command {
	cmd := &cobra.Command{
		Use:   "sessions",
		Short: "List, read, fork, verify and export session logs",
		Long:  "An ID may be cut short. With none, a command takes this directory's latest session.",
		Args:  cobra.NoArgs,
		RunE:  func(cmd *cobra.Command, _ []string) error { return cmd.Help() },
	}
	show := func(snap *sessionlog.Snapshot) error { return printText(inspect.Transcript(snap, shownLines)) }
	cmd.AddCommand(newList(launch), newFork(launch), newExport(launch),
		onSession(launch, "show", "Print the conversation, with long results cut", show),
		onSession(launch, "verify", "Check the log, and rebuild every request from it", verify))
	return cmd
}

func onSession(launch *app.Launch, name, short string, run func(*sessionlog.Snapshot) error) *cobra.Command {
	return &cobra.Command{
		Use: name + " [ID]", Short: short, Args: cobra.MaximumNArgs(1),
		RunE: func(_ *cobra.Command, args []string) error {
			snap, err := loadSession(launch, args)
			if err != nil {
				return adviseOnDamage(err)
			}
			return run(snap)
		},
	}
}

func loadSession(launch *app.Launch, args []string) (*sessionlog.Snapshot, error) {
	info, err := findSession(launch, strings.Join(args, ""))
	if err != nil {
		return nil, err
	}
	return sessionlog.Load(info.Path)
}

func printText(text string) error {
	_, err := os.Stdout.WriteString(plain.Text(text))
	return err
}

func printJSON(v any) error {
	line, err := sessionlog.Marshal(v)
	if err != nil {
		return err
	}
	return printText(string(line) + "\n")
}

type listedSession struct {
	ID       string    `json:"id"`
	Modified time.Time `json:"modified"`
	Status   string    `json:"status"`
	Title    string    `json:"title"`
	Cwd      string    `json:"cwd"`
	Path     string    `json:"path"`
}

func newList(launch *app.Launch) *cobra.Command {
	var all, asJSON bool
	var limit uint
	cmd := &cobra.Command{
		Use: "list", Short: "List this directory's sessions, latest first", Args: cobra.NoArgs,
		RunE: func(*cobra.Command, []string) error {
			if all {
				launch.Dir = ""
			}
			infos, err := app.Store(launch.Home).List(launch.Dir)
			if err != nil {
				return err
			}
			if limit > 0 && len(infos) > int(limit) {
				defer warn(fmt.Sprintf("%d older sessions are not shown (-n 0 shows all)", len(infos)-int(limit)))
				infos = infos[:limit]
			}
			return list(infos, all, asJSON)
		},
	}
	cmd.Flags().BoolVarP(&all, "all", "a", false, "those of every directory")
	cmd.Flags().UintVarP(&limit, "limit", "n", 20, "the most to list; 0 for no limit")
	cmd.Flags().BoolVar(&asJSON, "json", false, "print JSON")
	return cmd
}

func list(infos []sessionlog.Info, withDir, asJSON bool) error {
	rows := []listedSession{}
	for _, info := range infos {
		row := listedSession{ID: info.ID, Modified: info.Modified, Status: "unreadable", Cwd: info.Cwd, Path: info.Path}
		if view, err := sessionlog.LoadOutline(info.Path); err == nil {
			row.Status = inspect.Status(view)
			row.Title = view.Title
		}
		rows = append(rows, row)
	}
	if asJSON {
		return printJSON(rows)
	}
	if len(rows) == 0 {
		warn("no sessions")
	}
	table := tabwriter.NewWriter(os.Stdout, 0, 0, 2, ' ', 0)
	for _, row := range rows {
		cells := []string{app.ShortID(row.ID), row.Modified.Format("2006-01-02 15:04"), row.Status, row.Title}
		if withDir {
			cells = append(cells, row.Cwd)
		}
		for i, cell := range cells {
			cells[i] = plain.Line(cell, 100)
		}
		fmt.Fprintln(table, strings.Join(cells, "\t"))
	}
	return table.Flush()
}

func newFork(launch *app.Launch) *cobra.Command {
	var boundary int
	var salvage bool
	cmd := &cobra.Command{
		Use: "fork [ID]", Short: "Copy a session, and print the copy's id", Args: cobra.MaximumNArgs(1),
		RunE: func(_ *cobra.Command, args []string) error {
			parent, err := loadSession(launch, args)
			if salvage && parent != nil && errors.Is(err, sessionlog.ErrDamaged) {
				warn(fmt.Sprintf("%v; keeping the %d events before that", err, len(parent.Events)))
			} else if err != nil {
				return adviseOnDamage(err)
			}
			store := app.Store(launch.Home)
			store.Plain = strings.HasSuffix(parent.Path, ".jsonl")
			log, err := store.Fork(parent, boundary)
			if err != nil {
				return err
			}
			if err := log.Close(); err != nil {
				return err
			}
			return printText(log.Header.ID + "\n")
		},
	}
	cmd.Flags().IntVar(&boundary, "at", sessionlog.Whole,
		"the last `event` to copy, which must be between turns (show prints them); -1 for all")
	cmd.Flags().BoolVar(&salvage, "salvage", false, "copy a damaged log as far as it can be read")
	return cmd
}

func verify(snap *sessionlog.Snapshot) error {
	var requests, proven int
	err := inspect.Requests(snap, func(r inspect.Request) error {
		requests++
		if r.Proven {
			proven++
		}
		return nil
	})
	if err != nil {
		return err
	}
	report := fmt.Sprintf("ok: %d events, %d requests rebuilt, %d of them matched to the hash of what was sent\n",
		len(snap.Events), requests, proven)
	if snap.TurnOpen || snap.Torn() {
		report += "The last turn is unfinished: it is running, or was killed. Resuming repairs it.\n"
	}
	return printText(report)
}

func newExport(launch *app.Launch) *cobra.Command {
	var format string
	cmd := onSession(launch, "export", "Print the whole session", func(snap *sessionlog.Snapshot) error {
		switch format {
		case "markdown":
			return printText(inspect.Transcript(snap, 0))
		case "requests":
			return inspect.Requests(snap, func(r inspect.Request) error {
				return printText(string(bytes.Join(r.Body.Parts, nil)) + "\n")
			})
		case "jsonl":
			var lines []byte
			for _, e := range snap.Events {
				lines = e.AppendLine(lines)
			}
			if err := printJSON(snap.Header); err != nil {
				return err
			}
			return printText(string(lines))
		}
		return fmt.Errorf("unknown format %q: use jsonl, markdown or requests", format)
	})
	cmd.Flags().StringVarP(&format, "format", "f", "jsonl",
		"jsonl (the events), markdown, or requests (each request's body, one a line)")
	return cmd
}
