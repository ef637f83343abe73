package guard

// Reason says which rule refused a write. It is empty if none did.
type Reason string

// The reasons for a refusal.
const (
	ReasonChanged     Reason = "changed"     // the file changed after the writer read it
	ReasonDeleted     Reason = "deleted"     // it was deleted after the writer read it
	ReasonExists      Reason = "exists"      // the writer expected no file
	ReasonUnread      Reason = "unread"      // strict mode, and the writer never read it
	ReasonOthersWork  Reason = "others-work" // an agent never read another actor's uncommitted change
	ReasonFallback    Reason = "fallback"    // another route, straight after a refusal
	ReasonUndoes      Reason = "undoes"      // the new content takes back a change that the writer has not seen
	ReasonReplaces    Reason = "replaces"    // the new content wholly replaces work that the writer has not seen
	ReasonUnmergeable Reason = "unmergeable" // stale, and the merge was not clean
	ReasonInterrupted Reason = "interrupted" // not a verdict: the save could not be finished
)

// Code returns the error code for a refusal.
func (r Reason) Code() Code {
	switch r {
	case ReasonExists, ReasonUnread, ReasonOthersWork, ReasonReplaces:
		return NotObserved
	case ReasonInterrupted:
		return IOError
	}
	return StaleVersion
}

// situation is everything that a verdict depends on.
type situation struct {
	strict bool

	// The writer and its step.
	agent       bool
	removes     bool
	replaces    bool // its removal is the first step of a save
	harmless    bool // it appends, writes back a mapping, or holds a lock on the file
	permitted   bool // by `dshfs allow` or `run --force`
	justRefused bool // on this file, a moment ago
	fallsBack   bool // and that was by another route

	// The file.
	exists, empty bool
	setAside      bool // another process, an editor, has moved it away in the middle of a save

	// The observation that counts, or the stated intent.
	observed, inherited, stated bool
	sawAbsent, sawPart          bool
	sameVersion, sameBytes      bool

	// These cost disk reads, so they are asked only when they decide.
	deletedByOther func() bool
	othersWork     func() bool
	objection      func() Reason // to the new content; nil until that is known
}

// verdict is the guard's one decision. The first case that matches decides.
func verdict(s situation) Reason {
	current := s.sameVersion || s.sameBytes && !s.strict
	switch {
	case s.setAside:
		return ReasonChanged
	case s.stated && s.sawAbsent && s.exists:
		return ReasonExists
	case s.stated && !s.sawAbsent && !s.exists:
		return ReasonDeleted
	case s.stated && s.exists && !current:
		return ReasonChanged
	case s.stated, s.harmless, s.permitted:
		return ""

	case s.fallsBack:
		return ReasonFallback
	case !s.agent && !s.strict && s.removes && !s.replaces && s.inherited && !s.justRefused:
		return ""
	case s.observed && s.exists && current && s.sawPart && s.othersWork():
		return ReasonOthersWork
	case s.observed && s.exists && current:
		if s.objection != nil {
			return s.objection()
		}
		return ""
	case s.observed && s.exists:
		return ReasonChanged
	case s.observed && !s.sawAbsent && (s.strict || s.deletedByOther()):
		return ReasonDeleted
	case s.strict && s.exists && !s.empty && !s.removes:
		return ReasonUnread
	case s.agent && !s.observed && s.othersWork():
		return ReasonOthersWork
	}
	return ""
}
