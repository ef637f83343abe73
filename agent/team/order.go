package team

import (
	"path"
	"regexp"
	"slices"
	"strings"
)

// work is what one actor has to commit.
type work struct {
	actor  string
	status *Status
	// defines holds the names that its added lines define, and uses holds every word of those lines.
	defines, uses map[string]bool
}

var (
	word = regexp.MustCompile(`[\pL_][\pL\pN_-]*`)
	// definition matches the keywords of the common languages, past a Go method's receiver.
	// A variable counts only on a line without indentation, where it is not a local one.
	definition = regexp.MustCompile(`(?:\b(?:func|function|def|fn|fun|class|type|struct|enum|interface|trait)|` +
		`^(?:export |pub )?(?:const|let|var|static))\s+(?:\([^)]*\)\s*)?([\pL_][\pL\pN_]*)`)
)

// worksOf returns the work of each agent that completed, and of its subagents.
func worksOf(statuses []Status) (works []*work) {
	for i := range statuses {
		s := &statuses[i]
		for _, actor := range s.actors() {
			changes := slices.DeleteFunc(slices.Clone(s.Changes), func(c Change) bool { return c.Actor != actor })
			if s.State != Completed || len(changes) == 0 {
				continue
			}
			w := &work{actor: actor, status: s, defines: map[string]bool{}, uses: map[string]bool{}}
			for _, change := range changes {
				w.read(change)
			}
			works = append(works, w)
		}
	}
	return works
}

func (w *work) read(change Change) {
	if strings.HasPrefix(change.Diff, "--- /dev/null") { // an import names a new file without its extension
		stem, _, _ := strings.Cut(path.Base(change.Path), ".")
		w.defines[stem] = true
	}
	for line := range strings.Lines(change.Diff) {
		added, isAdded := strings.CutPrefix(line, "+")
		if !isAdded || strings.HasPrefix(line, "+++ ") {
			continue
		}
		for _, match := range definition.FindAllStringSubmatch(added, -1) {
			w.defines[match[1]] = true
		}
		for _, name := range word.FindAllString(added, -1) {
			w.uses[name] = true
		}
	}
}

func (w *work) needs(other *work) bool {
	for name := range other.defines {
		if w.uses[name] && !w.defines[name] {
			return true
		}
	}
	return false
}

// inOrder puts each work after those that it needs. Otherwise, and among those that need each other, the order stays.
func inOrder(works []*work) (ordered []*work) {
	for len(works) > 0 {
		ready := slices.IndexFunc(works, func(w *work) bool { return !slices.ContainsFunc(works, w.needs) })
		next := max(ready, 0)
		ordered = append(ordered, works[next])
		works = slices.Delete(works, next, next+1)
	}
	return ordered
}
