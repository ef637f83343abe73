//go:build linux

// Command commands times dshfs's commands from exec to exit, in a workspace of the usual size and in one of ten
// times that. Beside each it times git's nearest equivalent, in a copy of the workspace on the plain disk.
//
//	go run ./bench/commands
//	go run ./bench/commands -only diff,commit -files 3000 -changed 3000 -scales 1
//	go run ./bench/commands -worktrees npm,pnpm
//
// The last sets agents in views beside agents in worktrees instead. It installs a JavaScript project's packages
// from the npm registry, and needs those package managers.
package main

import (
	"context"
	"errors"
	"flag"
	"fmt"
	"os"
	"os/exec"
	"os/signal"
	"path/filepath"
	"slices"
	"strconv"
	"strings"
	"syscall"
)

// bench is one run. All that it writes is in dir.
type bench struct {
	ctx context.Context
	dir string
	// binary is the dshfs to time. If it is empty, one is built.
	binary string

	only, scales, managers         []string
	rounds, files, changed, agents int
}

func main() {
	b := &bench{scales: []string{"1", "10"}}
	listFlag(&b.only, "only",
		"time only these `commands`: view, first-view, hook, diff, commit, undo, restore, resolve, lsp, page")
	listFlag(&b.scales, "scales", "the `multiples` of -files and -changed to time (default 1,10)")
	flag.IntVar(&b.files, "files", 3000, "tracked files, and records in the journal")
	flag.IntVar(&b.changed, "changed", 30, "files with uncommitted changes")
	flag.IntVar(&b.rounds, "rounds", 3, "runs for each median; with 0, the workspaces are only prepared")
	flag.StringVar(&b.dir, "keep", "", "keep the workspaces in this `folder`, and use those that it has already")
	flag.StringVar(&b.binary, "dshfs", "", "time this `program`, and build none")
	listFlag(&b.managers, "worktrees", "compare views with worktrees instead, with these package `managers`: npm, pnpm")
	flag.IntVar(&b.agents, "agents", 8, "how many agents -worktrees runs")
	flag.Parse()
	if err := b.run(); err != nil {
		fmt.Fprintln(os.Stderr, "commands:", err)
		os.Exit(1)
	}
}

func listFlag(list *[]string, name, usage string) {
	flag.Func(name, usage, func(value string) error {
		*list = strings.Split(value, ",")
		return nil
	})
}

func (b *bench) run() (err error) {
	var stop func()
	b.ctx, stop = signal.NotifyContext(context.Background(), os.Interrupt, syscall.SIGTERM)
	defer stop()
	if b.dir == "" {
		// /tmp is often in memory, where a sync costs nothing.
		if b.dir, err = os.MkdirTemp("/var/tmp", "dshfs-commands-"); err != nil {
			return err
		}
		defer os.RemoveAll(b.dir)
	}
	if b.dir, err = filepath.Abs(b.dir); err != nil {
		return err
	}
	if err := b.install(); err != nil {
		return err
	}
	if b.managers == nil {
		return b.timeCommands()
	}
	for _, manager := range b.managers {
		if err := b.compareWithWorktrees(manager); err != nil {
			return err
		}
	}
	return nil
}

// install puts dshfs on the PATH of the run's commands.
func (b *bench) install() error {
	cmd := exec.Command("go", "build", "-o", b.path("bin/dshfs"), "github.com/dshfs/dshfs/cmd/dshfs")
	cmd.Env = append(os.Environ(), "CGO_ENABLED=0") // as released: a program that links libc starts more slowly
	if b.binary != "" {
		cmd = exec.Command("install", "-D", b.binary, b.path("bin/dshfs"))
	}
	if output, err := cmd.CombinedOutput(); err != nil {
		return fmt.Errorf("%s: %w\n%s", cmd, err, output)
	}
	return nil
}

// timeCommands prints a table with a row for each command, and two columns for each scale.
func (b *bench) timeCommands() error {
	chosen, err := choose(b.only)
	if err != nil {
		return err
	}
	table := []string{"| Median, in ms | git's nearest |", "|---|---|"}
	for _, r := range chosen {
		table = append(table, fmt.Sprintf("| %s | %s |", r.title, r.gitTitle))
	}
	for _, text := range b.scales {
		scale, err := strconv.Atoi(text)
		if err != nil {
			return err
		}
		w, err := b.prepare(scale*b.files, scale*b.changed)
		if err != nil {
			return err
		}
		if b.rounds == 0 {
			continue
		}
		table[0] += fmt.Sprintf(" %d files, %d changed | git |", w.files, w.changed)
		table[1] += "--:|--:|"
		for i, r := range chosen {
			cells, err := w.measure(r)
			if err != nil {
				return fmt.Errorf("%s: %w", r.title, err)
			}
			table[2+i] += cells
		}
	}
	if b.rounds > 0 {
		fmt.Println(strings.Join(table, "\n"))
	}
	return nil
}

func (b *bench) path(name string) string { return filepath.Join(b.dir, name) }

// command prepares a program with the run's own dshfs, caches and git settings.
func (b *bench) command(dir string, args ...string) *exec.Cmd {
	if args[0] == "dshfs" {
		args = append([]string{b.path("bin/dshfs")}, args[1:]...)
	}
	cmd := exec.CommandContext(b.ctx, args[0], args[1:]...)
	cmd.Dir = dir
	cmd.Env = append(os.Environ(), "PWD="+dir, "PATH="+b.path("bin")+":"+os.Getenv("PATH"),
		"XDG_CACHE_HOME="+b.path("cache"), "npm_config_cache="+b.path("npm"), "npm_config_store_dir="+b.path("store"),
		"npm_config_audit=false", "npm_config_update_notifier=false", "GIT_CONFIG_GLOBAL="+os.DevNull,
		"GIT_AUTHOR_NAME=bench", "GIT_AUTHOR_EMAIL=bench@example.com",
		"GIT_COMMITTER_NAME=bench", "GIT_COMMITTER_EMAIL=bench@example.com")
	return cmd
}

func (b *bench) sh(dir, script string, args ...string) (string, error) {
	output, err := b.command(dir, append([]string{"bash", "-ec", script, "bash"}, args...)...).CombinedOutput()
	if err != nil {
		err = fmt.Errorf("%s: %w\n%s", script, err, output)
	}
	return string(output), err
}

// mounted runs do while dir is mounted.
func (b *bench) mounted(dir string, do func() error) error {
	if _, err := b.sh("/", `dshfs mount "$1"`, dir); err != nil {
		return err
	}
	err := do()
	// This has no context, since it must also run after Ctrl-C.
	output, unmountErr := exec.Command(b.path("bin/dshfs"), "unmount", "--lazy", dir).CombinedOutput()
	if unmountErr != nil {
		return errors.Join(err, fmt.Errorf("unmount: %s", output))
	}
	return err
}

func writeFiles(dir string, files map[string]string) error {
	for name, content := range files {
		name = filepath.Join(dir, name)
		if err := os.MkdirAll(filepath.Dir(name), 0o755); err != nil {
			return err
		}
		if err := os.WriteFile(name, []byte(content), 0o644); err != nil {
			return err
		}
	}
	return nil
}

func median(values []float64) float64 { return slices.Sorted(slices.Values(values))[len(values)/2] }
