package fusefs

import (
	"os"

	"github.com/hanwen/go-fuse/v2/fuse"
)

func isOwner(in *fuse.InHeader) bool { return int(in.Uid) == os.Geteuid() }

// Redeem implements workspace.Daemon. No proof can be offered here.
func (d *Daemon) Redeem(string) bool { return false }
