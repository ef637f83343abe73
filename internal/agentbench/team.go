//go:build linux

package main

import (
	"errors"
	"fmt"
	"os"
	"sync"
	"time"

	"github.com/dshfs/dshfs/guard/workspace"
	"github.com/dshfs/dshfs/identity"
	"github.com/dshfs/dshfs/internal/scripted"
)

// runTeam checks that every edit is there at the end, and returns the number of requests.
func (s *session) runTeam(work scripted.Editors, script scripted.Script, merge bool) (int, error) {
	file := s.root + "/work/" + scripted.SharedFile
	if err := os.WriteFile(file, []byte(work.File(0)), 0o644); err != nil {
		return 0, err
	}
	requests, _, err := s.run(script, append([]string{"team", "-q", fmt.Sprint("--merge=", merge)}, work.Tasks()...)...)
	if content, _ := os.ReadFile(file); err == nil && string(content) != work.File(work.Edits) {
		err = errors.New("an edit was lost")
	}
	return len(requests), err
}

// sharedFile is the worst case for refusals: the model answers at once, and all edit one file all the time.
func (b *bench) sharedFile(merge bool) func() error {
	return func() error {
		s, err := b.newSession()
		if err != nil {
			return err
		}
		work, began := scripted.Editors{Agents: 8, Edits: 50}, time.Now()
		requests, err := s.runTeam(work, work.Reply, merge)
		b.record(fmt.Sprintf("8 x 50, merge %v, extra trips an edit", merge), work.ExtraTrips(requests))
		b.record(fmt.Sprintf("8 x 50, merge %v, whole run, s", merge), time.Since(began).Seconds())
		return err
	}
}

// crowd reads the peak memory of dsh and of the daemon once all 32 agents have asked for their last reply.
func (b *bench) crowd() error {
	s, err := b.newSession()
	if err != nil {
		return err
	}
	work := scripted.Editors{Agents: 32, Edits: 20}
	var finishing sync.WaitGroup
	finishing.Add(work.Agents)
	measure := sync.OnceValue(func() error {
		place, _ := workspace.Locate(s.root + "/work")
		mount := workspace.Open(place, identity.Label{})
		defer mount.Close()
		daemon, err := workspace.PID.Do(mount, workspace.None{})
		if err == nil {
			b.record("32 agents, peak of dsh, MiB", statusMiB(s.pid.Load(), "VmHWM"))
			b.record("32 agents, peak of the daemon, MiB", statusMiB(int64(daemon), "VmHWM"))
		}
		return err
	})
	_, err = s.runTeam(work, func(r *scripted.Request) scripted.Reply {
		reply := work.Reply(r)
		if reply.Calls == nil {
			finishing.Done()
			finishing.Wait()
			if err := measure(); err != nil {
				return scripted.Error(400, err.Error())
			}
		}
		return reply
	}, true)
	return err
}

// program times a step whose program makes one call, which takes in the start of the engine.
func (b *bench) program() error {
	s, err := b.newSession()
	if err != nil {
		return err
	}
	var replied [window]time.Time
	requests, _, err := s.run(func(r *scripted.Request) scripted.Reply {
		if r.Number == window {
			return scripted.Say("done")
		}
		reply := scripted.Use("run_code", scripted.Args{"code": fmt.Sprintf("return (await tools.read({file_path: 'f.txt'})).totalLines + %d", r.Number)})
		reply.After = func() { replied[r.Number] = time.Now() }
		return reply
	}, "--preset", "code", "task")
	for n := 0; err == nil && n < window; n++ {
		b.record("run_code step with one read, ms", milliseconds(requests[n+1].Arrived.Sub(replied[n])))
	}
	return err
}
