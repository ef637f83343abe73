package main

import (
	"fmt"
	"os"
	"strconv"
	"strings"

	"github.com/dshfs/dshfs/fusefs"
	"github.com/dshfs/dshfs/identity"
	"github.com/dshfs/dshfs/internal/guard/workspace"
)

// enoughWatches is about the number of folders in a large checkout with its dependencies.
const enoughWatches = 30_000

func examineMounting(place workspace.Place) []finding {
	// Neither a mount that is up, seen from a sandbox, nor a workspace that has chosen hooks needs a new mount.
	severity := "failed"
	if place.Mounted() || place.OptedIn() && !place.WasMounted() {
		severity = "warning"
	}
	findings := []finding{newFinding("fuse", severity, checkFUSE(), "this user can mount")}
	// root mounts without fusermount3.
	if place.Root != "" && !place.Mounted() && os.Geteuid() != 0 {
		if err := checkAppArmor(os.DirFS("/"), place.Root); err != nil {
			findings = append(findings, newFinding("apparmor", severity, err, ""))
		}
	}
	var err error
	if limit, readErr := os.ReadFile("/proc/sys/fs/inotify/max_user_watches"); readErr == nil {
		watches, _ := strconv.Atoi(strings.TrimSpace(string(limit)))
		if watches < enoughWatches {
			err = fmt.Errorf("only %d watches, and folders past that are slower: "+
				"raise fs.inotify.max_user_watches", watches)
		}
		findings = append(findings, newFinding("inotify", "warning", err, fmt.Sprintf("%d watches", watches)))
	}
	for _, mountpoint := range workspace.Mountpoints() {
		if !workspace.Answers(mountpoint) { // only a warning, since the daemon may be resumed
			stalled := &workspace.StalledError{Mountpoint: mountpoint}
			findings = append(findings, newFinding("mount", "warning", stalled, ""))
			continue
		}
		err = nil
		if fusefs.IsDead(mountpoint) {
			err = fmt.Errorf("the daemon of %s has died: run `dshfs unmount` on it", identity.Quote(mountpoint))
		}
		findings = append(findings, newFinding("mount", "failed", err, identity.Quote(mountpoint)))
	}
	return findings
}
