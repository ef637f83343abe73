package files

import (
	"fmt"
	"io/fs"
	"os"
	"slices"
	"strings"
	"time"

	"github.com/dshfs/dshfs/agent/loop"
	"github.com/dshfs/dshfs/guard"
	"github.com/dshfs/dshfs/internal/guard/hook"
)

const maxNamedFiles = 20

// Notices tells the model, once for each change, which of the files that it has seen are now
// different. It shows no content, so it is no observation. It also reports refusals of background jobs.
func (w *Workspace) Notices() []loop.Notice {
	var notices []loop.Notice
	if text, notes := w.refusals("", diffIsEnough); text != "" {
		notices = append(notices, loop.Notice{Topic: "refusals", Text: text, Notes: notes})
	}
	known := w.ledger.latest()
	notices = append(notices, w.unsavedText(known)...)
	var lines []string
	for key, mark := range known {
		if !w.touched(key) {
			continue
		}
		report, _ := w.Service.Changes(key, mark)
		if report == nil || w.ownWork(report) && w.Service.Mounted() {
			continue
		}
		verb := "changed"
		if !report.Current.Exists() {
			verb = "deleted"
		}
		authors := strings.Join(report.Authors, " and ")
		lines = append(lines, fmt.Sprintf("%s was %s by %s.", w.display(key), verb, authors))
	}
	if lines == nil {
		return notices
	}
	slices.Sort(lines)
	if len(lines) > maxNamedFiles {
		lines = append(lines[:maxNamedFiles], fmt.Sprintf("So were %d more.", len(lines)-maxNamedFiles))
	}
	return append(notices, loop.Notice{Topic: "changes", Text: "Since you last looked:\n" + strings.Join(lines, "\n")})
}

// unsavedText tells the model when a person has unsaved text in an editor, for a file that the model has seen. It tells
// once, until they save and begin to type again. A Service that a plugin supplies need not have the method Unsaved.
func (w *Workspace) unsavedText(known map[string]guard.Mark) (notices []loop.Notice) {
	service, ok := w.Service.(interface{ Unsaved() map[string]time.Time })
	if !ok || len(known) == 0 {
		return nil
	}
	told := map[string]time.Time{}
	for key, since := range service.Unsaved() {
		if _, seen := known[key]; !seen {
			continue
		}
		told[key] = since
		if !w.toldUnsaved[key].Equal(since) {
			notices = append(notices, loop.Notice{Topic: "unsaved " + key, Text: hook.UnsavedNotice(w.display(key))})
		}
	}
	w.toldUnsaved = told
	return notices
}

// touched reports whether a file's stat has changed since the last call, which is much cheaper than asking the guard.
// If it misses a change, the model gets no notice, but its stale write is still refused.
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
