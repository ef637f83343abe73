//go:build linux

// Command agentbench measures dsh's own overhead against the scripted server:
//
//	go run ./internal/agentbench
package main

import (
	"flag"
	"fmt"
	"log"
	"os"
	"os/exec"
	"path/filepath"
	"slices"
	"strings"
	"sync/atomic"
	"time"

	"github.com/dshfs/dshfs/internal/scripted"
)

// window is how many steps up to the one named are pooled, in each round.
const window = 20

func main() {
	dsh := flag.String("dsh", "", "the program to measure; by default it is built")
	rounds := flag.Int("rounds", 5, "long sessions for each tool; there are four times as many starts")
	parts := flag.String("parts", "start,steps,code,team", "what to measure")
	flag.Parse()
	if err := run(*dsh, *rounds, strings.Split(*parts, ",")); err != nil {
		log.Fatal(err)
	}
}

func run(dsh string, rounds int, parts []string) error {
	scratch, err := os.MkdirTemp("", "agentbench-")
	if err != nil {
		return err
	}
	defer os.RemoveAll(scratch)
	if dsh == "" {
		dsh = filepath.Join(scratch, "dsh")
		build := exec.Command("go", "build", "-o", scratch, "github.com/dshfs/dshfs/cmd/dsh", "github.com/dshfs/dshfs/cmd/dshfs")
		build.Env = append(os.Environ(), "CGO_ENABLED=0")
		if output, err := build.CombinedOutput(); err != nil {
			return fmt.Errorf("%w: %s", err, output)
		}
	}
	b := bench{dsh: dsh, scratch: scratch, samples: map[string][]float64{}}
	all := map[string][]func() error{
		"start": {b.start, b.start, b.start, b.start},
		"steps": {b.steps("read"), b.steps("edit"), b.steps("bash")},
		"code":  {b.program},
		"team":  {b.sharedFile(false), b.sharedFile(true), b.crowd},
	}
	var measures []func() error
	for _, part := range parts {
		if all[part] == nil {
			return fmt.Errorf("there is no part %q", part)
		}
		measures = append(measures, all[part]...)
	}
	for range rounds {
		for _, measure := range measures {
			if err := measure(); err != nil {
				return err
			}
		}
	}
	load, _ := os.ReadFile("/proc/loadavg") // only a remark
	fmt.Printf("%-44s %8s %8s %8s\n", "load "+strings.Fields(string(load) + " ?")[0], "median", "p90", "samples")
	for _, name := range b.order {
		values := slices.Sorted(slices.Values(b.samples[name]))
		fmt.Printf("%-44s %8.2f %8.2f %8d\n", name, values[len(values)/2], values[len(values)*9/10], len(values))
	}
	return nil
}

type bench struct {
	dsh, scratch string
	order        []string
	samples      map[string][]float64
}

func (b *bench) record(name string, value float64) {
	if b.samples[name] == nil {
		b.order = append(b.order, name)
	}
	b.samples[name] = append(b.samples[name], value)
}

func milliseconds(d time.Duration) float64 { return float64(d) / float64(time.Millisecond) }

// session is a fresh home and a repository with one file of 40 lines, at default settings.
type session struct {
	dsh, root string
	pid       atomic.Int64
}

func (b *bench) newSession() (*session, error) {
	root, err := os.MkdirTemp(b.scratch, "run-")
	if err != nil {
		return nil, err
	}
	if err := exec.Command("git", "init", "-q", root+"/work").Run(); err != nil {
		return nil, err
	}
	text := "count 0\n" + strings.Repeat("a line of about the usual length of code\n", 39)
	return &session{dsh: b.dsh, root: root}, os.WriteFile(root+"/work/f.txt", []byte(text), 0o644)
}

// run returns the requests that dsh made, and the moment just before it was started.
func (s *session) run(script scripted.Script, args ...string) ([]*scripted.Request, time.Time, error) {
	server := scripted.New(script)
	defer server.Close()
	cmd := exec.Command(s.dsh, args...)
	cmd.Dir = s.root + "/work"
	cmd.Env = []string{"PATH=" + os.Getenv("PATH"), "HOME=" + s.root, "DEEPSEEK_BASE_URL=" + server.URL, "DEEPSEEK_API_KEY=" + scripted.Key}
	var stderr strings.Builder
	cmd.Stderr = &stderr
	began := time.Now()
	err := cmd.Start()
	if err == nil {
		s.pid.Store(int64(cmd.Process.Pid))
		err = cmd.Wait()
	}
	if err != nil || strings.Contains(stderr.String(), "Error: ") {
		return nil, began, fmt.Errorf("dsh failed (%w): %s", err, &stderr)
	}
	return server.Requests(), began, nil
}

// statusMiB reads a size from a process's status.
func statusMiB(pid int64, field string) float64 {
	status, _ := os.ReadFile(fmt.Sprintf("/proc/%d/status", pid))
	_, rest, _ := strings.Cut(string(status), field+":")
	var kib float64
	if _, err := fmt.Sscan(rest, &kib); err != nil {
		log.Fatal("cannot read the resident size: ", err)
	}
	return kib / 1024
}

func (b *bench) start() error {
	s, err := b.newSession()
	if err != nil {
		return err
	}
	var resident float64
	requests, began, err := s.run(scripted.Steps(scripted.Say("done").Once(func() { resident = statusMiB(s.pid.Load(), "VmRSS") })), "task")
	if err != nil {
		return err
	}
	b.record("exec to first request, ms", milliseconds(requests[0].Arrived.Sub(began)))
	b.record("resident at first request, MiB", resident)
	b.record("first request, KB", float64(len(requests[0].Body))/1000)
	return nil
}

// steps times from the end of each reply to the arrival of the whole next request, which takes
// in parsing, the tool, the log and sending. The server's own work is outside that span.
func (b *bench) steps(tool string) func() error {
	const last = 500
	return func() error {
		s, err := b.newSession()
		if err != nil {
			return err
		}
		var replied [last + 1]time.Time
		requests, _, err := s.run(func(r *scripted.Request) scripted.Reply {
			if r.Number > last {
				return scripted.Say("done")
			}
			reply := callFor(tool, r.Number)
			reply.After = func() { replied[r.Number] = time.Now() }
			return reply
		}, "task")
		if err != nil {
			return err
		}
		for _, step := range []int{window, 200, last} {
			for n := step - window + 1; n <= step; n++ {
				b.record(fmt.Sprintf("%s step at step %d, ms", tool, step), milliseconds(requests[n+1].Arrived.Sub(replied[n])))
			}
		}
		if tool != "read" {
			return nil
		}
		requests, began, err := s.run(scripted.Steps(scripted.Say("done")), "--continue", "more")
		if err == nil {
			b.record("resume 500 steps to request, ms", milliseconds(requests[0].Arrived.Sub(began)))
		}
		return err
	}
}

// callFor varies its arguments, or the repeat guard would end the turn.
func callFor(tool string, step int) scripted.Reply {
	switch {
	case tool == "read" || step == 0:
		return scripted.Use("read", scripted.Args{"file_path": "f.txt", "limit": 100 + step})
	case tool == "edit":
		return scripted.Use("edit", scripted.Args{
			"file_path": "f.txt", "old_string": fmt.Sprintf("count %d\n", step-1), "new_string": fmt.Sprintf("count %d\n", step),
		})
	}
	return scripted.Use("bash", scripted.Args{"command": fmt.Sprint("echo ", step)})
}
