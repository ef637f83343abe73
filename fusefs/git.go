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

// The mount's side of package gitguard, which puts back the uncommitted work that an agent's git command has removed,
// and refuses some updates of refs.

func (d *Daemon) startGitGuard() (err error) {
	// pnpm needs its store on the same device as the project, for hard links. The mount is a device of its own, so pnpm
	// puts a store in its root, which git should not list.
	if _, err := d.guard.Exclude(".pnpm-store/"); err != nil {
		d.warning(err)
	}
	d.gitGuard, err = gitguard.Start(d.guard, d.warning)
	return err
}

// judgeRefUpdate gets the verdict on a write if it is the first to a ref's lock file. git moves a branch by writing the
// new commit to a file such as refs/heads/main.lock, and stops cleanly if that fails. No lock may be held.
func (f *filesystem) judgeRefUpdate(h *handle, thread uint32, value []byte) error {
	lock := h.refLock.Swap(nil)
	if lock == nil {
		return nil
	}
	w, err := f.guard.Caller(int(thread), true)
	if err != nil {
		// The writer has just been killed.
		return nil //nolint:nilerr
	}
	f.transport.ensureReader()
	return f.gitGuard.Moving(w, *lock, value)
}

// noteGitRemoval must be called before a file is removed. `rm -r` on a nested checkout may remove its .git first, and
// the guard needs to note what was committed there while it still can. No lock may be held.
func (f *filesystem) noteGitRemoval(thread uint32, file string) {
	if !gitrepo.IsNestedGit(file) {
		return
	}
	w, err := f.guard.Caller(int(thread), false)
	if err != nil {
		return
	}
	// git removes lock files inside .git all the time, which does not mean that the checkout is going.
	if path.Base(file) == ".git" || !w.Image.Program.IsGit() {
		f.guard.Repos.Removing(file)
	}
}

// Announce implements gitguard.Mount. It runs `touch` on files that have changed underneath the mount, because only a
// call on the mount raises an inotify event for an editor. The daemon must not make that call itself: if it were killed
// while waiting for its own reply, it could never exit.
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
