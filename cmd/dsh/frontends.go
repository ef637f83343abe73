package main

import (
	"errors"
	"fmt"
	"os"
	"os/signal"
	"strings"
	"syscall"

	"github.com/pkg/browser"
	"github.com/spf13/cobra"

	"github.com/dshfs/dshfs/agent/app"
	"github.com/dshfs/dshfs/agent/config"
	"github.com/dshfs/dshfs/internal/agent/frontend/acp"
	"github.com/dshfs/dshfs/internal/agent/frontend/tui"
	"github.com/dshfs/dshfs/internal/agent/frontend/viewmodel"
	"github.com/dshfs/dshfs/internal/agent/frontend/web"
)

// runProfile starts the front end that the profile names. With no profile and no task, a terminal gets the interactive
// one.
func runProfile(cmd *cobra.Command, launch *app.Launch, f runFlags, args []string) error {
	onTerminal := isTerminal(os.Stdin) && isTerminal(os.Stdout) && launch.Env["TERM"] != "dumb"
	if !cmd.Flags().Changed("profile") && len(args) == 0 && !f.json && !f.quiet && onTerminal {
		launch.Profile = config.TerminalProfile
	}
	switch profile := launch.Profile; {
	case profile == config.TerminalProfile && !onTerminal:
		return errors.New("the tui profile needs a terminal on stdin and stdout")
	case profile == config.TerminalProfile:
		return runTerminal(launch, f, strings.Join(args, " "))
	case profile != config.WebProfile && profile != config.EditorProfile:
		return runTask(launch, f, args)
	case len(args) > 0 || f.latest || f.resume != "":
		return fmt.Errorf("the %s profile takes no task and no session", profile)
	case profile == config.WebProfile:
		return runWeb(launch, 0, false)
	}
	return runEditor(launch)
}

func runTerminal(launch *app.Launch, f runFlags, task string) error {
	launch.TrimPath()
	chat, err := openConversation(launch, f)
	if err != nil {
		return adviseOnDamage(err)
	}
	if f.planGiven {
		if err := chat.SetPlanning(f.plan); err != nil {
			return errors.Join(err, chat.Close())
		}
	}
	last, err := tui.Run(cancelOnSignal(), *launch, chat, task)
	if last.Title != "" {
		warn("to carry on: dsh --resume " + app.ShortID(last.ID))
	}
	return err
}

func openConversation(launch *app.Launch, f runFlags) (*viewmodel.Conversation, error) {
	if !f.latest && f.resume == "" {
		chat := viewmodel.New(*launch)
		return chat, chat.Start()
	}
	info, err := findSession(launch, f.resume)
	if err != nil {
		return nil, err
	}
	return viewmodel.Open(*launch, info)
}

// addProfileFlags gives a command the flags of a task, and a profile of its own.
func addProfileFlags(cmd *cobra.Command, launch *app.Launch, profile string) *cobra.Command {
	addLayerFlags(cmd, launch)
	addAgentFlags(cmd, launch)
	cmd.Flags().Lookup("profile").DefValue = profile
	cmd.PreRun = func(*cobra.Command, []string) {
		if !cmd.Flags().Changed("profile") && !cmd.Root().Flags().Changed("profile") {
			launch.Profile = profile
		}
	}
	return cmd
}

func newWeb(launch *app.Launch) *cobra.Command {
	var port uint16
	var noOpen bool
	cmd := &cobra.Command{
		Use: "web", Short: "Work in a browser: sessions, their timing, and who changed what", Args: cobra.NoArgs,
		Long: "web serves this directory on loopback, and prints a link that works once, and then the next. " +
			"Whoever opens one can run commands as you.",
		RunE: func(*cobra.Command, []string) error { return runWeb(launch, port, noOpen) },
	}
	cmd.Flags().Uint16Var(&port, "port", 0, "the port; by default any free one")
	cmd.Flags().BoolVar(&noOpen, "no-open", false, "do not open a browser")
	return addProfileFlags(cmd, launch, config.WebProfile)
}

func runWeb(launch *app.Launch, port uint16, noOpen bool) error {
	if _, err := launch.Compose(); err != nil {
		return err
	}
	launch.TrimPath()
	ctx := cancelOnSignal()
	server, err := web.Listen(*launch, int(port))
	if err != nil {
		return err
	}
	// A script may read only the first link and close the pipe. Printing the next one must not kill dsh.
	signal.Notify(make(chan os.Signal, 1), syscall.SIGPIPE)
	printLinks(server)
	if !noOpen {
		browser.Stdout = os.Stderr
		go func() {
			if err := browser.OpenURL(server.Link(func() {})); err != nil {
				warn("no browser could be started, so open the link yourself")
			}
		}()
	}
	return server.Serve(ctx)
}

// printLinks prints a link, and another whenever the last has been used.
func printLinks(server *web.Server) { fmt.Println(server.Link(func() { printLinks(server) })) }

func newACP(launch *app.Launch) *cobra.Command {
	return addProfileFlags(&cobra.Command{
		Use: "acp", Short: "Serve an editor over the Agent Client Protocol, on stdin and stdout", Args: cobra.NoArgs,
		RunE: func(*cobra.Command, []string) error { return runEditor(launch) },
	}, launch, config.EditorProfile)
}

func runEditor(launch *app.Launch) error {
	return acp.Serve(cancelOnSignal(), *launch, version(), os.Stdin, os.Stdout)
}
