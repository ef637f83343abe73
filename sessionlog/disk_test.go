package sessionlog

import (
	"bytes"
	"errors"
	"fmt"
	"io"
	"os"
	"path/filepath"
	"reflect"
	"slices"
	"strings"
	"sync"
	"syscall"
	"testing"
)

// fault is a way for a disk step to fail.
type fault struct {
	err     error
	partial bool // a write puts half of its bytes in place first
	lasting bool // every later step fails too, so nothing can be tidied
}

var faults = []fault{
	{err: syscall.EIO}, {err: syscall.ENOSPC}, {err: io.ErrShortWrite, partial: true},
	{err: syscall.EIO, lasting: true}, {err: syscall.ENOSPC, partial: true, lasting: true},
}

// faultyDisk fails its nth step, and knows what of the log a power cut would leave.
type faultyDisk struct {
	fault
	n int

	mu      sync.Mutex // a log's timer may write too
	steps   []string
	dirty   map[int64]byte // of the log, written since the last sync
	durable []byte
	folders []string // synced
}

func (d *faultyDisk) step(name string) error {
	d.mu.Lock()
	defer d.mu.Unlock()
	d.steps = append(d.steps, name)
	if len(d.steps) == d.n || d.lasting && len(d.steps) > d.n {
		return d.err
	}
	return nil
}

func (d *faultyDisk) mkdirAll(path string) error {
	if err := d.step("mkdir"); err != nil {
		return err
	}
	return realDisk{}.mkdirAll(path)
}

func (d *faultyDisk) rename(from, to string) error {
	if err := d.step("rename"); err != nil {
		return err
	}
	if strings.HasPrefix(filepath.Base(to), plainName) {
		d.wrote(must(os.ReadFile(from)), 0)
	}
	return realDisk{}.rename(from, to)
}

func (d *faultyDisk) syncDir(path string) error {
	err := d.step("sync folder")
	if err == nil {
		d.folders = append(d.folders, path)
	}
	return err
}

func (d *faultyDisk) open(path string, flags int) (handle, error) {
	if err := d.step("open"); err != nil {
		return nil, err
	}
	f, err := realDisk{}.open(path, flags)
	return faultyHandle{f, d, filepath.Base(path) != stagedName}, err
}

func (d *faultyDisk) wrote(data []byte, at int64) {
	for i, b := range data {
		d.dirty[at+int64(i)] = b
	}
}

type faultyHandle struct {
	handle
	*faultyDisk
	isLog bool
}

func (h faultyHandle) WriteAt(data []byte, at int64) (int, error) {
	err := h.step("write")
	if err != nil && !h.partial {
		return 0, err
	} else if err != nil {
		data = data[:len(data)/2]
	}
	if h.isLog {
		h.wrote(data, at)
	}
	return must(h.handle.WriteAt(data, at)), err
}

func (h faultyHandle) Truncate(size int64) error {
	if err := h.step("truncate"); err != nil {
		return err
	}
	for at := range h.dirty {
		if at >= size {
			delete(h.dirty, at)
		}
	}
	h.durable = h.durable[:min(int(size), len(h.durable))]
	return h.handle.Truncate(size)
}

// Sync forgets the dirty bytes also when it fails, as Linux does.
func (h faultyHandle) Sync() error {
	err := h.step("sync")
	if !h.isLog {
		return err
	}
	for at, b := range h.dirty {
		if err == nil {
			h.durable = append(h.durable, make([]byte, max(0, int(at)+1-len(h.durable)))...)
			h.durable[at] = b
		}
	}
	clear(h.dirty)
	return err
}

func (h faultyHandle) Close() error { return errors.Join(h.step("close"), h.handle.Close()) }

// trial is a log on a faulty disk, and what its writer has been promised.
type trial struct {
	*testing.T
	store           Store
	disk            *faultyDisk
	path            string
	events          []Event // that the log took
	flushed, synced int     // how many of them
	failures        []error
}

// succeeded records an error, and reports whether there was none.
func (t *trial) succeeded(err error) bool {
	if err != nil {
		t.failures = append(t.failures, err)
	}
	return err == nil
}

// write flushes or syncs after each event, and goes on after a failure as a careless caller would.
func (t *trial) write(log *Log, drafts []Draft) {
	log.Watch(func(e Event) { t.events = append(t.events, e) })
	for i, d := range drafts {
		_, err := log.Append(d)
		if err == nil {
			err = log.Flush()
		}
		if t.succeeded(err) {
			t.flushed = len(t.events)
		}
		if i%4 != 3 {
			continue
		}
		if err := log.Sync(); t.succeeded(err) {
			t.synced = len(t.events)
		}
	}
	if err := log.Close(); t.succeeded(err) {
		t.flushed, t.synced = len(t.events), len(t.events)
	}
}

func (t *trial) begin() {
	log := must(t.store.Create(Header{Cwd: "/srv/demo"}))
	log.file.disk = t.disk
	t.path = log.Path()
	t.write(log, storyDrafts())
}

// repair resumes a log that a killed process left torn, and never synced.
func (t *trial) repair() {
	t.path = story(t, t.store).Path()
	check(t, os.Truncate(t.path, must(os.Stat(t.path)).Size()-1))
	t.disk.wrote(must(os.ReadFile(t.path)), 0)
	t.events = must(Load(t.path)).Events[:10]
	t.flushed = len(t.events)
	if log, err := resume(t.disk, t.path); t.succeeded(err) {
		t.events = slices.Clip(log.Past)
		for line := range bytes.Lines(log.batch) {
			t.events = must(parseLine(t.events, bytes.Clone(line), ""))
		}
		t.write(log, storyDrafts()[:4])
	}
}

func (t *trial) holds(what string, file []byte, events int) {
	t.Helper()
	snap, err := parse(t.path, file)
	if err != nil || len(snap.Events) < events || events > 0 && !reflect.DeepEqual(snap.Events[:events], t.events[:events]) {
		t.Fatalf("%s lacks some of %d acknowledged events: %v", what, events, err)
	}
}

func (t *trial) judge() {
	if failed := len(t.disk.steps) >= t.disk.n; failed != (t.failures != nil) {
		t.Fatalf("a step failed: %v, but the errors are %v", failed, t.failures)
	}
	for _, err := range t.failures {
		if !errors.Is(err, t.disk.err) || !strings.HasPrefix(err.Error(), "cannot write the session log: ") {
			t.Fatalf("the error is %q", err)
		}
	}
	if _, err := os.Stat(filepath.Join(filepath.Dir(t.path), stagedName)); err == nil {
		t.Fatal("a staged file is left")
	}
	if t.synced > 0 {
		t.holds("after a power cut, the log", t.disk.durable, t.synced)
		if dir := filepath.Dir(t.path); !slices.Contains(t.disk.folders, dir) || !slices.Contains(t.disk.folders, t.store.Root) {
			t.Fatalf("the synced folders are %v", t.disk.folders)
		}
	}
	file, err := os.ReadFile(t.path)
	if t.flushed == 0 && errors.Is(err, os.ErrNotExist) {
		return
	}
	t.holds("the log", file, t.flushed)

	// The disk recovers, another process carries on, and then the power is cut.
	couldRewrite := !t.disk.lasting
	t.disk.fault = fault{}
	log := must(resume(t.disk, t.path))
	check(t, errors.Join(log.Add(UserMessage, HumanMessage("more")), log.Close()))
	t.holds("the resumed log", must(os.ReadFile(t.path)), t.flushed)
	if couldRewrite && !bytes.Equal(t.disk.durable, must(os.ReadFile(t.path))) {
		t.Fatal("the resumed log is synced, but not all of it is on the disk")
	}
}

func TestEveryDiskStepFails(t *testing.T) {
	if testing.Short() {
		t.Skip("it writes hundreds of logs")
	}
	for name, work := range map[string]func(*trial){"begin": (*trial).begin, "repair": (*trial).repair} {
		t.Run(name, func(t *testing.T) {
			bothCompressions(t, func(t *testing.T, store Store) {
				try := func(t *testing.T, f fault, n int) (steps []string) {
					tr := &trial{T: t, store: store, disk: &faultyDisk{fault: f, n: n, dirty: map[int64]byte{}}}
					work(tr)
					steps = slices.Clone(tr.disk.steps)
					tr.judge()
					return steps
				}
				for n, step := range try(t, fault{}, 1000) {
					for _, f := range faults {
						t.Run(fmt.Sprintf("%d %s %+v", n+1, step, f), func(t *testing.T) { try(t, f, n+1) })
					}
				}
			})
		})
	}
}
