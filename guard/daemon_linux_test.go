package guard

import (
	"os"
	"testing"

	"github.com/dshfs/dshfs/identity"
	"github.com/dshfs/dshfs/internal/guard/save"
)

// These tests are of what a daemon does with real processes, so the writer is the test's own, in real time.

// startDaemon returns a guard that has taken over from the last one in dir.
func startDaemon(t *testing.T, dir string) *world {
	g := openGuard(t, dir, Options{Mountpoint: dir})
	check(t, g.Resume())
	return &world{Guard: g, t: t}
}

// self returns the test's process as a writer.
func (w *world) self() *Writer {
	writer, err := w.Access(os.Getpid(), true, "f")
	check(w.t, err)
	return writer
}

func TestStaleWriterIsStaleAfterARestart(t *testing.T) {
	dir := newFolder(t)
	w := startDaemon(t, dir)
	seen := w.mark("f")
	w.Show(w.self(), "f", seen, false)
	w.Close()
	w.onDisk("f", theirs)

	w = startDaemon(t, dir)
	defer w.Close()
	recalled, _ := w.Seen(w.self(), "f")
	equal(t, recalled.Hash, seen.Hash)
	hasCode(t, w.Judge(w.self(), "f", save.Replace), StaleVersion)
}

func TestSaveThatADaemonLeftOpenBecomesAConflict(t *testing.T) {
	dir := newFolder(t)
	w := startDaemon(t, dir)
	s, err := w.Begin(w.self(), "f", save.Replace)
	check(t, err)
	s.Changing(nil)
	check(t, s.Write([]byte("half"), 0))
	s.End(true) // as a crash leaves it
	w.Close()

	w = startDaemon(t, dir)
	defer w.Close()
	w.has("f", text)
	w.hasConflicts("half")
}

func TestAnnouncedWriteIsMadeInTheAnnouncedName(t *testing.T) {
	w := startDaemon(t, newFolder(t))
	defer w.Close()
	asA := w.self().As(identity.Label{Actor: "A"})
	_, err := w.Announce(asA, "f", CreateIfAbsent(), 0)
	hasCode(t, err, NotObserved)

	announcement, err := w.Announce(asA, "f", ReplaceIfUnchanged(w.mark("f")), int64(len(mine)))
	check(t, err)
	s, err := w.Begin(w.self(), "f", save.Replace)
	check(t, err)
	s.Changing(nil)
	check(t, s.Write([]byte(mine), 0))
	check(t, commit(s))

	equal(t, w.EndAnnouncement(announcement), w.mark("f"))
	w.hasRecords("f", "write by A")
}

func TestNobodyIsIdentifiedForAFileThatIsNotGuarded(t *testing.T) {
	w := startDaemon(t, newFolder(t))
	defer w.Close()
	writer, err := w.Access(os.Getpid(), true, "node_modules/x")
	check(t, err)
	equal(t, writer, nil)
}

func TestHalfWrittenNewFileIsRemovedAfterACrash(t *testing.T) {
	dir := newFolder(t)
	w := startDaemon(t, dir)
	_, err := w.Create(w.self(), "new", save.Replace, func() (identity.Version, error) {
		w.onDisk("new", "half")
		return w.mark("new").Version, nil
	})
	check(t, err)
	w.Close()

	w = startDaemon(t, dir)
	defer w.Close()
	equal(t, w.exists("new"), false)
	w.hasConflicts("half")
}
