package main

import (
	"errors"
	"fmt"
	"os"
	"path"
	"path/filepath"
	"sync"
	"syscall"

	"github.com/dshfs/dshfs/guard"
	"github.com/dshfs/dshfs/identity"
	"github.com/dshfs/dshfs/internal/guard/history"
	"github.com/dshfs/dshfs/internal/guard/workspace"
)

// target is a path from the command line, in its workspace.
type target struct {
	*workspace.Workspace
	// path is relative to the workspace.
	path string
}

// resolve returns the real path of an argument, which can then be looked at without waiting for a stopped daemon.
func resolve(arg string) (string, error) {
	key, _, err := locate(arg)
	return key, err
}

func openTarget(arg string) (target, error) {
	_, t, err := locate(arg)
	return t, err
}

func locate(arg string) (key string, _ target, err error) {
	dir := "/"
	if !filepath.IsAbs(arg) {
		// Not os.Getwd: it stats the folder, which may be in a mount that has died.
		if dir, err = syscall.Getwd(); err != nil || !filepath.IsAbs(dir) {
			dir = os.Getenv("PWD")
			if !filepath.IsAbs(dir) {
				return "", target{}, errors.New("the working directory is gone: cd to one that exists")
			}
		}
	}
	resolved, err := workspace.Resolve(dir, arg)
	switch _, stalled := errors.AsType[*workspace.StalledError](err); {
	case stalled:
		return "", target{}, err
	case errors.Is(err, syscall.ENOTCONN):
		return "", target{}, fmt.Errorf("%s is in a mount whose daemon has died: run `dshfs unmount` on it", identity.Quote(arg))
	case err != nil:
		return "", target{}, guard.Classify(arg, err)
	}
	place, path := workspace.Locate(resolved.Key)
	if place.Stalled {
		return "", target{}, &workspace.StalledError{Mountpoint: place.Root}
	}
	return resolved.Key, target{workspace.Open(place, identity.Label{}), path}, nil
}

// openPast is openTarget for history, where a path may lead through a folder whose name a file has taken since.
func openPast(arg string) (target, error) {
	t, err := openTarget(arg)
	if dir := filepath.Dir(arg); errors.Is(err, syscall.ENOTDIR) && dir != arg {
		if t, err = openPast(dir); err == nil {
			t.path = path.Join(t.path, filepath.Base(arg))
		}
	}
	return t, err
}

// withHistory runs do on the first argument, or the working directory, which
// must be in a workspace that dshfs has been used in.
func withHistory(args []string, do func(target) error) error {
	arg := append(args, ".")[0]
	t, err := openPast(arg)
	if err != nil {
		return err
	}
	defer t.Close()
	if len(args) == 0 && !t.Loose {
		t.path = "."
	}
	_, noState := os.Lstat(filepath.Join(t.Root, history.Dir))
	switch info, _ := os.Stat(filepath.Join(t.Root, t.path)); {
	case t.Foreign != "":
		return fmt.Errorf("%s was mounted by another user, who alone can read its history", identity.Quote(t.Foreign))
	case !t.Mounted() && !t.Loose && noState != nil, t.Loose && info != nil && info.IsDir():
		return fmt.Errorf("%s is in no workspace with a history: run `dshfs mount` on its repository first", identity.Quote(arg))
	}
	return do(t)
}

// withCheckout is withHistory, but as with git, no argument means the submodule or worktree that the working directory is in.
func withCheckout(args []string, do func(target) error) error {
	return withHistory(append(args, "."), func(t target) error {
		if len(args) == 0 && !t.Loose {
			t.path = t.remedies().Top(t.path)
		}
		return do(t)
	})
}

var workingDir = sync.OnceValues(func() (string, error) { return resolve(".") })

// name formats a path of the workspace for the user: relative to the working directory, if that is in it.
func (t target) name(path string) string {
	full := filepath.Join(t.Root, path)
	if cwd, err := workingDir(); err == nil {
		if _, inside := identity.Within(t.Root, cwd); inside && !t.Loose {
			full, _ = filepath.Rel(cwd, full)
		}
	}
	return identity.Quote(full)
}
