package simulator

import (
	"fmt"
	"maps"
	"os"
	"runtime"
	"slices"
	"strconv"
	"strings"
	"sync"
	"sync/atomic"
	"testing"
	"time"

	"github.com/dshfs/dshfs/identity"
	"github.com/dshfs/dshfs/internal/guard/history"
	"github.com/dshfs/dshfs/internal/guard/policy"
)

const (
	path = "f"
	// steps is the length of a timeline.
	steps = 40
)

var programs = func() map[string]identity.Program {
	table, known := identity.DefaultPrograms(), map[string]identity.Program{}
	for _, command := range []string{
		"python3 harness.py", "python3 notebook.py", "python3 test.py", "python3 save.py", "python3 -c code",
		"code", "bash", "cat", "cp", "mv", "sed", "dshfs",
	} {
		args := strings.Fields(command)
		known[command] = table.Identify(args[0], args, "/bin/"+args[0])
	}
	return known
}()

var mainPrograms = map[Kind]string{Agent: "python3 harness.py", Editor: "code", UnlistedEditor: "python3 notebook.py", Terminal: "bash"}

// policyWorld gives the policy the events that a mount would, with a clock of its own.
type policyWorld struct {
	state *policy.State
	file  *memoryFile
	now   policy.Time
	pids  int
	main  map[Writer]policy.Writer
	// log is what would be on disk for the next daemon.
	log      []policy.Record
	refusals map[Writer]policy.Span
	losses   map[identity.Actor][]string
}

func newPolicyWorld(start string) *policyWorld {
	w := &policyWorld{
		file: newMemoryFile(start), now: int64(time.Hour),
		main: map[Writer]policy.Writer{}, refusals: map[Writer]policy.Span{}, losses: map[identity.Actor][]string{},
	}
	w.Restart()
	return w
}

func (w *policyWorld) tick() policy.Time {
	w.now += int64(time.Millisecond)
	return w.now
}

func (w *policyWorld) step(e policy.Event) policy.Decision {
	d := policy.Step(w.state, e)
	for _, key := range w.state.Unsaved() {
		if record, ok := key.Record(); ok {
			w.log = append(w.log, record)
		}
	}
	return d
}

func (w *policyWorld) Restart() {
	w.state = policy.NewState(policy.Options{Mounted: w.tick()})
	for _, record := range w.log {
		if record.Process == nil || !record.Process.Exited() {
			policy.Step(w.state, record)
		}
	}
	w.state.Unsaved()
}

func (w *policyWorld) spawn(parent *identity.Process, image identity.Image, command string) policy.Writer {
	w.pids++
	image.Program = programs[command]
	p := identity.NewProcess(w.pids, parent, image)
	p.Started = w.tick()
	return policy.Writer{Process: p, Image: p.Image()}
}

func (w *policyWorld) exit(p policy.Writer) {
	p.Process.Exit()
	w.step(policy.Exited{Process: p.Process})
}

// run has a child of the writer do something.
func (w *policyWorld) run(who Writer, command string, do func(policy.Writer)) {
	child := w.spawn(w.main[who].Process, *w.main[who].Image, command)
	do(child)
	w.exit(child)
}

func (w *policyWorld) Launch(who Writer) {
	if old, running := w.main[who]; running {
		w.exit(old)
	}
	image := identity.Image{Actor: identity.User, Session: w.pids + 1}
	if who.Kind == Agent {
		image.Actor = identity.Actor(who.Name)
		image.Label.Actor = image.Actor
	}
	w.main[who] = w.spawn(nil, image, mainPrograms[who.Kind])
	w.step(policy.Started{Writer: w.main[who], Time: w.now})
}

func (w *policyWorld) copy() policy.Copy {
	c := w.file.now
	c.At = w.tick()
	return c
}

func (w *policyWorld) open(p policy.Writer) {
	w.step(policy.Read{Writer: p, Path: path, File: w.copy()})
}

func (w *policyWorld) Read(who Writer, method ReadMethod) {
	switch method {
	case Open:
		w.open(w.main[who])
	case Cat:
		w.run(who, "cat", w.open)
	case RunTests:
		w.run(who, "python3 test.py", w.open)
	}
}

func (w *policyWorld) Save(who Writer, route Route, text string) (saved bool) {
	write := func(p policy.Writer) { saved = w.write(who, p, text) }
	reread := func(p policy.Writer) {
		w.open(p)
		write(p)
	}
	switch route {
	case InPlace:
		write(w.main[who])
	case RereadInPlace, RereadAndRename:
		reread(w.main[who])
	case Redirect:
		w.run(who, "bash", write)
	case Copy:
		w.run(who, "cp", write)
	case Script:
		w.run(who, "python3 save.py", reread)
	case Sed:
		w.run(who, "sed", reread)
	case UnlinkAndCreate:
		w.run(who, "python3 -c code", func(p policy.Writer) {
			w.open(p)
			if d := w.attempt(p, policy.Remove); !w.refuses(who, p, d.Judge(w.file)) {
				w.leave(p, false)
				write(p)
			}
		})
	case MoveAside:
		w.run(who, "mv", func(p policy.Writer) { w.leave(p, true) })
		w.run(who, "cp", write)
	}
	w.file.absence = policy.Present
	return saved
}

func (w *policyWorld) attempt(p policy.Writer, route policy.Route) policy.Decision {
	return w.step(policy.Attempt{Writer: p, Path: path, Route: route, Time: w.tick()})
}

func (w *policyWorld) leave(p policy.Writer, moves bool) {
	w.step(policy.Saved{Writer: p, Path: path, Before: w.file.now, After: policy.Copy{At: w.tick()}, Part: moves})
	w.file.absence = policy.TakenAway
}

func (w *policyWorld) refuses(who Writer, p policy.Writer, v policy.Verdict) bool {
	if v.Reason != "" {
		w.step(policy.Refused{Writer: p, Path: path, File: w.copy(), Verdict: v, Final: true})
		w.refusals[who] = policy.Span{From: v.Since, To: w.now}
	}
	return v.Reason != ""
}

func (w *policyWorld) write(who Writer, p policy.Writer, text string) bool {
	d := w.attempt(p, policy.Replace)
	if w.refuses(who, p, d.Judge(w.file)) || w.refuses(who, p, d.JudgeWhole(w.file, asText(text))) {
		return false
	}
	for _, loss := range d.Losses(w.file, asText(text)) {
		w.losses[loss.Actor] = append(w.losses[loss.Actor], loss.Lines...)
	}
	before := w.file.now
	w.file.write(text, history.Author{Actor: p.Actor(), Program: p.Image.Program.Name, PID: p.Process.PID}, w.tick(), d.Tools)
	w.step(policy.Saved{Writer: p, Path: path, Before: before, After: w.copy()})
	return true
}

func (w *policyWorld) Why(who Writer) {
	w.run(who, "dshfs", func(p policy.Writer) {
		w.step(policy.Told{Writer: p, Path: path, Span: w.refusals[who], Time: w.tick()})
	})
}

func (w *policyWorld) Told(who Writer) string {
	actor := w.main[who].Actor()
	defer delete(w.losses, actor)
	return strings.Join(w.losses[actor], "\n")
}

func (w *policyWorld) Pause(d time.Duration) { w.now += int64(d) }
func (w *policyWorld) Commit()               { w.file.committed = w.file.text }

func setting(variable string, usual int) int {
	if n, err := strconv.Atoi(os.Getenv(variable)); err == nil {
		return n
	}
	return usual
}

// playAll plays timelines from DSHFS_SEED on, several at once, and logs their outcomes.
func playAll(t *testing.T, timelines, atOnce int, play func(seed uint64, tally Tally) error) {
	first, total := setting("DSHFS_SEED", 0), Tally{}
	var mu sync.Mutex
	var played, faults atomic.Int32
	var all sync.WaitGroup
	for worker := range atOnce {
		all.Go(func() {
			tally := Tally{}
			for seed := first + worker; seed < first+timelines && faults.Load() < 20; seed += atOnce {
				played.Add(1)
				if err := play(uint64(seed), tally); err != nil {
					faults.Add(1)
					t.Errorf("seed %d: %v", seed, err)
				}
			}
			mu.Lock()
			defer mu.Unlock()
			for outcome, n := range tally {
				total[outcome] += n
			}
		})
	}
	all.Wait()
	report := fmt.Sprint(played.Load(), " timelines")
	for _, outcome := range slices.Sorted(maps.Keys(total)) {
		report += fmt.Sprintf("\n%9d  %s", total[outcome], outcome)
	}
	t.Log(report)
	if timelines > 10 && (total[FreshPassed] == 0 || total[StaleRefused] == 0) {
		t.Error("the writers did not contend")
	}
}

// TestPolicy plays DSHFS_TIMELINES timelines against the policy alone.
func TestPolicy(t *testing.T) {
	timelines := 5000
	if testing.Short() {
		timelines = 1000
	}
	playAll(t, setting("DSHFS_TIMELINES", timelines), runtime.NumCPU(), func(seed uint64, tally Tally) error {
		timeline := New(seed, "")
		return timeline.Play(newPolicyWorld(timeline.Start()), steps, tally)
	})
}
