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

// finish puts back what is missing of the work that a command has taken, and tells its actor.
func (k *Keeper) finish(works []*work, command *identity.Process) {
	var held []*work
	var changed []string
	notices := map[identity.Actor]*history.Change{}
	for _, w := range works {
		file := string(w.Path)
		if k.g.Repos.Checkout(file).HoldsAutostash() {
			held = append(held, w)
			continue
		}
		restorer := guard.Restorer(w.Actor, command)
		if !k.putBack(w, restorer) {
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
		k.g.Tell(*notice, guard.ReasonPutBack)
	}
	if mount := k.mount.Load(); mount != nil && len(changed) > 0 {
		(*mount).Announce(changed)
	}

	k.mu.Lock()
	defer k.mu.Unlock()
	k.held = append(held, k.held...)
	k.waiting.Store(int32(len(k.held)))
	left := slices.Clone(k.held)
	for _, c := range k.commands {
		left = append(left, c.taken...)
	}
	if err := k.log.reset(left); err != nil {
		k.warn(err)
	}
}

// note adds a file and the authors of its work to a record.
func note(record *history.Change, file string, authors []identity.Actor) {
	if name := identity.Quote(file); len(record.Files) < maxListed && !slices.Contains(record.Files, name) {
		record.Files = append(record.Files, name)
	}
	for _, author := range authors {
		if !slices.Contains(record.Against, string(author)) {
			record.Against = append(record.Against, string(author))
		}
	}
}

// putBack reports whether it has changed the file. What it cannot put back becomes a conflict.
func (k *Keeper) putBack(w *work, restorer *guard.Writer) (changed bool) {
	file := string(w.Path)
	if head, _ := k.g.Repos.Checkout(file).Commit(""); w.Commit != "" && w.Commit == head {
		k.dropLink(w)
		return false
	}
	var err error
	moved := k.followRename(w)
	file = string(w.Path)
	try := func() {
		switch {
		case w.Link != "":
			changed, err = k.relink(w, restorer)
		case moved:
			changed, err = k.carryOver(w, restorer)
		default:
			changed, err = k.remerge(w, restorer)
		}
	}
	for range tries {
		if mount := k.mount.Load(); mount != nil {
			(*mount).Settled(file, try)
		} else {
			try()
		}
		if !guard.IsRefusal(err) {
			break
		}
	}
	if err != nil {
		k.keepConflict(w, err)
	}
	return changed && err == nil
}

var errOverlap = errors.New("it does not merge")

func (k *Keeper) remerge(w *work, restorer *guard.Writer) (changed bool, err error) {
	file := string(w.Path)
	trail, err := k.g.Trail(file)
	if err != nil {
		return false, err
	}
	base, with := trail.Load(w.Base), trail.Load(w.With)
	account := authorship.Open(trail, k.g.Repos)
	if blob, _ := account.Head().Content(); account.Clean && base.Exists && base.Content == blob && base != trail.Now {
		base, with = trail.Now, k.gatherAgain(w, account) // git has only now shown what its filters, such as LFS, make of that blob
	}
	next, ok := missingPutBack(base, with, trail.Now, account.Base)
	if !ok && w.Saved.Exists() {
		if next, ok = missingPutBack(trail.Load(w.Found), trail.Load(w.Saved), trail.Now, account.Base); ok {
			next, ok = missingPutBack(base, with, next, account.Base)
		}
	}
	if !ok || w.Overlaps && next != trail.Now || trail.State.Exists() && !trail.State.Mode.IsRegular() && next.Exists {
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
		_, err = k.g.Put(restorer, file, []byte(next.Content), mode, intent)
	default:
		err = k.g.Delete(restorer, file, intent)
	}
	return true, err
}

// relink brings back a file that cannot be merged. Whatever git has put in its place, git still has.
func (k *Keeper) relink(w *work, restorer *guard.Writer) (changed bool, err error) {
	file, link := string(w.Path), path.Join(k.g.Options().StateDir, w.Link)
	trail, err := k.g.Trail(file)
	if err != nil {
		return false, err
	}
	if trail.State.SameBytes(w.With) || trail.State.Version.SameInode(w.With.Version) {
		k.dropLink(w)
		return false, nil
	}
	if trail.State.Exists() {
		if err := k.g.Delete(restorer, file, guard.ReplaceIfUnchanged(trail.State)); err != nil {
			return false, err
		}
	}
	if err := k.g.Root.MkdirAll(path.Dir(file), 0o777); err != nil {
		return false, err
	}
	return true, k.g.Arrive(restorer, file, func() error { return k.g.Root.Rename(link, file) })
}

func (k *Keeper) dropLink(w *work) {
	if w.Link != "" {
		_ = k.g.State().Remove(w.Link) // one that stays costs only space
	}
}

func (k *Keeper) keepConflict(w *work, cause error) {
	file := string(w.Path)
	if w.Link != "" {
		k.warn(fmt.Errorf("%s could not be put back after git (%w): it is %s in the state folder", identity.Quote(file), cause, w.Link))
		return
	}
	record := history.Change{Op: history.Refuse, Path: file, Author: history.Author{Actor: w.Authors[0]}, Before: w.Base, After: w.With}
	record.Reason = string(guard.ReasonNotPutBack)
	note(&record, file, []identity.Actor{w.Actor})
	base, hasBase := k.g.History.Get(w.Base.Hash)
	with, _ := k.g.History.Get(w.With.Hash)
	if w.With.Exists() {
		record.Time = time.Now()
		if err := k.g.History.KeepConflict(&record, with, base, hasBase || !w.Base.Exists()); err != nil {
			k.warn(fmt.Errorf("others' work in %s is only in history: %w", identity.Quote(file), errors.Join(cause, err)))
		}
	}
	for _, author := range w.Authors {
		record.Actor = author
		k.g.Tell(record, guard.ReasonNotPutBack)
	}
}
