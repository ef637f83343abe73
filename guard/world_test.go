package guard

import (
	"os"
	"path/filepath"
	"strings"
	"testing"
	"testing/synctest"
	"time"

	"github.com/dshfs/dshfs/identity"
	"github.com/dshfs/dshfs/internal/guard/history"
	"github.com/dshfs/dshfs/internal/guard/policy"
	"github.com/dshfs/dshfs/internal/guard/save"
)

// These tests call the guard as a mount would, for processes that they make up, under synctest's clock.

const text = "one = 1\ntwo = 2\nthree = 3\nfour = 4\nfive = 5\n"

func edited(pairs ...string) string { return strings.NewReplacer(pairs...).Replace(text) }

// world is a folder whose file f holds text.
type world struct {
	*Guard
	t    *testing.T
	pids int
}

func inWorld(t *testing.T, options Options, story func(*world)) {
	dir, err := filepath.EvalSymlinks(t.TempDir())
	check(t, err)
	check(t, os.WriteFile(filepath.Join(dir, "f"), []byte(text), 0o644))
	options.Mountpoint, options.Warn = dir, func(err error) { t.Error(err) }
	g, err := Open(dir, options)
	check(t, err)
	defer g.Close()
	warmUp(t, g)
	synctest.Test(t, func(t *testing.T) {
		g.policy.Mounted = time.Now().UnixNano()
		story(&world{Guard: g, t: t})
	})
}

func check(t *testing.T, err error) {
	t.Helper()
	if err != nil {
		t.Fatal(err)
	}
}

// process is a made-up process.
type process struct {
	*world
	id *identity.Process
}

func (w *world) start(parent *identity.Process, image identity.Image, command string) process {
	w.pids++
	args := strings.Fields(command)
	image.Program = w.programs.Identify(args[0], args, args[0])
	p := identity.NewProcess(w.pids, parent, image)
	p.Started = w.tick()
	return process{w, p}
}

func (w *world) tick() int64 {
	time.Sleep(time.Millisecond)
	return time.Now().UnixNano()
}

func (w *world) pause() { time.Sleep(time.Minute) }

func (w *world) agent(name identity.Actor) process {
	return w.start(nil, identity.Image{Actor: name, Label: identity.Label{Actor: name}}, "claude")
}

// user starts a program in a terminal of its own.
func (w *world) user(command string) process {
	return w.start(nil, identity.Image{Actor: identity.User, Session: w.pids + 1}, command)
}

// run has a child do something, and exit.
func (p process) run(command string, do func(process)) {
	child := p.start(p.id, *p.id.Image(), command)
	do(child)
	child.id.Exit()
	p.exited(child.id)
}

func (p process) writer() *Writer {
	return &Writer{Writer: policy.Writer{Process: p.id, Image: p.id.Image()}, thread: p.id.PID, arrived: p.tick()}
}

func (p process) read() {
	stat, err := p.Root.Stat("f")
	check(p.t, err)
	p.Observe(p.writer(), "f", stat)
}

// open truncates f, and like the kernel tries once more if that is refused.
func (p process) open() (*Save, error) {
	s, err := p.Begin(p.writer(), "f", save.Replace)
	if IsRefusal(err) {
		s, err = p.Begin(p.writer(), "f", save.Replace)
	}
	return s, err
}

func (p process) save(content string) error {
	s, err := p.open()
	if err != nil {
		return err
	}
	s.Changing(nil)
	_ = s.Write([]byte(content), 0) // Commit has the same error
	_, err = s.Commit(false)
	return err
}

func (p process) saves(content string) {
	p.t.Helper()
	check(p.t, p.save(content))
	p.has(content)
}

func (p process) isRefused(content string, reason Reason) {
	p.t.Helper()
	before := p.content()
	if err := p.save(content); !IsRefusal(err) {
		p.t.Fatalf("got %v", err)
	}
	p.has(before)
	if last := p.Why(p.user("dshfs").writer(), "f"); last.Reason != reason {
		p.t.Fatalf("refused as %q", last.Reason)
	}
}

func (w *world) content() string {
	content, err := w.Root.ReadFile("f", 1<<20)
	check(w.t, err)
	return string(content)
}

func (w *world) has(want string) {
	w.t.Helper()
	if got := w.content(); got != want {
		w.t.Fatalf("f has\n%swant\n%s", got, want)
	}
}

// warmUp has history make its encoder and decoder, whose channels must not belong to one test's clock.
func warmUp(t *testing.T, g *Guard) {
	hash := history.Sum([]byte(text))
	check(t, g.History.Put(hash, []byte(text)))
	g.History.Get(hash)
}
