package gitrepo

import (
	"os"
	"os/exec"
	"path/filepath"
	"testing"
	"time"

	"github.com/dshfs/dshfs/publish"
)

func TestHeadOfACheckoutAndOfItsWorktree(t *testing.T) {
	dir, _ := filepath.EvalSymlinks(t.TempDir())
	run := func(errs ...error) {
		t.Helper()
		for _, err := range errs {
			if err != nil {
				t.Fatal(err)
			}
		}
	}
	git := func(args ...string) error {
		cmd := exec.Command("git", append([]string{"-C", dir, "-c", "user.name=t", "-c", "user.email=t@t"}, args...)...)
		cmd.Env = append(os.Environ(), "GIT_CONFIG_GLOBAL="+os.DevNull)
		return cmd.Run()
	}
	past := time.Now().Add(-time.Hour)
	run(git("init"), os.WriteFile(dir+"/f", []byte("one"), 0o666), git("add", "f"), git("commit", "-m", "one"), git("worktree", "add", "old"),
		os.WriteFile(dir+"/f", []byte("two"), 0o666), os.Chtimes(dir+"/f", past, past), git("commit", "-am", "two"))
	root, err := publish.OpenRoot(dir)
	run(err)
	defer root.Close()
	repos := New(root, dir)
	defer repos.Close()
	for file, want := range map[string]string{"f": "two", "old/f": "one"} {
		stat, _ := root.Stat(file)
		if entry := repos.Head(file); !entry.Is([]byte(want)) || !entry.Indexed()(stat.Version, true) {
			t.Errorf("%s: got %+v", file, entry)
		}
	}
}
