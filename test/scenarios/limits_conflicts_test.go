//go:build linux

package scenarios

import (
	"strings"
	"testing"

	"github.com/dshfs/dshfs/test/support/mounttest"
)

func TestConflictWithADamagedPathHidesNoOther(t *testing.T) {
	t.Parallel()
	w := mounttest.Repo(t, files{"f": "one\n", "g": "one\n", "../outside": "one\n"})
	w.Must(`for f in f g; do ! dshfs write $f --if-absent <<< "for $f"; done`)
	stored := ".dshfs/conflicts/" + decode[struct{ Conflict string }](t, w.Must("dshfs why --json f")).Conflict
	record, content, _ := strings.Cut(w.Read(stored), "\n")
	w.Write(stored, string(resealed([]byte(strings.Replace(record, `"f"`, `"../outside"`, 1)+"\n")))+content)

	contains(t, w.Must("dshfs conflicts"), "+for f", "+for g")
	equal(t, w.Run("dshfs resolve --all --take .").Code, 1)
	w.Has("../outside", "one\n")
	w.Must("dshfs resolve --all --discard .")
	equal(t, w.Must("dshfs conflicts"), "No conflicts.\n")
}

func TestAllowedTakingBackLeavesNoConflict(t *testing.T) {
	t.Parallel()
	w := mounted(t, files{"f": numberedLines(9)})
	a := w.Agent("A")
	a.Must("cp f ../old; " + pause)
	w.Agent("B").Must("sed -i s/2/two/ f")
	a.Refused("cat f; cp ../old f")
	contains(t, w.Must("dshfs conflicts"), "A (cp)")
	a.Must("dshfs allow f; cp ../old f")
	equal(t, w.Must("dshfs conflicts"), "No conflicts.\n")
}
