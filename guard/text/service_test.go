package text_test

import (
	"context"
	"errors"
	"fmt"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"sync"
	"testing"
	"time"

	"github.com/dshfs/dshfs/guard"
	"github.com/dshfs/dshfs/guard/text"
)

// folder is a workspace, mounted or not.
type folder struct {
	t   *testing.T
	Dir string
}

func (w folder) Path(name string) string { return filepath.Join(w.Dir, name) }

func (w folder) Write(name, content string) {
	w.t.Helper()
	must(w.t, os.MkdirAll(filepath.Dir(w.Path(name)), 0o777))
	must(w.t, os.WriteFile(w.Path(name), []byte(content), 0o666))
}

func (w folder) Has(name, want string) {
	w.t.Helper()
	if got, err := os.ReadFile(w.Path(name)); string(got) != want || err != nil {
		w.t.Fatalf("%s holds %q, %v; want %q", name, got, err, want)
	}
}

// ways has the ways to make a workspace with some files that this system allows.
var ways = map[string]func(t *testing.T, files map[string]string) string{
	"without git": func(t *testing.T, files map[string]string) string {
		w := folder{t, t.TempDir()}
		must(t, os.Mkdir(w.Path(".dshfs"), 0o700))
		for name, content := range files {
			w.Write(name, content)
		}
		return w.Dir
	},
}

func everyWay(t *testing.T, files map[string]string, test func(*testing.T, folder, *text.Service)) {
	for name, prepare := range ways {
		t.Run(name, func(t *testing.T) {
			w := folder{t, prepare(t, files)}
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
	everyWay(t, nil, func(t *testing.T, w folder, s *text.Service) {
		for i, c := range []struct {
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
			name := fmt.Sprint("f", i)
			w.Write(name, c.before)
			file, err := s.Read(t.Context(), name)
			must(t, err)
			result, err := s.Edit(t.Context(), name, c.edit, guard.ReplaceIfUnchanged(file.Mark))
			must(t, err)
			w.Has(name, c.after)
			if stat, _ := s.Stat(name); stat.Version != result.Mark.Version || strings.Contains(*result.Before+result.After, "\r\n") {
				t.Fatalf("got %+v, and the file is %v", result, stat.Version)
			}
		}
	})
}

func isState(path string) bool {
	return filepath.Base(path) == ".git" || filepath.Base(path) == ".dshfs"
}

func TestErrorCodes(t *testing.T) {
	files := map[string]string{"f": "a a\n", "d/g": "", "latin": "caf\xe9\n", "binary": "a\x00"}
	everyWay(t, files, func(t *testing.T, w folder, s *text.Service) {
		ctx, any := t.Context(), guard.Overwrite()
		for path, code := range map[string]guard.Code{
			"missing": guard.NotFound, "f/below": guard.NotFound, " ": guard.NotFound,
			"d": guard.NotRegularFile, "latin": guard.NotText, "binary": guard.NotText,
		} {
			fails[text.File](t, code)(s.Read(ctx, path))
			fails[text.Result](t, code)(s.Edit(ctx, path, text.Edit{Old: "a", New: "b"}, any))
		}
		for path, code := range map[string]guard.Code{"f": guard.NotObserved, "d": guard.NotRegularFile, "f/below": guard.NotFound} {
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
		for name, content := range files {
			w.Has(name, content)
		}
		if entries, _ := filepath.Glob(w.Path("*")); len(slices.DeleteFunc(entries, isState)) != len(files) {
			t.Fatal(entries)
		}
	})
}

func TestStaleness(t *testing.T) {
	everyWay(t, map[string]string{"f": "one\n"}, func(t *testing.T, w folder, s *text.Service) {
		ctx := t.Context()
		w.Write("f", "uncommitted\n")
		file, _ := s.Read(ctx, "f")
		seen := guard.ReplaceIfUnchanged(file.Mark)
		touched := time.Now().Add(time.Minute)
		must(t, os.Chtimes(w.Path("f"), touched, touched))
		if changes, err := s.Changes("f", file.Mark); changes != nil || err != nil {
			t.Fatalf("a touch is %v, %v", changes, err)
		}
		fails[text.Result](t, guard.StaleVersion)(s.Write(ctx, "f", "x", guard.ReplaceIfVersion(file.Mark.Version)))

		w.Write("f", "UNCOMMITTED\n")
		must(t, os.Chtimes(w.Path("f"), touched, touched))
		_, err := s.Edit(ctx, "f", text.Edit{Old: "no match", New: "x"}, seen)
		refused, _ := errors.AsType[*guard.Error](err)
		if refused.Code != guard.StaleVersion || !strings.Contains(refused.Refusal.Diff, "-uncommitted\n+UNCOMMITTED\n") {
			t.Fatalf("got %v: %+v", err, refused.Refusal)
		}

		must(t, os.Remove(w.Path("f")))
		fails[text.Result](t, guard.StaleVersion)(s.Write(ctx, "f", "x", seen))
		fails[text.Result](t, guard.StaleVersion)(s.Edit(ctx, "f", text.Edit{Old: "a", New: "b"}, seen))
		if _, err := os.Lstat(w.Path("f")); err == nil {
			t.Fatal("a refused write made the file")
		}
	})
}

func TestBaselineIsBounded(t *testing.T) {
	everyWay(t, nil, func(t *testing.T, _ folder, s *text.Service) {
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
	everyWay(t, map[string]string{"e\u0301/e\u0301": "one\n"}, func(t *testing.T, w folder, s *text.Service) {
		_, err := s.Edit(t.Context(), "\u00e9/\u00e9", text.Edit{Old: "one", New: "two"}, guard.Overwrite())
		must(t, err)
		w.Has("e\u0301/e\u0301", "two\n")
	})
}

func TestRacersThroughHardLinksLoseNothing(t *testing.T) {
	everyWay(t, map[string]string{"f0": "end\n"}, func(t *testing.T, w folder, _ *text.Service) {
		must(t, os.Link(w.Path("f0"), w.Path("f1")))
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
		w.Has("f1", strings.Repeat("line\n", 80)+"end\n")
	})
}
