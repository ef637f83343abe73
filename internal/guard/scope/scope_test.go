package scope

import (
	"os"
	"os/exec"
	"path/filepath"
	"strings"
	"testing"

	"github.com/dshfs/dshfs/internal/guard/config"
	"github.com/dshfs/dshfs/internal/guard/gitrepo"
	"github.com/dshfs/dshfs/publish"
)

func open(t *testing.T, dir string, files map[string]string) *Scope {
	for name, content := range files {
		_ = os.MkdirAll(filepath.Dir(filepath.Join(dir, name)), 0o755)
		if err := os.WriteFile(filepath.Join(dir, name), []byte(content), 0o644); err != nil {
			t.Fatal(err)
		}
	}
	root, err := publish.OpenRoot(dir)
	if err != nil {
		t.Fatal(err)
	}
	repos := gitrepo.New(root, dir)
	t.Cleanup(func() { repos.Close(); root.Close() })
	return New(root, dir, repos, config.Default())
}

func TestAgreesWithGit(t *testing.T) {
	const patterns = "*.log\n!keep.log\n/top\nbuild/\ndoc/*.txt\n**/deep/x\na[!b]c\nspace\\ \ntrailing  \n\\#hash\n\nlib/**\n!lib/own\n"
	names := []string{
		"a.log", "keep.log", "sub/a.log", "sub/b.log", "top", "sub/top", "build/f", "sub/build/f", "build", "doc/a.txt", "doc/sub/a.txt",
		"p/q/deep/x", "axc", "abc", "space ", "trailing", "#hash", "lib/f", "lib/own", "excluded", "global", "A.LOG", "sub/only", "only",
	}
	for _, text := range []string{patterns, "\ufeff" + strings.ReplaceAll(patterns, "\n", "\r\n")} {
		dir := t.TempDir()
		t.Setenv("HOME", dir)
		t.Setenv("XDG_CONFIG_HOME", dir+"/config")
		if err := exec.Command("git", "init", "-q", dir).Run(); err != nil {
			t.Fatal(err)
		}
		s := open(t, dir, map[string]string{
			".gitignore": text, "sub/.gitignore": "!b.log\n/only", ".git/info/exclude": "excluded\n", "config/git/ignore": "global\n",
		})
		for _, name := range names {
			ignored := exec.Command("git", "-C", dir, "check-ignore", "-q", name).Run() == nil
			if class := s.Classify(name); (class != Guarded) != ignored {
				t.Errorf("%q in %q: class %d, and git ignores it: %v", name, text[:5], class, ignored)
			}
		}
	}
}

func TestClasses(t *testing.T) {
	s := open(t, t.TempDir(), map[string]string{".gitignore": ".env\n"})
	for name, want := range map[string]Class{
		"src/a.js": Guarded, ".env": Kept, "node_modules/p/.env": Free, "a/.git/HEAD": Free, "src/.a.js.swp": Free, ".gitignore": Guarded,
	} {
		if got := s.Classify(name); got != want {
			t.Errorf("%s: got %d, want %d", name, got, want)
		}
	}
}

func TestChangeOfAnIgnoreFileTakesEffectOnceReported(t *testing.T) {
	dir := t.TempDir()
	s := open(t, dir, map[string]string{".gitignore": "logs/\n"})
	if !s.Passes("logs") || s.Passes("src") {
		t.Fatal("logs is ignored, and src is not")
	}
	if err := os.Remove(filepath.Join(dir, ".gitignore")); err != nil {
		t.Fatal(err)
	}
	s.Changed(".gitignore")
	if got := s.Classify("logs/a"); got != Guarded {
		t.Errorf("got class %d", got)
	}
}

func TestCacheThatIgnoresItselfStaysIgnoredWhileItIsRemoved(t *testing.T) {
	dir := t.TempDir()
	s := open(t, dir, map[string]string{"cache/.gitignore": "*\n"})
	s.Removing("cache/.gitignore")
	if err := os.Remove(filepath.Join(dir, "cache/.gitignore")); err != nil {
		t.Fatal(err)
	}
	s.Changed("cache/.gitignore")
	if s.Classify("cache/data") == Guarded {
		t.Error("the rest of the cache passes for work")
	}
	s.Removed("cache")
	if s.Classify("cache/data") != Guarded {
		t.Error("a new folder of that name has the old one's rules")
	}
}
