package search

import (
	"io/fs"
	"math/rand/v2"
	"os"
	"os/exec"
	"path/filepath"
	"slices"
	"strings"
	"sync"
	"testing"
)

func TestWalkFindsWhatGitFinds(t *testing.T) {
	root, err := filepath.EvalSymlinks(t.TempDir())
	if err != nil {
		t.Fatal(err)
	}
	git := func(args ...string) string {
		output, err := exec.Command("git", append([]string{"-C", root}, args...)...).Output()
		if err != nil {
			t.Fatal(err)
		}
		return string(output)
	}
	write := func(name, text string) {
		path := filepath.Join(root, name)
		if err := os.MkdirAll(filepath.Dir(path), 0o755); err != nil {
			t.Fatal(err)
		}
		if err := os.WriteFile(path, []byte(text), 0o644); err != nil {
			t.Fatal(err)
		}
	}
	git("init", "-q")
	git("config", "core.excludesFile", filepath.Join(root, ".git/global"))
	for _, dir := range []string{"", "a/", "b/", "a/a/", "a/b/", "b/a/", "a/b/a/"} {
		for _, name := range []string{"c", "d.x", "e.x"} {
			write(dir+name, "")
		}
	}
	write("b/b", "")
	random, ignored := picker{rand.New(rand.NewPCG(2, 2))}, 0
	rounds := 100
	if testing.Short() {
		rounds = 15
	}
	for range rounds {
		var all string
		for _, name := range []string{".git/global", ".git/info/exclude", ".gitignore", "a/.gitignore", "a/b/.gitignore"} {
			var text string
			for range random.IntN(4) {
				text += random.pick(1, "", "!") + random.pick(1, "", "", "/", "**/", "a/", "*/") + random.pick(1, "a", "b", "c", "*.x", "d.*", "*", "b/**") +
					random.pick(1, "", "", "/", "/ ") + random.pick(1, "\n", "\r\n")
			}
			write(name, text)
			all += name + ":\n" + text
		}
		var got []string
		var mu sync.Mutex
		err := (&Tools{Dir: func() string { return root }}).walk(t.Context(), "", "*", func(path string, _ fs.DirEntry) error {
			mu.Lock()
			defer mu.Unlock()
			got = append(got, below(root, path))
			return nil
		})
		want := strings.Fields(git("ls-files", "--others", "--exclude-standard"))
		slices.Sort(got)
		if err != nil || !slices.Equal(got, want) {
			t.Fatalf("with\n%sgot %v (%v)\nwant %v", all, got, err, want)
		}
		ignored += 25 - len(want)
	}
	if ignored < 3*rounds {
		t.Errorf("only %d files were ignored", ignored)
	}
}
