package history

import "time"

// priority is how much it would matter to lose a content. The lowest is dropped first.
type priority uint8

const (
	// disposable content is in git, can be made again, or is named by no record.
	disposable priority = iota
	// intermediate content was a step on the way to a later version.
	intermediate
	// lastCopy is uncommitted work that was deleted or overwritten.
	lastCopy
)

// smallIgnored is the size up to which an ignored file is assumed to hold settings, as .env does, rather than a
// build's output.
const smallIgnored = 256 << 10

// prioritizer gives each content its priority. It is fed the records, oldest first.
type prioritizer struct {
	*inventory
	// latest is the last change of each path.
	latest map[string]pastChange
	// destroying has the changes whose old content is a last copy, unless git turns out to have it.
	destroying map[ID]*Change
}

// pastChange is what the next change of a path is compared with.
type pastChange struct {
	id     ID
	author Author
	time   time.Time
	tools  []string
	// removedOwn is set if it removed what its own actor had written.
	removedOwn bool
}

func (p *prioritizer) add(c Change) {
	for _, key := range keysOf(c) {
		if it := p.find(key); it != nil {
			it.time = c.Time
		}
	}
	if c.Op == Refuse && c.Conflict != "" {
		p.raise(landedKey(c.Conflict), intermediate)
		if it := p.raise(resolvedKey(c.Conflict), lastCopy); it != nil {
			it.destroyedBy = &c
		}
	}
	if c.Op == Refuse || c.Op == Chmod || c.Op == Rmdir {
		return
	}
	last, known := p.latest[c.Path]
	if c.Other != "" && c.Op != MoveOut {
		delete(p.destroying, p.latest[c.Other].id) // the file was only renamed, so its MoveOut destroyed nothing
	}
	removedOwn := c.Op == Delete && known && last.author.Actor == c.Actor
	p.latest[c.Path] = pastChange{c.ID, c.Author, c.Time, c.Tools, removedOwn}
	if !c.Before.Exists() {
		// `rm out; make out` in a loop only rewrites a file, as `make > out` does, so that removal lost no work.
		if last.removedOwn && last.author.Actor == c.Actor && c.Time.Sub(last.time) < RejoinWindow {
			delete(p.destroying, last.id)
		}
		return
	}
	// A large ignored file that is removed again and again is a build's output, so only its latest removal counts as
	// lost work. The rule above cannot catch that, because an ignored file's creation is not recorded.
	if c.Ignored && c.Before.Version.Size > smallIgnored {
		delete(p.destroying, last.id)
	}
	// If a tool such as protoc overwrites its own earlier output without reading it, that output can be made again,
	// and stays disposable.
	sameTool := len(c.Tools) > 0 && len(last.tools) > 0 && c.Tools[0] == last.tools[0]
	if c.Op == Write && len(c.Losses) == 0 && sameTool {
		return
	}
	replaced := p.raise(c.Before.key(), intermediate)
	if replaced != nil && destroys(c, known) {
		p.destroying[c.ID] = &c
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

// raise gives a content at least this priority, and returns its item. That is nil if the content is not stored.
func (p *prioritizer) raise(key Hash, to priority) *item {
	it := p.find(key)
	if it != nil {
		it.priority = max(it.priority, to)
	}
	return it
}

// prioritize returns every content, with its priority. Content that only expired records name gets the zero time, so
// that it expires too.
func (s *Store) prioritize(v *inventory) ([]*item, error) {
	p := &prioritizer{inventory: v, latest: map[string]pastChange{}, destroying: map[ID]*Change{}}
	expired := map[*journal]bool{}
	v.journals = s.journalSizes()
	err := s.eachRecord(func(j *journal, c Change) {
		if _, known := expired[j]; !known {
			expired[j] = s.isExpired(j)
		}
		if expired[j] {
			c.Time = time.Time{}
		}
		p.add(c)
	})
	if err != nil {
		return nil, err
	}
	var destroying []Change
	for _, c := range p.destroying {
		destroying = append(destroying, *c)
	}
	committed := make([]bool, len(destroying))
	if s.maintenance.committed != nil {
		committed = s.maintenance.committed(destroying)
	}
	for i, c := range destroying {
		switch it := p.find(c.Before.key()); {
		case committed[i] && it.destroyedBy == nil:
			it.priority = disposable
		case !committed[i] && (it.destroyedBy == nil || it.destroyedBy.ID < c.ID):
			it.priority, it.destroyedBy = lastCopy, p.destroying[c.ID]
		}
	}
	items := v.unreferenced()
	for _, it := range v.items {
		items = append(items, it)
	}
	return items, nil
}
