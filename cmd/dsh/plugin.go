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
	"github.com/dshfs/dshfs/internal/agent/core/hooks"
)

// plugins is the folder of installed plugins that a `dsh plugin` command works on.
type plugins struct {
	launch  *app.Launch
	profile string
	config.PluginDir
}

func newPlugin(launch *app.Launch) *cobra.Command {
	p := &plugins{launch: launch}
	cmd := &cobra.Command{
		Use: "plugin", Short: "Add, list and remove MCP servers and hooks", Args: cobra.NoArgs,
		RunE: func(cmd *cobra.Command, _ []string) error { return cmd.Help() },
		PersistentPreRunE: func(cmd *cobra.Command, args []string) (err error) {
			root := cmd.Root()
			if root.Flags().Changed("profile") {
				p.profile = cmp.Or(p.profile, launch.Profile)
			}
			if err := root.PersistentPreRunE(cmd, args); err != nil {
				return err
			}
			p.PluginDir, err = config.PluginDirOf(launch.Home, p.profile)
			return err
		},
	}
	cmd.PersistentFlags().StringVar(&p.profile, "profile", "",
		"the profile's `name`; without it, the plugins that every profile has")
	cmd.AddCommand(p.newAdd(), &cobra.Command{
		Use: "list", Short: "List the plugins", Args: cobra.NoArgs,
		RunE: func(*cobra.Command, []string) error { return p.list() },
	}, &cobra.Command{
		Use: "remove NAME", Short: "Remove a plugin", Args: cobra.ExactArgs(1),
		RunE: func(_ *cobra.Command, args []string) error { return p.Uninstall(args[0]) },
	})
	return cmd
}

func (p *plugins) newAdd() *cobra.Command {
	var server app.MCPSettings
	var hookFile string
	var unconfined bool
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
			hasCommand := len(args) > 1
			hasFlag := server.URL != "" || hookFile != ""
			if hasCommand == hasFlag {
				return errors.New("give one of --url, --hooks, or a command after --")
			}
			if hookFile != "" {
				return p.addHooks(args[0], hookFile, unconfined)
			}
			var envErr, headerErr error
			server.Env, envErr = pairs(env, "=")
			server.Headers, headerErr = pairs(headers, ":")
			if err := cmp.Or(envErr, headerErr); err != nil {
				return err
			}
			return p.addServer(args[0], server, args[1:])
		},
	}
	cmd.Flags().StringVar(&server.URL, "url", "", "the address of a server that speaks streamable HTTP")
	cmd.Flags().StringArrayVar(&headers, "header", nil, "a `Name: value` to send it; may be repeated")
	cmd.Flags().StringArrayVar(&env, "env", nil, "a `NAME=value` for the command; may be repeated")
	cmd.Flags().BoolVar(&server.TrustReadOnly, "trust-read-only", false,
		"believe the server about which of its tools change nothing")
	cmd.Flags().StringVar(&hookFile, "hooks", "", "a JSON `file` with hooks in Claude Code's dialect")
	cmd.Flags().BoolVar(&unconfined, "unconfined", false, "run the hooks outside the sandbox")
	for _, flag := range []string{"url", "header", "env", "trust-read-only"} {
		cmd.MarkFlagsMutuallyExclusive("hooks", flag)
	}
	return cmd
}

func pairs(entries []string, separator string) (all map[string]string, _ error) {
	for _, entry := range entries {
		name, value, ok := strings.Cut(entry, separator)
		if !ok || name == "" {
			return nil, fmt.Errorf("each --env and --header needs a name, then %q, then a value", separator)
		}
		if all == nil {
			all = map[string]string{}
		}
		all[name] = strings.TrimSpace(value)
	}
	return all, nil
}

func (p *plugins) addHooks(name, file string, unconfined bool) error {
	set, err := hooks.Load(file, warn)
	if err == nil {
		err = p.Install(name, "hooks", app.HookSettings{Hooks: set, Unconfined: unconfined})
	}
	if err != nil {
		return err
	}
	where := "inside"
	if unconfined {
		where = "outside"
	}
	return printText(fmt.Sprintf("Added %s. Its hooks run in every workspace, %s the sandbox.\n", name, where))
}

func (p *plugins) addServer(name string, server app.MCPSettings, argv []string) error {
	launch := p.launch
	if len(argv) > 0 {
		server.Command, server.Args = argv[0], argv[1:]
		if strings.Contains(server.Command, "/") && !filepath.IsAbs(server.Command) {
			server.Command = filepath.Join(launch.Dir, server.Command)
		}
	}
	if err := server.Check(); err != nil {
		return err
	}
	if err := os.MkdirAll(launch.Home, 0o700); err != nil { // the server starts there
		return err
	}
	env := launch.Env.ForChildren(nil, func(string, string) bool { return false })
	client, err := server.Client(launch, name, launch.Dir, env)
	if err != nil {
		return err
	}
	defer client.Close()
	listing, err := client.List(cancelOnSignal())
	if err != nil && len(argv) > 0 {
		return fmt.Errorf("%s was not added: %w. Servers start in %s, so give whole paths", name, err, launch.Home)
	}
	if err != nil {
		return fmt.Errorf("%s was not added: %w", name, err)
	}
	if err := p.Install(name, "mcp", server); err != nil {
		return err
	}
	return printText(fmt.Sprintf("Added %s, with %d tools. "+
		"They run outside the sandbox, unless the server is a file of the workspace.\n", name, len(listing)))
}

// list leaves out headers and variables, which may hold secrets.
func (p *plugins) list() error {
	installed, err := p.Installed()
	if err == nil && installed == nil {
		warn("no plugins in " + string(p.PluginDir))
	}
	for _, one := range installed {
		var settings struct {
			app.MCPSettings  `yaml:",inline"`
			app.HookSettings `yaml:",inline"`
		}
		err = errors.Join(err, one.Config.Decode(&settings))
		source := settings.URL + settings.Command + settings.ConfigPath // at most one is set
		words := slices.Concat([]string{source}, settings.Args, slices.Sorted(maps.Keys(settings.Hooks)))
		line := fmt.Sprintf("%s\t%s\t%s\n", one.Name, one.Plugin, strings.TrimSpace(strings.Join(words, " ")))
		err = errors.Join(err, printText(line))
	}
	return err
}
