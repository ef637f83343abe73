package policy

import (
	"path"
	"slices"
	"strings"

	"github.com/dshfs/dshfs/identity"
)

// Writer is a process, as it was when it made a request.
type Writer struct {
	Process *identity.Process
	Image   *identity.Image
	// Named is set if it acts for a label, and not as its process. One dsh can act for several.
	Named bool
}

// Actor returns who is credited with w's changes.
func (w Writer) Actor() identity.Actor { return w.Image.Actor }

// Is reports whether w's program has any of the roles.
func (w Writer) Is(roles identity.Role) bool { return w.Image.Program.Is(roles) }

func (w Writer) isAgent() bool { return w.Actor().IsAgent() }

// SharesTerminal reports whether image is of the same agent as w, or of the user in the same POSIX session.
func (w Writer) SharesTerminal(image *identity.Image) bool {
	return image.Actor == w.Actor() && (w.isAgent() || image.Session == w.Image.Session)
}

// isRoot reports whether w is the outermost process of an agent. Listed or not, that is the agent's own program.
func (w Writer) isRoot() bool {
	return w.isAgent() && (w.Image.StandsIn || w.Process.Parent == nil || w.Process.Parent.Image().Actor != w.Actor())
}

func (w Writer) root() Writer {
	for !w.Named && w.isAgent() && !w.isRoot() {
		w = writerOf(w.Process.Parent)
	}
	return w
}

func writerOf(p *identity.Process) Writer { return Writer{Process: p, Image: p.Image()} }

// mayShow reports whether w may have shown what it read to a person or a model. A test, a linter or a compiler has not.
func (w Writer) mayShow() bool {
	return !w.Is(identity.Scanner|identity.Formatter) && (!w.Is(identity.Script) || w.Is(identity.Shell) || w.isRoot())
}

// backupEndings are what editors, sed -i and patch add to the name of a file that they are about to save.
var backupEndings = []string{"~", ".bak", ".bck", ".old", ".orig", "___jb_old___"}

// IsBackup reports whether name looks like that of a backup of file.
func IsBackup(file, name string) bool {
	file, name = path.Base(file), path.Base(name)
	if strings.HasSuffix(name, "~") {
		file = file[:len(file)-1] // when f~ is taken, vim changes the last letter of f
	}
	return strings.HasPrefix(name, file) && slices.ContainsFunc(backupEndings, func(ending string) bool {
		return strings.HasSuffix(name[len(file):], ending)
	})
}

// LockCovers reports whether a lock on one path lets its holder write another: the file itself, or a database's side files.
func LockCovers(locked, file string) bool {
	ending, ok := strings.CutPrefix(file, locked)
	return ok && (ending == "" || ending == "-wal" || ending == "-shm" || ending == "-journal")
}
