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
	// Named is set if the request is made in the name of a label's actor, and not of the process. One dsh process can
	// act for several agents.
	Named bool
}

// Actor returns the actor whom history names for w's changes.
func (w Writer) Actor() identity.Actor { return w.Image.Actor }

// Is reports whether w's program has any of the roles.
func (w Writer) Is(roles identity.Role) bool { return w.Image.Program.Is(roles) }

func (w Writer) isAgent() bool { return w.Actor().IsAgent() }

// SharesTerminal reports whether image belongs to the same agent as w or, for the user, to the same POSIX session.
func (w Writer) SharesTerminal(image *identity.Image) bool {
	return image.Actor == w.Actor() && (w.isAgent() || image.Session == w.Image.Session)
}

// isRoot reports whether w is the outermost process of an agent. That is taken for the agent's harness, even if the
// program table does not have it.
func (w Writer) isRoot() bool {
	return w.isAgent() && (w.Image.Synthetic || w.Process.Parent == nil || w.Process.Parent.Image().Actor != w.Actor())
}

// root returns the outermost process of w's agent. For a person or a named writer, it returns w.
func (w Writer) root() Writer {
	for !w.Named && w.isAgent() && !w.isRoot() {
		w = writerOf(w.Process.Parent)
	}
	return w
}

func writerOf(p *identity.Process) Writer { return Writer{Process: p, Image: p.Image()} }

// mayShow reports whether w may have shown what it read to a person or a model. A scanner or a formatter has not, and
// nor has a script such as a test, unless that is a shell script or the harness itself.
func (w Writer) mayShow() bool {
	if w.Is(identity.Scanner | identity.Formatter) {
		return false
	}
	return !w.Is(identity.Script) || w.Is(identity.Shell) || w.isRoot()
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

// LockCovers reports whether a lock on one path lets its holder write a file: the locked one, or one of the files that
// SQLite keeps beside a database.
func LockCovers(locked, file string) bool {
	ending, ok := strings.CutPrefix(file, locked)
	return ok && (ending == "" || ending == "-wal" || ending == "-shm" || ending == "-journal")
}
