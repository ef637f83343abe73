//go:build realagents

package realagents

import (
	"fmt"
	"strings"
	"sync"
	"sync/atomic"
	"testing"
	"time"

	"github.com/dshfs/dshfs/test/support/mounttest"
)

// turns lets steps go in one fixed order. A step ends when its agent asks for the next.
type turns struct{ now atomic.Int32 }

func (t *turns) await(turn int) {
	for deadline := time.Now().Add(90 * time.Second); int(t.now.Load()) < turn && time.Now().Before(deadline); {
		time.Sleep(5 * time.Millisecond)
	}
}

func TestE11RealAgentsShareACheckout(t *testing.T) {
	t.Parallel()
	names := []string{"claude", "codex", "opencode"}
	const start = "slot claude\n1\n2\n3\nslot codex\n4\n5\n6\nslot opencode\n"
	w := mounttest.Mounted(t, map[string]string{"shared": start, "other": start})
	w.Extend(8 * time.Minute)
	const overwriteStep, staleStep = 4, 5
	var order turns
	var running sync.WaitGroup
	agents, tasks := make([]*agent, len(names)), make([]*task, len(names))
	for i, name := range []string{"claude", "codex", "opencode1"} {
		agents[i] = newAgent(w, name).setUp()
	}
	for i, name := range names {
		a, neighbour := agents[i], names[(i+1)%len(names)]
		script := []call{
			a.read(w.Path("shared")),
			a.read(w.Path("other")),
			a.edit(w.Path("shared"), "slot "+name, "work of "+name),
			a.write(w.Path(name+".txt"), "notes of "+name+"\n"),
			overwriteStep: a.write(w.Path(neighbour+".txt"), "something else entirely\n"),
			staleStep:     a.shell(fmt.Sprintf("printf '%%s' '%s' > other", start+"stale copy of "+name+"\n")),
			a.shell("true"),
		}
		for step := range script {
			script[step].before = func() {
				if step > 0 {
					order.now.Add(1)
				}
				order.await(step*len(names) + i)
				if step == staleStep {
					a.others("B", "sed -i '1i added before "+name+"' other")()
				}
				if step == len(script)-1 {
					order.now.Add(1)
				}
			}
		}
		running.Go(func() { tasks[i] = a.run(script...) })
	}
	running.Wait()

	w.Has("shared", strings.ReplaceAll(start, "slot", "work of"))
	w.Has("other", "added before opencode\nadded before codex\nadded before claude\n"+start)
	for i, name := range names {
		w.Has(name+".txt", "notes of "+name+"\n")
		mounttest.Contains(t, w.Must(`dshfs blame shared | grep "work of $1"`, name), name+" ")
		neighbour := names[(i+1)%len(names)]
		agents[i].isTold(tasks[i], staleStep+1,
			"dshfs refused your write to", neighbour+".txt", "work by "+neighbour, "+notes of "+neighbour,
			"B (sed)", "+added before "+name)
	}
}
