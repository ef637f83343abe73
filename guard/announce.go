package guard

import (
	"github.com/dshfs/dshfs/identity"
	"github.com/dshfs/dshfs/internal/guard/history"
)

// Announcement tells the guard that a process is about to write one file through the mount, for whom, and on what
// condition. dsh and the remedies write this way instead of calling Put, because only a write through the mount raises
// the inotify events that editors and watchers wait for.
type Announcement struct {
	writer *Writer
	path   string
	size   int64 // of the whole content. A save of any other size was cut short.

	// result is what has been written under the announcement. It needs Guard.mu.
	result history.State
}

type announcementKey struct {
	process *identity.Process
	path    string
}

// Announce applies intent to the writes of path by w's process, until EndAnnouncement is called. It fails if intent
// does not hold now. It does not record that refusal: the writer calls Check for that.
func (g *Guard) Announce(w *Writer, path string, intent Intent, size int64) (*Announcement, error) {
	a, err := g.beginWithIntent(w, path, intent)
	if err != nil {
		return nil, err
	}
	defer a.unlock()
	if v := a.judge(); v.Reason != "" {
		return nil, a.refusalError(v)
	}
	announcement := &Announcement{writer: w.withIntent(intent), path: path, size: size}
	announcement.writer.announcement = announcement
	g.mu.Lock()
	defer g.mu.Unlock()
	g.announced[announcementKey{w.Process, path}] = announcement
	g.announcementCount.Store(int32(len(g.announced)))
	return announcement, nil
}

// EndAnnouncement ends an announcement, and returns what was written under it.
func (g *Guard) EndAnnouncement(announcement *Announcement) Mark {
	g.mu.Lock()
	defer g.mu.Unlock()
	key := announcementKey{announcement.writer.Process, announcement.path}
	if g.announced[key] == announcement {
		delete(g.announced, key)
	}
	g.announcementCount.Store(int32(len(g.announced)))
	return announcement.result
}

// announcer returns a copy of the writer that w's process has announced for path, or nil.
func (g *Guard) announcer(w *Writer, path string) *Writer {
	g.mu.Lock()
	defer g.mu.Unlock()
	if announcement := g.announced[announcementKey{w.Process, path}]; announcement != nil {
		return new(*announcement.writer)
	}
	return nil
}
