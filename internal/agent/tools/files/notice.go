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
	slices.Sort(lines)
	if len(lines) > maxNamedFiles {
		lines = append(lines[:maxNamedFiles], fmt.Sprintf("So were %d more.", len(lines)-maxNamedFiles))
	}
	return append(notices, loop.Notice{Topic: "changes", Text: "Since you last looked:\n" + strings.Join(lines, "\n")})
}

// unsavedText tells once of each spell of a person's unsaved text in a file that the model has seen. A plugin's Service need not know of any.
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
