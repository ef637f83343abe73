package sandbox

import (
	"crypto/sha256"
	"errors"
	"fmt"
	"io/fs"
	"os"
	"path"
	"path/filepath"
	"slices"
	"strings"
	"sync"
	"time"
)

// maxControl is the largest hook or config that can be put back.
const maxControl = 8 << 20

// GitWatch reverts the hooks and settings that appear in a repository while a confined command runs.
// Landlock cannot close a path inside a writable folder, and no backend can tell one setting from another.
// It is safe for concurrent use.
type GitWatch struct {
	Dirs []string // each may have a .git
	// GitDir is watched too. In a linked worktree or a submodule it is not the .git of any of Dirs.
	GitDir string
	// BackupDir is the folder that keeps what was reverted, which may have been the user's own change. Commands cannot
	// write there.
	BackupDir string
	Warn      func(string)

	mu      sync.Mutex         // guards all below
	running int                // how many confined commands run
	trusted map[string]control // by path
	since   time.Time          // when trusted was read
	reports []string           // for Take
}

// control is the state of one control file (see gitControl), link or folder. The zero control is a missing one.
type control struct {
	exists  bool
	mode    fs.FileMode
	content string // of a link, its target
}

// Begin is called before a command starts. Call ended once, after it has gone.
func (w *GitWatch) Begin(policy Policy) (ended func()) {
	if policy.Mode != WorkspaceWrite {
		return func() {}
	}
	w.mu.Lock()
	defer w.mu.Unlock()
	w.running++
	if w.running == 1 {
		w.trust()
	}
	return func() {
		w.mu.Lock()
		defer w.mu.Unlock()
		w.check()
		w.running--
	}
}

// Check reverts now what a command that still runs has done.
func (w *GitWatch) Check() { w.whileRunning(w.check) }

// Accept trusts what is there now, after a call that the user gave full access.
func (w *GitWatch) Accept() { w.whileRunning(w.trust) }

// Take returns a report of each change that has been reverted since it was last called.
func (w *GitWatch) Take() []string {
	w.mu.Lock()
	defer w.mu.Unlock()
	reports := w.reports
	w.reports = nil
	return reports
}

func (w *GitWatch) whileRunning(do func()) {
	w.mu.Lock()
	defer w.mu.Unlock()
	if w.running > 0 {
		do()
	}
}

func (w *GitWatch) trust() {
	w.trusted = map[string]control{}
	w.since = time.Now()
	w.walk(func(_ *os.Root, _, full string, now control) { w.trusted[full] = now })
}

// check reverts each control file that is not the trusted one. A removal stays, since it makes git run nothing.
func (w *GitWatch) check() {
	w.walk(func(root *os.Root, name, full string, now control) {
		before := w.trusted[full]
		switch {
		case now == before:
		case now.mode.IsDir():
			_ = root.Chmod(name, now.mode.Perm()|0o700) // git can run a hook from a folder that cannot be listed
		case isHarmless(name, before, now), w.alreadyReverted(full, before):
			w.trusted[full] = now
		default:
			outcome := "It is taken back, and kept in " + w.backupPath(full, now)
			if err := errors.Join(w.backUp(full, now), putBack(root, name, before)); err != nil {
				outcome = fmt.Sprintf("Check it before you run git, since taking it back failed: %v", err)
				w.trusted[full] = now
			}
			report := fmt.Sprintf("%q changed while a sandboxed command ran, "+
				"and could make git run a program outside the sandbox. %s", full, outcome)
			w.reports = append(w.reports, report)
			w.Warn(report)
		}
	})
}

// isHarmless reports whether a change is one that everyday git commands make, and that names no program.
func isHarmless(name string, before, now control) bool {
	if !now.mode.IsRegular() || path.Base(path.Dir(name)) == "hooks" {
		return false
	}
	if path.Base(path.Dir(path.Dir(name))) == "worktrees" && path.Base(name) == "commondir" {
		return now.content == "../..\n" // as git worktree add writes it
	}
	return strings.HasPrefix(path.Base(name), "config") && addsOnlyHarmlessSettings(before.content, now.content)
}

// alreadyReverted reports whether another session has reverted the content that this watch trusts. That happens when
// that session's command plants a hook before this watch begins. Reverting here would put the planted hook back.
func (w *GitWatch) alreadyReverted(full string, trusted control) bool {
	info, err := os.Stat(w.backupPath(full, trusted))
	return trusted.exists && err == nil && !info.ModTime().Before(w.since)
}

func (w *GitWatch) backupPath(full string, c control) string {
	sum := sha256.Sum256([]byte(full + "\x00" + c.content))
	return filepath.Join(w.BackupDir, fmt.Sprintf("%s-%.8x", filepath.Base(full), sum))
}

func (w *GitWatch) backUp(full string, c control) error {
	kept := w.backupPath(full, c)
	if err := os.MkdirAll(w.BackupDir, 0o700); err != nil {
		return err
	}
	if err := os.WriteFile(kept, []byte(c.content), 0o600); err != nil {
		return err
	}
	// alreadyReverted compares this time with time.Now, and the file system's own clock lags behind that.
	now := time.Now()
	return os.Chtimes(kept, now, now)
}

func putBack(root *os.Root, name string, c control) error {
	staged := name + ".dsh" // renamed into place, so that git never finds the file missing
	err := root.RemoveAll(staged)
	switch {
	case err != nil:
		return errors.Join(err, root.Remove(name))
	case c.mode.Type() == fs.ModeSymlink:
		err = root.Symlink(c.content, staged)
	case c.exists && c.mode.IsRegular():
		err = root.WriteFile(staged, []byte(c.content), c.mode.Perm())
	default:
		return root.Remove(name)
	}
	if err != nil {
		return err
	}
	return root.Rename(staged, name)
}

// walk visits the controls that exist, each folder before what it holds. It follows no link.
func (w *GitWatch) walk(visit func(root *os.Root, name, full string, now control)) {
	gitDirs := given(w.GitDir)
	for _, dir := range w.Dirs {
		gitDirs = append(gitDirs, filepath.Join(dir, ".git"))
	}
	for _, gitDir := range slices.Compact(slices.Sorted(slices.Values(gitDirs))) {
		dir, top := filepath.Dir(gitDir), filepath.Base(gitDir)
		root, err := os.OpenRoot(dir)
		if err != nil {
			continue
		}
		for names := []string{top}; len(names) > 0; names = names[1:] {
			if now := readControl(root, names[0]); now.exists {
				visit(root, names[0], filepath.Join(dir, names[0]), now)
				if now.mode.IsDir() {
					names = append(names, controlsIn(root, top, names[0])...)
				}
			}
		}
		root.Close()
	}
}

func controlsIn(root *os.Root, top, dir string) (names []string) {
	switch {
	case dir == top:
		return []string{
			top + "/config", top + "/config.worktree", top + "/commondir", top + "/hooks", top + "/worktrees",
		}
	case path.Dir(dir) == top+"/worktrees":
		return []string{dir + "/config.worktree", dir + "/commondir"}
	case dir == top+"/hooks" || dir == top+"/worktrees":
		entries, _ := fs.ReadDir(root.FS(), dir) // it may have just been removed
		for _, entry := range entries {
			if dir == top+"/worktrees" || !strings.HasSuffix(entry.Name(), ".sample") {
				names = append(names, dir+"/"+entry.Name())
			}
		}
	}
	return names
}

func readControl(root *os.Root, name string) control {
	info, err := root.Lstat(name)
	if err != nil {
		return control{}
	}
	c := control{exists: true, mode: info.Mode()}
	if info.Mode().Type() == fs.ModeSymlink {
		c.content, _ = root.Readlink(name) // it may have just been removed
	} else if info.Mode().IsRegular() {
		var content []byte
		if info.Size() <= maxControl {
			content, err = root.ReadFile(name)
		}
		c.content = string(content)
		if err != nil || info.Size() > maxControl {
			// Without its content, its size and time show a change. The mode keeps putBack from writing this text.
			c.mode |= fs.ModeIrregular
			c.content = fmt.Sprint(info.Size(), " bytes, changed at ", info.ModTime())
		}
	}
	return c
}
