package save

import (
	"errors"
	"os"
	"path/filepath"
	"testing"
	"testing/synctest"
	"time"

	"github.com/dshfs/dshfs/publish"
)

func must(t *testing.T, err error) {
	t.Helper()
	if err != nil {
		t.Fatal(err)
	}
}

// staged returns a save of the file f, which holds "old\n", and a function that reads that.
func staged(t *testing.T) (*Save, func() string) {
	dir := t.TempDir()
	must(t, os.WriteFile(filepath.Join(dir, "f"), []byte("old\n"), 0o644))
	root, err := publish.OpenRoot(dir)
	must(t, err)
	pending, err := publish.Replacement(root, "f", ".")
	must(t, err)
	s := New(Replace)
	s.Stage(pending)
	t.Cleanup(func() {
		s.End(false)
		root.Close()
	})
	return s, func() string {
		content, err := os.ReadFile(filepath.Join(dir, "f"))
		must(t, err)
		return string(content)
	}
}

func accept(int64) error { return nil }
func alive() bool        { return false }
func killed() bool       { return true }

func TestNothingShowsUntilItIsPublished(t *testing.T) {
	s, file := staged(t)
	must(t, s.Write([]byte("new\n"), 0, accept))
	s.Carry([]byte("appended\n"))
	if file() != "old\n" {
		t.Fatalf("got %q", file())
	}
	must(t, s.Publish("f", false))
	if file() != "new\nappended\n" {
		t.Fatalf("got %q", file())
	}
}

func TestRefusedSaveKeepsAllThatIsWritten(t *testing.T) {
	s, _ := staged(t)
	refusal := errors.New("refused")
	// The offset stays where it is after an error, and the second write is tried twice.
	for _, data := range []string{"one\n", "two\n", "two\n", "three\n"} {
		if err := s.Write([]byte(data), 0, func(int64) error { return refusal }); !errors.Is(err, refusal) || !s.WriterGotError() {
			t.Fatalf("got %v", err)
		}
	}
	if content, _, _ := s.Content(100); string(content) != "one\ntwo\nthree\n" {
		t.Fatalf("got %q", content)
	}
}

func TestOnlyAStartThatMayBeTheEndIsJudged(t *testing.T) {
	s, _ := staged(t)
	var sizes []int64
	note := func(size int64) error { sizes = append(sizes, size); return nil }
	must(t, s.Write(make([]byte, 4096), 0, note)) // a full buffer
	must(t, s.Write([]byte("end\n"), 4096, note))
	must(t, s.Write([]byte("x"), 0, note)) // out of order
	if len(sizes) != 1 || sizes[0] != 4100 {
		t.Fatalf("got %v", sizes)
	}
}

func TestOnlyAWriterThatNeverClosedIsCutOff(t *testing.T) {
	s, _ := staged(t)
	s.Changing()
	s.Flushing(nil, killed)
	if !s.WriterKilled() {
		t.Error("a killed writer's save would be published")
	}
	s.Changing()
	if s.WriterKilled() {
		t.Error("its parent has gone on writing")
	}
	s.Flushing(nil, killed)
	if s.WriterKilled() {
		t.Error("what a shell redirects may be a log")
	}
}

func TestTimerAndPatience(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		s, expired := New(Modify), make(chan time.Time, 1)
		start := time.Now()
		s.StartTimer(func() { expired <- time.Now() })
		time.Sleep(LongestHold / 2)
		if s.Holds() {
			t.Error("it keeps others out before it has written")
		}
		s.Changing()
		if !s.Holds() || s.WaitTime(true) != 0 {
			t.Error("it is writing: others must stay out, and cannot expect it to end")
		}
		s.Flushing(nil, alive)
		if s.State() != Flushed || s.WaitTime(true) != CloseGrace {
			t.Error("its close may be on its way")
		}
		if (<-expired).Sub(start) != LongestHold || !s.ExtendTimer() {
			t.Error("it was active half a hold ago")
		}
		<-expired
		if s.ExtendTimer() {
			t.Error("it has been idle for a whole hold")
		}
		s.Suspend()
		s.Changing()
		if s.Holds() || s.State() != Suspended {
			t.Error("a suspended save keeps nobody out")
		}
	})
}
