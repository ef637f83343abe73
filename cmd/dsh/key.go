package main

import (
	"cmp"
	"errors"
	"fmt"
	"io"
	"os"
	"strings"

	"golang.org/x/term"

	"github.com/dshfs/dshfs/agent/app"
	"github.com/dshfs/dshfs/agent/config"
	"github.com/dshfs/dshfs/internal/agent/core/provider"
)

// askingForKey runs dsh. If that cannot start for lack of a key and somebody is at the terminal,
// it asks for one and runs it again.
func askingForKey(launch *app.Launch, run func() error) error {
	err := run()
	missing, ok := errors.AsType[*app.MissingKeyError](err)
	if !ok || !isTerminal(os.Stdin) || !isTerminal(os.Stderr) {
		return err
	}
	variable, key := askForKey(missing)
	if key == "" {
		return err
	}
	if err := config.SaveKey(variable, key, launch.Home); err != nil {
		return err
	}
	warn(fmt.Sprintf("saved %s in %s", variable, config.CredentialsPath(launch.Home)))
	return run()
}

// askForKey returns no key if the user gives up, with Ctrl-C, Ctrl-D or an empty line.
func askForKey(missing *app.MissingKeyError) (variable, key string) {
	before, err := term.MakeRaw(int(os.Stdin.Fd()))
	if err != nil {
		return "", ""
	}
	defer func() { _ = term.Restore(int(os.Stdin.Fd()), before) }() // nothing more can be done for the terminal
	terminal := term.NewTerminal(struct {
		io.Reader
		io.Writer
	}{os.Stdin, os.Stderr}, "")

	variable = missing.Variable
	if !missing.Chosen {
		p, chosen := askForProvider(terminal)
		if !chosen {
			return "", ""
		}
		variable = p.KeyVariable()
	}
	key, _ = terminal.ReadPassword(fmt.Sprintf("Paste your %s (it is not shown): ", variable))
	return variable, strings.TrimSpace(key)
}

func askForProvider(terminal *term.Terminal) (_ provider.Provider, chosen bool) {
	var names []string
	for _, p := range provider.All {
		if !p.Local {
			names = append(names, p.Name)
		}
	}
	fmt.Fprintf(terminal, "dsh needs the API key of one of: %s.\n", strings.Join(names, ", "))
	fmt.Fprintln(terminal, "A model on this machine needs none: use --model ollama/NAME.")
	terminal.SetPrompt("Which provider? [" + provider.DeepSeek.Name + "] ")
	for {
		answer, err := terminal.ReadLine()
		if err != nil {
			return provider.Provider{}, false
		}
		p, _, found := provider.Split(cmp.Or(strings.TrimSpace(answer), provider.DeepSeek.Name))
		if found && !p.Local {
			return p, true
		}
		fmt.Fprintln(terminal, "Type one of those names, or Ctrl-C to leave.")
	}
}
