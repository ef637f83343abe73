package main

import (
	"cmp"
	"errors"
	"os"
	"path/filepath"
	"runtime/debug"
	"slices"

	"github.com/spf13/cobra"

	"github.com/dshfs/dshfs/agent/app"
	"github.com/dshfs/dshfs/agent/config"
)

type runFlags struct {
	resume             string
	latest, dump, json bool
	quiet, plan        bool
	planGiven          bool
}

func newRoot(env config.Env) *cobra.Command {
	launch := &app.Launch{Env: env, Warn: warn}
	var f runFlags
	root := &cobra.Command{
		Use:   "dsh [flags] [TASK...]",
		Short: "A coding agent that never overwrites what it has not seen",
		Long: `dsh does a task in the current directory, prints its answer on stdout and its
progress on stderr. With no TASK it opens its terminal interface, or in a pipe
reads the task from stdin, as it does after a last -.
It needs DEEPSEEK_API_KEY, or --model PROVIDER/NAME and that provider's usual key
variable. On a terminal it asks for a key that is missing.

Exit status: 0 if the task ran to its end, 128+N after signal N, and otherwise 1.`,
		Example: `  dsh "fix the failing test"
  git diff | dsh --permission read-only "review this change:" -
  dsh --model anthropic/claude-sonnet-5 "explain main.go"
  dsh --continue "now add a changelog entry"`,
		Args: cobra.ArbitraryArgs, Version: version(), SilenceUsage: true, SilenceErrors: true,
		CompletionOptions: cobra.CompletionOptions{DisableDefaultCmd: true},
		PersistentPreRunE: func(*cobra.Command, []string) (err error) {
			if launch.Home, err = env.Home(); err != nil {
				return err
			}
			launch.Dir, err = workingDir()
			return err
		},
		RunE: func(cmd *cobra.Command, args []string) error {
			if f.dump || launch.DefaultsOnly {
				return dumpConfig(launch, args)
			}
			if cmd.Flags().Changed("resume") && f.resume == "" {
				return errors.New("--resume needs a session id")
			}
			f.planGiven = cmd.Flags().Changed("plan")
			run := func() error { return runProfile(cmd, launch, f, args) }
			if slices.Contains(args, "-") {
				return run() // a second run could not read the task again
			}
			return askingForKey(launch, run)
		},
	}
	flags := root.Flags()
	flags.SetInterspersed(false) // a task may hold words that start with a dash
	addLayerFlags(root, launch)
	addAgentFlags(root, launch)
	flags.BoolVar(&f.plan, "plan", false,
		"change nothing until a plan is approved; --plan=false ends that for a resumed session")
	flags.StringVar(&launch.Actor, "as", "", "the `name` that dshfs credits with the changes")
	flags.StringVarP(&f.resume, "resume", "r", "", "carry on the session whose `id` starts so")
	flags.BoolVarP(&f.latest, "continue", "c", false, "carry on this directory's latest session")
	flags.BoolVar(&f.json, "json", false, "print the log's events, one a line, in place of the answer")
	flags.BoolVarP(&f.quiet, "quiet", "q", false, "print no progress")
	flags.BoolVar(&f.dump, "dump-config", false, "print the composed configuration")
	flags.BoolVar(&launch.DefaultsOnly, "dump-default-config", false, "print it without your own layers")
	flags.BoolP("version", "V", false, "print the version")
	root.MarkFlagsMutuallyExclusive("resume", "continue")
	root.MarkFlagsMutuallyExclusive("dump-config", "dump-default-config")
	root.MarkFlagsMutuallyExclusive("patch", "dump-default-config")
	root.AddCommand(
		newSessions(launch), newCost(launch), newTeam(launch), newPlugin(launch), newWeb(launch), newACP(launch))

	// Unquoted, a task may start with, or hold, a word that is also a command.
	root.TraverseChildren = true
	root.SetHelpCommand(&cobra.Command{Use: "", Hidden: true})
	return root
}

func addLayerFlags(cmd *cobra.Command, launch *app.Launch) {
	cmd.Flags().StringVar(&launch.Profile, "profile", config.DefaultProfile, "the profile's `name`")
	cmd.Flags().StringVar(&launch.Preset, "preset", "",
		"standard (the default), code, cordis, lean, minimal, or one of your own")
	cmd.Flags().StringArrayVar(&launch.Patches, "patch", nil, "a patch `file` to apply last; may be repeated")
}

func addAgentFlags(cmd *cobra.Command, launch *app.Launch) {
	cmd.Flags().StringVarP(&launch.Model, "model", "m", "",
		"the `model`, such as openai/gpt-5.5, gemini or ollama/qwen3; with no provider, one of DeepSeek's")
	cmd.Flags().StringVar((*string)(&launch.Mode), "permission", "",
		"read-only, workspace-write (the default) or danger-full-access")
	cmd.Flags().BoolVar(&launch.Merge, "merge", false, "let a stale edit land if it touches other lines")
}

func version() string {
	if info, ok := debug.ReadBuildInfo(); ok {
		return cmp.Or(info.Main.Version, "(devel)")
	}
	return "(devel)"
}

func workingDir() (string, error) {
	dir, err := os.Getwd()
	if err != nil {
		return "", err
	}
	return filepath.EvalSymlinks(dir)
}

func dumpConfig(launch *app.Launch, args []string) error {
	if len(args) > 0 {
		return errors.New("dumping the configuration takes no task")
	}
	composition, err := launch.Compose()
	if err != nil {
		return err
	}
	return composition.Dump(os.Stdout)
}
