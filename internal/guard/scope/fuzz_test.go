//go:build unix

package scope

import (
	"cmp"
	"math/rand/v2"
	"os"
	"os/exec"
	"path"
	"regexp"
	"slices"
	"strconv"
	"strings"
	"testing"
)

// oddity is what the matcher reads otherwise than git: a NUL, a slash in brackets or
// after a backslash, and a backslash at the end of a line.
var oddity = regexp.MustCompile(`\x00|\[.*/|\\(/|\r?\n|\r?$)`)

// FuzzIgnoreFiles holds that whatever git does not ignore is guarded, and nothing else.
func FuzzIgnoreFiles(f *testing.F) {
	for _, patterns := range []string{"*.log\n!a/*.log\n", "\ufeffa/**/b\r\n/b \r\n", "[a-c]*\n![[:upper:]]\n\\!x\\ \n", "*\n!*/\n!b", "**/a/\n#b\n?"} {
		f.Add(patterns, "!b", "a/b.log")
	}
	random := rand.New(rand.NewPCG(1, 2))
	pick := func(n int, parts ...string) (text string) {
		for range 1 + random.IntN(n) {
			text += parts[random.IntN(len(parts))]
		}
		return text
	}
	patterns := func() string {
		return pick(12, "a", "a", "b", "b", "x", "/", "/", "*", "*", "**", "?", "!", "\n", "\n", "\n!", "\r\n", "\r", " ", "\t",
			"\\", "[", "]", "[a-b]", "[!a]", "#", ".", "é", "sub")
	}
	cases, _ := strconv.Atoi(cmp.Or(os.Getenv("DSHFS_SEEDS"), "40"))
	if testing.Short() {
		cases = 5 // each runs git
	}
	for range cases {
		f.Add(patterns(), patterns(), pick(5, "a", "b", "/", "sub/", " ", "*", "\\", "\r", "]"))
	}
	dir := f.TempDir()
	f.Setenv("HOME", dir)
	f.Setenv("XDG_CONFIG_HOME", dir)
	if err := exec.Command("git", "init", "-q", dir).Run(); err != nil {
		f.Fatal(err)
	}
	f.Fuzz(func(t *testing.T, top, inner, name string) {
		if oddity.MatchString(top) || oddity.MatchString(inner) {
			return
		}
		s := open(t, dir, map[string]string{".gitignore": top, "sub/.gitignore": inner})
		names := []string{"a", "b", "B", "ab", "x.log", "a/b", "a/x/b", "a/a/a", "!x ", "é", "a b", "[a]", "sub/b", "sub/a/b", "sub/x.log"}
		name = path.Clean("/" + name)[1:]
		if name != "" && len(name) < 200 && name != "sub" && !strings.ContainsAny(name, "\x00:") && !strings.Contains(name, ".git") &&
			!s.scratch.MatchPath(path.Base(name), false) {
			names = append(names, name)
		}
		git := exec.Command("git", "-C", dir, "check-ignore", "--stdin", "-z")
		git.Stdin = strings.NewReader(strings.Join(names, "\x00"))
		output, _ := git.Output()
		for _, name := range names {
			ignored := slices.Contains(strings.Split(string(output), "\x00"), name)
			if class := s.Classify(name); (class != Guarded) != ignored {
				t.Fatalf("%q under %q and %q: class %d, and git ignores it: %t", name, top, inner, class, ignored)
			}
		}
	})
}
