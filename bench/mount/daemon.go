//go:build linux

package main

import (
	"context"
	"fmt"
	"os"
	"path/filepath"
	"strings"
	"time"
)

// readersScript starts $1 processes, two at a time, each of which opens one file and exits.
const readersScript = `for half in 1 2; do
	perl -e '@files = split "\n", do { local $/; <STDIN> };
		for (1 .. $ARGV[0] / 2) { if (fork) { wait } else { open F, $files[$_ % @files]; kill "KILL", $$ } }
	' $1 < "$BASE/some" &
done; wait`

// process is the folder of a process in /proc.
type process string

func (s *subject) daemon(ctx context.Context) (process, error) {
	pid, err := s.shell(ctx, `dshfs status --json | grep -m1 -oP '"pid": \K\d+'`)
	return process("/proc/" + strings.TrimSpace(pid)), err
}

// mebibytes returns a field of the process's status, such as VmRSS.
func (p process) mebibytes(field string) (size int) {
	status, _ := os.ReadFile(string(p) + "/status")
	_, rest, _ := strings.Cut(string(status), field+":")
	_, _ = fmt.Sscan(rest, &size)
	return size >> 10
}

func (p process) cpu() (total time.Duration) {
	if p == "" {
		return 0
	}
	threads, _ := filepath.Glob(string(p) + "/task/*/schedstat")
	for _, thread := range threads {
		var used time.Duration
		line, _ := os.ReadFile(thread)
		_, _ = fmt.Sscan(string(line), &used)
		total += used
	}
	return total
}

// watchDaemon reports the daemon's memory as readers come and go, and its CPU when they have gone.
func watchDaemon(ctx context.Context, s *subject, o options) error {
	daemon, err := s.daemon(ctx)
	if err != nil {
		return err
	}
	fmt.Println("| After | Resident MiB |\n|---|--:|")
	fmt.Printf("| mounting | %d |\n", daemon.mebibytes("VmRSS"))
	if _, err := s.shell(ctx, `git status; "$BENCH" read "$BASE/all"`); err != nil {
		return err
	}
	fmt.Printf("| reading every file | %d |\n", daemon.mebibytes("VmRSS"))
	const stages = 5
	for stage := range stages {
		if _, err := s.shell(ctx, readersScript, fmt.Sprint(o.readers/stages)); err != nil {
			return err
		}
		fmt.Printf("| %d readers | %d |\n", (stage+1)*o.readers/stages, daemon.mebibytes("VmRSS"))
	}
	time.Sleep(3 * time.Second)
	before := daemon.cpu()
	time.Sleep(10 * time.Second)
	idle := milliseconds(daemon.cpu() - before)
	fmt.Printf("\nPeak: %d MiB. CPU in 10 idle seconds: %.2f ms\n", daemon.mebibytes("VmHWM"), idle)
	return nil
}
