package guard

import (
	"io/fs"

	"github.com/dshfs/dshfs/identity"
	"github.com/dshfs/dshfs/internal/guard/history"
	"github.com/dshfs/dshfs/internal/guard/policy"
	"github.com/dshfs/dshfs/publish"
)

// Mark is what a reader saw of a file: its version, the hash of its bytes, and its mode. The zero Mark is a missing
// file.
type Mark = history.State

// Intent is the condition that a writer puts on its own write. The zero Intent
// is CreateIfAbsent, so forgetting one overwrites nothing.
type Intent struct {
	Expect Mark
	// Unconditional replaces whatever is there.
	Unconditional bool
	// Unread is for a writer that knows the file only in part. The write is always refused, and the refusal is
	// recorded.
	Unread bool
	// KeepRefused keeps the new content as a conflict if the write is refused.
	KeepRefused bool
	// Undoes tells history whose uncommitted changes the write takes back.
	Undoes identity.Actor
	// Operation tells history which remedy the write is part of.
	Operation string
	// Reverts is the remedy that the write takes back.
	Reverts string
	// Restores says that the write brings back old content, whose lines keep their authors.
	Restores bool
}

// CreateIfAbsent fails with NotObserved if the file exists.
func CreateIfAbsent() Intent { return Intent{} }

// ReplaceIfVersion fails with StaleVersion unless the file has exactly this version.
func ReplaceIfVersion(version identity.Version) Intent {
	return Intent{Expect: history.State{Version: version}}
}

// ReplaceIfUnchanged is ReplaceIfVersion, but also accepts a later version with
// the same bytes. For the zero Mark it is CreateIfAbsent.
func ReplaceIfUnchanged(seen Mark) Intent { return Intent{Expect: seen} }

// Overwrite sets no condition.
func Overwrite() Intent { return Intent{Unconditional: true} }

// withIntent returns a copy of w whose writes are judged by intent, and not by what w has observed.
func (w *Writer) withIntent(intent Intent) *Writer {
	stating := *w
	stating.intent = &intent
	return &stating
}

// beginWithIntent is beginAttempt for a writer that states its intent. It fails unless path is missing, a regular
// file, or a symlink that the intent expects.
func (g *Guard) beginWithIntent(w *Writer, path string, intent Intent) (*attempt, error) {
	a, err := g.beginAttempt(w.withIntent(intent), path, policy.Replace, false)
	if err != nil {
		return nil, err
	}
	expectedSymlink := a.current.Mode&intent.Expect.Mode&fs.ModeSymlink != 0
	if a.current.Exists() && !a.current.Mode.IsRegular() && !expectedSymlink {
		a.unlock()
		return nil, publish.ErrNotRegular
	}
	return a, nil
}

// Check gives the verdict that a write of content would get now, and records a refusal.
func (g *Guard) Check(w *Writer, path string, intent Intent, content []byte) error {
	a, err := g.beginWithIntent(w, path, intent)
	if err != nil {
		return err
	}
	defer a.unlock()
	return a.refuse(a.judge(), &content)
}
