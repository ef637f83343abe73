//go:build linux

package scenarios

import (
	"fmt"
	"maps"
	"math/rand/v2"
	"slices"
	"strings"
	"testing"

	"github.com/dshfs/dshfs/test/support/mounttest"
)

// randomWork is a script that changes, moves and removes files, links and folders. Many of its steps fail.
func randomWork(random *rand.Rand) string {
	names := strings.Fields("a b c d e d/a d/b d/e e/a d/e/a")
	steps := []string{
		"echo $t > $p", "printf $t > $p", "echo $t >> $p", "sed -i 1i$t $p", "echo $t > tmp && mv -T tmp $p",
		"rm $p", "rm -r $p", "mv -T $p $q", "mv -T $p $q", "mkdir -p $p", "ln -sT nowhere/$t $p",
	}
	var script strings.Builder
	for range 12 {
		fmt.Fprintf(&script, "t=%d p=%s q=%s; %s\n", random.Int32(), names[random.IntN(len(names))],
			names[random.IntN(len(names))], steps[random.IntN(len(steps))])
	}
	return "{\n" + script.String() + "} 2> /dev/null; true"
}

func TestRemediesOfRandomWork(t *testing.T) {
	t.Parallel()
	const (
		look   = `find . -name .git -prune -o -type f -printf '%p %m ' -exec md5sum {} \; -o -type l -printf '%p %l\n' | sort`
		commit = "git add -A; git commit --allow-empty -qm all; sleep 0.02"
	)
	for seed := range uint64(count("DSHFS_SEEDS", 12)) {
		t.Run(fmt.Sprint(seed), func(t *testing.T) {
			random := rand.New(rand.NewPCG(seed, 0))
			w := mounttest.Folder(t, files{"a": numberedLines(5), "b": "b\n", "d/a": "da\r\n", "d/e/a": numberedLines(3)})
			w.Must("chmod +x b; ln -s nowhere c")
			inGit := seed%4 > 0
			if inGit {
				w.Must("git init -q; " + commit + "; echo by U >> a; echo by U > d/b")
			}
			w.Mount()
			work := func(actor string) (before, after string) {
				script := randomWork(random)
				t.Log(actor, script)
				return w.Must(look), w.Must(`dshfs run --as $1 --force -- bash -c "$2"; `+look, actor, script)
			}
			undo := func(actor, want string) (takeBack string) {
				t.Helper()
				_, takeBack, _ = strings.Cut(w.Must("dshfs undo --by "+actor), "To take this back: ")
				equal(t, w.Must(look), want)
				return takeBack
			}
			start, _ := work("A")
			between, end := work("B")
			w.Must(undo("B", between))
			equal(t, w.Must(look), end)
			if !inGit {
				return
			}
			undo("B", between)
			undo("A", start)

			work("A")
			w.Must(commit)
			undo("A", w.Must(look))
			if before, after := work("A"); before != after {
				w.Must("dshfs commit --by A -m own")
				dirty(w, "")
			}
		})
	}
}

// regions is a file in which each author has lines of their own, apart from the others'.
type regions map[string][]string

var authors = []string{"A", "B", "user"}

func (r regions) text(ending string) string {
	var lines []string
	for _, author := range authors {
		lines = slices.Concat(lines, r[author], []string{"below " + author, "and between " + author})
	}
	return strings.Join(append(lines, ""), ending)
}

func TestRemediesOfInterleavedLines(t *testing.T) {
	t.Parallel()
	for seed := range uint64(count("DSHFS_SEEDS", 12)) {
		t.Run(fmt.Sprint(seed), func(t *testing.T) {
			random, ending := rand.New(rand.NewPCG(seed, 1)), []string{"\n", "\r\n"}[seed%2]
			head := regions{"A": {"A 1", "A 2"}, "B": {"B 1", "B 2"}, "user": {"user 1", "user 2"}}
			now := maps.Clone(head)
			w := mounted(t, files{"f": now.text(ending)})
			for step := range 30 {
				author := authors[random.IntN(len(authors))]
				var script string
				switch action, changed := random.IntN(12), !slices.Equal(now[author], head[author]); {
				case action == 0 && changed:
					script, head[author] = "dshfs commit --by $1 -m own", now[author]
				case action == 1:
					script, now[author] = "dshfs undo --by $1", head[author]
				case action == 2 && changed:
					script = `$(dshfs undo --by $1 | sed -n 's/.*back: //p')`
				case action == 3 && changed:
					script = "git stash; git stash pop"
				case action == 4:
					script = "git commit --allow-empty -m none"
				default:
					lines := slices.Clone(now[author])
					from := random.IntN(len(lines) + 1)
					added := []string{fmt.Sprint(author, " at ", step)}[random.IntN(3)/2:]
					now[author] = slices.Replace(lines, from, min(len(lines), from+random.IntN(2)), added...)
					w.Write("../next", now.text(ending))
					script = "dshfs run --as $1 --force -- cp ../next f"
				}
				t.Log(author, script, now[author])
				w.Must(script, author)
				equal(t, w.Must("cat f; git show HEAD:f"), now.text(ending)+head.text(ending))
			}
		})
	}
}
