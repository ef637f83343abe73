package text_test

import (
	"errors"
	"os"
	"syscall"
	"testing"

	"github.com/dshfs/dshfs/guard"
	"github.com/dshfs/dshfs/guard/text"
	"github.com/dshfs/dshfs/test/support/mounttest"
)

func TestMain(m *testing.M) {
	ways["direct"] = func(t *testing.T, files map[string]string) string { return mounttest.Repo(t, files).Dir }
	ways["mounted"] = func(t *testing.T, files map[string]string) string { return mounttest.Mounted(t, files).Dir }
	mounttest.Main(m)
}

func TestPipesAndSymlinks(t *testing.T) {
	everyWay(t, map[string]string{"f": "one\n"}, func(t *testing.T, w folder, s *text.Service) {
		ctx := t.Context()
		must(t, errors.Join(syscall.Mkfifo(w.Path("pipe"), 0o600), os.Symlink("nowhere", w.Path("dangling")), os.Symlink("f", w.Path("link"))))
		fails[text.File](t, guard.NotRegularFile)(s.Read(ctx, "pipe"))
		fails[text.Result](t, guard.NotRegularFile)(s.Edit(ctx, "pipe", text.Edit{Old: "a", New: "b"}, guard.Overwrite()))
		fails[text.Result](t, guard.NotRegularFile)(s.Write(ctx, "dangling", "x", guard.CreateIfAbsent()))

		file, err := s.Read(ctx, "link")
		must(t, err)
		_, err = s.Write(ctx, "f", "two\n", guard.ReplaceIfUnchanged(file.Mark))
		must(t, err)
		fails[text.Result](t, guard.StaleVersion)(s.Write(ctx, "link", "x", guard.ReplaceIfUnchanged(file.Mark)))
		w.Has("link", "two\n")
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
