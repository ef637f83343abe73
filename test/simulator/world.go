package simulator

import "time"

// Kind is a kind of writer.
type Kind uint8

// The kinds of writer. All but agents are the user's.
const (
	Agent Kind = iota
	Editor
	UnlistedEditor
	Terminal
)

// Writer is one of a timeline's writers. An agent's name is its actor's.
type Writer struct {
	Name string
	Kind Kind
}

// ReadMethod is a way of getting at a file's text.
type ReadMethod uint8

const (
	// Open is by the writer's own process.
	Open ReadMethod = iota
	// Cat is by a command that prints.
	Cat
	// RunTests is by a script that prints nothing of it.
	RunTests
	// GitShow takes the committed text, and opens no file.
	GitShow
)

// Route is a way of saving a whole text.
type Route uint8

const (
	// InPlace is by the writer's own process; the next two open the file first, for a diff or a backup.
	InPlace Route = iota
	RereadInPlace
	RereadAndRename
	// Redirect is `cat new > f`, and Copy is `cp new f`.
	Redirect
	Copy
	// UnlinkAndCreate is by inline code that opens the file first.
	UnlinkAndCreate
	// MoveAside is `mv f f.bak; cp new f`.
	MoveAside
	// Script is by a script that opens the file first.
	Script
	// Sed is by `sed -i`. It is only given a patch of the current text.
	Sed
)

// World is where a timeline is played. It has one file, whose first text is committed.
type World interface {
	// Launch starts a writer's program, in place of any that it had.
	Launch(Writer)
	Read(Writer, ReadMethod)
	// Save reports whether the file now has the text.
	Save(w Writer, route Route, text string) bool
	// Why runs `dshfs why`, which shows the writer the change that its save was refused for.
	Why(Writer)
	// Told returns what an agent is told of its losses, or what the status says of the user's.
	Told(Writer) string
	Pause(time.Duration)
	Commit()
	// Restart ends the guard, and starts another.
	Restart()
}
