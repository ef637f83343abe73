package instructions

import (
	"os"
	"os/exec"
	"path/filepath"
	"strings"
	"testing"
	"time"
)

func TestEnvironment(t *testing.T) {
	dir, _ := filepath.EvalSymlinks(t.TempDir())
	now := time.Date(2030, 5, 6, 23, 0, 0, 0, time.UTC)
	notices := Environment(dir, func() time.Time { return now })
	expect := func(start, end string) {
		t.Helper()
		if n := notices()[0]; !n.Standing || !strings.HasPrefix(n.Text, start) || !strings.HasSuffix(n.Text, end) {
			t.Errorf("got %+v", n)
		}
	}
	expect("Date: 2030-05-06. System: ", "Git: no repository.")
	if err := exec.Command("git", "init", "-q", "-b", "fix/it", dir).Run(); err != nil {
		t.Fatal(err)
	}
	now = now.Add(time.Hour)
	expect("Date: 2030-05-07.", "Git: on branch fix/it.")
	if err := os.Mkdir(filepath.Join(dir, ".git", "rebase-merge"), 0o700); err != nil {
		t.Fatal(err)
	}
	expect("Date", "in the middle of a rebase.")
}
