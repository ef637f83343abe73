package guard

import (
	"errors"
	"fmt"
	"os"
	"os/exec"
	"path/filepath"
	"runtime"
	"slices"
	"strings"
	"testing"
	"testing/synctest"
	"time"

	"github.com/dshfs/dshfs/identity"
	"github.com/dshfs/dshfs/internal/guard/history"
	"github.com/dshfs/dshfs/internal/guard/policy"
	"github.com/dshfs/dshfs/internal/guard/save"
)

// These tests call the guard as a mount would, for processes that they make up, under synctest's clock. The rules
// themselves have quicker tests, with no disk, in package policy.

// The texts of most stories. f starts as text, and mine and theirs are two edits of that, on different lines.
const (
	text   = "one = 1\ntwo = 2\nthree = 3\nfour = 4\nfive = 5\n"
	mine   = "one = 100\ntwo = 2\nthree = 3\nfour = 4\nfive = 5\n"
	theirs = "one = 1\ntwo = 2\nthree = 3\nfour = 4\ntheirs = 0\nfive = 5\n"
	both   = "one = 100\ntwo = 2\nthree = 3\nfour = 4\ntheirs = 0\nfive = 5\n"
)

// TestMain gives the tests a home folder of their own, since history keeps its key there.
func TestMain(m *testing.M) {
	home, err := os.MkdirTemp("", "dshfs-home-")
	if err != nil {
		panic(err)
	}
	defer os.RemoveAll(home)
	os.Setenv("HOME", home)
	m.Run()
}

// world is a workspace whose file f holds text.
type world struct {
	*Guard
	t    *testing.T
	pids int
}

// newFolder returns a folder with the file f, and with others that are given as a name and a content.
func newFolder(t *testing.T, others ...string) string {
	dir, err := filepath.EvalSymlinks(t.TempDir())
	check(t, err)
	for file := range slices.Chunk(append(others, "f", text), 2) {
		path := filepath.Join(dir, file[0])
		check(t, os.MkdirAll(filepath.Dir(path), 0o755))
		check(t, os.WriteFile(path, []byte(file[1]), 0o644))
	}
	return dir
}

// newRepo is newFolder with all that git does not ignore committed.
func newRepo(t *testing.T, others ...string) string {
	if _, err := exec.LookPath("git"); err != nil && runtime.GOOS == "windows" {
		t.Skip("there is no git, as under wine")
	}
	dir := newFolder(t, others...)
	for _, command := range []string{"init -q --template=", "add -A", "-c user.name=t -c user.email=t@example.com commit -qm start"} {
		git := exec.Command("git", strings.Fields(command)...)
		git.Dir = dir
		git.Env = append(os.Environ(), "GIT_CONFIG_GLOBAL="+os.DevNull, "GIT_CONFIG_NOSYSTEM=1")
		if output, err := git.CombinedOutput(); err != nil {
			t.Fatalf("git %s: %v\n%s", command, err, output)
		}
	}
	return dir
}

// openGuard returns a guard whose warnings fail the test.
func openGuard(t *testing.T, dir string, options Options) *Guard {
	options.Warn = func(err error) { t.Error(err) }
	g, err := Open(dir, options)
	check(t, err)
	return g
}

// inWorld tells a story in a new folder, to a guard that takes itself for mounted.
func inWorld(t *testing.T, options Options, story func(*testing.T, *world)) {
	t.Parallel()
	inFolder(t, newFolder(t), options, story)
}

func inFolder(t *testing.T, dir string, options Options, story func(*testing.T, *world)) {
	options.Mountpoint = dir
	g := openGuard(t, dir, options)
	defer g.Close()
	warmUp(t, g)
	now := time.Now()
	synctest.Test(t, func(t *testing.T) {
		time.Sleep(time.Until(now)) // synctest's clock starts in the year 2000, and the disk's does not
		story(t, &world{Guard: g, t: t})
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
	// path is the file that it reads and saves.
	path string
}

var programs = identity.DefaultPrograms()

func (w *world) start(parent *identity.Process, image identity.Image, command string) process {
	w.pids++
	args := strings.Fields(command)
	image.Program = programs.Identify(args[0], args, args[0])
	p := identity.NewProcess(w.pids, parent, image)
	p.Started = w.tick()
	return process{w, p, "f"}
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

// on returns p working on another file than f.
func (p process) on(path string) process {
	p.path = path
	return p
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
	stat, err := p.Root.Stat(p.path)
	check(p.t, err)
	p.Observe(p.writer(), p.path, stat)
}

// missesAChange has p read its file, and the user then save theirs from another terminal.
func (p process) missesAChange() process {
	p.read()
	p.pause()
	p.user("cp").on(p.path).saves(theirs)
	p.pause()
	return p
}

// open truncates or creates the file, and like the kernel tries once more if that is refused.
func (p process) open() (*Save, error) {
	s, err := p.openOnce()
	if IsRefusal(err) {
		return p.openOnce()
	}
	return s, err
}

func (p process) openOnce() (*Save, error) {
	if p.exists(p.path) {
		return p.Begin(p.writer(), p.path, save.Replace)
	}
	return p.Create(p.writer(), p.path, save.Replace, func() (identity.Version, error) {
		p.onDisk(p.path, "")
		stat, err := p.Root.Stat(p.path)
		return stat.Version, err
	})
}

// begin opens a save and writes some content, but does not end it.
func (p process) begin(content string) *Save {
	p.t.Helper()
	s, err := p.open()
	check(p.t, err)
	p.write(s, content)
	return s
}

// write gives a save its content, in the staged file if it has one.
func (p process) write(s *Save, content string) {
	s.Changing(nil)
	if s.Staged() == nil {
		p.onDisk(p.path, content)
	} else {
		_ = s.Write([]byte(content), 0) // Commit has the same error
	}
}

func (p process) save(content string) error {
	s, err := p.open()
	if err != nil {
		return err
	}
	p.write(s, content)
	return commit(s)
}

func commit(s *Save) error {
	_, err := s.Commit(false)
	return err
}

func (p process) saves(content string) {
	p.t.Helper()
	check(p.t, p.save(content))
	p.has(p.path, content)
}

func (p process) isRefused(content string, reason Reason) {
	p.t.Helper()
	before := p.content(p.path)
	p.wasRefused(p.save(content), reason)
	p.has(p.path, before)
}

// wasRefused checks that err is a refusal, and that history has it with this reason.
func (p process) wasRefused(err error, reason Reason) {
	p.t.Helper()
	if !IsRefusal(err) {
		p.t.Fatalf("got %v, want a refusal", err)
	}
	equal(p.t, p.why(p.path).Reason, reason)
}

func (p process) remove() error {
	return p.Remove(p.writer(), p.path, func() error { return p.Root.Remove(p.path) })
}

func (p process) rename(from, to string) error {
	_, err := p.Rename(p.writer(), from, to, false, func() error { return p.Root.Rename(from, to) })
	return err
}

// why is the user's `dshfs why`, which shows the diff to nobody who was refused.
func (w *world) why(path string) *Refusal {
	w.t.Helper()
	refusal := w.Why(w.user("dshfs").writer(), path)
	if refusal == nil {
		w.t.Fatalf("no refusal of %s is recorded", path)
	}
	return refusal
}

// onDisk writes a file without telling the guard.
func (w *world) onDisk(path, content string) {
	check(w.t, os.WriteFile(filepath.Join(w.Dir, path), []byte(content), 0o644))
}

func (w *world) exists(path string) bool {
	stat, err := w.Root.Stat(path)
	check(w.t, err)
	return stat.Exists()
}

func (w *world) content(path string) string {
	w.t.Helper()
	content, err := w.Root.ReadFile(path, 1<<20)
	check(w.t, err)
	return string(content)
}

func (w *world) mark(path string) Mark {
	w.t.Helper()
	_, mark, err := ReadFile(w.Root, path, 1<<20)
	check(w.t, err)
	return mark
}

func (w *world) has(path, want string) {
	w.t.Helper()
	if got := w.content(path); got != want {
		w.t.Fatalf("%s has\n%swant\n%s", path, got, want)
	}
}

// hasRecords checks a file's changes, also under its earlier names, oldest first. Each is given as in "write by A".
func (w *world) hasRecords(path string, want ...string) {
	w.t.Helper()
	var got []string
	for c := range w.History.Records(path) {
		got = slices.Insert(got, 0, fmt.Sprintf("%s by %s", c.Op, c.Actor))
	}
	if !slices.Equal(got, want) {
		w.t.Fatalf("the records of %s are %q, want %q", path, got, want)
	}
}

// hasConflicts checks the refused contents that are waiting.
func (w *world) hasConflicts(want ...string) {
	w.t.Helper()
	ids, err := w.History.ConflictIDs()
	check(w.t, err)
	var got []string
	for _, id := range ids {
		conflict, err := w.History.Conflict(id)
		check(w.t, err)
		got = append(got, string(conflict.Content))
	}
	if !slices.Equal(got, want) {
		w.t.Fatalf("the conflicts hold %q, want %q", got, want)
	}
}

// replaced returns what history has kept of the content that a file's last change replaced.
func (w *world) replaced(path string) string {
	last, _ := history.First(w.History.Records(path))
	var content strings.Builder
	check(w.t, w.History.WriteTo(&content, last.Before))
	return content.String()
}

func equal[T comparable](t *testing.T, got, want T) {
	t.Helper()
	if got != want {
		t.Fatalf("got %#v, want %#v", got, want)
	}
}

func contains(t *testing.T, text string, parts ...string) {
	t.Helper()
	for _, part := range parts {
		if !strings.Contains(text, part) {
			t.Fatalf("%q is missing from\n%s", part, text)
		}
	}
}

func hasCode(t *testing.T, err error, want Code) {
	t.Helper()
	if !errors.Is(err, want) {
		t.Fatalf("got %v, want %s", err, want)
	}
}

// warmUp has history make its encoder and decoder, whose channels must not belong to one test's clock.
func warmUp(t *testing.T, g *Guard) {
	hash := history.Sum([]byte(text))
	check(t, g.History.Put(hash, []byte(text)))
	g.History.Get(hash)
}
