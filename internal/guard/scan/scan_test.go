package scan

import (
	"os"
	"path/filepath"
	"slices"
	"strings"
	"testing"
)

// ignoring ignores the names that the top .gitignore lists.
type ignoring string

func (dir ignoring) Skips(name string) bool {
	listed, _ := os.ReadFile(filepath.Join(string(dir), ".gitignore"))
	return slices.Contains(strings.Fields(string(listed)), name)
}

func (dir ignoring) Guards(name string) bool { return !dir.Skips(name) }

func TestScanFindsWhatHasChanged(t *testing.T) {
	dir := t.TempDir()
	must := func(err error) {
		t.Helper()
		if err != nil {
			t.Fatal(err)
		}
	}
	write := func(name, text string) {
		must(os.MkdirAll(filepath.Dir(filepath.Join(dir, name)), 0o755))
		must(os.WriteFile(filepath.Join(dir, name), []byte(text), 0o644))
	}
	var index Index
	var renames map[string]string
	// Changes of content are told by size here, since every stamp of a test is too young to be trusted.
	expect := func(want string) {
		t.Helper()
		var changes []Change
		index, changes, _ = Scan(dir, index, ignoring(dir))
		var got []string
		for _, c := range changes {
			switch {
			case !c.Was.Exists():
				got = append(got, "+"+c.Path)
			case !c.Now.Exists():
				got = append(got, "-"+c.Path)
			case c.Was.Size != c.Now.Size:
				got = append(got, "~"+c.Path)
			}
		}
		renames = Renames(changes)
		if strings.Join(got, " ") != want {
			t.Fatalf("got %q, want %q", got, want)
		}
	}
	for _, name := range []string{"a", "build/out", "src/b", "src/deep/c"} {
		write(name, "text")
	}
	write(".gitignore", "build")
	expect("+.gitignore +a +src/b +src/deep/c")

	write("src/deep/c", "longer text")
	write("build/out", "longer text")
	must(os.Remove(filepath.Join(dir, "a")))
	write("a/inside", "a folder now")
	expect("-a +a/inside ~src/deep/c")

	must(os.Rename(filepath.Join(dir, "src"), filepath.Join(dir, "lib")))
	expect("+lib/b +lib/deep/c -src/b -src/deep/c")
	if len(renames) != 2 || renames["lib/deep/c"] != "src/deep/c" {
		t.Fatal(renames)
	}

	write(".gitignore", "lib/deep")
	expect("~.gitignore +build/out")
}

func TestAYoungStampIsLookedAtAgain(t *testing.T) {
	stamp := Stamp{Ino: 1, Size: 4, Racy: true}
	if changes := (&scanner{}).compare(".", []File{{"f", stamp}}, []File{{"f", stamp}}); len(changes) != 1 {
		t.Fatal(changes)
	}
}
