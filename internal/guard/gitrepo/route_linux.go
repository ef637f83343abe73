package gitrepo

import (
	"errors"
	"io/fs"
	"os"
	"path/filepath"
	"syscall"

	"github.com/dshfs/dshfs/identity"
)

// routedHead is the name of the real HEAD in the stand-in folder. That has a fixed HEAD of its own, so that git takes
// it for a repository.
const routedHead = "WORK_HEAD"

// route returns a way to r that does not name r's path. git resolves its folder to an absolute path, which would lead
// into a mount that covers the workspace. So git gets a stand-in folder, whose symlinks lead to two inherited
// descriptors.
func (r *repo) route() (via route, err error) {
	via.index = "/proc/self/fd/3/index"
	for _, name := range []string{r.gitDir, r.commonDir} {
		file, err := os.OpenFile(name, os.O_RDONLY|syscall.O_DIRECTORY, 0)
		if err != nil {
			return via, err
		}
		via.inherited = append(via.inherited, file)
	}
	via.dir, err = standIn()
	return via, err
}

func standIn() (string, error) {
	runtime, err := identity.RuntimeDir()
	if err != nil {
		return "", err
	}
	dir := filepath.Join(runtime, "git")
	errs := []error{os.Mkdir(dir, 0o700), os.Symlink("refs/heads/unused", filepath.Join(dir, "HEAD")),
		os.Symlink("/proc/self/fd/3/HEAD", filepath.Join(dir, routedHead))}
	for _, name := range []string{"objects", "refs", "packed-refs", "reftable", "config"} {
		errs = append(errs, os.Symlink("/proc/self/fd/4/"+name, filepath.Join(dir, name)))
	}
	for _, err := range errs {
		if err != nil && !errors.Is(err, fs.ErrExist) {
			return "", err
		}
	}
	return dir, nil
}
