package policy

import (
	"iter"
	"slices"
	"strings"
	"testing"
	"time"

	"github.com/dshfs/dshfs/identity"
	"github.com/dshfs/dshfs/internal/guard/authorship"
	"github.com/dshfs/dshfs/internal/guard/history"
	"github.com/dshfs/dshfs/internal/guard/merge"
	"github.com/dshfs/dshfs/internal/guard/review"
)

// This file is the harness of the rules' tests. A world has one file, f, in memory, with made-up processes and a
// made-up clock. It sends the policy the events that package guard would send.
//
// To test a rule, add a row to the table in the rule's test file, such as version_test.go:
//
//	{name: "a writer whose copy is outdated is refused", want: Changed, story: func(w *world) Verdict {
//		vim := w.user("vim")
//		vim.reads()
//		w.user("cp").saves(theirs)
//		return vim.tries(mine)
//	}},

// The texts of most stories. f starts as committed, and mine and theirs are two edits of that, on different lines.
const (
	committed = "one = 1\ntwo = 2\nthree = 3\nfour = 4\nfive = 5\n"
	mine      = "one = 100\ntwo = 2\nthree = 3\nfour = 4\nfive = 5\n"
	theirs    = "one = 1\ntwo = 2\nthree = 3\nfour = 4\ntheirs = 0\nfive = 5\n"
	both      = "one = 100\ntwo = 2\nthree = 3\nfour = 4\ntheirs = 0\nfive = 5\n"
)

// accepted is the reason in a verdict that refuses nothing.
const accepted Reason = ""

// ruleTest is a story that ends with a verdict.
type ruleTest struct {
	name    string
	options Options
	want    Reason
	story   func(w *world) Verdict
}

func runRuleTests(t *testing.T, tests []ruleTest) {
	for _, test := range tests {
		t.Run(test.name, func(t *testing.T) {
			if got := test.story(newWorld(t, test.options)); got.Reason != test.want {
				t.Errorf("the reason is %q (against %v), want %q", got.Reason, got.Against, test.want)
			}
		})
	}
}

type world struct {
	t       *testing.T
	state   *State
	file    *memoryFile
	clock   Time
	lastPID int
}

func newWorld(t *testing.T, options Options) *world {
	w := &world{t: t, clock: Time(time.Hour), file: &memoryFile{kept: map[history.Hash]string{}}}
	w.file.set(asText(committed), w.tick())
	options.Mounted = w.tick()
	w.state = NewState(options)
	return w
}

// tick returns the time of the next event, which is a millisecond after the last.
func (w *world) tick() Time {
	w.clock += Time(time.Millisecond)
	return w.clock
}

// pause lets so much time pass that a read before it is not part of a save after it.
func (w *world) pause() { w.clock += Time(time.Minute) }

// copy returns f as a reader gets it now.
func (w *world) copy() Copy {
	c := w.file.now
	c.At = w.tick()
	return c
}

// touch gives f a new version with the same bytes.
func (w *world) touch() { w.file.set(w.file.text, w.tick()) }

// process is a made-up process.
type process struct {
	*world
	Writer
}

var programs = identity.DefaultPrograms()

func (w *world) start(parent *identity.Process, image identity.Image, command string) process {
	w.lastPID++
	args := strings.Fields(command)
	image.Program = programs.Identify(args[0], args, args[0])
	p := identity.NewProcess(w.lastPID, parent, image)
	p.Started = w.tick()
	return process{w, writerOf(p)}
}

// user starts one of the user's programs, in a terminal of its own.
func (w *world) user(command string) process {
	return w.start(nil, identity.Image{Actor: identity.User, Session: w.lastPID + 1}, command)
}

// agent starts the harness of an agent.
func (w *world) agent(name identity.Actor) process {
	return w.start(nil, identity.Image{Actor: name, Label: identity.Label{Actor: name}}, "claude")
}

// child starts a command under p.
func (p process) child(command string) process { return p.start(p.Process, *p.Image, command) }

func (p process) exits() {
	p.Process.Exit()
	Step(p.state, Exited{p.Process})
}

// runs has a command under p do something, and exit.
func (p process) runs(command string, do func(process)) {
	child := p.child(command)
	do(child)
	child.exits()
}

// reads opens f to read it.
func (p process) reads() { Step(p.state, Read{p.Writer, "f", p.copy()}) }

// isShown is a harness's report that its model has got all of f.
func (p process) isShown() { Step(p.state, Shown{Writer: p.Writer, Path: "f", File: p.copy()}) }

// isShownLines is a harness's report that its model has got these lines of f.
func (p process) isShownLines(lines string) {
	keys, _ := review.ParseOutput(lines).Shows(p.file.text.Content)
	Step(p.state, ShownLines{p.Writer, "f", p.copy(), keys})
}

// getsDiff is `dshfs why` after a refusal.
func (p process) getsDiff(refusal Verdict) {
	now := p.tick()
	Step(p.state, Told{p.Writer, "f", Span{refusal.Since, now}, now})
}

// attempt describes p's next step on f.
func (p process) attempt(route Route) Attempt {
	return Attempt{Writer: p.Writer, Path: "f", Route: route, Time: p.tick()}
}

// tries saves new content over f, unless that is refused.
func (p process) tries(content string) Verdict {
	return p.carriesOut(p.attempt(Replace), asText(content))
}

func (p process) triesToRemove() Verdict { return p.carriesOut(p.attempt(Remove), authorship.Text{}) }

func (p process) triesToAppend(more string) Verdict {
	return p.carriesOut(p.attempt(Append), asText(p.file.text.Content+more))
}

// saves is tries for a save that only sets the story up, and must be accepted.
func (p process) saves(content string) {
	p.t.Helper()
	if v := p.tries(content); v.Reason != accepted {
		p.t.Fatalf("a save by %s was refused as %q", p.Image.Program.Name, v.Reason)
	}
}

// carriesOut has an attempt judged, changes f to next if it is accepted, and tells the policy the outcome.
func (p process) carriesOut(attempt Attempt, next authorship.Text) Verdict {
	d := Step(p.state, attempt)
	v := d.Judge(p.file)
	if v.Reason == accepted && attempt.Route == Replace {
		v = d.JudgeWhole(p.file, next)
		if v.Reason != accepted && !d.AwaitsContent(p.file) {
			p.t.Errorf("%q rests on the content, but AwaitsContent is false: a mount would not stop this save", v.Reason)
		}
	}
	before := p.copy()
	if v.Reason != accepted {
		Step(p.state, Refused{Writer: p.Writer, Path: "f", File: before, Verdict: v, Final: true})
		return v
	}
	saved := Saved{Writer: p.Writer, Path: "f", Before: before, Part: attempt.Route == Append, Combined: v.Merges}
	if v.Merges {
		p.change(&d, asText(v.Merged))
		saved.After = Copy{Content: p.file.keep(next.Content), At: p.tick()}
	} else {
		p.change(&d, next)
		saved.After = p.copy()
	}
	Step(p.state, saved)
	return v
}

// change makes f hold next, and records that as the journal would.
func (p process) change(d *Decision, next authorship.Text) {
	f := p.file
	record := history.Change{
		Op: history.Write, Time: time.Unix(0, p.tick()), Before: f.now.State(),
		Author:   history.Author{Actor: p.Actor(), Program: p.Image.Program.Name, PID: p.Process.PID},
		Restores: p.Is(identity.Restorer), Formats: p.Is(identity.Formatter),
		Tools: d.Tools, Losses: d.Losses(f, next),
	}
	switch {
	case d.Route == Append:
		record.Op = history.Append
	case !next.Exists:
		record.Op = history.Delete
	case !f.text.Exists:
		record.Op = history.Create
	}
	texts := sides{f.text, next}
	f.set(next, p.tick())
	record.After = f.now.State()
	f.changes = slices.Insert(f.changes, 0, Change{record, texts})
}

// missesAChange has p read f, and the user then save theirs from another terminal.
func (p process) missesAChange() process {
	p.reads()
	p.pause()
	p.user("cp").saves(theirs)
	p.pause()
	return p
}

func asText(content string) authorship.Text { return authorship.Text{Content: content, Exists: true} }

// memoryFile implements File.
type memoryFile struct {
	now     Copy
	text    authorship.Text
	absence Absence
	changes []Change // newest first
	kept    map[history.Hash]string
}

// keep stores a text as history would.
func (f *memoryFile) keep(text string) *Content {
	hash := history.Sum([]byte(text))
	f.kept[hash] = text
	return NewContent(hash)
}

func (f *memoryFile) set(text authorship.Text, at Time) {
	f.text, f.now = text, Copy{}
	if text.Exists {
		f.now.Content = f.keep(text.Content)
		f.now.Version = identity.Version{Ino: 1, Size: int64(len(text.Content)), MtimeNs: at, CtimeNs: at}
	}
}

func (f *memoryFile) Now() Copy                  { return f.now }
func (f *memoryFile) Text() authorship.Text      { return f.text }
func (f *memoryFile) Absence() Absence           { return f.absence }
func (f *memoryFile) Changes() iter.Seq[Change]  { return slices.Values(f.changes) }
func (f *memoryFile) Committed() authorship.Text { return asText(committed) }

func (f *memoryFile) Find(c Copy) authorship.Text {
	content, kept := f.kept[c.Content.Hash()]
	return authorship.Text{Content: content, Exists: c.Exists(), Lost: c.Exists() && !kept}
}

func (f *memoryFile) Work(wanted func(authorship.Line) bool) iter.Seq[authorship.Line] {
	var work []authorship.Line
	add := func(line authorship.Line) {
		if wanted(line) {
			line.By = f.lastChangeOf(line.Text)
			work = append(work, line)
		}
	}
	base, now := merge.Lines(committed), merge.Lines(f.text.Content)
	for _, h := range merge.Diff(base, now) {
		for i := h.OldStart; i < h.OldEnd; i++ {
			add(authorship.Line{Text: base[i], Number: i, Removed: true})
		}
		for i := h.NewStart; i < h.NewEnd; i++ {
			add(authorship.Line{Text: now[i], Number: i})
		}
	}
	return slices.Values(work)
}

// lastChangeOf returns the latest change that added or removed a line. No story has the same line twice.
// As in package authorship, a line that git has only brought back keeps its author.
func (f *memoryFile) lastChangeOf(line string) history.Change {
	has := func(text authorship.Text) bool { return strings.Contains("\n"+text.Content, "\n"+line) }
	changed := func(c Change) bool { return has(c.Old()) != has(c.New()) }
	i := slices.IndexFunc(f.changes, func(c Change) bool { return changed(c) && !c.Restores })
	if i < 0 {
		i = slices.IndexFunc(f.changes, changed)
	}
	return f.changes[i].Change
}

// sides implements Texts.
type sides struct{ before, after authorship.Text }

func (s sides) Old() authorship.Text { return s.before }
func (s sides) New() authorship.Text { return s.after }
func (s sides) Hunks() []merge.Hunk  { return Hunks(s.before, s.after) }
