package text_test

import (
	"errors"
	"fmt"
	"os"
	"os/exec"
	"path/filepath"
	"strings"
	"testing"

	"github.com/dshfs/dshfs/guard/text"
	"github.com/dshfs/dshfs/test/support/guardtest"
)

func TestLargeWorkspaceIsNotCopiedForACommand(t *testing.T) {
	guardtest.NeedGit(t)
	dir := t.TempDir()
	data := filepath.Join(dir, "data")
	err := errors.Join(exec.Command("git", "init", "-q", dir).Run(), os.WriteFile(data, nil, 0o600), os.Truncate(data, 300<<20))
	if err != nil {
		t.Fatal(err)
	}
	s, _ := text.Open(dir, "a")
	defer s.Close()
	if _, err := s.BeginCommand("1", "true"); err == nil || !strings.Contains(err.Error(), "256 MiB") {
		t.Errorf("got %v", err)
	}
}

// BenchmarkUnmountedCommand is what recording a command that changes nothing adds to it.
func BenchmarkUnmountedCommand(b *testing.B) {
	for _, files := range []int{1000, 10_000} {
		b.Run(fmt.Sprint(files, " files"), func(b *testing.B) {
			dir := b.TempDir()
			for i := range files {
				folder := filepath.Join(dir, fmt.Sprint(i/20))
				if os.MkdirAll(folder, 0o700) != nil || os.WriteFile(filepath.Join(folder, fmt.Sprint(i)), nil, 0o600) != nil {
					b.Fatal("cannot make the files")
				}
			}
			git := exec.Command("sh", "-c", "git init -q && git add -A && git -c user.name=a -c user.email=a@b -c gc.auto=0 commit -qm a")
			git.Dir = dir
			if output, err := git.CombinedOutput(); err != nil {
				b.Fatalf("%v: %s", err, output)
			}
			s, _ := text.Open(dir, "a")
			defer s.Close()
			command := func() {
				if end, err := s.BeginCommand("1", "true"); err != nil || end() != nil {
					b.Fatal(err)
				}
			}
			command() // the first takes stock
			for b.Loop() {
				command()
			}
		})
	}
}
