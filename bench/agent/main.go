//go:build linux

// Command agent measures dsh's own overhead, with a model that answers at once, and prints Markdown tables:
//
//	go run ./bench/agent
//
// Start with bench.run, which lists the parts and the measures of each.
package main

import (
	"flag"
	"fmt"
	"log"
	"os"
	"os/exec"
	"path/filepath"
	"strings"
	"time"
)

func main() {
	b := &bench{}
	flag.StringVar(&b.dsh, "dsh", "", "the program to measure; by default it is built")
	flag.IntVar(&b.rounds, "rounds", 3, "how often each part is repeated")
	flag.Func("tree", "a `folder` to search, in place of the usual ones; may be repeated", func(dir string) error {
		dir, err := filepath.Abs(dir)
		b.trees = append(b.trees, dir)
		return err
	})
	parts := flag.String("parts", "start,steps,code,commands,search", "what to measure; there is also team")
	flag.Parse()
	if err := b.run(strings.Split(*parts, ",")); err != nil {
		log.Fatal(err)
	}
}

type bench struct {
	dsh, scratch string
	rounds       int
	trees        []string
	table        *table // of the part that is running
}

// part is a table and the measures that fill it.
type part struct {
	table    *table
	measures []func() error
}

func (b *bench) run(names []string) (err error) {
	if b.scratch, err = os.MkdirTemp("", "agentbench-"); err != nil {
		return err
	}
	defer os.RemoveAll(b.scratch)
	if err := b.build(); err != nil {
		return err
	}
	parts := map[string]part{
		"start": {newTable("Start"), b.repeat(8, b.start)},
		"steps": {newTable("A step, ms"), b.repeat(1,
			b.steps(readOne), b.steps(readEach), b.steps(editOne), b.steps(echo), b.steps(bareEcho), b.floors)},
		"code": {newTable("Code Mode"), b.repeat(1, b.program)},
		"commands": {newTable("Command, ms").withRatio(), []func() error{
			b.atBothSizes(b.longSession), b.atBothSizes(b.manyRequests), b.atBothSizes(b.manySessions),
			b.atBothSizes(b.manyPlugins), b.atBothSizes(b.manyAgents),
		}},
		"search": {newTable("Search, ms").withRatio(), []func() error{b.search}},
		"team":   {newTable("Team"), b.repeat(1, b.sharedFile(false), b.sharedFile(true), b.largeTeam)},
	}
	began := time.Now()
	load, _ := os.ReadFile("/proc/loadavg") // it is only printed beside the figures
	for _, name := range names {
		b.table = parts[name].table
		if b.table == nil {
			return fmt.Errorf("there is no part %q", name)
		}
		for _, measure := range parts[name].measures {
			if err := measure(); err != nil {
				return fmt.Errorf("%s: %w", name, err)
			}
		}
		fmt.Println(b.table)
	}
	fmt.Printf("Medians. The run took %.0f s, and began at a load of %.4s.\n", time.Since(began).Seconds(), load)
	return nil
}

// repeat lets the measures take turns, so that a change in the machine's load affects them all alike.
func (b *bench) repeat(timesARound int, measures ...func() error) (all []func() error) {
	for range timesARound * b.rounds {
		all = append(all, measures...)
	}
	return all
}

func (b *bench) build() error {
	if b.dsh != "" {
		return nil
	}
	b.dsh = filepath.Join(b.scratch, "dsh")
	build := exec.Command("go", "build", "-o", b.scratch,
		"github.com/dshfs/dshfs/cmd/dsh", "github.com/dshfs/dshfs/cmd/dshfs")
	build.Env = append(os.Environ(), "CGO_ENABLED=0")
	if output, err := build.CombinedOutput(); err != nil {
		return fmt.Errorf("%w: %s", err, output)
	}
	return nil
}
