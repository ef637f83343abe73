package history

import (
	"time"
)

// worth is how much it would matter to lose a content.
type worth uint8

const (
	// spare content is in git, can be made again, or is named by no record.
	spare worth = iota
	// intermediate content was a step on the way to a later version.
	intermediate
	// lastCopy is uncommitted work that was deleted or overwritten.
	lastCopy
)

// smallIgnored is the size up to which an ignored file is taken for settings, such as .env.
const smallIgnored = 256 << 10

// item is one stored content.
type item struct {
	key Hash
	// parts are its frames in the packs, and moved is set if it is a moved file.
	parts []blobKey
	moved bool
	size  int64
	worth worth
	// time is when it was last needed, and recent is set if it was among the last to be stored.
	time   time.Time
	recent bool
	// extra is set if it is kept on top of the budget.
	extra bool
	// by is the change that destroyed it, if it is a last copy.
	by *Change
}

// inventory is the content of some closed packs, and the moved files.
type inventory struct {
	packs []*pack
	// homes has the newest pack in which each frame is.
	homes map[blobKey]*pack
	moved map[Hash]movedFile
	// journals has how far each has been read.
	journals map[*journal]int64
	// items has the contents that have been asked for.
	items map[Hash]*item
}

func (s *Store) takeInventory() (*inventory, error) {
	v := &inventory{homes: map[blobKey]*pack{}, moved: map[Hash]movedFile{}, items: map[Hash]*item{}}
	for _, file := range s.movedFiles() {
		v.moved[file.key] = file
	}
	var err error
	v.packs, err = s.closedPacks()
	for _, p := range v.packs {
		for key := range p.blobs {
			v.homes[key] = p
		}
	}
	return v, err
}

func (v *inventory) size() (bytes int64) {
	for _, p := range v.packs {
		for _, at := range p.blobs {
			bytes += int64(at.length) + int64(rowSize)
		}
	}
	for _, file := range v.moved {
		bytes += file.size
	}
	return bytes
}

func (v *inventory) sizeOf(part blobKey) int64 {
	return int64(v.homes[part].blobs[part].length) + int64(rowSize)
}

// find returns nil if the content is not stored.
func (v *inventory) find(key Hash) *item {
	if it := v.items[key]; it != nil {
		return it
	}
	file, moved := v.moved[key]
	if !moved && v.homes[key.short()] == nil {
		return nil
	}
	it := &item{key: key, moved: moved, size: file.size}
	for part := key.short(); v.homes[part] != nil; part = partKey(key, len(it.parts)).short() {
		it.parts, it.size = append(it.parts, part), it.size+v.sizeOf(part)
	}
	v.items[key] = it
	return it
}

// unnamed returns what find has not been asked for.
func (v *inventory) unnamed() (items []*item) {
	for key, file := range v.moved {
		if v.items[key] == nil && !file.justMoved() {
			items = append(items, &item{key: key, moved: true, size: file.size, time: time.Unix(0, file.stat.CtimeNs)})
		}
	}
	named := map[blobKey]bool{}
	for _, it := range v.items {
		for _, part := range it.parts {
			named[part] = true
		}
	}
	for _, p := range v.packs {
		var written time.Time
		if info, err := p.frames.Stat(); err == nil {
			written = info.ModTime()
		}
		for part := range p.blobs {
			if !named[part] && v.homes[part] == p {
				items = append(items, &item{parts: []blobKey{part}, size: v.sizeOf(part), time: written})
			}
		}
	}
	return items
}

// keysOf returns the names of all the content that a record may have.
func keysOf(c Change) (keys []Hash) {
	for _, state := range []State{c.Before, c.After} {
		if state.Exists() {
			keys = append(keys, state.key())
		}
	}
	if c.Conflict != "" {
		keys = append(keys, landedKey(c.Conflict), resolvedKey(c.Conflict))
	}
	return keys
}

// appraiser gives each content its worth, from the records in their order.
type appraiser struct {
	*inventory
	// latest is the last change of each path.
	latest map[string]pastChange
	// destroyed has the contents that are last copies unless git has them, by the change that made them so.
	destroyed map[ID]*Change
}

// pastChange is what the next change of a path is compared with.
type pastChange struct {
	id    ID
	by    Author
	time  time.Time
	tools []string
	// removedOwn is set if it removed what its own actor had written.
	removedOwn bool
}

func (a *appraiser) add(c Change) {
	for _, key := range keysOf(c) {
		if it := a.find(key); it != nil {
			it.time = c.Time
		}
	}
	if c.Op == Refuse && c.Conflict != "" {
		a.raise(landedKey(c.Conflict), intermediate)
		if it := a.raise(resolvedKey(c.Conflict), lastCopy); it != nil {
			it.by = &c
		}
	}
	if c.Op == Refuse || c.Op == Chmod || c.Op == Rmdir {
		return
	}
	last, known := a.latest[c.Path]
	if c.Other != "" && c.Op != MoveOut {
		delete(a.destroyed, a.latest[c.Other].id) // the file has arrived here
	}
	a.latest[c.Path] = pastChange{c.ID, c.Author, c.Time, c.Tools, c.Op == Delete && known && last.by.Actor == c.Actor}
	if !c.Before.Exists() {
		// `rm out; make out` in a loop rewrites a file, just as `make > out` does.
		if last.removedOwn && last.by.Actor == c.Actor && c.Time.Sub(last.time) < RejoinWindow {
			delete(a.destroyed, last.id)
		}
		return
	}
	// An ignored file's creation is not recorded. A large one that is removed again and again is a build's output.
	if c.Ignored && c.Before.Version.Size > smallIgnored {
		delete(a.destroyed, last.id)
	}
	// A tool that writes a file unread, as it did the last time, makes the old output worthless.
	if c.Op == Write && len(c.Losses) == 0 && len(c.Tools) > 0 && len(last.tools) > 0 && c.Tools[0] == last.tools[0] {
		return
	}
	if a.raise(c.Before.key(), intermediate) != nil && destroys(c, known) {
		a.destroyed[c.ID] = &c
	}
}

// destroys reports whether what c replaced may be all that is left of somebody's work.
// known says that the file has earlier records.
func destroys(c Change, known bool) bool {
	if len(c.Losses) > 0 || c.Operation != "" {
		return true
	}
	// A file that is renamed to where there is no history, as in `mv notes build/`, is as good as deleted.
	return c.Op == Delete || c.Op == MoveOut || c.Op == Write && !known
}

func (a *appraiser) raise(key Hash, to worth) *item {
	it := a.find(key)
	if it != nil {
		it.worth = max(it.worth, to)
	}
	return it
}

// appraise returns every content, with its worth. What only expired records name has no time.
func (s *Store) appraise(v *inventory) ([]*item, error) {
	a := &appraiser{inventory: v, latest: map[string]pastChange{}, destroyed: map[ID]*Change{}}
	expired := map[*journal]bool{}
	v.journals = s.journalSizes()
	err := s.eachRecord(func(j *journal, c Change) {
		if _, known := expired[j]; !known {
			expired[j] = s.isExpired(j)
		}
		if expired[j] {
			c.Time = time.Time{}
		}
		a.add(c)
	})
	if err != nil {
		return nil, err
	}
	var destroying []Change
	for _, c := range a.destroyed {
		destroying = append(destroying, *c)
	}
	committed := make([]bool, len(destroying))
	if s.upkeep.committed != nil {
		committed = s.upkeep.committed(destroying)
	}
	for i, c := range destroying {
		switch it := a.find(c.Before.key()); {
		case committed[i] && it.by == nil:
			it.worth = spare
		case !committed[i] && (it.by == nil || it.by.ID < c.ID):
			it.worth, it.by = lastCopy, a.destroyed[c.ID]
		}
	}
	items := v.unnamed()
	for _, it := range v.items {
		items = append(items, it)
	}
	return items, nil
}
