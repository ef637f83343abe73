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
	_, stalled := errors.AsType[*workspace.StalledError](err)
	switch {
	case stalled:
		return "", target{}, err
	case errors.Is(err, syscall.ENOTCONN):
		return "", target{}, fmt.Errorf("%s is in a mount whose daemon has died: run `dshfs unmount` on it",
			identity.Quote(arg))
	case err != nil:
		return "", target{}, guard.Classify(arg, err)
	}
	place, path := workspace.Locate(resolved.Key)
	if place.Stalled {
		return "", target{}, &workspace.StalledError{Mountpoint: place.Root}
	}
	return resolved.Key, target{workspace.Open(place, identity.Label{}), path}, nil
}

// openInHistory is openTarget for a path that may exist only in history: a/b, where a file has since taken the name a.
func openInHistory(arg string) (target, error) {
	t, err := openTarget(arg)
	if dir := filepath.Dir(arg); errors.Is(err, syscall.ENOTDIR) && dir != arg {
		t, err = openInHistory(dir)
		if err == nil {
			t.path = path.Join(t.path, filepath.Base(arg))
		}
	}
	return t, err
}

// withHistory runs do on the first argument, or the working directory, which
// must be in a workspace that dshfs has been used in.
func withHistory(args []string, do func(target) error) error {
	arg := append(args, ".")[0]
	t, err := openInHistory(arg)
	if err != nil {
		return err
	}
	defer t.Close()
	if len(args) == 0 && !t.Loose {
		t.path = "."
	}
	_, stateErr := os.Lstat(filepath.Join(t.Root, history.Dir))
	lacksHistory := !t.Mounted() && !t.Loose && stateErr != nil
	// Files outside any workspace share one history, which is asked about a file at a time.
	info, _ := os.Stat(filepath.Join(t.Root, t.path))
	isLooseFolder := t.Loose && info != nil && info.IsDir()
	switch {
	case t.Foreign != "":
		return fmt.Errorf("%s was mounted by another user, who alone can read its history", identity.Quote(t.Foreign))
	case lacksHistory, isLooseFolder:
		return fmt.Errorf("%s is in no workspace with a history: run `dshfs mount` on its repository first",
			identity.Quote(arg))
	}
	return do(t)
}

// withCheckout is withHistory for the commands that work like git's. With no argument, they are about the whole
// submodule or worktree that the working directory is in.
func withCheckout(args []string, do func(target) error) error {
	return withHistory(append(args, "."), func(t target) error {
		if len(args) == 0 && !t.Loose {
			t.path = t.remedies().CheckoutOf(t.path)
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
