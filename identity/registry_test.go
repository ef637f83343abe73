package identity

import (
	"os"
	"path/filepath"
	"strconv"
	"testing"
	"time"
)

// fakeHarness returns a harness that is no real process, and gives it a name in r.
func fakeHarness(r *Registry, pid int, program string) *Process {
	p := NewProcess(-pid, nil, Image{Program: Program{Name: program, Role: DefaultPrograms()[program]}})
	p.Image().Actor = r.nameProcess(p, program)
	return p
}

func TestNamesOutliveTheirProcesses(t *testing.T) {
	file := filepath.Join(t.TempDir(), "sessions", "names")
	pids := 0
	// Each call is a process of its own, as hooks are without a mount.
	join := func(s Session, want Actor) {
		t.Helper()
		r := &Registry{File: file, HasWork: func(name Actor) bool { return name == "claude-3" }, Warn: func(err error) { t.Error(err) }}
		pids++
		if got := newSessions(r).Join(fakeHarness(r, pids, "claude"), s).Image().Actor; got != want {
			t.Fatalf("%v is %s, want %s", s, got, want)
		}
	}
	join(Session{"claude", "a", ""}, "claude")
	join(Session{"claude", "a", "x"}, "claude/1")
	join(Session{"claude", "b", ""}, "claude-2")

	torn, err := os.OpenFile(file, os.O_APPEND|os.O_WRONLY, 0)
	must(t, err)
	_, _ = torn.WriteString("\n{\"version\":1,\"act")
	torn.Close()

	join(Session{"claude", "c", ""}, "claude-4")
	join(Session{"claude", "a", "y"}, "claude/2")
	join(Session{"claude", "a", "x"}, "claude/1")
	join(Session{"claude", "c", ""}, "claude-4")
}

func TestTheRegistryStaysSmall(t *testing.T) {
	r := &Registry{File: filepath.Join(t.TempDir(), "names")}
	for i := range 2*maxEntries + 1 {
		r.add(func() Entry { return Entry{Actor: Actor("a" + strconv.Itoa(i)), Session: "s"} })
	}
	if entries := (&Registry{File: r.File}).Entries(); len(entries) != maxEntries || entries[maxEntries-1].Actor != "a2048" {
		t.Fatal(len(entries))
	}
}

func TestCallsShowWhoAServerActsFor(t *testing.T) {
	ss := newSessions(nil)
	server := fakeHarness(ss.registry, 1, "codex")
	one, two := ss.Join(server, Session{"codex", "1", ""}), ss.Join(server, Session{"codex", "2", ""})
	acting := func(want Actor, paths ...string) {
		t.Helper()
		if got := ss.Acting(server, true, paths).Image().Actor; got != want {
			t.Fatalf("%v is written by %s, want %s", paths, got, want)
		}
	}
	write := Call{ID: "w", Paths: []string{"f"}, Writes: true}
	if !ss.Begin(two, write, time.Time{}) || ss.Begin(one, write, time.Time{}) {
		t.Fatal("two sessions may write one file at once")
	}
	acting("codex-2", "f")
	acting("codex-2", "f.tmp.123")
	acting("codex-server", "g")
	ss.End(two, write.Is)
	if !ss.Begin(one, write, time.Time{}) {
		t.Fatal("the call is still open")
	}
	acting("codex", "f.tmp.123", "f")
}
