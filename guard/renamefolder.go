package guard

import (
	"path"
	"slices"
	"time"

	"github.com/dshfs/dshfs/identity"
	"github.com/dshfs/dshfs/internal/guard/history"
	"github.com/dshfs/dshfs/internal/guard/policy"
	"github.com/dshfs/dshfs/internal/guard/scope"
)

// RenameFolder calls rename, and records a move for each guarded file in the folder. Observations follow the files to
// their new paths. The caller must make sure that no save is open, and that no other step is under way.
func (g *Guard) RenameFolder(w *Writer, from, to string, exchange bool, rename func() error) error {
	plan := func(moves []*fileMove, from, to string) ([]*fileMove, error) {
		if stat, _ := g.Root.Stat(from); !stat.Mode.IsDir() {
			return g.planMove(moves, w, from, to) // a file that is exchanged with a folder
		}
		return g.planMoves(moves, w, from, to)
	}
	moves, err := plan(nil, from, to)
	if err == nil && exchange {
		moves, err = plan(moves, to, from)
	}
	for i := 0; i < len(moves) && err == nil && !exchange; i++ {
		err = g.judgeRecreation(w, moves[i])
	}
	if err == nil {
		err = rename()
	}
	if err != nil {
		return err
	}
	g.Scope.Forget()
	// All the files leave before any arrives, because in an exchange a path can be both a source and a target.
	g.recordEach(moves, func(m *fileMove) (history.Change, bool) { return g.noteMovedOut(w, m), m.guarded })
	moved := policy.FolderRenamed{
		Writer: w.Writer, Time: time.Now().UnixNano(), Files: make(map[string]string, len(moves)),
	}
	g.recordEach(moves, func(m *fileMove) (history.Change, bool) {
		moved.Files[m.from] = m.to
		if m.to == from || m.to == to {
			m.stat, _ = g.Root.Stat(m.to) // this file was itself renamed, which has changed its ctime
		}
		return g.noteMovedIn(w, m)
	})
	g.applyEvent(moved)
	return nil
}

// fileMove is one file of a folder that is being renamed. It is kept small, since there may be 100,000 of them.
type fileMove struct {
	from, to string
	// guarded is set if the old path is guarded.
	guarded bool
	stat    identity.Stat
	content *policy.Content
	losses  []history.Loss
}

// planMoves appends to moves the files that renaming the folder from will move.
func (g *Guard) planMoves(moves []*fileMove, w *Writer, from, to string) (_ []*fileMove, err error) {
	if g.Scope.Passes(from) && g.Scope.Passes(to) {
		return moves, nil
	}
	entries, _ := g.Root.ReadDir(from) // an unreadable folder can still be renamed
	for _, entry := range entries {
		source, target := path.Join(from, entry.Name()), path.Join(to, entry.Name())
		switch {
		case !entry.IsDir():
			moves, err = g.planMove(moves, w, source, target)
		case !g.Scope.Passes(source) || g.Scope.Passes(from):
			// This skips an ignored folder inside a guarded one. The ignore rules move along with it, so it will be
			// ignored at its new path too.
			moves, err = g.planMoves(moves, w, source, target)
		}
		if err != nil {
			return nil, err
		}
	}
	return moves, nil
}

// planMove appends one file to moves. It keeps the content of a file that moves to an unguarded path, where it could
// be lost. A file that stays guarded is not at risk.
func (g *Guard) planMove(moves []*fileMove, w *Writer, source, target string) (_ []*fileMove, err error) {
	a := g.newAttempt(w, g.lockFile(source), policy.Overwrite)
	defer a.unlock()
	switch {
	case a.class != scope.Guarded:
		a.file.stat, err = g.Root.Stat(source)
		a.current.content = &policy.Content{}
	case g.classify(w, target) == scope.Guarded:
		a.current, err = g.load(a.file, maxHashedAppend)
	default:
		if err = a.reload(); err == nil {
			err = a.keepOldContent()
			a.noteIfNotKept()
		}
	}
	if err != nil || !a.file.stat.Exists() {
		return moves, err
	}
	move := &fileMove{
		from: source, to: target, guarded: a.class == scope.Guarded, stat: a.file.stat, content: a.current.content,
	}
	return append(moves, move), nil
}

// judgeRecreation gives the verdict on a file that takes the place of one which the writer has moved away. In
// `mv src broken; mv backup src`, each file of backup is in effect saved over its namesake in src.
func (g *Guard) judgeRecreation(w *Writer, m *fileMove) error {
	f := g.lockFile(m.to)
	defer g.unlockFile(f)
	if f.removal == nil || f.removal.removed.Version.SameInode(m.stat.Version) {
		return nil
	}
	target := g.newAttempt(w, f, policy.Overwrite)
	target.continueRemoval()
	if !target.recreates() {
		return nil
	}
	moved, err := g.readSnapshot(m.from, target.readLimit())
	if err != nil {
		return err
	}
	m.losses = target.losses(asText(moved.bytes, moved.hasBytes))
	return target.refuse(target.judgeWhole(moved.bytes, moved.hasBytes), nil)
}

// recordEach calls step for each move, and records the changes that it returns. It works in batches, to bound its
// memory.
func (g *Guard) recordEach(moves []*fileMove, step func(*fileMove) (history.Change, bool)) {
	const batchSize = 512
	var changes []history.Change
	for batch := range slices.Chunk(moves, batchSize) {
		changes = changes[:0]
		for _, m := range batch {
			change, made := step(m)
			if made {
				changes = append(changes, change)
			}
		}
		if len(changes) > 0 {
			g.record(changes...)
		}
	}
}

// noteMovedOut updates the entry of a file's old path, and returns the change to record there.
func (g *Guard) noteMovedOut(w *Writer, m *fileMove) history.Change {
	if !m.guarded {
		return history.Change{}
	}
	f := g.lockFile(m.from)
	defer g.unlockFile(f)
	state := history.State{Version: m.stat.Version, Hash: m.content.Hash(), Mode: m.stat.Mode}
	removed := snapshot{State: state, content: m.content}
	f.setContent(identity.Stat{}, nil)
	f.removal = &removal{by: w, at: time.Now(), path: f.path, movedTo: m.to, removed: removed, inFolder: true}
	source := attempt{policyFile: policyFile{file: f}, writer: w, class: scope.Guarded}
	change := source.change(history.MoveOut, state, history.State{})
	change.Other = m.to
	return change
}

// noteMovedIn updates the entry of a file's new path, and returns the change to record there, if that path is guarded.
func (g *Guard) noteMovedIn(w *Writer, m *fileMove) (change history.Change, guarded bool) {
	if g.classify(w, m.to) != scope.Guarded {
		return change, false
	}
	target := g.newAttempt(w, g.lockFile(m.to), policy.Append)
	defer target.unlock()
	target.file.setContent(m.stat, m.content)
	change = target.change(history.Create, history.State{}, target.file.state())
	change.Losses = m.losses
	if m.guarded {
		change.Op, change.Other = history.MoveIn, m.from
	}
	return change, true
}
