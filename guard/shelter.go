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

// shelterState keeps `git clean -x` from removing history while nothing is
// mounted. git spares only other repositories, so the folders pose as those.
func (g *Guard) shelterState() error {
	const head = ".git/HEAD"
	folders := []string{"conflicts", "history"}
	if last, _ := g.state.Stat(path.Join(folders[1], head)); last.Exists() || g.options.StateDir != history.Dir {
		return nil
	}
	// The state's own .gitignore does not outlive the cleaning.
	if excluded, err := g.Exclude(history.Dir + "/"); !excluded {
		return err
	}
	for _, folder := range folders {
		if err := errors.Join(g.state.MkdirAll(folder+"/.git/objects", 0o700), g.state.MkdirAll(folder+"/.git/refs", 0o700)); err != nil {
			return err
		}
		file, err := g.state.Open(path.Join(folder, head), os.O_WRONLY|os.O_CREATE, 0o600)
		if err != nil {
			return err
		}
		_, err = file.WriteString("ref: refs/heads/none\n")
		if err = errors.Join(err, file.Close()); err != nil {
			return errors.Join(err, g.state.Remove(path.Join(folder, head)))
		}
	}
	return nil
}

// Exclude has the workspace's repository ignore a pattern. It is false if there is none that is ours to change.
func (g *Guard) Exclude(pattern string) (bool, error) {
	top := g.Dir
	if own, _ := g.Root.Stat(".git"); !own.Exists() {
		top = cmp.Or(g.Repos.Above, top)
	}
	_, commonDir, err := g.Repos.Dirs(top)
	if _, statErr := os.Stat(filepath.Join(commonDir, "HEAD")); err != nil || statErr != nil {
		return false, err
	}
	name, line := filepath.Join(commonDir, "info", "exclude"), "\n"+pattern+"\n"
	if patterns, _ := os.ReadFile(name); bytes.Contains(patterns, []byte(line)) {
		return true, nil
	}
	_ = os.Mkdir(filepath.Dir(name), 0o755) // the open reports a failure
	file, err := os.OpenFile(name, os.O_WRONLY|os.O_CREATE|os.O_APPEND, 0o644)
	if errors.Is(err, fs.ErrPermission) {
		return false, nil
	} else if err != nil {
		return false, err
	}
	_, err = file.WriteString(line)
	err = errors.Join(err, file.Close())
	return err == nil, err
}
