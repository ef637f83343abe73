//go:build linux

// Command replay plays the real edits of git repositories through a mount, and
// counts which saves are refused.
//
//	go run ./bench/replay REPOSITORY...
//
// For each edit an agent reads a file, and the user changes it. The agent then opens it again without looking at the
// change, pauses, and saves. Stale saves come from the two sides of merges, and fresh ones from successive commits.
package main

import (
	"context"
	"errors"
	"flag"
	"fmt"
	"math/rand/v2"
	"os"
	"os/signal"
	"syscall"
)

func main() {
	stale := flag.Int("stale", 300, "the most stale saves from each repository")
	freshOnes := flag.Int("fresh", 300, "the most fresh saves from each repository")
	seed := flag.Uint64("seed", 1, "picks the commits")
	dshfs := flag.String("dshfs", "", "the dshfs to measure; by default it is built")
	hooks := flag.Bool("hooks", false, "have the agent's harness report what it is shown")
	verbose := flag.Bool("v", false, "name each stale save that passes, and each fresh one that is held")
	flag.Parse()
	if flag.NArg() == 0 {
		fmt.Fprintln(os.Stderr, "usage: replay [flags] REPOSITORY...")
		os.Exit(2)
	}
	ctx, stop := signal.NotifyContext(context.Background(), os.Interrupt, syscall.SIGTERM)
	defer stop()

	fmt.Println("| Repository | Stale, other lines: refused | Stale, same lines: refused | Fresh: held | Then passed |")
	fmt.Println("|---|--:|--:|--:|--:|")
	var total score
	for _, dir := range flag.Args() {
		random := rand.New(rand.NewPCG(*seed, 0))
		concurrent, mergesErr := repository(dir).concurrent(random, *stale)
		successive, commitsErr := repository(dir).successive(random, *freshOnes)
		if errors.Join(mergesErr, commitsErr) != nil {
			exitOn(fmt.Errorf("%s is no git repository with commits", dir))
		}
		edits := append(concurrent, successive...)
		outcomes, err := play(ctx, *dshfs, edits, *hooks)
		exitOn(err)
		var own score
		for i, e := range edits {
			own.add(e.kind, outcomes[i])
			total.add(e.kind, outcomes[i])
			if *verbose && outcomes[i].refused == (e.kind == fresh) {
				fmt.Fprintln(os.Stderr, []string{"lost (other lines)", "lost (same lines)", "held"}[e.kind], e.origin)
			}
		}
		own.print(dir)
	}
	total.print("All")
}

func exitOn(err error) {
	if err != nil {
		fmt.Fprintln(os.Stderr, "replay:", err)
		os.Exit(1)
	}
}

type score struct {
	saves, refused [kinds]int
	released       int
}

func (s *score) add(k kind, o outcome) {
	s.saves[k]++
	if o.refused {
		s.refused[k]++
	}
	if o.released {
		s.released++
	}
}

func (s *score) print(name string) {
	fmt.Printf("| %s |", name)
	for k := range kinds {
		percent := 100 * float64(s.refused[k]) / float64(max(1, s.saves[k]))
		fmt.Printf(" %d of %d (%.1f%%) |", s.refused[k], s.saves[k], percent)
	}
	fmt.Printf(" %d |\n", s.released)
}
