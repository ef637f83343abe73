//go:build linux

package scenarios

import (
	"fmt"
	"testing"
)

// lookBack is how many changes the content rule looks at one by one.
const lookBack = 256

// B's first change is buried under its later ones, and A saves a text that lacks it.
func TestBuriedChangeIsNotUndone(t *testing.T) {
	t.Parallel()
	const (
		counting = `sed -i "9s/.*/count $i/" f`
		toggling = `sed -i "9s/.*/line $((9 + (i + 1) % 2))/" f`
		allOld   = `echo "$old"`
		topOld   = `head -8 <<< "$old"; tail -n +9 <<< "$now"`
	)
	for _, c := range []struct {
		name, later, save string
		changes           int
	}{
		{"old save", counting, allOld, lookBack + 1},
		{"old save over changes that cancel out", toggling, allOld, lookBack + 1},
		{"partly old save", counting, topOld, lookBack + 3},
	} {
		t.Run(c.name, func(t *testing.T) {
			t.Parallel()
			w := capped(t, files{"f": numberedLines(12)})
			a, b := w.Agent("A"), w.Agent("B")
			b.Must("sed -i '5s/.*/seen by A/' f")
			a.Must("old=$(cat f); " + pause)
			b.Must(fmt.Sprintf("sed -i '2s/.*/buried/' f; for i in $(seq 2 %d); do %s; done", c.changes, c.later))
			a.Refused(`now=$(cat f); { ` + c.save + `; echo by A; } > ../new; cp ../new f`)
			contains(t, w.Read("f"), "buried")
			contains(t, w.Must("dshfs why"), "B (sed)", "+buried")
			a.Must(`now=$(cat f); printf '%s\nby A\n' "$now" > ../new; cp ../new f`)
		})
	}
}
