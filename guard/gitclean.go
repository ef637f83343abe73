package guard

import (
	"bytes"
	"cmp"
	"errors"
	"io/fs"
	"os"
	"path"
	"path/filepath"

	"github.com/dshfs/dshfs/internal/guard/history"
)

// protectFromGitClean keeps `git clean -x` from removing history while nothing is mounted. That command spares only
// nested repositories, so each folder gets the few files that make git take it for one.
func (g *Guard) protectFromGitClean() error {
	const head = ".git/HEAD"
	folders := []string{"conflicts", "history"}
	madeLast, _ := g.stateRoot.Stat(path.Join(folders[1], head))
	if madeLast.Exists() || g.options.StateDir != history.Dir {
		return nil
	}
	// The cleaning removes the state folder's own .gitignore, so the repository has to ignore the folder too.
	if excluded, err := g.Exclude(history.Dir + "/"); !excluded {
		return err
	}
	for _, folder := range folders {
		err := errors.Join(
			g.stateRoot.MkdirAll(folder+"/.git/objects", 0o700),
			g.stateRoot.MkdirAll(folder+"/.git/refs", 0o700),
		)
		if err != nil {
			return err
		}
		file, err := g.stateRoot.Open(path.Join(folder, head), os.O_WRONLY|os.O_CREATE, 0o600)
		if err != nil {
			return err
		}
		_, err = file.WriteString("ref: refs/heads/none\n")
		if err = errors.Join(err, file.Close()); err != nil {
			return errors.Join(err, g.stateRoot.Remove(path.Join(folder, head)))
		}
	}
	return nil
}

// Exclude adds a pattern to info/exclude in the workspace's repository, unless it is there already. It returns false
// if there is no repository, or if we may not write to it.
func (g *Guard) Exclude(pattern string) (bool, error) {
	top := g.Dir
	if own, _ := g.Root.Stat(".git"); !own.Exists() {
		top = cmp.Or(g.Repos.Above, top)
	}
	_, commonDir, err := g.Repos.Dirs(top)
	_, statErr := os.Stat(filepath.Join(commonDir, "HEAD"))
	if err != nil || statErr != nil {
		return false, err
	}
	name := filepath.Join(commonDir, "info", "exclude")
	line := "\n" + pattern + "\n"
	if patterns, _ := os.ReadFile(name); bytes.Contains(patterns, []byte(line)) {
		return true, nil
	}
	_ = os.Mkdir(filepath.Dir(name), 0o755) // if this fails, so does the open
	file, err := os.OpenFile(name, os.O_WRONLY|os.O_CREATE|os.O_APPEND, 0o644)
	if errors.Is(err, fs.ErrPermission) {
		return false, nil
	}
	if err != nil {
		return false, err
	}
	_, err = file.WriteString(line)
	err = errors.Join(err, file.Close())
	return err == nil, err
}
