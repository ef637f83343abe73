package main

import (
	"cmp"
	"errors"
	"fmt"
	"maps"
	"os"
	"path/filepath"
	"slices"
	"strings"

	"github.com/spf13/cobra"

	"github.com/dshfs/dshfs/agent/app"
	"github.com/dshfs/dshfs/agent/config"
	"github.com/dshfs/dshfs/agent/hooks"
)

func newPlugin(launch *app.Launch) *cobra.Command {
	cmd := &cobra.Command{
		Use: "plugin", Short: "Add, list and remove a profile's MCP servers and hooks", Args: cobra.NoArgs,
		RunE: func(cmd *cobra.Command, _ []string) error { return cmd.Help() },
	}
	cmd.PersistentFlags().StringVar(&launch.Profile, "profile", config.DefaultProfile, "the profile's `name`")
	cmd.AddCommand(newPluginAdd(launch), &cobra.Command{
		Use: "list", Short: "List the profile's plugins", Args: cobra.NoArgs,
		RunE: func(*cobra.Command, []string) error { return listPlugins(launch) },
	}, &cobra.Command{
		Use: "remove NAME", Short: "Remove a plugin", Args: cobra.ExactArgs(1),
		RunE: func(_ *cobra.Command, args []string) error { return launch.Uninstall(args[0]) },
	})
	return cmd
}

func newPluginAdd(launch *app.Launch) *cobra.Command {
	var server app.MCPSettings
	var hookFile string
	var env, headers []string
	cmd := &cobra.Command{
		Use:   "add NAME (--url URL | --hooks FILE | -- COMMAND [ARG]...)",
		Short: "Add an MCP server, or a copy of the hooks in a settings file",
		Long: `A server is tried once, and added only if it answers. In its arguments, --env and --header,
${NAME} stands for a variable of the environment, and ${workspace} for the working directory of each run.`,
		Example: `  dsh plugin add files -- mcp-server-filesystem '${workspace}'
  dsh plugin add tracker --url https://tracker.example.com/mcp --header 'Authorization: Bearer ${TRACKER_TOKEN}'
  dsh plugin add checks --hooks .claude/settings.json`,
		Args: cobra.MinimumNArgs(1),
		RunE: func(_ *cobra.Command, args []string) error {
			if (len(args) > 1) == (server.URL != "" || hookFile != "") {
				return errors.New("give one of --url, --hooks, or a command after --")
			} else if hookFile != "" {
				return addHooks(launch, args[0], hookFile)
			}
			var envErr, headerErr error
			server.Env, envErr = pairs(env, "=")
			server.Headers, headerErr = pairs(headers, ":")
			if err := cmp.Or(envErr, headerErr); err != nil {
				return err
			}
			return addServer(launch, args[0], server, args[1:])
		},
	}
	cmd.Flags().StringVar(&server.URL, "url", "", "the address of a server that speaks streamable HTTP")
	cmd.Flags().StringArrayVar(&headers, "header", nil, "a `Name: value` to send it; may be repeated")
	cmd.Flags().StringArrayVar(&env, "env", nil, "a `NAME=value` for the command; may be repeated")
	cmd.Flags().StringVar(&hookFile, "hooks", "", "a JSON `file` with hooks in Claude Code's dialect")
	for _, flag := range []string{"url", "header", "env"} {
		cmd.MarkFlagsMutuallyExclusive("hooks", flag)
	}
	return cmd
}

func pairs(entries []string, separator string) (all map[string]string, _ error) {
	for _, entry := range entries {
		name, value, ok := strings.Cut(entry, separator)
		if !ok || name == "" {
			return nil, fmt.Errorf("each --env and --header needs a name, then %q, then a value", separator)
		} else if all == nil {
			all = map[string]string{}
		}
		all[name] = strings.TrimSpace(value)
	}
	return all, nil
}

func addHooks(launch *app.Launch, name, file string) error {
	set, err := hooks.Load(file, warn)
	if err == nil {
		err = launch.Install(name, "hooks", app.HookSettings{Hooks: set})
	}
	if err != nil {
		return err
	}
	return printText(fmt.Sprintf("Added %s. Its hooks run in every workspace, outside the sandbox.\n", name))
}

func addServer(launch *app.Launch, name string, server app.MCPSettings, argv []string) error {
	if len(argv) > 0 {
		if server.Command, server.Args = argv[0], argv[1:]; strings.Contains(server.Command, "/") && !filepath.IsAbs(server.Command) {
			server.Command = filepath.Join(launch.Dir, server.Command)
		}
	}
	if err := cmp.Or(server.Check(), os.MkdirAll(launch.Home, 0o700)); err != nil {
		return err
	}
	client, err := server.Client(launch, name, launch.Dir, launch.Env.ForChildren(nil, func(string, string) bool { return false }))
	if err != nil {
		return err
	}
	defer client.Close()
	listing, err := client.List(cancelOnSignal())
	if err != nil && len(argv) > 0 {
		return fmt.Errorf("%s was not added: %w. Servers start in %s, so give whole paths", name, err, launch.Home)
	} else if err != nil {
		return fmt.Errorf("%s was not added: %w", name, err)
	}
	if err := launch.Install(name, "mcp", server); err != nil {
		return err
	}
	return printText(fmt.Sprintf("Added %s, with %d tools. They run outside the sandbox.\n", name, len(listing)))
}

// listPlugins leaves out headers and variables, which may hold secrets.
func listPlugins(launch *app.Launch) error {
	installed, err := launch.Installed()
	if err == nil && installed == nil {
		warn("the profile has no plugins")
	}
	for _, p := range installed {
		var settings struct {
			app.MCPSettings  `yaml:",inline"`
			app.HookSettings `yaml:",inline"`
		}
		err = errors.Join(err, p.Config.Decode(&settings))
		what := slices.Concat([]string{settings.URL + settings.Command + settings.ConfigPath}, settings.Args, slices.Sorted(maps.Keys(settings.Hooks)))
		err = errors.Join(err, printText(fmt.Sprintf("%s\t%s\t%s\n", p.Name, p.Plugin, strings.TrimSpace(strings.Join(what, " ")))))
	}
	return err
}
