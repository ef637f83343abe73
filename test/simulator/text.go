package simulator

import (
	"cmp"
	"fmt"
	"maps"
	"math/rand/v2"
	"slices"
	"strings"
)

// text is a file as the simulator knows it: each line under its position, which no edit moves.
type text map[float64]line

type line struct {
	name, value string
}

func (l line) String() string { return l.name + " = " + l.value }

func (t text) positions() []float64 { return slices.Sorted(maps.Keys(t)) }

func (t text) String() string {
	var out strings.Builder
	for _, at := range t.positions() {
		out.WriteString(t[at].String() + "\n")
	}
	return out.String()
}

// edit makes one position hold a line, or with the zero line none.
type edit struct {
	at   float64
	line line
}

func (t text) with(e edit) text {
	next := maps.Clone(t)
	next[e.at] = e.line
	if e.line == (line{}) {
		delete(next, e.at)
	}
	return next
}

// differences returns the positions at which two texts differ.
func (t text) differences(other text) (positions []float64) {
	for at := range t {
		if t[at] != other[at] {
			positions = append(positions, at)
		}
	}
	for at := range other {
		if _, both := t[at]; !both {
			positions = append(positions, at)
		}
	}
	slices.SortFunc(positions, cmp.Compare)
	return positions
}

// generator makes up names and values, each once.
type generator struct {
	*rand.Rand
	made int
}

func (w *generator) name() string {
	w.made++
	return fmt.Sprintf("%s%d", []string{"port", "timeout", "n", "retry_limit"}[w.IntN(4)], w.made)
}

func (w *generator) value() string {
	w.made++
	return fmt.Sprintf([]string{"%d", "v%d", "load(key%d, true)"}[w.IntN(3)], 100+w.made)
}

// edit inserts a line, changes a value, rewrites a line or deletes one.
func (w *generator) edit(t text) edit {
	positions := t.positions()
	i := w.IntN(len(positions))
	switch at, kind := positions[i], w.IntN(10); {
	case kind < 3:
		return edit{at, line{t[at].name, w.value()}}
	case kind < 4:
		return edit{at, line{w.name(), w.value()}}
	case kind < 5 && len(t) > 3:
		return edit{at: at}
	}
	bounds := slices.Concat([]float64{positions[0] - 1}, positions, []float64{positions[len(positions)-1] + 1})
	i = w.IntN(len(bounds) - 1)
	return edit{bounds[i] + (bounds[i+1]-bounds[i])*(0.1+0.8*w.Float64()), line{w.name(), w.value()}}
}
