//go:build linux

// Command bench times repository work on the plain disk, on dshfs and on other
// FUSE mirrors. Subjects take turns, and only medians of one run are compared.
//
//	go run ./bench/mount
package main

import (
	"context"
	"errors"
	"flag"
	"fmt"
	"os"
	"os/signal"
	"regexp"
	"syscall"
	"time"
)

type options struct {
	files, rounds, changes, readers int
	workloads                       *regexp.Regexp
	subjects                        *regexp.Regexp
	peers                           []string
	cold, writes                    bool
	dshfs, dir                      string
}

func main() {
	if len(os.Args) > 1 && helpers[os.Args[1]] != nil {
		exitOn(helpers[os.Args[1]](os.Args[2:]))
		return
	}
	o := options{workloads: regexp.MustCompile(""), subjects: regexp.MustCompile("")}
	flag.IntVar(&o.files, "files", 0, "size of the tree; 0 is Go's source as it is")
	flag.IntVar(&o.rounds, "rounds", 5, "rounds for each median")
	flag.IntVar(&o.changes, "changes", 0, "instead, time dshfs's commands after this many changes")
	flag.IntVar(&o.readers, "readers", 0, "instead, watch the daemon's memory over this many short-lived readers")
	flag.BoolVar(&o.writes, "writes", false, "instead, time durable writes through the Go library")
	flag.BoolVar(&o.cold, "cold", false, "mount afresh before each measurement; the disk's own cache stays warm")
	flag.StringVar(&o.dshfs, "dshfs", "", "the dshfs to measure; by default it is built")
	flag.StringVar(&o.dir, "dir", "/var/tmp", "where to put the trees")
	flag.TextVar(o.workloads, "workloads", o.workloads, "only workloads that match this")
	flag.TextVar(o.subjects, "subjects", o.subjects, "only peers that match this")
	flag.Func("peer", "another peer, as NAME=COMMAND, which mounts $1 at $2 and returns", func(peer string) error {
		o.peers = append(o.peers, peer)
		return nil
	})
	flag.Parse()
	ctx, stop := signal.NotifyContext(context.Background(), os.Interrupt, syscall.SIGTERM)
	defer stop()
	exitOn(run(ctx, o))
}

func exitOn(err error) {
	if err != nil {
		fmt.Fprintln(os.Stderr, "bench:", err)
		os.Exit(1)
	}
}

func run(ctx context.Context, o options) (err error) {
	base, err := os.MkdirTemp(o.dir, "dshfs-bench-")
	if err != nil {
		return err
	}
	if o.changes > 0 || o.writes {
		o.files = 1000
	}
	if o.changes > 0 || o.writes || o.readers > 0 {
		o.subjects = regexp.MustCompile("^$")
	}
	subjects, err := setUp(ctx, base, &o)
	defer func() {
		var unmounted error
		for _, s := range subjects {
			unmounted = errors.Join(unmounted, s.unmount())
		}
		err = errors.Join(err, unmounted)
		if unmounted == nil {
			os.RemoveAll(base)
		}
	}()
	switch {
	case err != nil:
		return err
	case o.changes > 0:
		return timeCommands(ctx, subjects[1], o)
	case o.writes:
		return timeWrites(ctx, subjects, o)
	case o.readers > 0:
		return watchDaemon(ctx, subjects[1], o)
	}
	table := newTable(subjects)
	for _, w := range workloads {
		if !o.workloads.MatchString(w.name) || w.needsGo && o.files != 0 {
			continue
		}
		medians, err := measure(ctx, w, subjects, o)
		if err != nil {
			return fmt.Errorf("%s: %w", w.name, err)
		}
		table.row(w.name, medians)
	}
	table.end()
	daemon, err := subjects[1].daemon(ctx)
	fmt.Printf("Peak memory of the dshfs daemon: %d MiB\n", daemon.mebibytes("VmHWM"))
	return err
}

// measure returns each subject's medians. Round 0 only warms up, and checks that all give one result.
func measure(ctx context.Context, w workload, subjects []*subject, o options) (medians []sample, err error) {
	times, cpu := make([][]time.Duration, len(subjects)), make([][]time.Duration, len(subjects))
	var want string
	for round := range o.rounds + 1 {
		for turn := range subjects {
			i := (round + turn) % len(subjects)
			run, err := subjects[i].run(ctx, w, o.cold)
			switch {
			case err != nil:
				return nil, fmt.Errorf("%s: %w", subjects[i].name, err)
			case round > 0:
				times[i], cpu[i] = append(times[i], run.took), append(cpu[i], run.daemonCPU)
			case i == 0:
				want = run.result
			case run.result != want:
				const differs = "%s gave another result than the disk:\n%.300s\nwant:\n%.300s"
				return nil, fmt.Errorf(differs, subjects[i].name, run.result, want)
			}
		}
	}
	for i := range subjects {
		medians = append(medians, sample{took: median(times[i]), daemonCPU: median(cpu[i])})
	}
	return medians, nil
}
