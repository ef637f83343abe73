//go:build linux

package main

import (
	"context"
	"errors"
	"fmt"
	"os"
	"os/exec"
	"os/signal"
	"path/filepath"
	"strings"
	"syscall"

	"github.com/spf13/cobra"

	"github.com/dshfs/dshfs/fusefs"
	"github.com/dshfs/dshfs/identity"
)

const (
	demoWorkers = 4
	demoRounds  = 50

	// demoWorker adds lines to a list the careless way, and tries again if a write fails.
	demoWorker = `i=0
while [ $i -lt "$2" ]; do
	list=$(cat list.txt) && printf '%s\n%s\n' "$list" "worker $1, line $i" > list.txt && i=$((i + 1))
done 2>/dev/null`

	demoRefusal = `old=$(cat todo.txt)
"$1" run --as bob -- sed -i 's/write the docs/write the docs (done)/' todo.txt
printf '%s\nship it\n' "$old" > todo.txt`
)

func demoCommand() *cobra.Command {
	return &cobra.Command{
		Use:   "demo",
		Short: "Race real processes without and with the guard, in a scratch folder",
		Args:  cobra.NoArgs,
		RunE: func(cmd *cobra.Command, _ []string) error {
			ctx, stop := signal.NotifyContext(cmd.Context(), os.Interrupt, syscall.SIGTERM, syscall.SIGPIPE)
			defer stop()
			return demo(ctx)
		},
	}
}

func demo(ctx context.Context) (err error) {
	if err := fusefs.CheckFUSE(false); err != nil {
		return err
	}
	scratch, err := os.MkdirTemp("", "dshfs-demo-")
	if err != nil {
		return err
	}
	defer os.RemoveAll(scratch)
	if scratch, err = resolve(scratch); err != nil {
		return err
	}
	fmt.Printf("%d shell scripts each add %d lines to one file: read it, add a line, write it back.\n\n",
		demoWorkers, demoRounds)
	if err := race(ctx, scratch, "Without the guard:"); err != nil {
		return err
	}
	if err := startDaemon(fusefs.Options{Dir: scratch, Mountpoint: scratch}); err != nil {
		return err
	}
	defer func() {
		if busy := unmount(scratch, false); busy != nil {
			err = errors.Join(err, unmount(scratch, true))
		}
	}()
	if err := race(ctx, scratch, "With the guard:"); err != nil {
		return err
	}
	return showRefusal(ctx, scratch)
}

func race(ctx context.Context, dir, title string) error {
	list := filepath.Join(dir, "list.txt")
	if err := os.WriteFile(list, []byte("lines:\n"), 0o666); err != nil {
		return err
	}
	var workers []*exec.Cmd
	var errs []error
	for n := range demoWorkers {
		worker := exec.CommandContext(ctx, "sh", "-c", demoWorker, "sh", fmt.Sprint(n+1), fmt.Sprint(demoRounds))
		// Whoever runs the demo may be an agent, and the workers are not.
		worker.Env = append(os.Environ(), identity.Label{Actor: identity.User}.Environ())
		worker.Dir = dir
		workers = append(workers, worker)
		errs = append(errs, worker.Start())
	}
	for _, worker := range workers {
		errs = append(errs, worker.Wait())
	}
	content, err := os.ReadFile(list)
	if err := errors.Join(append(errs, err)...); err != nil {
		return err
	}
	written, left := demoWorkers*demoRounds, strings.Count(string(content), "worker ")
	fmt.Printf("  %-18s %d writes succeeded, %3d lines are there, %3d lost\n", title, written, left, written-left)
	return nil
}

func showRefusal(ctx context.Context, dir string) error {
	self, err := os.Executable()
	if err != nil {
		return err
	}
	const todo = "fix the bug\nwrite the docs\n"
	if err := os.WriteFile(filepath.Join(dir, "todo.txt"), []byte(todo), 0o666); err != nil {
		return err
	}
	dshfs := func(args ...string) error {
		cmd := exec.CommandContext(ctx, self, args...)
		cmd.Dir, cmd.Stdout, cmd.Stderr = dir, os.Stdout, os.Stdout
		return cmd.Run()
	}
	fmt.Print("\nAgent alice reads todo.txt. Agent bob changes it. alice writes back her old copy:\n\n")
	if err := dshfs("run", "--as", "alice", "--", "sh", "-c", demoRefusal, "sh", self); err == nil {
		return errors.New("the stale write was not refused")
	}
	fmt.Print("\n$ dshfs why\n")
	return dshfs("why", "--no-pager")
}
