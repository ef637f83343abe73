//go:build linux

package fusefs

import (
	"os/exec"
	"path"
	"path/filepath"
	"slices"

	"github.com/dshfs/dshfs/internal/guard/gitguard"
	"github.com/dshfs/dshfs/internal/guard/gitrepo"
)

// What the keeper needs to hear of git's own files, and how its changes reach the mount's watchers.

func (d *Daemon) startKeeper() (err error) {
	// pnpm keeps its store on the project's device, for hard links, and so puts one at the mount's root.
	if _, err := d.guard.Exclude(".pnpm-store/"); err != nil {
		d.warning(err)
	}
	d.keeper, err = gitguard.Start(d.guard, d.warning)
	return err
}

// movingRef puts the first write to a ref's lock file to the keeper. No lock may be held.
func (f *filesystem) movingRef(h *handle, thread uint32, value []byte) error {
	lock := h.refLock.Swap(nil)
	if lock == nil {
		return nil
	}
	w, err := f.guard.Caller(int(thread), true)
	if err != nil {
		return nil //nolint:nilerr // it has just been killed
	}
	f.transport.standBy()
	return f.keeper.Moving(w, *lock, value)
}

// removingGit comes before a file is removed. No lock may be held.
func (f *filesystem) removingGit(thread uint32, file string) {
	if !gitrepo.IsNestedGit(file) {
		return
	}
	// git removes lock files in there all the time.
	if w, err := f.guard.Caller(int(thread), false); err == nil && (path.Base(file) == ".git" || !w.Image.Program.IsGit()) {
		f.guard.Repos.Removing(file)
	}
}

// Announce implements keeper.Mount. Only a call on the mount raises an inotify event there, and the
// daemon must make none itself: killed while it waited for its own answer, it could not end.
func (d *Daemon) Announce(files []string) {
	const perCommand = 500
	d.announcing.Go(func() {
		for batch := range slices.Chunk(files, perCommand) {
			touch := exec.Command("touch", "-c", "-h", "--")
			for _, file := range batch {
				touch.Args = append(touch.Args, filepath.Join(d.options.Mountpoint, file))
			}
			touch.Dir = "/"
			_ = touch.Run() // an editor also looks again when it gets the focus
		}
	})
}
