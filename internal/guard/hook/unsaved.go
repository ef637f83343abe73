package hook

import (
	"fmt"
	"maps"
	"path"
	"slices"
	"time"

	"github.com/dshfs/dshfs/guard"
	"github.com/dshfs/dshfs/identity"
)

// Agents are told of the files in which a person has unsaved text.

const buffersDir = "buffers"

// unsavedFiles is what one language server has reported.
type unsavedFiles struct {
	Server identity.Entry
	// Since has when each file came to have unsaved text.
	Since map[string]time.Time
}

// SetUnsaved replaces what a language server has said of its editor's unsaved text.
func SetUnsaved(g *guard.Guard, server *guard.Writer, since map[string]time.Time) error {
	p := server.Process
	name := path.Join(buffersDir, fmt.Sprint(p.PID, "-", p.Start))
	return store(g, name, unsavedFiles{identity.Entry{PID: p.PID, Start: p.Start}, since})
}

// Unsaved returns the files that have unsaved text in a running editor, and since when.
func Unsaved(g *guard.Guard) map[string]time.Time {
	all := map[string]time.Time{}
	entries, _ := g.StateRoot().ReadDir(path.Join(guard.SessionsDir, buffersDir))
	for _, entry := range entries {
		name := path.Join(buffersDir, entry.Name())
		if files, ok := load[unsavedFiles](g, name); ok && files.Server.Running() {
			maps.Copy(all, files.Since)
		} else if ok {
			_ = g.StateRoot().Remove(path.Join(guard.SessionsDir, name)) // else it is skipped again
		}
	}
	return all
}

// UnsavedNotice tells a model of unsaved text in a file.
func UnsavedNotice(file string) string {
	return fmt.Sprintf("dshfs: the user has unsaved changes to %s in an editor, which you cannot see. "+
		"Your changes are merged into theirs, so keep yours small, and do not rewrite the file.", file)
}

// unsavedText returns a notice for each file that a call reads or changes, and that has unsaved text. It does so once,
// until the person has saved the file and typed in it again.
func (x *exchange) unsavedText() (items []string) {
	if len(x.Calls) == 0 {
		return nil
	}
	unsaved := Unsaved(x.g)
	if len(unsaved) == 0 {
		return nil
	}
	var touched []string
	for _, c := range x.Calls {
		touched = slices.Concat(touched, asAnnounced(c).Paths, x.namedBy(c))
	}
	x.g.UpdateNoticeCursor(x.w.Actor(), func(b *guard.NoticeCursor) {
		told := map[string]time.Time{}
		for _, file := range slices.Sorted(maps.Keys(unsaved)) {
			alreadyTold := b.Unsaved[file].Equal(unsaved[file])
			tellNow := !alreadyTold && slices.Contains(touched, file)
			if tellNow {
				items = append(items, UnsavedNotice(x.name(file)))
			}
			if alreadyTold || tellNow {
				told[file] = unsaved[file]
			}
		}
		b.Unsaved = told
	})
	return items
}
