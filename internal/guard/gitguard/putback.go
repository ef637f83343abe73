package gitguard

import (
	"errors"
	"fmt"
	"io/fs"
	"path"
	"slices"
	"time"

	"github.com/dshfs/dshfs/guard"
	"github.com/dshfs/dshfs/identity"
	"github.com/dshfs/dshfs/internal/guard/authorship"
	"github.com/dshfs/dshfs/internal/guard/history"
)

const (
	// tries is how often a file may change between the merge and its write.
	tries = 5
	// maxListed bounds the files that one record names.
	maxListed = 100
)

// finish puts back what is missing of the work that a command has taken, and tells the actor who ran it.
func (s *Service) finish(works []*work, command *identity.Process) {
	var held []*work
	var changed []string
	notices := map[identity.Actor]*history.Change{}
	for _, w := range works {
		file := string(w.Path)
		if s.g.Repos.Checkout(file).HoldsAutostash() {
			held = append(held, w)
			continue
		}
		restorer := guard.Restorer(w.Actor, command)
		wrote := s.putBack(w, restorer)
		if !wrote {
			continue
		}
		file = string(w.Path)
		changed = append(changed, file)
		if notices[w.Actor] == nil {
			notices[w.Actor] = &history.Change{Path: file, Author: restorer.Author()}
			notices[w.Actor].Program = identity.Git
		}
		note(notices[w.Actor], file, w.Authors)
	}
	for _, notice := range notices {
		s.g.RecordGitRefusal(*notice, guard.ReasonPutBack)
	}
	if mount := s.mount.Load(); mount != nil && len(changed) > 0 {
		(*mount).Announce(changed)
	}

	s.mu.Lock()
	defer s.mu.Unlock()
	s.held = append(held, s.held...)
	s.waiting.Store(int32(len(s.held)))
	left := slices.Clone(s.held)
	for _, c := range s.commands {
		left = append(left, c.taken...)
	}
	if err := s.log.reset(left); err != nil {
		s.warn(err)
	}
}

// note adds a file and the authors of its work to a record.
func note(record *history.Change, file string, authors []identity.Actor) {
	if name := identity.Quote(file); len(record.Files) < maxListed && !slices.Contains(record.Files, name) {
		record.Files = append(record.Files, name)
	}
	for _, author := range authors {
		if party := (history.Party{Actor: author}); !slices.Contains(record.Against, party) {
			record.Against = append(record.Against, party)
		}
	}
}

// putBack puts back one file's work, and reports whether that has changed the file. What it cannot put back becomes a
// conflict. If git has renamed the file, w.Path is the new path afterwards.
func (s *Service) putBack(w *work, restorer *guard.Writer) (changed bool) {
	file := string(w.Path)
	if head, _ := s.g.Repos.Checkout(file).Commit(""); w.Commit != "" && w.Commit == head {
		s.dropLink(w)
		return false
	}
	var err error
	moved := s.followRename(w)
	file = string(w.Path)
	try := func() {
		switch {
		case w.Link != "":
			changed, err = s.relink(w, restorer)
		case moved:
			changed, err = s.carryOver(w, restorer)
		default:
			changed, err = s.remerge(w, restorer)
		}
	}
	for range tries {
		if mount := s.mount.Load(); mount != nil {
			(*mount).Settled(file, try)
		} else {
			try()
		}
		if !guard.IsRefusal(err) {
			break
		}
	}
	if err != nil {
		s.keepConflict(w, err)
	}
	return changed && err == nil
}

var errOverlap = errors.New("it does not merge")

// remerge merges the work into the file as git has left it.
func (s *Service) remerge(w *work, restorer *guard.Writer) (changed bool, err error) {
	file := string(w.Path)
	trail, err := s.g.FileHistory(file)
	if err != nil {
		return false, err
	}
	base, with := trail.Load(w.Base), trail.Load(w.With)
	account := authorship.Open(trail, s.g.Repos)
	if blob, _ := account.Head().Content(); account.Clean && base.Exists && base.Content == blob && base != trail.Now {
		// The base was the blob itself. Only git's checkout has shown what its filters, such as LFS, make of that.
		base = trail.Now
		with = s.gatherAgain(w, account)
	}
	next, ok := missingPutBack(base, with, trail.Now, account.Base)
	if !ok && w.Saved.Exists() {
		// Put back first what others saved while the command ran, and then try again. See noteSaves.
		next, ok = missingPutBack(trail.Load(w.Found), trail.Load(w.Saved), trail.Now, account.Base)
		if ok {
			next, ok = missingPutBack(base, with, next, account.Base)
		}
	}
	isSpecialFile := trail.State.Exists() && !trail.State.Mode.IsRegular()
	if !ok || w.Overlaps && next != trail.Now || isSpecialFile && next.Exists {
		return false, errOverlap
	}
	var mode fs.FileMode
	if !trail.State.Exists() || w.SetsMode && w.With.Mode&0o100 != trail.State.Mode&0o100 {
		mode = w.With.Mode
	}
	switch intent := guard.ReplaceIfUnchanged(trail.State); {
	case next == trail.Now && (mode == 0 || !next.Exists):
		return false, nil
	case next.Exists:
		_, err = s.g.Put(restorer, file, []byte(next.Content), mode, intent)
	default:
		err = s.g.Delete(restorer, file, intent)
	}
	return true, err
}

// relink brings back a symlink, or a file too large to merge, from its hard link. It replaces whatever git has put
// there, which git still has.
func (s *Service) relink(w *work, restorer *guard.Writer) (changed bool, err error) {
	file, link := string(w.Path), path.Join(s.g.Options().StateDir, w.Link)
	trail, err := s.g.FileHistory(file)
	if err != nil {
		return false, err
	}
	if trail.State.SameBytes(w.With) || trail.State.Version.SameInode(w.With.Version) {
		s.dropLink(w)
		return false, nil
	}
	if trail.State.Exists() {
		if err := s.g.Delete(restorer, file, guard.ReplaceIfUnchanged(trail.State)); err != nil {
			return false, err
		}
	}
	if err := s.g.Root.MkdirAll(path.Dir(file), 0o777); err != nil {
		return false, err
	}
	return true, s.g.CreateLink(restorer, file, func() error { return s.g.Root.Rename(link, file) })
}

func (s *Service) dropLink(w *work) {
	if w.Link != "" {
		_ = s.g.StateRoot().Remove(w.Link) // one that stays costs only space
	}
}

func (s *Service) keepConflict(w *work, cause error) {
	file := string(w.Path)
	if w.Link != "" {
		s.warn(fmt.Errorf("%s could not be put back after git (%w): it is %s in the state folder",
			identity.Quote(file), cause, w.Link))
		return
	}
	record := history.Change{
		Op: history.Refuse, Path: file, Author: history.Author{Actor: w.Authors[0]},
		Before: w.Base, After: w.With, Reason: string(guard.ReasonNotPutBack),
	}
	note(&record, file, []identity.Actor{w.Actor})
	base, hasBase := s.g.History.Get(w.Base.Hash)
	with, _ := s.g.History.Get(w.With.Hash)
	if w.With.Exists() {
		record.Time = time.Now()
		if err := s.g.History.KeepConflict(&record, with, base, hasBase || !w.Base.Exists()); err != nil {
			err = errors.Join(cause, err)
			s.warn(fmt.Errorf("others' work in %s is only in history: %w", identity.Quote(file), err))
		}
	}
	for _, author := range w.Authors {
		record.Actor = author
		s.g.RecordGitRefusal(record, guard.ReasonNotPutBack)
	}
}
