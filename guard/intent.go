package guard

import (
	"io/fs"

	"github.com/dshfs/dshfs/identity"
	"github.com/dshfs/dshfs/internal/guard/history"
	"github.com/dshfs/dshfs/internal/guard/policy"
	"github.com/dshfs/dshfs/internal/guard/save"
	"github.com/dshfs/dshfs/publish"
)

// Mark is what a reader saw: a version, and the hash of its bytes. The zero
// Mark is a missing file.
type Mark = history.State

// Intent is the condition that a writer puts on its own write. The zero Intent
// is CreateIfAbsent, so forgetting one overwrites nothing.
type Intent struct {
	Expect Mark
	// Unconditional replaces whatever is there.
	Unconditional bool
	// Unread is for a writer that knows the file only in part. It is always refused, and that is recorded.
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
func ReplaceIfVersion(version identity.Version) Intent { return Intent{Expect: Mark{Version: version}} }

// ReplaceIfUnchanged is ReplaceIfVersion, but also accepts a later version with
// the same bytes. For the zero Mark it is CreateIfAbsent.
func ReplaceIfUnchanged(seen Mark) Intent { return Intent{Expect: seen} }

// Overwrite sets no condition.
func Overwrite() Intent { return Intent{Unconditional: true} }

func (w *Writer) intending(intent Intent) *Writer {
	stating := *w
	stating.intent = &intent
	return &stating
}

// Check gives the verdict that a write of content would get now, and records a refusal.
func (g *Guard) Check(w *Writer, path string, intent Intent, content []byte) error {
	a, err := g.stated(w, path, intent)
	if err != nil {
		return err
	}
	defer a.end()
	return a.refuse(a.judge(), &content)
}

// stated is attempt for a writer that states its intent.
func (g *Guard) stated(w *Writer, path string, intent Intent) (*attempt, error) {
	a, err := g.attempt(w.intending(intent), path, policy.Replace, false)
	if err != nil {
		return nil, err
	}
	knownLink := a.now.Mode&intent.Expect.Mode&fs.ModeSymlink != 0 // which can be removed
	if a.now.Exists() && !a.now.Mode.IsRegular() && !knownLink {
		a.end()
		return nil, publish.ErrNotRegular
	}
	return a, nil
}

// Put writes a whole file durably, without a mount. A new file's folders are
// created. If mode is not zero, the file gets it. The caller must shut out
// other writers of this file, as package workspace does.
func (g *Guard) Put(w *Writer, path string, content []byte, mode fs.FileMode, intent Intent) (Mark, error) {
	return g.put(w, path, mode, intent, &content, func(s *Save) { s.Fill(content) })
}

// PutKept is Put with content that history has, whatever its size.
func (g *Guard) PutKept(w *Writer, path string, kept history.State, mode fs.FileMode, intent Intent) (Mark, error) {
	return g.put(w, path, mode, intent, nil, func(s *Save) {
		s.Save.Changing()
		if err := g.History.WriteTo(s.Staged(), kept); err != nil {
			s.Fail(err)
		}
	})
}

// put has fill write the staged file. content, if not nil, is what a refusal keeps.
func (g *Guard) put(w *Writer, path string, mode fs.FileMode, intent Intent, content *[]byte, fill func(*Save)) (Mark, error) {
	a, err := g.stated(w, path, intent)
	if err != nil {
		return Mark{}, err
	}
	defer a.end()
	if err := a.refuse(a.judge(), content); err != nil {
		return Mark{}, err
	}
	if err := a.keep(); err != nil {
		return Mark{}, err
	}
	var pending *publish.Pending
	if a.now.Exists() {
		pending, err = publish.Replacement(g.Root, path, g.stagingDir())
	} else {
		pending, err = publish.Creation(g.Root, path)
	}
	if err != nil {
		return Mark{}, err
	}
	s := &Save{Save: save.New(save.Replace), attempt: a, onDisk: a.now.Version}
	s.Stage(pending)
	if mode != 0 {
		err = pending.File().Chmod(mode)
	}
	fill(s)
	if err != nil {
		s.Fail(err)
	}
	_, err = s.commit(true)
	return a.f.state(), err
}

// Delete removes a file without a mount, under the same rules as Put.
func (g *Guard) Delete(w *Writer, path string, intent Intent) error {
	if err := g.Check(w, path, intent, nil); err != nil {
		return err
	}
	return g.Remove(w.intending(intent), path, func() error { return g.Root.Remove(path) })
}

// Announcement tells the guard that a process is about to write one file
// through the mount, for whom, and on what condition. Going through the mount
// is what makes editors and watchers see the change.
type Announcement struct {
	writer *Writer
	path   string
	size   int64 // a save of any other size was cut short

	result Mark // guarded by Guard.mu
}

type announcementKey struct {
	process *identity.Process
	path    string
}

// Announce applies intent to the next writes of path by w's process, until Conclude.
// It fails if intent does not hold now, and leaves recording that to Check.
func (g *Guard) Announce(w *Writer, path string, intent Intent, size int64) (*Announcement, error) {
	a, err := g.stated(w, path, intent)
	if err != nil {
		return nil, err
	}
	defer a.end()
	if v := a.judge(); v.Reason != "" {
		return nil, a.refusalError(v)
	}
	announcement := &Announcement{writer: w.intending(intent), path: path, size: size}
	announcement.writer.announcement = announcement
	g.mu.Lock()
	defer g.mu.Unlock()
	g.announced[announcementKey{w.Process, path}] = announcement
	g.announcing.Store(int32(len(g.announced)))
	return announcement, nil
}

// Conclude ends an announcement, and returns what was written under it.
func (g *Guard) Conclude(announcement *Announcement) Mark {
	g.mu.Lock()
	defer g.mu.Unlock()
	if key := (announcementKey{announcement.writer.Process, announcement.path}); g.announced[key] == announcement {
		delete(g.announced, key)
	}
	g.announcing.Store(int32(len(g.announced)))
	return announcement.result
}

func (g *Guard) announcer(w *Writer, path string) *Writer {
	g.mu.Lock()
	defer g.mu.Unlock()
	if announcement := g.announced[announcementKey{w.Process, path}]; announcement != nil {
		return new(*announcement.writer)
	}
	return nil
}
