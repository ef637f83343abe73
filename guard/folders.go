package guard

import (
	"errors"
	"io/fs"
	"os"
	"path"
	"time"

	"github.com/dshfs/dshfs/guard/history"
	"github.com/dshfs/dshfs/guard/policy"
	"github.com/dshfs/dshfs/guard/scope"
	"github.com/dshfs/dshfs/identity"
)

// RenameFolder calls rename, and records a move for each tracked file in the
// folder. Observations follow. No save may be open, and no other step under way.
func (g *Guard) RenameFolder(w *Writer, from, to string, exchange bool, rename func() error) error {
	plan := func(from, to string) ([]fileMove, error) {
		if stat, _ := g.Root.Stat(from); !stat.Mode.IsDir() {
			return g.planMove(w, from, to) // exchanged for a folder
		}
		return g.planMoves(w, from, to)
	}
	moves, err := plan(from, to)
	if err == nil && exchange {
		var back []fileMove
		back, err = plan(to, from)
		moves = append(moves, back...)
	}
	for i := 0; i < len(moves) && err == nil && !exchange; i++ {
		err = g.admitReturn(w, &moves[i])
	}
	if err == nil {
		err = rename()
	}
	if err != nil {
		return err
	}
	g.Scope.Forget()
	var changes []history.Change
	for _, m := range moves {
		if m.source.class == scope.Guarded {
			f := g.lockFile(m.source.f.path)
			f.become(identity.Stat{}, nil)
			was := snapshot{State: m.source.now.State, content: m.source.now.content}
			f.removal = &removal{by: w, at: time.Now(), path: f.path, movedTo: m.to, was: was, inFolder: true}
			g.unlockFile(f)
			changes = append(changes, m.source.change(history.MoveOut, m.source.now.State, history.State{}))
			changes[len(changes)-1].Other = m.to
		}
	}
	moved := policy.FolderRenamed{Writer: w.Writer, Time: time.Now().UnixNano(), Files: map[string]string{}}
	for _, m := range moves {
		moved.Files[m.source.f.path] = m.to
		if g.classify(w, m.to) != scope.Guarded {
			continue
		}
		target := g.newAttempt(w, g.lockFile(m.to), policy.Append)
		if m.to == from || m.to == to {
			m.stat, _ = g.Root.Stat(m.to) // the rename was its own, and gave it a new version
		}
		target.f.become(m.stat, m.source.now.content)
		change := target.change(history.Create, history.State{}, target.f.state())
		if change.Losses = m.losses; m.source.class == scope.Guarded {
			change.Op, change.Other = history.MoveIn, m.source.f.path
		}
		target.end()
		changes = append(changes, change)
	}
	g.step(moved)
	if len(changes) > 0 {
		g.record(changes...)
	}
	return nil
}

type fileMove struct {
	source *attempt
	stat   identity.Stat
	to     string
	losses []history.Loss
}

// admitReturn gives the verdict on a file that takes the place of one which the writer has moved away: `mv src broken; mv backup src`.
func (g *Guard) admitReturn(w *Writer, m *fileMove) error {
	f := g.lockFile(m.to)
	defer g.unlockFile(f)
	if f.removal == nil || f.removal.was.Version.SameInode(m.stat.Version) {
		return nil
	}
	target := g.newAttempt(w, f, policy.Overwrite)
	if target.rejoin(); !target.rejoined() {
		return nil
	}
	moved, err := g.peek(m.source.f.path, target.limit())
	if err != nil {
		return err
	}
	m.losses = target.losses(asText(moved.bytes, moved.read))
	return target.refuse(target.judgeWhole(moved.bytes, moved.read), nil)
}

// planMoves lists the files that a folder's rename moves. It keeps the content
// of those that leave the guard's sight; the others' content is not at risk.
func (g *Guard) planMoves(w *Writer, from, to string) (moves []fileMove, err error) {
	if g.Scope.Passes(from) && g.Scope.Passes(to) {
		return nil, nil
	}
	entries, _ := g.Root.ReadDir(from) // an unreadable folder can still be renamed
	for _, entry := range entries {
		source, target := path.Join(from, entry.Name()), path.Join(to, entry.Name())
		var below []fileMove
		switch {
		case !entry.IsDir():
			below, err = g.planMove(w, source, target)
		case !g.Scope.Passes(source) || g.Scope.Passes(from): // ignore rules move along, so what passes here will pass there
			below, err = g.planMoves(w, source, target)
		}
		if moves = append(moves, below...); err != nil {
			return nil, err
		}
	}
	return moves, nil
}

func (g *Guard) planMove(w *Writer, source, target string) (moves []fileMove, err error) {
	a := g.newAttempt(w, g.lockFile(source), policy.Overwrite)
	defer a.end()
	switch {
	case a.class != scope.Guarded:
		a.f.stat, err = g.Root.Stat(source)
		a.now.content = &policy.Content{}
	case g.classify(w, target) == scope.Guarded:
		a.now, err = g.load(a.f, hashedAppend)
	default:
		if err = a.reload(); err == nil {
			err = a.keep()
			a.noteUnkept()
		}
	}
	if err != nil || !a.f.stat.Exists() {
		return nil, err
	}
	return []fileMove{{source: a, stat: a.f.stat, to: target}}, nil
}

// overwrite replaces, in place, the content of a file that nobody is reading yet. If mode is not zero, the file gets it.
func (g *Guard) overwrite(path string, content []byte, mode fs.FileMode) error {
	file, err := g.Root.Open(path, os.O_WRONLY|os.O_TRUNC, 0)
	if err != nil {
		return err
	}
	_, err = file.Write(content)
	if mode != 0 {
		err = errors.Join(err, file.Chmod(mode))
	}
	return errors.Join(err, file.Close())
}
