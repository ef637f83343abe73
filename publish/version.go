package publish

import "github.com/dshfs/dshfs/identity"

// EnsureNewVersion makes sure that target, which has just been written and has the stat now, does not repeat an earlier
// version. It returns the resulting stat.
//
// File times come from a coarse clock, and a disk may reuse an inode number at once. So two saves of the same size
// within one Tick could get the same version, and a writer that had read the first would seem to be up to date. To
// prevent that, the modification time is moved just past that of last, the previous version. A time that the writer
// has set, as `cp -p` does, is left alone.
func EnsureNewVersion(root *Root, target string, now identity.Stat, last identity.Version) identity.Stat {
	behind := last.MtimeNs - now.MtimeNs
	sameTick := behind >= 0 && behind <= Tick
	setByWriter := now.CtimeNs-now.MtimeNs > Tick || now.CtimeNs < now.MtimeNs
	if !sameTick || setByWriter {
		return now
	}
	if err := root.SetMtime(target, last.MtimeNs+timeResolution); err != nil {
		return now
	}
	if advanced, err := root.Stat(target); err == nil {
		return advanced
	}
	return now
}
