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

// The losses that no evidence can prevent.
const (
	GlanceAfterRefusal Outcome = "lost: an agent is refused, opens the file without looking, and tries again"
	GlanceAfterGit     Outcome = "lost: an agent has its copy from git, and first opens the file without looking"
	ScriptThatReads    Outcome = "lost: an agent's script reads the file, and writes an old copy"
	PersonsGlance      Outcome = "lost: a person's program opens the file, and keeps its old copy"
)

// Tally counts outcomes.
type Tally map[Outcome]int

// standAlone is longer than a read can be from a save that it is part of.
const standAlone = 2100 * time.Millisecond

// writer is a Writer, with the truth about it.
type writer struct {
	Writer
	copy text
	// seen is how many of the timeline's changes it has been shown.
	seen int
	// refused is set from a refusal, and fromGit from a `git show`, until it next reads.
	refused, fromGit bool
	// excuse is why the guard takes it to have seen more than it has.
	excuse Outcome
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

// Timeline is one generated story.
type Timeline struct {
	words
	world   World
	tally   Tally
	writers []*writer

	file, head text
	changes    []change
	committed  int // how many of them
	story      []func() string
}

// New makes up the start of a timeline. Its writers' names end with suffix.
func New(seed uint64, suffix string) *Timeline {
	t := &Timeline{words: words{Rand: rand.New(rand.NewPCG(seed, 12))}, file: text{}}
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

// fault is a wrong verdict.
type fault string

// Play takes some steps in world, and adds their outcomes to tally. It returns the first wrong verdict, with the story so far.
func (t *Timeline) Play(world World, steps int, tally Tally) (err error) {
	t.world, t.tally = world, tally
	defer func() {
		switch problem := recover().(type) {
		case nil:
		case fault:
			var story strings.Builder
			for _, step := range t.story {
				story.WriteString(step())
			}
			err = fmt.Errorf("%s, after:\n%sThe file was:\n%s", problem, &story, t.file)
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

func (t *Timeline) tell(format string, args ...any) {
	t.story = append(t.story, func() string { return fmt.Sprintf(format+"\n", args...) })
}

func (t *Timeline) step(w *writer) {
	switch n := t.IntN(100); {
	case w.copy == nil && w.Kind == Agent && n < 15:
		t.tell("%v takes its copy from git", w.Writer)
		t.world.Look(w.Writer, GitShow)
		w.copy, w.seen, w.fromGit = t.head, t.committed, true
	case w.copy == nil, n < 15:
		t.read(w)
	case n < 30:
		t.glance(w)
	case n < 45:
		t.pause([]time.Duration{10 * time.Millisecond, time.Second, standAlone, 3 * time.Second, time.Hour}[t.IntN(5)])
	case n < 50:
		t.tell("the user commits")
		t.world.Commit()
		t.head, t.committed = t.file, len(t.changes)
	case n < 52:
		t.tell("the guard restarts")
		t.world.Restart()
	case n < 54 && w.Kind == Agent:
		t.tell("%v is resumed in a new process", w.Writer)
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
	t.tell("%v pass", d)
	t.world.Pause(d)
}

func (t *Timeline) lookThatShows(w *writer) Look {
	if w.Kind == Terminal || w.Kind == Agent && t.IntN(2) == 0 {
		return Cat
	}
	return Open
}

func (t *Timeline) read(w *writer) {
	look := t.lookThatShows(w)
	t.tell("%v reads (look %d)", w.Writer, look)
	t.world.Look(w.Writer, look)
	w.copy, w.seen, w.unsaved, w.excuse = t.file, len(t.changes), nil, ""
	w.refused, w.fromGit = false, false
}

func (t *Timeline) glance(w *writer) {
	look := RunTests
	if t.IntN(3) > 0 {
		look = t.lookThatShows(w)
	}
	t.tell("%v glances (look %d)", w.Writer, look)
	t.world.Look(w.Writer, look)
	if look != RunTests {
		t.opened(w)
	}
}

// opened notes an open that has shown the writer nothing.
func (t *Timeline) opened(w *writer) {
	switch {
	case w.Kind != Agent:
		w.excuse = PersonsGlance
	case w.refused:
		w.excuse = GlanceAfterRefusal
	case w.fromGit:
		w.excuse = GlanceAfterGit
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
	t.tell("%v saves its copy with %v (route %d)", w.Writer, e, route)
	dropped := t.unseen(w, next)
	if !t.world.Save(w.Writer, route, next.String()) {
		t.tell("  refused")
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
	case w.excuse != "":
		t.tally[w.excuse]++
	case route == Script:
		t.tally[ScriptThatReads]++
	default:
		panic(fault(fmt.Sprintf("a save has dropped the unseen change at %v", other)))
	}
	t.land(w, next)
	// Whatever it had not seen is gone.
	w.copy, w.seen, w.unsaved = next, len(t.changes), nil
}

// saveFresh is for a writer that has been shown the file as it is.
func (t *Timeline) saveFresh(w *writer, route Route, e edit) {
	next := t.file.with(e)
	t.tell("%v saves the current text with %v (route %d)", w.Writer, e, route)
	if t.world.Save(w.Writer, route, next.String()) {
		t.tally[FreshPassed]++
	} else {
		t.held(w, route, e)
	}
	t.land(w, next)
	w.copy, w.seen, w.unsaved = next, len(t.changes), nil
}

// held checks the refusal of a save from the current text. It must take something back, and pass once its writer has shown that it knows.
func (t *Timeline) held(w *writer, route Route, e edit) {
	t.tell("  refused")
	if !t.takesBack(w, e) {
		panic(fault("a save from a current copy was refused"))
	}
	t.tally[TakeBackHeld]++
	if w.Kind == Agent && t.IntN(2) == 0 {
		t.tell("%v asks why", w.Writer)
		t.world.Why(w.Writer)
	} else {
		t.pause(standAlone)
		t.read(w)
		t.pause(standAlone)
	}
	if !t.world.Save(w.Writer, route, t.file.with(e).String()) {
		panic(fault("a save was refused again, though its writer had seen why"))
	}
}

// takesBack reports whether an edit removes or rewrites what another has made of a line, or brings back a line that another has deleted.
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
	t.tell("%v patches with %v (route %d)", w.Writer, e, route)
	if !t.world.Save(w.Writer, route, next.String()) {
		t.tell("  refused")
		w.refused = true
		if !t.takesBack(w, e) {
			panic(fault("a patch of the current text was refused"))
		}
		t.tally[TakeBackHeld]++
		return
	}
	t.tally[FreshPassed]++
	wasCurrent := w.seen == len(t.changes)
	t.land(w, next)
	w.copy, w.unsaved = w.copy.with(e), nil
	if wasCurrent {
		w.seen = len(t.changes)
	} else if w.Kind == Terminal {
		w.excuse = PersonsGlance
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

// land makes next the file, and checks that whoever loses an uncommitted line to that is told.
func (t *Timeline) land(w *writer, next text) {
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
				panic(fault(fmt.Sprintf("%v was not told of losing %q, but %q", loser.Writer, lost, told[loser.actor()])))
			}
		}
		t.changes = append(t.changes, change{at, t.file[at], w})
	}
	t.file = next
	for _, loser := range informed {
		if loser.Kind == Agent && loser.refused {
			t.read(loser) // its hook has brought the diff of its refusal too
		}
	}
}

// deletedOnce reports whether a line that is gone went in one change. If one writer edited it and another then deleted it, it is open who lost what.
func (t *Timeline) deletedOnce(at float64) bool {
	return t.file[at] != (line{}) || t.changes[t.last(at)].before == t.head[at]
}
