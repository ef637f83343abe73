//go:build linux

package main

import (
	"errors"
	"fmt"
	"os"
	"sync"
	"time"

	"github.com/dshfs/dshfs/identity"
	"github.com/dshfs/dshfs/internal/guard/workspace"
	"github.com/dshfs/dshfs/test/support/scripted"
)

// runTeam checks that every edit is there at the end, and returns the number of requests.
func (u *user) runTeam(work scripted.Editors, script scripted.Script, merge bool) (int, error) {
	file := u.dir + "/" + scripted.SharedFile
	if err := os.WriteFile(file, []byte(work.File(0)), 0o644); err != nil {
		return 0, err
	}
	server := scripted.New(script)
	defer server.Close()
	_, err := u.run(server.URL, append([]string{"team", "-q", fmt.Sprint("--merge=", merge)}, work.Tasks()...)...)
	if content, _ := os.ReadFile(file); err == nil && string(content) != work.File(work.Edits) {
		err = errors.New("an edit was lost")
	}
	return len(server.Requests()), err
}

// sharedFile is the worst case for refusals: the model answers at once, and all edit one file all the time.
func (b *bench) sharedFile(merge bool) func() error {
	return func() error {
		u, err := b.newUser()
		if err != nil {
			return err
		}
		work := scripted.Editors{Agents: 8, Edits: 50}
		began := time.Now()
		requests, err := u.runTeam(work, work.Reply, merge)
		b.table.add(fmt.Sprintf("8 x 50, merge %v, extra trips an edit", merge), "", work.ExtraTrips(requests))
		b.table.add(fmt.Sprintf("8 x 50, merge %v, whole run, s", merge), "", time.Since(began).Seconds())
		return err
	}
}

// largeTeam reads the peak memory of dsh and of the daemon once all 32 agents have asked for their last reply.
func (b *bench) largeTeam() error {
	u, err := b.newUser()
	if err != nil {
		return err
	}
	work := scripted.Editors{Agents: 32, Edits: 20}
	var finishing sync.WaitGroup
	finishing.Add(work.Agents)
	measure := sync.OnceValue(func() error {
		place, _ := workspace.Locate(u.dir)
		mount := workspace.Open(place, identity.Label{})
		defer mount.Close()
		daemon, err := workspace.PID.Do(mount, workspace.None{})
		if err == nil {
			b.table.add("32 agents, peak of dsh, MiB", "", statusMiB(u.pid.Load(), "VmHWM"))
			b.table.add("32 agents, peak of the daemon, MiB", "", statusMiB(int64(daemon), "VmHWM"))
		}
		return err
	})
	_, err = u.runTeam(work, func(r *scripted.Request) scripted.Reply {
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
