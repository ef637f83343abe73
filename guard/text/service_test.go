package text_test

import (
	"context"
	"errors"
	"fmt"
	"os"
	"strings"
	"sync"
	"syscall"
	"testing"

	"github.com/dshfs/dshfs/guard"
	"github.com/dshfs/dshfs/guard/text"
	"github.com/dshfs/dshfs/internal/mounttest"
)

func TestMain(m *testing.M) { mounttest.Main(m) }

// bothWays runs a test without a mount and with one.
func bothWays(t *testing.T, files map[string]string, test func(*testing.T, *mounttest.Workspace, *text.Service)) {
	for _, name := range []string{"direct", "mounted"} {
		t.Run(name, func(t *testing.T) {
			w := mounttest.Repo(t, files)
			if name == "mounted" {
				w.Mount()
			}
			s, err := text.Open(w.Dir, "A")
			must(t, err)
			defer s.Close()
			test(t, w, s)
		})
	}
}

func must(t *testing.T, err error) {
	t.Helper()
	if err != nil {
		t.Fatal(err)
	}
}

func fails[T any](t *testing.T, code guard.Code) func(T, error) {
	return func(_ T, err error) {
		t.Helper()
		if !errors.Is(err, code) {
			t.Errorf("got %v, want %s", err, code)
		}
	}
}

func TestEditChangesNoOtherByte(t *testing.T) {
	bothWays(t, nil, func(t *testing.T, w *mounttest.Workspace, s *text.Service) {
		for _, c := range []struct {
			before string
			edit   text.Edit
			after  string
		}{
			{"a\r\nb\r\n", text.Edit{Old: "a\nb", New: "a\nx\nb"}, "a\r\nx\r\nb\r\n"},
			{"a\nb\n", text.Edit{Old: "a\r\nb", New: "A\r\nb"}, "A\nb\n"},
			{"a\r\nb\nc\r\nd", text.Edit{Old: "a\nb\nc\nd", New: "A\nb\nc\nD"}, "A\r\nb\nc\r\nD"},
			{"a\r\nb", text.Edit{Old: "b", New: "b\nc"}, "a\r\nb\r\nc"},
			{"\ufeffa\rb\n", text.Edit{Old: "a", New: "$1\t\\n"}, "\ufeff$1\t\\n\rb\n"},
			{"aaa\r\naa\n", text.Edit{Old: "aa", New: "x\ny", All: true}, "x\r\nya\r\nx\ny\n"},
			{"a\r\n\r\nb\r\n", text.Edit{Old: "\n\n", New: "\n"}, "a\r\nb\r\n"},
		} {
			w.Write("f", c.before)
			file, err := s.Read(t.Context(), "f")
			must(t, err)
			result, err := s.Edit(t.Context(), "f", c.edit, guard.ReplaceIfUnchanged(file.Mark))
			must(t, err)
			w.Has("f", c.after)
			if stat, _ := s.Stat("f"); stat.Version != result.Mark.Version || strings.Contains(*result.Before+result.After, "\r\n") {
				t.Fatalf("got %+v, and the file is %v", result, stat.Version)
			}
		}
	})
}

func TestErrorCodes(t *testing.T) {
	files := map[string]string{"f": "a a\n", "d/g": "", "latin": "caf\xe9\n", "binary": "a\x00"}
	bothWays(t, files, func(t *testing.T, w *mounttest.Workspace, s *text.Service) {
		ctx, any := t.Context(), guard.Overwrite()
		must(t, errors.Join(syscall.Mkfifo(w.Path("pipe"), 0o600), os.Symlink("nowhere", w.Path("dangling"))))
		for path, code := range map[string]guard.Code{
			"missing": guard.NotFound, "f/below": guard.NotFound, " ": guard.NotFound,
			"d": guard.NotRegularFile, "pipe": guard.NotRegularFile, "latin": guard.NotText, "binary": guard.NotText,
		} {
			fails[text.File](t, code)(s.Read(ctx, path))
			fails[text.Result](t, code)(s.Edit(ctx, path, text.Edit{Old: "a", New: "b"}, any))
		}
		for path, code := range map[string]guard.Code{"f": guard.NotObserved, "d": guard.NotRegularFile, "dangling": guard.NotRegularFile} {
			fails[text.Result](t, code)(s.Write(ctx, path, "x", guard.CreateIfAbsent()))
		}
		fails[text.Result](t, guard.AmbiguousEdit)(s.Edit(ctx, "f", text.Edit{Old: "a", New: "b"}, any))
		fails[text.Result](t, guard.EditNotFound)(s.Edit(ctx, "f", text.Edit{Old: "z", New: "b"}, any))
		fails[text.Result](t, guard.EditNotFound)(s.Edit(ctx, "f", text.Edit{New: "b"}, any))
		fails[[]text.Entry](t, guard.NotDirectory)(s.List("f"))
		_, _, err := s.ReadBytes(ctx, "f", 3)
		fails[error](t, guard.TooLarge)(nil, err)
		_, _, err = s.ReadBytes(ctx, "f", 4)
		must(t, err)
		cancelled, cancel := context.WithCancel(ctx)
		cancel()
		fails[text.Result](t, guard.Aborted)(s.Write(cancelled, "f", "x", any))
		if got := w.Must("git status --porcelain"); got != "?? dangling\n" {
			t.Fatal(got)
		}
	})
}

func TestStaleness(t *testing.T) {
	bothWays(t, map[string]string{"f": "one\n"}, func(t *testing.T, w *mounttest.Workspace, s *text.Service) {
		ctx := t.Context()
		w.Must("echo uncommitted > f; ln -s f link")
		file, _ := s.Read(ctx, "link")
		seen := guard.ReplaceIfUnchanged(file.Mark)
		w.Must("touch f")
		if changes, err := s.Changes("f", file.Mark); changes != nil || err != nil {
			t.Fatalf("a touch is %v, %v", changes, err)
		}
		fails[text.Result](t, guard.StaleVersion)(s.Write(ctx, "f", "x", guard.ReplaceIfVersion(file.Mark.Version)))

		w.Must("touch -r f ../stamp; echo UNCOMMITTED > f; touch -r ../stamp f")
		_, err := s.Edit(ctx, "f", text.Edit{Old: "no match", New: "x"}, seen)
		refused, _ := errors.AsType[*guard.Error](err)
		if refused.Code != guard.StaleVersion || !strings.Contains(refused.Refusal.Diff, "-uncommitted\n+UNCOMMITTED\n") {
			t.Fatalf("got %v: %+v", err, refused.Refusal)
		}

		w.Must("rm f")
		fails[text.Result](t, guard.StaleVersion)(s.Write(ctx, "f", "x", seen))
		fails[text.Result](t, guard.StaleVersion)(s.Edit(ctx, "f", text.Edit{Old: "a", New: "b"}, seen))
		w.Must("test ! -e f")
	})
}

func TestBaselineIsBounded(t *testing.T) {
	bothWays(t, nil, func(t *testing.T, _ *mounttest.Workspace, s *text.Service) {
		under := strings.Repeat("x", text.MaxBaseline-1)
		for i, c := range []struct {
			content  string
			baseline bool
		}{{"new", false}, {under, true}, {"small", true}, {under + "x", false}, {"small", false}, {"\xff", true}, {"small", false}} {
			result, err := s.Write(t.Context(), "f", c.content, guard.Overwrite())
			if err != nil || (result.Before != nil) != c.baseline || result.Created != (i == 0) {
				t.Fatalf("write %d: %v, baseline %v", i, err, result.Before != nil)
			}
		}
	})
}

func TestNormalisedNamesMakeNoTwin(t *testing.T) {
	bothWays(t, map[string]string{"e\u0301/e\u0301": "one\n"}, func(t *testing.T, w *mounttest.Workspace, s *text.Service) {
		_, err := s.Edit(t.Context(), "\u00e9/\u00e9", text.Edit{Old: "one", New: "two"}, guard.Overwrite())
		must(t, err)
		w.Has("e\u0301/e\u0301", "two\n")
	})
}

func TestRacersThroughHardLinksLoseNothing(t *testing.T) {
	bothWays(t, map[string]string{"f0": "end\n"}, func(t *testing.T, w *mounttest.Workspace, _ *text.Service) {
		w.Must("ln f0 f1")
		var all sync.WaitGroup
		for i := range 4 {
			all.Go(func() {
				s, _ := text.Open(w.Dir, fmt.Sprint("agent", i))
				defer s.Close()
				for range 20 {
					if _, err := s.Edit(t.Context(), fmt.Sprint("f", i%2), text.Edit{Old: "end", New: "line\nend"}, guard.Overwrite()); err != nil {
						t.Error(err)
					}
				}
			})
		}
		all.Wait()
		w.Has("f0", strings.Repeat("line\n", 80)+"end\n")
		w.Must("test f0 -ef f1")
	})
}

func TestShellsShareTheSessionsObservations(t *testing.T) {
	w := mounttest.Mounted(t, map[string]string{"f": "one\n"})
	s, _ := text.Open(w.Dir, "A")
	defer s.Close()
	shell := func(script string) mounttest.Result { return w.Run(`exec env "$1" bash -c "$2"`, s.Env()[0], script) }
	_, err := s.Read(t.Context(), "f")
	must(t, err)
	w.Must("echo two > f; git commit -qam two")
	if shell("echo x > f").Code == 0 || len(s.Refusals()) != 1 || len(s.Refusals()) != 0 {
		t.Fatal("the shell's stale write was not refused, and reported once")
	}
	shell("cat f; true")
	mark, _ := s.Seen("f")
	_, err = s.Write(t.Context(), "f", "three\n", guard.ReplaceIfUnchanged(mark))
	must(t, err)
	if result := shell("echo four > f"); result.Code != 0 {
		t.Fatal(result.Output)
	}
}
