package history

import (
	"iter"
	"time"
)

// RejoinWindow is how long after removing a file a process may create it again
// and have both count as one save. vim, emacs and git all save that way.
const RejoinWindow = 5 * time.Second

// Changes returns the changes of one file as a person would count them, newest
// first. A save made of several steps is one Write, and a rename is one MoveIn
// followed by the changes under the old name.
func (s *Store) Changes(path string) iter.Seq[Change] {
	return func(yield func(Change) bool) {
		var arrival *Change // a Create or MoveIn, held back until the record before it is known
		for c := range s.Records(path) {
			if arrival != nil {
				joined, absorbed := join(*arrival, c)
				arrival = nil
				unchanged := joined.Op == Write && joined.Before.SameBytes(joined.After)
				if !unchanged && !yield(joined) {
					return
				}
				if absorbed {
					continue
				}
			}
			if c.Op == Create || c.Op == MoveIn {
				arrival = &c
			} else if c.Op != Rmdir && !yield(c) {
				return
			}
		}
		if arrival != nil {
			yield(*arrival)
		}
	}
}

// join combines a file's arrival at a path with the record before it. absorbed is set if that record is part of the
// result, and must not be listed as well.
func join(arrival, before Change) (joined Change, absorbed bool) {
	switch {
	case before.After.Exists(), before.Op == Rmdir, before.Operation != arrival.Operation:
		// The earlier record removed no file, or only one of the two is part of a given remedy.
	case arrival.Op == MoveIn && before.Op == MoveOut && before.Path == arrival.Other:
		// These are the two ends of one rename.
		return arrival, true
	case arrival.Rejoins, before.PID == arrival.PID && arrival.Time.Sub(before.Time) < RejoinWindow:
		// The file was removed and made again, which is one save.
		arrival.Op, arrival.Before = Write, before.Before
		return arrival, true
	}
	arrival.Op = Create // a rename that does not continue its source's records counts as a creation
	return arrival, false
}
