package guard

import (
	"github.com/dshfs/dshfs/identity"
	"github.com/dshfs/dshfs/internal/guard/policy"
)

// Expiry says what to do with a save that is still open after save.LongestHold.
type Expiry uint8

const (
	// Publish means to commit the save as it stands. Later writes go to the real file, as `make > log` needs.
	Publish Expiry = iota
	// Wait means to let the save go on holding the file. Its timer has been restarted.
	Wait
	// Suspend means to call Save.Suspend. The verdict depends on the content, and a part of that must not be judged as
	// if it were the whole.
	Suspend
)

// Expire says what to do with s now that its timer has run out.
func (s *Save) Expire() Expiry {
	// An announced write must not be published in part. Its size is known, so it can be waited for while it is active.
	if s.writer.announcement != nil {
		prolonged := s.ExtendTimer()
		if prolonged {
			return Wait
		}
	}
	if s.Failure() == nil && !s.WriterKilled() && len(s.appenders) == 0 && s.awaitsContent() {
		return Suspend
	}
	return Publish
}

// awaitsContent reports whether s is staged, and could be refused or merged depending on what is written.
func (s *Save) awaitsContent() bool {
	s.file.mu.Lock()
	defer s.file.mu.Unlock()
	return s.Staged() != nil && s.writer.intent == nil && s.guarded() && s.decision.AwaitsContent(&s.policyFile)
}

// Suspend lets others use the old file again, while the writes of s go on being staged. If anybody changes the file
// meanwhile, s will be refused.
func (s *Save) Suspend() {
	s.file.mu.Lock()
	defer s.file.mu.Unlock()
	s.Save.Suspend()
	s.file.save = nil
	if s.created.Exists() {
		s.guard.warn(s.undoCreate())
		// From here on, s is an ordinary save of the file that has been put back.
		s.created, s.newInode = identity.Version{}, identity.Version{}
		s.absence = policy.Present
		s.current.Version, s.diskVersion = s.file.stat.Version, s.file.stat.Version
		s.trail, s.account = nil, nil
	}
}
