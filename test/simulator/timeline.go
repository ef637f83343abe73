package simulator

import (
	"fmt"
	"math/rand/v2"
	"slices"
	"strings"
	"time"
)

// Outcome is what a save was, and what became of it.
type Outcome string

// The right outcomes.
const (
	FreshPassed  Outcome = "a save from a current copy passes"
	StaleRefused Outcome = "a stale save is refused"
	SameLine     Outcome = "a stale save passes, and drops a change to the very line that it edits"
	TakeBackHeld Outcome = "a save that removes or rewrites another's change on purpose is held once"
)

// The known limits: losses that the guard cannot prevent, since it sees that a file was opened but not what became of
// the text.
const (
	OpenAfterRefusal Outcome = "lost: an agent is refused, opens the file without looking, and tries again"
	OpenAfterGit     Outcome = "lost: an agent has its copy from git, and first opens the file without looking"
	ScriptThatReads  Outcome = "lost: an agent's script reads the file, and writes an old copy"
	PersonsOpen      Outcome = "lost: a person's program opens the file, and keeps its old copy"
)

// Tally counts outcomes.
type Tally map[Outcome]int

// separatingPause is long enough that the guard no longer takes a read for part of the save that follows it.
const separatingPause = 2100 * time.Millisecond

// writer is a Writer, with the truth about it.
type writer struct {
	Writer
	copy text
	// seen is how many of the timeline's changes it has been shown.
	seen int
	// refused is set from a refusal, and fromGit from a `git show`, until it next reads.
	refused, fromGit bool
	// knownLimit is set if the guard believes that the writer has seen more than it has, and says which limit that is.
	knownLimit Outcome
	// unsaved is its refused edit.
	unsaved *edit
}

func (w *writer) actor() string {
	if w.Kind == Agent {
		return w.Name
	}
	return "user"
}

// change is what an accepted save has done to one line.
type change struct {
	at     float64
	before line
	by     *writer
}

// Timeline is one generated sequence of reads and saves.
type Timeline struct {
	generator
	world   World
	tally   Tally
	writers []*writer

	file, head text
	changes    []change
	committed  int // how many of them
	trace      []func() string
}

// New makes up the start of a timeline. Its writers' names end with suffix.
func New(seed uint64, suffix string) *Timeline {
	t := &Timeline{generator: generator{Rand: rand.New(rand.NewPCG(seed, 12))}, file: text{}}
	for i := range 4 + t.IntN(10) {
		t.file[float64(i)] = line{t.name(), t.value()}
	}
	t.head = t.file
	for i := range 2 + t.IntN(3) {
		kind := []Kind{Agent, Agent, Agent, Editor, UnlistedEditor, Terminal}[t.IntN(6)]
		t.writers = append(t.writers, &writer{Writer: Writer{string(rune('A'+i)) + suffix, kind}})
	}
	return t
}

// Start returns the file's first text.
func (t *Timeline) Start() string { return t.head.String() }

// wrongVerdict is a wrong verdict.
type wrongVerdict string

// Play takes some steps in world, and adds their outcomes to tally. It returns the first wrong verdict, with the steps
// that led to it.
func (t *Timeline) Play(world World, steps int, tally Tally) (err error) {
	t.world, t.tally = world, tally
	defer func() {
		switch problem := recover().(type) {
		case nil:
		case wrongVerdict:
			var trace strings.Builder
			for _, step := range t.trace {
				trace.WriteString(step())
			}
			err = fmt.Errorf("%s, after:\n%sThe file was:\n%s", problem, &trace, t.file)
		default:
			panic(problem)
		}
	}()
	for _, w := range t.writers {
		world.Launch(w.Writer)
	}
	for range steps {
		t.step(t.writers[t.IntN(len(t.writers))])
	}
	return nil
}

func (t *Timeline) logStep(format string, args ...any) {
	t.trace = append(t.trace, func() string { return fmt.Sprintf(format+"\n", args...) })
}

func (t *Timeline) step(w *writer) {
	switch n := t.IntN(100); {
	case w.copy == nil && w.Kind == Agent && n < 15:
		t.logStep("%v takes its copy from git", w.Writer)
		t.world.Read(w.Writer, GitShow)
		w.copy, w.seen, w.fromGit = t.head, t.committed, true
	case w.copy == nil, n < 15:
		t.read(w)
	case n < 30:
		t.openWithoutReading(w)
	case n < 45:
		pauses := []time.Duration{10 * time.Millisecond, time.Second, separatingPause, 3 * time.Second, time.Hour}
		t.pause(pauses[t.IntN(len(pauses))])
	case n < 50:
		t.logStep("the user commits")
		t.world.Commit()
		t.head, t.committed = t.file, len(t.changes)
	case n < 52:
		t.logStep("the guard restarts")
		t.world.Restart()
	case n < 54 && w.Kind == Agent:
		t.logStep("%v is resumed in a new process", w.Writer)
		t.world.Launch(w.Writer)
	case n < 58:
		t.revert(w)
	case n < 70 && (w.Kind == Agent || w.Kind == Terminal):
		t.patch(w)
	case w.unsaved != nil && n < 85:
		t.write(w, *w.unsaved)
	default:
		t.write(w, t.edit(w.copy))
	}
}

func (t *Timeline) pause(d time.Duration) {
	t.logStep("%v pass", d)
	t.world.Pause(d)
}

func (t *Timeline) methodThatShows(w *writer) ReadMethod {
	if w.Kind == Terminal || w.Kind == Agent && t.IntN(2) == 0 {
		return Cat
	}
	return Open
}

func (t *Timeline) read(w *writer) {
	method := t.methodThatShows(w)
	t.logStep("%v reads (method %d)", w.Writer, method)
	t.world.Read(w.Writer, method)
	w.copy, w.seen = t.file, len(t.changes)
	w.unsaved = nil
	w.knownLimit = ""
	w.refused, w.fromGit = false, false
}

// openWithoutReading has one of the writer's processes open the file, while the writer keeps its old copy.
func (t *Timeline) openWithoutReading(w *writer) {
	method := RunTests
	if t.IntN(3) > 0 {
		method = t.methodThatShows(w)
	}
	t.logStep("%v opens the file and keeps its old copy (method %d)", w.Writer, method)
	t.world.Read(w.Writer, method)
	if method != RunTests {
		t.opened(w)
	}
}

// opened notes an open that has shown the writer nothing.
func (t *Timeline) opened(w *writer) {
	switch {
	case w.Kind != Agent:
		w.knownLimit = PersonsOpen
	case w.refused:
		w.knownLimit = OpenAfterRefusal
	case w.fromGit:
		w.knownLimit = OpenAfterGit
	}
}

func (t *Timeline) route(w *writer) Route {
	routes := []Route{InPlace, RereadInPlace, RereadAndRename}
	switch w.Kind {
	case Agent:
		routes = append(routes, RereadInPlace, RereadAndRename, Redirect, Copy, UnlinkAndCreate, MoveAside, Script)
	case Terminal:
		routes = []Route{Redirect, Copy}
	}
	return routes[t.IntN(len(routes))]
}

// last returns the number of the latest change to a position, or -1.
func (t *Timeline) last(at float64) int {
	for i, c := range slices.Backward(t.changes) {
		if c.at == at {
			return i
		}
	}
	return -1
}

// unseen returns the positions where next lacks another's change that w has not been shown.
func (t *Timeline) unseen(w *writer, next text) []float64 {
	return slices.DeleteFunc(next.differences(t.file), func(at float64) bool {
		i := t.last(at)
		return i < w.seen || t.changes[i].by == w
	})
}

// write saves the writer's copy with one edit.
func (t *Timeline) write(w *writer, e edit) {
	route, next := t.route(w), w.copy.with(e)
	if w.copy.String() == t.file.String() && w.seen == len(t.changes) {
		t.saveFresh(w, route, e)
		return
	}
	if len(next.differences(t.file)) == 0 {
		return
	}
	t.logStep("%v saves its copy with %v (route %d)", w.Writer, e, route)
	dropped := t.unseen(w, next)
	if !t.world.Save(w.Writer, route, next.String()) {
		t.logStep("  refused")
		if len(dropped) > 0 {
			t.tally[StaleRefused]++
		}
		w.refused, w.unsaved = true, &e
		return
	}
	switch other := slices.DeleteFunc(slices.Clone(dropped), func(at float64) bool { return at == e.at }); {
	case len(dropped) == 0:
	case len(other) == 0:
		t.tally[SameLine]++
	case w.knownLimit != "":
		t.tally[w.knownLimit]++
	case route == Script:
		t.tally[ScriptThatReads]++
	default:
		panic(wrongVerdict(fmt.Sprintf("a save has dropped the unseen change at %v", other)))
	}
	t.publish(w, next)
	// Whatever it had not seen is gone.
	w.copy, w.seen, w.unsaved = next, len(t.changes), nil
}

// saveFresh is for a writer that has been shown the file as it is.
func (t *Timeline) saveFresh(w *writer, route Route, e edit) {
	next := t.file.with(e)
	t.logStep("%v saves the current text with %v (route %d)", w.Writer, e, route)
	if t.world.Save(w.Writer, route, next.String()) {
		t.tally[FreshPassed]++
	} else {
		t.checkRefusal(w, route, e)
	}
	t.publish(w, next)
	w.copy, w.seen, w.unsaved = next, len(t.changes), nil
}

// checkRefusal checks the refusal of a save from the current text. That is right only if the save takes back another's
// change, and the save must pass once its writer has asked why or has read the file again.
func (t *Timeline) checkRefusal(w *writer, route Route, e edit) {
	t.logStep("  refused")
	if !t.takesBack(w, e) {
		panic(wrongVerdict("a save from a current copy was refused"))
	}
	t.tally[TakeBackHeld]++
	if w.Kind == Agent && t.IntN(2) == 0 {
		t.logStep("%v asks why", w.Writer)
		t.world.Why(w.Writer)
	} else {
		t.pause(separatingPause)
		t.read(w)
		t.pause(separatingPause)
	}
	if !t.world.Save(w.Writer, route, t.file.with(e).String()) {
		panic(wrongVerdict("a save was refused again, though its writer had seen why"))
	}
}

// takesBack reports whether an edit removes or rewrites a line that another writer has changed, or brings back one that
// another has deleted.
func (t *Timeline) takesBack(w *writer, e edit) bool {
	return slices.ContainsFunc(t.changes, func(c change) bool { return c.at == e.at && c.by != w })
}

// patch edits the current text, which it does not show to the writer.
func (t *Timeline) patch(w *writer) {
	e := t.edit(w.copy)
	if w.copy[e.at] != t.file[e.at] {
		return // the patch does not apply
	}
	route, next := Sed, t.file.with(e)
	if w.Kind == Agent {
		route = []Route{Sed, RereadInPlace, RereadAndRename, UnlinkAndCreate, Script}[t.IntN(5)]
	}
	t.logStep("%v patches with %v (route %d)", w.Writer, e, route)
	if !t.world.Save(w.Writer, route, next.String()) {
		t.logStep("  refused")
		w.refused = true
		if !t.takesBack(w, e) {
			panic(wrongVerdict("a patch of the current text was refused"))
		}
		t.tally[TakeBackHeld]++
		return
	}
	t.tally[FreshPassed]++
	wasCurrent := w.seen == len(t.changes)
	t.publish(w, next)
	w.copy, w.unsaved = w.copy.with(e), nil
	if wasCurrent {
		w.seen = len(t.changes)
	} else if w.Kind == Terminal {
		w.knownLimit = PersonsOpen
	}
}

// revert has a writer look at the file, and take back another's last change on purpose.
func (t *Timeline) revert(w *writer) {
	if len(t.changes) == 0 || t.changes[len(t.changes)-1].by == w {
		return
	}
	last := t.changes[len(t.changes)-1]
	t.read(w)
	t.saveFresh(w, t.route(w), edit{last.at, last.before})
}

// publish makes next the file's text, and checks that whoever loses an uncommitted line by that is told.
func (t *Timeline) publish(w *writer, next text) {
	told := map[string]string{}
	var informed []*writer
	for _, at := range next.differences(t.file) {
		if i := t.last(at); i >= t.committed && t.file[at] != t.head[at] && t.changes[i].by.actor() != w.actor() {
			loser := t.changes[i].by
			if _, asked := told[loser.actor()]; !asked {
				told[loser.actor()] = t.world.Told(loser.Writer)
				informed = append(informed, loser)
			}
			// A line that it had deleted, and that somebody else has rewritten, is no line of its own.
			lost := t.file[at]
			if lost == (line{}) && next[at] == t.head[at] {
				lost = next[at]
			}
			if lost != (line{}) && !strings.Contains(told[loser.actor()], lost.String()) && t.deletedOnce(at) {
				notice := told[loser.actor()]
				panic(wrongVerdict(fmt.Sprintf("%v was not told of losing %q, but %q", loser.Writer, lost, notice)))
			}
		}
		t.changes = append(t.changes, change{at, t.file[at], w})
	}
	t.file = next
	for _, loser := range informed {
		if loser.Kind == Agent && loser.refused {
			t.read(loser) // the hook that told it of the loss has also shown it the diff of its refusal
		}
	}
}

// deletedOnce reports whether a line still exists, or went in a single change. If one writer edited it and another then
// deleted it, there is no one right answer to who lost what.
func (t *Timeline) deletedOnce(at float64) bool {
	return t.file[at] != (line{}) || t.changes[t.last(at)].before == t.head[at]
}
