package policy

import "github.com/dshfs/dshfs/identity"

// This file has the version rule.

// versionRule refuses a writer if the file has been changed or deleted since its observation.
func (d *Decision) versionRule(f File) Verdict {
	now := f.Now()
	o := d.observation(now)
	switch {
	case o == nil:
		// The writer has not read the file, which is a matter for the unread rule.
	case o.gone && (!now.Exists() || f.Absence() == TakenAway || f.Absence() == MovedAway):
		// The writer knows that the file is gone, and creates it anew.
	case !now.Exists():
		last := newest(f)
		removedByOwnActor := last.Actor == d.Actor() && !last.After.Exists()
		if d.options.Strict || !removedByOwnActor {
			return d.refuse(f, Deleted)
		}
	case !d.isCurrent(o.Copy, now) && !d.discards():
		return d.refuse(f, Changed)
	}
	return Verdict{}
}

// observation returns the writer's observation, or nil if it has none that counts. One from an earlier `dshfs run`
// counts only while it is current. Otherwise a generator that is run afresh each time, and never reads its output,
// would be stale for good. The content rule still applies to it.
func (d *Decision) observation(now Copy) *observation {
	if d.earlier && !d.opened.SameBytes(now) {
		return nil
	}
	return d.opened
}

func (d *Decision) isCurrent(opened, now Copy) bool {
	return opened.sameVersion(now) || !d.options.Strict && opened.SameBytes(now)
}

// discards reports whether a person removes a file that only their terminal has read. After `cat f` and an edit
// elsewhere, `rm f` means what it says.
func (d *Decision) discards() bool {
	personRemoves := d.Route == Remove && !d.isAgent() && !d.Is(identity.Replacer)
	return personRemoves && d.inherited && !d.options.Strict && !d.refused
}

// judgeIntent is the version rule for a writer that states which state it expects.
func (d *Decision) judgeIntent(now Copy) Reason {
	expected := CopyOf(d.Intent.Expect, 0)
	switch {
	case d.Intent.Unconditional:
		return ""
	case d.Intent.Unread:
		return Unread
	case !expected.Exists() && now.Exists():
		return Exists
	case expected.Exists() && !now.Exists():
		return Deleted
	case now.Exists() && !d.isCurrent(expected, now):
		return Changed
	}
	return ""
}
