//go:build linux

package scenarios

import (
	"context"
	"errors"
	"fmt"
	"math/rand/v2"
	"slices"
	"strings"
	"testing"

	"github.com/dshfs/dshfs/guard/report"
	"github.com/dshfs/dshfs/identity"
	"github.com/dshfs/dshfs/internal/guard/merge"
	"github.com/dshfs/dshfs/internal/guard/remedy"
	"github.com/dshfs/dshfs/internal/guard/workspace"
	"github.com/dshfs/dshfs/test/support/mounttest"
)

// Each remedy is one operation: shown first, applied wholly, and taken back by its id.

// menderOf carries out remedies from this one process, as `dsh web` does.
func menderOf(t *testing.T, w *mounttest.Workspace) remedy.Service {
	place, _ := workspace.Locate(w.Dir)
	ws := workspace.Open(place, identity.Label{Actor: identity.User})
	t.Cleanup(ws.Close)
	return remedy.Service{Workspace: ws, Name: identity.Quote}
}

func carry(ctx context.Context, m remedy.Service, r remedy.Request) (remedy.Result, error) {
	plan, err := m.Plan(r)
	if err != nil {
		return remedy.Result{}, err
	}
	return m.Execute(ctx, plan)
}

func wayBack(t *testing.T, output string) string {
	t.Helper()
	_, command, found := strings.Cut(output, "To take this back: ")
	equal(t, found, true)
	return command
}

func TestK6BareRestoreTakesNoEditAndNobodyElsesCommand(t *testing.T) {
	t.Parallel()
	w := mounted(t, files{"f": numberedLines(9), "g": numberedLines(9), "old": "old\n", "own": "own\n"})
	a, b := w.Agent("A"), w.Agent("B")
	b.Must("sed -i s/5/five/ g")
	contains(t, a.Run("git stash").Output, "nothing was stashed")
	contains(t, a.Run("dshfs restore").Output, "nothing that A replaced or deleted")
	contains(t, b.Run("dshfs restore").Output, "nothing that B replaced or deleted")
	contains(t, w.Run("dshfs restore --yes").Output, "nothing that was replaced or deleted")

	a.Must("rm own; sed -i s/1/one/ f")
	b.Must("rm old")
	result := w.Run("dshfs restore")
	equal(t, result.Code, 1)
	contains(t, result.Output, "create old", "was B's", "--yes")
	a.Must("dshfs restore")
	dirty(w, " M f\n M g\n D old\n")
	w.Must("dshfs restore --yes")
	dirty(w, " M f\n M g\n")
}

func TestK7EachRemedyOfOneProcessHasItsOwnID(t *testing.T) {
	t.Parallel()
	w := mounted(t, files{"f": numberedLines(9), "g": "g\n"})
	w.Must("echo other > g")
	w.Agent("api").Must("sed -i s/1/api/ f; echo api > api")
	w.Agent("docs").Must("sed -i s/9/docs/ f; echo docs > docs")
	m := menderOf(t, w)
	var last remedy.Result
	for _, r := range []remedy.Request{
		{Action: remedy.Restore, Path: "g", Number: 1}, {Action: remedy.Undo, Actor: "api"}, {Action: remedy.Undo, Actor: "docs"},
	} {
		var err error
		last, err = carry(t.Context(), m, r)
		check(t, err)
	}
	contains(t, w.Must("dshfs log -n 1"), last.ID)
	w.Agent("later").Must("sed -i s/5/later/ f")
	w.Must(wayBack(t, last.TakeBackHint()))
	w.Has("f", edited(numberedLines(9), "line 9", "line docs", "line 5", "line later"))
	dirty(w, " M f\n?? docs\n")
	contains(t, w.Must("dshfs blame f | grep 'line docs'; dshfs blame docs"), "docs (sed)", "docs (bash)")
	w.Must("dshfs commit --by docs -m own")
	equal(t, w.Must("git show HEAD:f HEAD:docs"), edited(numberedLines(9), "line 9", "line docs")+"docs\n")
}

func TestK9TakeShowsAllThatWouldGoAndAsksAgain(t *testing.T) {
	t.Parallel()
	w := mounted(t, files{"f": numberedLines(30)})
	w.Must(`v=$(dshfs stat f); sed s/^line.1$/mine/ f > ../mine; sed -i s/^line.10$/first/ f; ! dshfs write f --if-version $v < ../mine`)
	w.Agent("B").Must("sed -i s/^line.20$/second/ f")
	shown := w.Must("dshfs resolve --take --dry-run f")
	contains(t, shown, "-first", "-second", "+mine", "change f")

	screen := w.Screen("bash --norc")
	screen.Keys("dshfs resolve --take f", "Enter")
	screen.Wait("Go ahead?")
	w.Agent("C").Must("sed -i s/^line.30$/third/ f")
	before := w.Read("f")
	screen.Keys("y", "Enter")
	screen.Wait("-third")
	equal(t, w.Run("dshfs resolve --take f "+shown[strings.Index(shown, "--if-plan"):]).Code, 3)
	w.Has("f", before)
	screen.Keys("y", "Enter")
	screen.Wait("To take this back")
	w.Has("f", w.Read("../mine"))

	w.Write("../script", "dshfs restore f\necho script-$((6*7))\n")
	screen.Keys("bash ../script", "Enter")
	screen.Wait("script-42")
	w.Has("f", before)
}

func TestK10FileNamedLikeAVersion(t *testing.T) {
	t.Parallel()
	w := mounted(t, files{"a": "a\n", "a@1": "its own\n"})
	w.Must("echo later > a; rm a@1")
	equal(t, w.Must("dshfs show a@1; dshfs show a@01"), "its own\na\n")
	w.Must("dshfs restore a@1")
	equal(t, w.Must("cat a a@1"), "later\nits own\n")
}

func TestRemedyAppliesWhollyOrNotAtAll(t *testing.T) {
	t.Parallel()
	w := mounted(t, files{"a": "one\n", "b": "one\n", "d/e/gone": "one\n", "z": "one\n"})
	w.Agent("A").Must("cat a b z; echo two | tee a b z new; rm -r d")
	m, undo := menderOf(t, w), remedy.Request{Action: remedy.Undo, Actor: "A"}
	plan, err := m.Plan(undo)
	check(t, err)
	w.Must("echo three >> z")
	before := w.Must(lookWithAuthors)
	_, err = m.Execute(t.Context(), plan)
	equal(t, errors.Is(err, remedy.ErrOutdated), true)
	equal(t, w.Must(lookWithAuthors), before)

	// The last write fails, when the others have been made.
	w.Must("sed -i /three/d z")
	before = w.Must(lookWithAuthors)
	plan, err = m.Plan(undo)
	check(t, err)
	last := &plan.Repairs[len(plan.Repairs)-1]
	last.Inline, last.Want.Hash[0] = false, last.Want.Hash[0]+1
	_, err = m.Execute(t.Context(), plan)
	contains(t, fmt.Sprint(err), "nothing was changed", "not kept")
	equal(t, w.Must(lookWithAuthors), before)
	contains(t, w.Must("dshfs log -n 3 a"), "user")
}

func TestRemediesOfAFileTooLargeForMemory(t *testing.T) {
	t.Parallel()
	w := mounted(t, files{".dshfs.yaml": "history: {max_file: 64KiB}\n"})
	w.Must("mkdir d; head -c 3m /dev/urandom > ../one; head -c 2m /dev/urandom > ../two; cp ../one d/big; chmod 600 d/big")
	w.Must("rm -r d")
	w.Must("dshfs show d/big | cmp - ../one")
	w.Must(wayBack(t, w.Must("dshfs restore")) + "test ! -e d")
	w.Must("mkdir d; cp ../two d/big")
	back := wayBack(t, w.Must("dshfs restore d/big"))
	equal(t, w.Must("cmp d/big ../one; stat -c %a d/big"), "600\n")
	w.Must(back + "cmp d/big ../two")
}

func TestDiscardedContentCanBeShownAndReopened(t *testing.T) {
	t.Parallel()
	w := mounted(t, files{"f": "one\n"})
	w.Must("! dshfs write f --if-absent <<< refused")
	id := decode[[]struct{ ID string }](t, w.Must("dshfs conflicts --json"))[0].ID
	back := wayBack(t, w.Must("dshfs resolve --discard f"))
	equal(t, w.Must("dshfs conflicts; dshfs show f@"+id), "No conflicts.\nrefused\n")
	contains(t, w.Must(back+"dshfs conflicts"), "f@"+id, "+refused")
}

func TestTakenBackModeIsItsAuthors(t *testing.T) {
	t.Parallel()
	w := mounted(t, files{"f": "one\n", "g": "one\n"})
	w.Agent("A").Must("chmod +x f g; sed -i s/one/two/ g")
	before := w.Must(lookWithAuthors)
	w.Must(wayBack(t, w.Must("dshfs undo --by A")))
	equal(t, w.Must(lookWithAuthors), before)
}

// lookWithAuthors prints all that a remedy can change: folders, bytes, modes, links, authors and conflicts.
const lookWithAuthors = `find . \( -name .git -o -name .dshfs \) -prune -o -type f -printf '%p %m ' -exec md5sum {} \; -o -printf '%p %y %m %l\n' | sort
	for f in $(git status --porcelain -uall | cut -c4-); do [ -d $f ] || { echo $f; dshfs blame $f 2>&1 | sed -E 's/ +[0-9-]{10} [0-9:]{8}//'; } || true; done
	dshfs conflicts --json | grep '"id"' | sort || true`

func randomRemedy(random *rand.Rand, done, commands []string) remedy.Request {
	pick := func(from ...string) string { return from[random.IntN(len(from))] }
	path := pick("a", "a", "b", "c", "d/a", "d/b", "d/e/a", "e", "shared", "shared")
	switch kind := random.IntN(10); {
	case kind < 2:
		return remedy.Request{Action: remedy.Restore, Path: path, Number: 1 + random.IntN(3)}
	case kind < 4:
		return remedy.Request{Action: remedy.Recover, Path: pick(".", "d"), Command: pick("", pick(commands...))}
	case kind < 6:
		return remedy.Request{Action: remedy.Undo, Path: pick(".", ".", path), Actor: identity.Actor(pick("A", "B", "C", "user"))}
	case kind < 8 || done == nil:
		return remedy.Request{Action: remedy.Resolve, All: random.IntN(2) == 0, Way: report.Way(pick("merge", "markers", "take", "discard"))}
	}
	return remedy.Request{Action: remedy.TakeBack, Command: pick(done...)}
}

func TestAnyRemediesTakenBackInReverseChangeNothing(t *testing.T) {
	t.Parallel()
	for seed := range uint64(count("DSHFS_SEEDS", 8)) {
		t.Run(fmt.Sprint(seed), func(t *testing.T) {
			t.Parallel()
			random := rand.New(rand.NewPCG(seed, 2))
			w := mounttest.Repo(t, files{"a": numberedLines(5), "b": "b\n", "d/a": "da\r\n", "d/e/a": numberedLines(3), "shared": numberedLines(9)})
			w.Must("chmod +x b; chmod 750 d/e; ln -s nowhere c; git add -A; git commit -qm modes")
			w.Mount().Must("dshfs stat shared > ../version; cp shared ../old")
			for i, actor := range []string{"A", "B", "C"} {
				script := fmt.Sprintf("sed -i s/%d/%s/ shared; chmod %s a 2> /dev/null\n", 1+3*i, actor, []string{"+x", "600", "644"}[random.IntN(3)])
				script += fmt.Sprintf("sed s/%d/refused/ ../old | dshfs write shared --if-version $(cat ../version) 2> /dev/null\n", 1+random.IntN(9))
				if actor != "C" {
					script += randomWork(random)
				}
				t.Log(actor, script)
				w.Run(`dshfs run --as $1 --force -- bash -c "$2"`, actor, script)
			}
			commands := strings.Fields(w.Must("dshfs log | cut -d' ' -f4"))
			if seed%4 == 3 {
				w.Unmount()
			}
			m := menderOf(t, w)
			var done, looks []string
			look := w.Must(lookWithAuthors)
			for tries := 0; len(done) < 8 && tries < 100; tries++ {
				request := randomRemedy(random, done, commands)
				if result, err := carry(t.Context(), m, request); result.ID != "" {
					t.Log(result.ID, result.Title, result.Lines)
					done, looks, look = append(done, result.ID), append(looks, look), w.Must(lookWithAuthors)
				} else if err != nil && strings.Contains(err.Error(), "halfway") {
					t.Fatal(err)
				}
			}
			equal(t, len(done), 8)
			for i, id := range slices.Backward(done) {
				if _, err := carry(t.Context(), m, remedy.Request{Action: remedy.TakeBack, Command: id}); err != nil {
					t.Fatalf("taking back %s: %v", id, err)
				}
				if now := w.Must(lookWithAuthors); now != looks[i] {
					t.Fatalf("after taking back %s:\n%s", id, merge.Unified("before it", "now", looks[i], now))
				}
			}
		})
	}
}
