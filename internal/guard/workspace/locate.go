// Package workspace connects a program to the guard of a file. If the file's workspace is mounted, that is the daemon's
// guard. It is reached through the control socket or, from a sandbox that cuts that off, through the mount itself. If
// the workspace is not mounted, the same guard runs in this process, with an OS lock for each file.
//
// Locate finds a file's workspace, and Open connects to it. Each thing that can be asked of a guard is an Op, defined
// once for both cases (call.go). Workspace.Apply writes a file (write.go).
package workspace

import (
	"encoding/json"
	"errors"
	"os"
	"path/filepath"
	"slices"

	"github.com/dshfs/dshfs/identity"
	"github.com/dshfs/dshfs/internal/guard/history"
)

const (
	// SocketAttribute is the extended attribute in which the root of a mount names its control socket,
	// to its owner alone.
	SocketAttribute = "user.dshfs.socket"
	// DaemonFile, under the state folder, is locked by the daemon and holds its Address.
	DaemonFile = "daemon"
)

// Address is the content of DaemonFile.
type Address struct {
	Mountpoint []byte `json:"mountpoint"`
}

// Place is where a workspace is, and how to reach its guard.
type Place struct {
	// Root is the folder to use: the mountpoint, if the workspace is mounted.
	Root string
	// Socket is the daemon's control socket, or empty.
	Socket string
	// Loose is set for a file that is in no workspace of this user's. All such
	// files share one, whose state is in the user's runtime folder.
	Loose bool
	// Foreign is the mountpoint, if the file is in another user's mount.
	Foreign string
	// Stalled is set if the daemon did not answer. Every operation then fails with a *StalledError.
	Stalled bool
}

// Mounted reports whether a daemon serves the place.
func (p Place) Mounted() bool { return p.Socket != "" || p.Stalled }

// WasMounted reports whether a daemon has ever served the place.
func (p Place) WasMounted() bool {
	return p.Mounted() || !p.Loose && exists(p.Root, filepath.Join(history.Dir, DaemonFile))
}

// Locate finds the workspace of a real path, and the path relative to that. A mount above the path wins. Failing that,
// the nearest folder with .dshfs or .git does.
func Locate(key string) (Place, string) {
	type found struct {
		place Place
		path  string
	}
	got, err := unlessStalled(mayBlock(key), func() (f found, _ error) {
		f.place, f.path = locate(key)
		return f, nil
	})
	if stalled, ok := errors.AsType[*StalledError](err); ok {
		got.place = Place{Root: stalled.Mountpoint, Stalled: true}
		got.path, _ = identity.Within(stalled.Mountpoint, key)
	}
	return got.place, got.path
}

// Resolve is identity.Resolve, but fails with a *StalledError where that would wait for a stopped daemon.
func Resolve(dir, path string) (identity.Target, error) {
	full := path
	if !filepath.IsAbs(path) {
		full = filepath.Join(dir, path)
	}
	// Ping the mounts first. A lookup on a stalled one may queue behind another program's, in a wait that no signal
	// ends, and this process could then not exit.
	if stalled := stalledAmong(slices.DeleteFunc(Mountpoints(), notAbove(full)), nil); stalled != "" {
		return identity.Target{}, &StalledError{stalled}
	}
	return unlessStalled(mayBlock(full), func() (identity.Target, error) { return identity.Resolve(dir, path) })
}

func locate(key string) (Place, string) {
	volume := filepath.VolumeName(key) + string(filepath.Separator)
	place, top := Place{Root: volume, Loose: true}, volume
	start := key
	if stat, _ := identity.Lstat(key); !stat.Mode.IsDir() {
		start = filepath.Dir(key) // a file is no mountpoint, and on a mount each question about it costs a request
	}
	for dir := start; ; dir = filepath.Dir(dir) {
		if mounted, ok := mountOf(dir); ok {
			place, top = mounted, dir
			if mounted.Loose {
				top = volume
			}
			break
		}
		here := Place{Root: dir}
		isFirst := place.Loose && (exists(dir, history.Dir) || exists(dir, ".git"))
		// A submodule with no history of its own is part of the workspace around it, for hooks as for a mount.
		enclosesSubmodule := !place.Loose && !exists(place.Root, history.Dir) && here.OptedIn()
		if isFirst || enclosesSubmodule {
			place, top = here, dir
		}
		if dir == filepath.Dir(dir) {
			break
		}
	}
	rel, _ := identity.Within(top, key)
	return place, rel
}

func exists(dir, name string) bool {
	_, err := os.Lstat(filepath.Join(dir, name))
	return err == nil
}

// mountOf finds the mount that is at dir, or that serves dir elsewhere.
func mountOf(dir string) (Place, bool) {
	if place, ok := mountAt(dir); ok {
		return place, true
	}
	data, err := os.ReadFile(filepath.Join(dir, history.Dir, DaemonFile))
	if err != nil {
		return Place{}, false
	}
	var address Address
	if err := json.Unmarshal(data, &address); err != nil {
		return Place{}, false
	}
	// The file may be left over, or have been copied along with the folder.
	place, ok := mountAt(string(address.Mountpoint))
	// Another user's filesystem could claim anything, and would then be sent our writes.
	return place, ok && attribute(place.Root, SourceAttribute) == dir && mountedByUs(place.Root)
}

// SourceAttribute is the extended attribute in which the root of a mount names the folder that it serves.
const SourceAttribute = "user.dshfs.source"

// MountAt reports whether dir is the root of a dshfs mount.
func MountAt(dir string) (Place, bool) {
	place, err := unlessStalled(mayBlock(dir), func() (Place, error) {
		place, _ := mountAt(dir)
		return place, nil
	})
	if stalled, ok := errors.AsType[*StalledError](err); ok && stalled.Mountpoint == dir {
		place = Place{Root: dir, Stalled: true}
	}
	return place, place != Place{}
}

func mountAt(dir string) (Place, bool) {
	socket, foreign := socketOf(dir)
	switch {
	case socket == "" && !foreign || !isFUSE(dir):
		return Place{}, false
	case foreign:
		return Place{Root: "/", Loose: true, Foreign: dir}, true
	}
	return Place{Root: dir, Socket: socket}, true
}
