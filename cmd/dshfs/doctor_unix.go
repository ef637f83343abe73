//go:build unix

package main

import (
	"fmt"
	"os"
	"strconv"
	"strings"

	"github.com/dshfs/dshfs/fusefs"
	"github.com/dshfs/dshfs/identity"
)

// enoughWatches is about the number of folders in a large checkout with its dependencies.
const enoughWatches = 30_000

func examineMounting() []finding {
	findings := []finding{examined("fuse", "failed", fusefs.CheckFUSE(false), "this user can mount")}
	var err error
	if limit, absent := os.ReadFile("/proc/sys/fs/inotify/max_user_watches"); absent == nil {
		watches, _ := strconv.Atoi(strings.TrimSpace(string(limit)))
		if watches < enoughWatches {
			err = fmt.Errorf("only %d watches, and folders past that are slower: raise fs.inotify.max_user_watches", watches)
		}
		findings = append(findings, examined("inotify", "warning", err, fmt.Sprintf("%d watches", watches)))
	}
	for _, mountpoint := range fusefs.Mountpoints() {
		if err = nil; fusefs.IsDead(mountpoint) {
			err = fmt.Errorf("the daemon of %s has died: run `dshfs unmount` on it", identity.Quote(mountpoint))
		}
		findings = append(findings, examined("mount", "failed", err, identity.Quote(mountpoint)))
	}
	return findings
}
