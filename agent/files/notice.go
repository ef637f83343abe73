package files

import (
	"fmt"
	"io/fs"
	"os"
	"slices"
	"strings"

	"github.com/dshfs/dshfs/agent/loop"
)

const maxNamedFiles = 20

// Notices tells the model, once for each change, which of the files that it has seen are now
// different. It shows no content, so it is no observation. It also reports refusals of background jobs.
func (w *Workspace) Notices() []loop.Notice {
	var notices []loop.Notice
	if text, notes := w.refusals("", diffIsEnough); text != "" {
		notices = append(notices, loop.Notice{Topic: "refusals", Text: text, Notes: notes})
	}
	var lines []string
	for key, mark := range w.ledger.latest() {
		if !w.touched(key) {
			continue
		}
		if report, _ := w.Service.Changes(key, mark); report != nil && (!w.ownWork(report) || !w.Service.Mounted()) {
			verb := "changed"
			if !report.Current.Exists() {
				verb = "deleted"
			}
			lines = append(lines, fmt.Sprintf("%s was %s by %s.", w.display(key), verb, strings.Join(report.Authors, " and ")))
		}
	}
	if lines == nil {
		return notices
	}
	if slices.Sort(lines); len(lines) > maxNamedFiles {
		lines = append(lines[:maxNamedFiles], fmt.Sprintf("So were %d more.", len(lines)-maxNamedFiles))
	}
	return append(notices, loop.Notice{Topic: "changes", Text: "Since you last looked:\n" + strings.Join(lines, "\n")})
}

// touched is a cheap test, one stat, for whether the guard is worth asking. A change that it misses is still refused.
func (w *Workspace) touched(key string) bool {
	now, _ := os.Stat(key)
	before, checked := w.checked[key]
	w.checked[key] = now
	return !checked || !alike(before, now)
}

func alike(a, b fs.FileInfo) bool {
	if a == nil || b == nil {
		return a == b
	}
	return os.SameFile(a, b) && a.Size() == b.Size() && a.ModTime().Equal(b.ModTime())
}
