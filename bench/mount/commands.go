//go:build linux

package main

import (
	"context"
	"fmt"
	"os/exec"
	"slices"
	"strings"
	"time"
)

// historyScript makes $1 changes: a hundredth of them to the file hot, which gains a line each time,
// and the rest over 1,000 others.
const historyScript = `mkdir small; for i in $(seq 1000); do seq 100 > small/$i; done; seq 100 > hot
git add small hot; git commit -qm small
for i in $(seq $(($1 * 99 / 100000))); do ls -d small/*; done > "$BASE/many"; "$BENCH" save "$BASE/many"
yes hot | head -$(($1 / 100)) > "$BASE/many"; "$BENCH" save "$BASE/many"
cat small/1; setsid -w sh -c 'echo other >> small/1'; ! echo stale > small/1`

var commands = []string{
	"stat small/1", "why small/1", "hook --text", "log small/1", "blame small/1", "show small/1@50",
	"log -n 20", "status", "log hot", "blame hot",
}

// timeCommands times dshfs's own commands on a workspace with a long history.
func timeCommands(ctx context.Context, s *subject, o options) error {
	if _, err := s.shell(ctx, historyScript, fmt.Sprint(o.changes)); err != nil {
		return err
	}
	mounted, unmounted := map[string][]time.Duration{}, map[string][]time.Duration{}
	timeAll := func(times map[string][]time.Duration) error {
		for _, command := range commands {
			cmd := exec.CommandContext(ctx, o.dshfs, strings.Fields(command)...)
			cmd.Dir = s.dir
			start := time.Now()
			if err := cmd.Run(); err != nil {
				return fmt.Errorf("dshfs %s: %w", command, err)
			}
			times[command] = append(times[command], time.Since(start))
		}
		return nil
	}
	for range o.rounds {
		if err := s.unmount(); err != nil {
			return err
		}
		if err := timeAll(unmounted); err != nil {
			return err
		}
		start := time.Now()
		if err := s.mount(ctx); err != nil {
			return err
		}
		unmounted["mount"] = append(unmounted["mount"], time.Since(start))
		if err := timeAll(mounted); err != nil {
			return err
		}
	}
	fmt.Printf("| ms, after %d changes | mounted | not mounted |\n|---|--:|--:|\n", o.changes)
	fmt.Printf("| `mount` | | %.0f |\n", milliseconds(median(unmounted["mount"])))
	for _, command := range commands {
		fmt.Printf("| `%s` | %.1f | %.1f |\n",
			command, milliseconds(median(mounted[command])), milliseconds(median(unmounted[command])))
	}
	return nil
}

func median(times []time.Duration) time.Duration {
	return slices.Sorted(slices.Values(times))[len(times)/2]
}

func milliseconds(d time.Duration) float64 { return d.Seconds() * 1000 }
