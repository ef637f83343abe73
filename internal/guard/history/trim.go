package history

import (
	"cmp"
	"errors"
	"slices"
	"time"
)

const (
	// excessLife is how long the content that one command has destroyed is kept on top of the budget. See
	// markExcess.
	excessLife = 24 * time.Hour
	// maxJournals bounds the files that a store has open.
	maxJournals = 64
)

// trimPlan is what a trim is to do.
type trimPlan struct {
	// expired is dropped for its age, and evicted to make room.
	expired, evicted []*item
	excess           *Excess
}

// trim drops what has expired. If history is too large, it also drops the content of lowest priority, until a
// quarter of the budget is free.
func (s *Store) trim() error {
	v, err := s.takeInventory()
	if err != nil {
		return err
	}
	items, err := s.prioritize(v)
	if err != nil {
		return err
	}
	var plan trimPlan
	maxAge := time.Duration(s.budget.MaxAge)
	items, plan.expired = partition(items, func(it *item) bool { return time.Since(it.time) > maxAge })
	if plan.evicted, plan.excess, err = s.makeRoom(v, items); err != nil {
		return err
	}
	// Write down what is lost before dropping it, in case we are killed. If the disk is too full for that, try again
	// afterwards.
	noteErr := s.editNotes(plan.note)
	err = errors.Join(s.drop(v, slices.Concat(plan.expired, plan.evicted)), s.dropExpiredJournals())
	if noteErr != nil {
		noteErr = s.editNotes(plan.note)
	}
	return errors.Join(err, noteErr)
}

// note adds the plan's excess, and the last copies that it evicts, to n.
func (plan trimPlan) note(n *Notes) {
	n.Excess = plan.excess
	for _, it := range slices.Backward(plan.evicted) {
		if it.priority == lastCopy {
			n.add(Dropped{[]byte(it.destroyedBy.Path), it.destroyedBy.Before.Version.Size, time.Now()})
		}
	}
}

func partition(items []*item, goes func(*item) bool) (staying, going []*item) {
	for _, it := range items {
		if goes(it) {
			going = append(going, it)
		} else {
			staying = append(staying, it)
		}
	}
	return staying, going
}

// makeRoom thins the journals, and chooses the content that is to go.
func (s *Store) makeRoom(v *inventory, items []*item) (evicted []*item, excess *Excess, err error) {
	used := s.bytesIn(".")
	onDisk := s.roomOnDisk(used)
	allowed := min(int64(s.budget.MaxSize), onDisk)
	if used <= allowed {
		return nil, nil, nil
	}
	shortened, firstJournal, err := s.thinJournals(v, items, allowed/4)
	if err != nil && !IsDiskFull(err) {
		return nil, nil, err
	}
	// A last copy whose record has gone with its journal can no longer be found, so it goes too.
	items, evicted = partition(items, func(it *item) bool {
		return it.destroyedBy != nil && it.destroyedBy.ID.journal() < firstJournal
	})
	excess = markExcess(items, int64(s.budget.MaxSize)/2, onDisk-allowed/4)
	if excess != nil {
		allowed = min(allowed, onDisk-excess.Bytes)
	}
	v.markRecent(items, allowed/8)
	// Conflicts and journals reduce the room for content, but never below a quarter of the budget. What has been
	// stored during this trim is left to the next.
	others := used - shortened - v.size() - s.maintenance.grown.Load()
	room := max(allowed*3/4-max(others, 0), allowed/4)
	return append(evicted, overflow(items, room)...), excess, nil
}

// markExcess finds the latest command, within excessLife, whose last copies take more than minBytes and at most
// maxBytes, as those of `rm -r data` may. It marks them to be kept on top of the budget. Otherwise one such command
// would at once lose either what it removed or all the rest of history.
func markExcess(items []*item, minBytes, maxBytes int64) (excess *Excess) {
	var extra []*item
	byCommand := map[Author][]*item{}
	for _, it := range items {
		if it.priority == lastCopy && time.Since(it.destroyedBy.Time) < excessLife {
			command := Author{Actor: it.destroyedBy.Actor, Command: it.destroyedBy.Command}
			byCommand[command] = append(byCommand[command], it)
		}
	}
	for _, lost := range byCommand {
		found := &Excess{Files: len(lost)}
		for _, it := range lost {
			found.Bytes += it.size
		}
		largest := slices.MaxFunc(lost, func(a, b *item) int { return cmp.Compare(a.size, b.size) })
		earliest := slices.MinFunc(lost, func(a, b *item) int { return a.destroyedBy.Time.Compare(b.destroyedBy.Time) })
		found.Path = []byte(largest.destroyedBy.Path)
		found.Until = earliest.destroyedBy.Time.Add(excessLife)
		qualifies := found.Bytes > minBytes && found.Bytes <= maxBytes
		if qualifies && (excess == nil || found.Until.After(excess.Until)) {
			extra, excess = lost, found
		}
	}
	for _, it := range extra {
		it.extra = true
	}
	return excess
}

// markRecent marks the content that was stored last, up to room bytes, so that it is kept before all else. Verdicts
// compare new saves with it, and its record may not have been appended yet.
func (v *inventory) markRecent(items []*item, room int64) {
	stored := func(it *item) (pack uint32, offset int64) {
		if len(it.parts) == 0 || v.packOf[it.parts[0]].plain {
			return 0, 0
		}
		p := v.packOf[it.parts[0]]
		return p.number, p.blobs[it.parts[0]].offset
	}
	slices.SortFunc(items, func(a, b *item) int {
		packA, offsetA := stored(a)
		packB, offsetB := stored(b)
		return cmp.Or(cmp.Compare(packB, packA), cmp.Compare(offsetB, offsetA))
	})
	left := room
	for _, it := range items {
		if it.size > room {
			continue
		}
		left -= it.size
		if left < 0 {
			return
		}
		it.recent = true
	}
}

// overflow fills room with the content of highest priority, and returns what does not fit. Within a priority, the
// least size times age stays, since one large file takes the room of a thousand small ones. Items that are marked
// extra take no room.
func overflow(items []*item, room int64) (evicted []*item) {
	now := time.Now()
	rank := func(it *item) priority {
		if it.recent {
			return lastCopy + 1
		}
		return it.priority
	}
	cost := func(it *item) float64 {
		age := max(now.Sub(it.time), 0) + time.Minute
		return float64(it.size) * age.Seconds()
	}
	slices.SortStableFunc(items, func(a, b *item) int {
		return cmp.Or(cmp.Compare(rank(b), rank(a)), cmp.Compare(cost(a), cost(b)))
	})
	for _, it := range items {
		switch {
		case it.extra:
		case it.size <= room:
			room -= it.size
		default:
			evicted = append(evicted, it)
		}
	}
	return evicted
}

// drop removes content. The packs with least to copy are compacted first, which on a full disk makes room for
// copying from the others.
func (s *Store) drop(v *inventory, items []*item) (err error) {
	for _, it := range items {
		if it.moved {
			err = errors.Join(err, ignoreMissing(s.state.Remove(movedName(it.key))))
		}
		for _, part := range it.parts {
			delete(v.packOf, part)
		}
	}
	staying := map[*pack]int64{}
	for part, p := range v.packOf {
		staying[p] += v.sizeOf(part)
	}
	packs := slices.SortedStableFunc(slices.Values(v.packs), func(a, b *pack) int {
		return cmp.Compare(staying[a], staying[b])
	})
	for _, p := range packs {
		err = errors.Join(err, s.compact(p, func(key blobKey) bool { return v.packOf[key] == p }))
	}
	return err
}

// thinJournals shrinks the journals until they fit in room. Starting with the oldest, it removes every record but
// those of last copies. If they still take twice room, or are too many, it removes the oldest journals whole. It
// returns the bytes that it has freed, and the number of the oldest journal that is left.
func (s *Store) thinJournals(v *inventory, items []*item, room int64) (shortened int64, first uint32, err error) {
	needed := map[ID]bool{}
	for _, it := range items {
		if it.priority == lastCopy {
			needed[it.destroyedBy.ID] = true
		}
	}
	err = s.locked(func() error {
		before := s.journalsSize()
		defer func() { shortened = before - s.journalsSize() }()
		for _, j := range slices.Clone(s.journals[:len(s.journals)-1]) {
			// If another process has rewritten the journal or added to it since prioritize read it, needed is not
			// valid for it.
			if s.journalsSize() <= room || v.journals[j] != j.size {
				break
			}
			err := s.rewrite(j, func(id ID, line []byte) []byte {
				if needed[id] {
					return line
				}
				return nil
			})
			if err != nil {
				return err
			}
		}
		for len(s.journals) > maxJournals || len(s.journals) > 1 && s.journalsSize() > 2*room {
			if err := s.dropOldestJournal(); err != nil {
				return err
			}
		}
		first = s.journals[0].number
		return nil
	})
	return shortened, first, err
}

func (s *Store) journalsSize() (total int64) {
	for _, j := range s.journals {
		total += j.size
	}
	return total
}

func (s *Store) dropOldestJournal() error {
	return s.restructure(func() error { return s.state.Remove(s.journals[0].name()) })
}

func (s *Store) dropExpiredJournals() error {
	return s.locked(func() error {
		if newest := s.newestJournal(); s.isExpired(newest) {
			if err := s.createNumbered(newest.number+1, journalKind); err != nil {
				return err
			}
		}
		for len(s.journals) > 1 && s.isExpired(s.journals[0]) {
			if err := s.dropOldestJournal(); err != nil {
				return err
			}
		}
		return nil
	})
}
