package guard

import (
	"errors"
	"io/fs"
	"os"
	"path"
	"slices"
	"time"

	"github.com/dshfs/dshfs/identity"
	"github.com/dshfs/dshfs/internal/guard/history"
	"github.com/dshfs/dshfs/internal/guard/policy"
	"github.com/dshfs/dshfs/internal/guard/scope"
)

// RenameFolder calls rename, and records a move for each tracked file in the
// folder. Observations follow. No save may be open, and no other step under way.
func (g *Guard) RenameFolder(w *Writer, from, to string, exchange bool, rename func() error) error {
	plan := func(moves []*fileMove, from, to string) ([]*fileMove, error) {
		if stat, _ := g.Root.Stat(from); !stat.Mode.IsDir() {
			return g.planMove(moves, w, from, to) // exchanged for a folder
		}
		return g.planMoves(moves, w, from, to)
	}
	moves, err := plan(nil, from, to)
	if err == nil && exchange {
		moves, err = plan(moves, to, from)
	}
	for i := 0; i < len(moves) && err == nil && !exchange; i++ {
		err = g.admitReturn(w, moves[i])
	}
	if err == nil {
		err = rename()
	}
	if err != nil {
		return err
	}
	g.Scope.Forget()
	g.recordEach(moves, func(m *fileMove) (history.Change, bool) { return g.leaveFolder(w, m), m.guarded })
	moved := policy.FolderRenamed{Writer: w.Writer, Time: time.Now().UnixNano(), Files: make(map[string]string, len(moves))}
	g.recordEach(moves, func(m *fileMove) (history.Change, bool) {
		moved.Files[m.from] = m.to
		if m.to == from || m.to == to {
			m.stat, _ = g.Root.Stat(m.to) // the rename was its own, and gave it a new version
		}
		return g.enterFolder(w, m)
	})
	g.step(moved)
	return nil
}

// fileMove is one file of a folder that is renamed. It is small, since there may be 100,000.
type fileMove struct {
	from, to string
	// guarded is set if from is.
	guarded bool
	stat    identity.Stat
	content *policy.Content
	losses  []history.Loss
}

// recordEach records the change, if any, that step makes of each move. It holds only a few at a time.
func (g *Guard) recordEach(moves []*fileMove, step func(*fileMove) (history.Change, bool)) {
	const batchSize = 512
	var changes []history.Change
	for batch := range slices.Chunk(moves, batchSize) {
		changes = changes[:0]
		for _, m := range batch {
			if change, made := step(m); made {
				changes = append(changes, change)
			}
		}
		if len(changes) > 0 {
			g.record(changes...)
		}
	}
}

func (g *Guard) leaveFolder(w *Writer, m *fileMove) history.Change {
	if !m.guarded {
		return history.Change{}
	}
	f := g.lockFile(m.from)
	defer g.unlockFile(f)
	was := snapshot{State: Mark{Version: m.stat.Version, Hash: m.content.Hash(), Mode: m.stat.Mode}, content: m.content}
	f.become(identity.Stat{}, nil)
	f.removal = &removal{by: w, at: time.Now(), path: f.path, movedTo: m.to, was: was, inFolder: true}
	source := attempt{past: past{f: f}, w: w, class: scope.Guarded}
	change := source.change(history.MoveOut, was.State, history.State{})
	change.Other = m.to
	return change
}

func (g *Guard) enterFolder(w *Writer, m *fileMove) (change history.Change, guarded bool) {
	if g.classify(w, m.to) != scope.Guarded {
		return change, false
	}
	target := g.newAttempt(w, g.lockFile(m.to), policy.Append)
	defer target.end()
	target.f.become(m.stat, m.content)
	change = target.change(history.Create, history.State{}, target.f.state())
	change.Losses = m.losses
	if m.guarded {
		change.Op, change.Other = history.MoveIn, m.from
	}
	return change, true
}

// admitReturn gives the verdict on a file that takes the place of one which the writer has moved away: `mv src broken; mv backup src`.
func (g *Guard) admitReturn(w *Writer, m *fileMove) error {
	f := g.lockFile(m.to)
	defer g.unlockFile(f)
	if f.removal == nil || f.removal.was.Version.SameInode(m.stat.Version) {
		return nil
	}
	target := g.newAttempt(w, f, policy.Overwrite)
	target.rejoin()
	if !target.rejoined() {
		return nil
	}
	moved, err := g.peek(m.from, target.limit())
	if err != nil {
		return err
	}
	m.losses = target.losses(asText(moved.bytes, moved.read))
	return target.refuse(target.judgeWhole(moved.bytes, moved.read), nil)
}

// planMoves adds the files that a folder's rename moves. It keeps the content
// of those that leave the guard's sight; the others' content is not at risk.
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
		case !g.Scope.Passes(source) || g.Scope.Passes(from): // ignore rules move along, so what passes here will pass there
			moves, err = g.planMoves(moves, w, source, target)
		}
		if err != nil {
			return nil, err
		}
	}
	return moves, nil
}

func (g *Guard) planMove(moves []*fileMove, w *Writer, source, target string) (_ []*fileMove, err error) {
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
		return moves, err
	}
	move := &fileMove{from: source, to: target, guarded: a.class == scope.Guarded, stat: a.f.stat, content: a.now.content}
	return append(moves, move), nil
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
