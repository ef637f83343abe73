package main

import (
	"errors"
	"fmt"
	"os"
	"text/tabwriter"

	"github.com/spf13/cobra"

	"github.com/dshfs/dshfs/agent/app"
	"github.com/dshfs/dshfs/internal/agent/core/inspect"
	"github.com/dshfs/dshfs/internal/plain"
	"github.com/dshfs/dshfs/sessionlog"
)

func newCost(launch *app.Launch) *cobra.Command {
	var asJSON bool
	cmd := &cobra.Command{
		Use:   "cost [ID]",
		Short: "Show what the prompt and each tool add to every request",
		Long: `With no ID, cost weighs the configuration as it stands. With one, it weighs that
session, and adds what each tool's results take up, and what the session has cost.
The table's tokens are estimates.`,
		Args: cobra.MaximumNArgs(1),
		RunE: func(_ *cobra.Command, args []string) error {
			view, err := viewToWeigh(launch, args)
			if err != nil {
				return err
			}
			costs := inspect.Costs(view.Preamble, view.History)
			if asJSON {
				return printJSON(costs)
			}
			if err := printCosts(costs, len(args) > 0); err != nil || len(args) == 0 {
				return err
			}
			return printText("\ntokens so far: " + inspect.Tokens(view.Usage) + "\n")
		},
	}
	addLayerFlags(cmd, launch)
	cmd.Flags().BoolVar(&asJSON, "json", false, "print JSON")
	return cmd
}

func viewToWeigh(launch *app.Launch, args []string) (sessionlog.View, error) {
	if len(args) > 0 {
		snap, err := loadSession(launch, args)
		if err != nil {
			return sessionlog.View{}, err
		}
		if snap.Preamble == nil {
			return sessionlog.View{}, errors.New("that session has made no request")
		}
		return snap.View, nil
	}
	launch.Offline = true
	session, err := app.Start(launch)
	if err != nil {
		return sessionlog.View{}, err
	}
	preamble := &sessionlog.Preamble{System: session.Hooks.System(), Tools: session.Tools.Specs()}
	return sessionlog.View{Preamble: preamble}, session.Close()
}

func printCosts(costs []inspect.Cost, withResults bool) error {
	table := tabwriter.NewWriter(os.Stdout, 0, 0, 2, ' ', 0)
	row := func(part string, bytes, tokens, calls, results any) {
		fmt.Fprintf(table, "%s\t%6v\t%6v", part, bytes, tokens)
		if withResults {
			fmt.Fprintf(table, "\t%5v\t%13v", calls, results)
		}
		fmt.Fprintln(table)
	}
	row("in every request", "bytes", "tokens", "calls", "result tokens")
	for _, c := range costs {
		row(plain.Line(c.Part, 64), c.Bytes, c.Tokens, c.Calls, c.ResultTokens)
	}
	return table.Flush()
}
