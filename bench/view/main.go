//go:build linux

// Command viewbench sets agents in views beside agents in worktrees, and times a view's start.
// It installs a JavaScript project's packages from the npm registry, and needs npm and pnpm.
//
//	go run ./bench/view
package main

import (
	"context"
	"flag"
	"fmt"
	"os"
	"os/exec"
	"os/signal"
	"path/filepath"
	"slices"
	"strings"
	"syscall"
)

// bench is one run, in a scratch folder.
type bench struct {
	ctx                   context.Context
	dir                   string
	agents, rounds, files int
}

func main() {
	b := &bench{}
	parts := flag.String("parts", "start,npm,pnpm", "what to measure")
	flag.StringVar(&b.dir, "dir", "/var/tmp", "where to put the trees")
	flag.IntVar(&b.agents, "agents", 8, "how many agents, and worktrees")
	flag.IntVar(&b.rounds, "rounds", 3, "rounds for each median; a view's start gets 7 times as many")
	flag.IntVar(&b.files, "files", 11000, "size of the tree in which a view's start is timed")
	flag.Parse()
	if err := b.run(strings.Split(*parts, ",")); err != nil {
		fmt.Fprintln(os.Stderr, "viewbench:", err)
		os.Exit(1)
	}
}

func (b *bench) run(parts []string) (err error) {
	if b.agents < 1 || b.rounds < 1 || b.files < 100 {
		return fmt.Errorf("it takes at least one agent, one round and 100 files")
	}
	var stop func()
	b.ctx, stop = signal.NotifyContext(context.Background(), os.Interrupt, syscall.SIGTERM)
	defer stop()
	if b.dir, err = os.MkdirTemp(b.dir, "dshfs-viewbench-"); err != nil {
		return err
	}
	defer os.RemoveAll(b.dir)
	build := exec.Command("go", "build", "-o", b.path("bin")+"/", "github.com/dshfs/dshfs/cmd/dshfs")
	if output, err := build.CombinedOutput(); err != nil {
		return fmt.Errorf("building dshfs: %w\n%s", err, output)
	}
	for _, part := range parts {
		switch part {
		case "start":
			err = b.timeStart()
		case "npm", "pnpm":
			err = b.compare(part)
		default:
			err = fmt.Errorf("there is no part %q", part)
		}
		if err != nil {
			return err
		}
	}
	return nil
}

func (b *bench) path(name string) string { return filepath.Join(b.dir, name) }

// command prepares a program with caches of the run's own.
func (b *bench) command(dir string, args ...string) *exec.Cmd {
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
	if output, failure := exec.Command(b.path("bin/dshfs"), "unmount", "--lazy", dir).CombinedOutput(); failure != nil {
		return fmt.Errorf("unmount: %s", output)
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
