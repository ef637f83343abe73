package main

import (
	"bufio"
	"encoding/json"
	"errors"
	"os"
	"time"

	"github.com/spf13/cobra"

	"github.com/dshfs/dshfs/guard/report"
	"github.com/dshfs/dshfs/internal/guard/activity"
	"github.com/dshfs/dshfs/internal/guard/history"
	"github.com/dshfs/dshfs/internal/watch"
)

func watchCommand() *cobra.Command {
	var asJSON bool
	var earlier uint
	cmd := &cobra.Command{
		Use:   "watch [DIR]",
		Short: "See who is changing which file, as it happens",
		Long: "On a terminal, show the actors, their saves and refusals, and each one's diff; " +
			"restore, undo or resolve from\n" +
			"the keyboard. In a pipe, or with --json, print a line for each new change until interrupted.",
		Args: cobra.MaximumNArgs(1),
	}
	cmd.Flags().BoolVar(&asJSON, "json", false, "print a JSON object a line, with the fields that log --json has")
	cmd.Flags().UintVarP(&earlier, "lines", "n", 0, "when printing lines, start with this many earlier changes")
	cmd.RunE = func(_ *cobra.Command, args []string) error {
		return withHistory(args, func(t target) error {
			monitor := &activity.Monitor{Dir: t.Root}
			defer monitor.Close()
			if !asJSON && isTerminal(os.Stdout) && isTerminal(os.Stdin) && os.Getenv("TERM") != "dumb" {
				return watch.Run(monitor)
			}
			out := &output{Writer: bufio.NewWriter(os.Stdout), terminal: true}
			return follow(monitor, int(earlier), func(c history.Change) error {
				if asJSON {
					entry := report.Entry{Change: c, Made: report.NoNumber, Replaced: report.NoNumber}
					return json.NewEncoder(os.Stdout).Encode(entryView(entry))
				}
				out.line("%s  %s  %s", clock(c.Time), printable(c.Author.String()), describeChange(out, t, c))
				return out.Flush()
			})
		})
	}
	return cmd
}

// follow prints each change once. It stays one interval behind, so that the steps of a save, such as the creation of a
// temporary file and its rename, have been joined into one change.
func follow(monitor *activity.Monitor, earlier int, print func(history.Change) error) error {
	var last history.ID
	changes, err := monitor.Recent(report.RecentQuery{Limit: earlier + 1})
	if len(changes) > earlier {
		last = changes[0].ID
	}
	for failures := 0; ; time.Sleep(watch.Interval) {
		// A few failures in a row are normal while the workspace is being mounted or unmounted.
		failures++
		if err == nil {
			failures = 0
		} else if failures > 10 && !errors.Is(err, activity.ErrNoHistory) {
			return err
		}
		changes, err = monitor.Recent(report.RecentQuery{After: last})
		for _, c := range changes {
			if time.Since(c.Time).Abs() < watch.Interval {
				break
			}
			if err := print(c); err != nil {
				return err
			}
			last = c.ID
		}
	}
}
