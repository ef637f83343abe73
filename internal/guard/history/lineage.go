package history

import (
	"iter"
	"time"
)

// RejoinWindow is how long after removing a file a process may create it again
// and have both count as one save. vim, emacs and git all save that way.
const RejoinWindow = 5 * time.Second

// Lineage returns the changes of one file as a person would count them, newest
// first. A save made of several steps is one Write, and a rename is one MoveIn
// followed by the changes under the old name.
func (s *Store) Lineage(path string) iter.Seq[Change] {
	return func(yield func(Change) bool) {
		var arrival *Change // a change that may continue the one before it
		for c := range s.Records(path) {
			if arrival != nil {
				joined, absorbed := join(*arrival, c)
				arrival = nil
				putBack := joined.Op == Write && joined.Before.SameBytes(joined.After)
				if !putBack && !yield(joined) {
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

func join(arrival, before Change) (joined Change, absorbed bool) {
	switch {
	case before.After.Exists(), before.Op == Rmdir, before.Operation != arrival.Operation:
	case arrival.Op == MoveIn && before.Op == MoveOut && before.Path == arrival.Other:
		return arrival, true
	case arrival.Rejoins, before.PID == arrival.PID && arrival.Time.Sub(before.Time) < RejoinWindow:
		arrival.Op, arrival.Before = Write, before.Before
		return arrival, true
	}
	arrival.Op = Create // a name that has a past of its own does not take on another's
	return arrival, false
}
